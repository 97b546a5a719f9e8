"""Prints the proxy's table. Figures are medians of rounds that take the proxies in turn."""

import argparse
import asyncio
import resource
from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

import aiohttp

from .contenders import FLOOR, LITELLM, commands, running
from .traffic import HISTORY, KEY, call, providing

STREAMS, LANES = 500, 10
WORK = {
    "A chunk, one per read": ("paced", 500),
    "A chunk, in a burst": ("burst", 500),
    "A small call": ("whole", 1),
    "201 messages": ("whole", 1, HISTORY),
}
MEMORY = f"MiB at {STREAMS} streams"
TARGETS = ["1.6", "none", "2.5", "6", "80"]
SECONDS_A_ROUND = 300


async def microseconds(session, proxy, way, count, history=()):
    """Per chunk or per call. Goes on until the proxy has used 0.5 s, since the CPU clock ticks every 10 ms."""
    start, units = proxy.cpu_seconds(), 0
    while proxy.cpu_seconds() - start < 0.5 and units < 500_000:
        await asyncio.gather(*(call(session, way, count, history) for _ in range(LANES)))
        units += LANES * count
    await asyncio.sleep(0.2)  # Work that is put off until after the reply counts too.
    return (proxy.cpu_seconds() - start) / units * 1e6


async def memory_with_open_streams(session, proxy):
    measured, held = asyncio.get_running_loop().create_future(), 0

    async def hold():
        nonlocal held
        held += 1
        if held == STREAMS:
            measured.set_result(proxy.mebibytes())
        await measured

    await asyncio.gather(*(call(session, "held", 20, (), hold) for _ in range(STREAMS)))
    return measured.result()


async def compare(rounds, litellm):
    """By proxy, and then by column."""
    proxies, samples = {}, defaultdict(lambda: defaultdict(list))
    async with providing() as upstream, AsyncExitStack() as stack:
        for name, command in commands(upstream, litellm).items():
            proxy = await stack.enter_async_context(running(*command))
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
            session = aiohttp.ClientSession(proxy.url, connector=connector, headers={"authorization": f"Bearer {KEY}"})
            proxies[name] = await stack.enter_async_context(session), proxy
            for warm_up in [("whole", 1), ("burst", 20)] * 3:
                await call(session, *warm_up)
            samples[name][MEMORY].append(await memory_with_open_streams(session, proxy))
        for _ in range(rounds):
            for column, work in WORK.items():
                for name, proxy in proxies.items():
                    samples[name][column].append(await microseconds(*proxy, *work))
    return {name: {column: median(seen) for column, seen in row.items()} for name, row in samples.items()}


def table(rounds=3, litellm=LITELLM):
    """The header and the rows. CPU time is a ratio to the first row's. With no `litellm`, its row is left out."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, 4096), hard), hard))
    figures = asyncio.run(asyncio.wait_for(compare(rounds, litellm), SECONDS_A_ROUND * (rounds + 1)))
    floor = figures.pop(FLOOR)
    rows = [[FLOOR, *(f"{floor[column]:.1f} µs" for column in WORK), f"{floor[MEMORY]:.0f}"], ["target", *TARGETS]]
    for name, row in figures.items():
        rows.append([name, *(f"{row[column] / floor[column]:.1f}" for column in WORK), f"{row[MEMORY]:.0f}"])
    return ["Proxy", *WORK, MEMORY], rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--litellm", default=LITELLM, help="its command; an empty one leaves it out")
    options = parser.parse_args()
    header, rows = table(options.rounds, options.litellm)
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
