"""Prints the proxy's tables, one for each API. Figures are medians of rounds that take the proxies in turn."""

import argparse
import asyncio
import resource
from collections import defaultdict
from contextlib import AsyncExitStack
from statistics import median

import aiohttp

from .contenders import FLOOR, GATEWAY, LITELLM, commands, running
from .traffic import APIS, KEY, call, providing

STREAMS, LANES = 500, 10
WORK = {
    "A chunk, one per read": ("paced", 500),
    "A chunk, in a burst": ("burst", 500),
    "A small call": ("whole", 1),
    "201 messages": ("whole", 1, True),
}
MEMORY = f"MiB at {STREAMS} streams"
TARGETS = ["1.6", "none", "2.5", "6", "80"]
SECONDS_A_ROUND, CPU_SECONDS_A_FIGURE, MAX_BATCHES = 300, 0.25, 10_000


async def microseconds(proxies, api, way, count, with_history=False):
    """Per chunk or per call, by proxy. The one that has used the least goes next, so all meet the same noise."""
    started = {name: proxy.cpu_seconds() for name, (_, proxy) in proxies.items()}
    units = dict.fromkeys(proxies, 0)

    def used(name):
        return proxies[name][1].cpu_seconds() - started[name]

    for _ in range(MAX_BATCHES):
        name = min(proxies, key=used)
        if used(name) >= CPU_SECONDS_A_FIGURE:
            break
        await asyncio.gather(*(call(proxies[name][0], api, way, count, with_history) for _ in range(LANES)))
        units[name] += LANES * count
    await asyncio.sleep(0.1)  # Work that is put off until after the reply counts too.
    return {name: used(name) / units[name] * 1e6 for name in proxies}


async def memory_with_open_streams(session, api, proxy):
    measured, held = asyncio.get_running_loop().create_future(), 0

    async def hold():
        nonlocal held
        held += 1
        if held == STREAMS:
            measured.set_result(proxy.mebibytes())
        await measured

    await asyncio.gather(*(call(session, api, "held", 20, when_held=hold) for _ in range(STREAMS)))
    return measured.result()


async def compare(api, rounds, litellm):
    """Each round's figure, by proxy and then by column."""
    proxies, samples = {}, defaultdict(lambda: defaultdict(list))
    async with providing() as upstream, AsyncExitStack() as stack:
        for name, command in commands(api, upstream, litellm).items():
            proxy = await stack.enter_async_context(running(*command))
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
            session = aiohttp.ClientSession(proxy.url, connector=connector, headers={"authorization": f"Bearer {KEY}"})
            proxies[name] = await stack.enter_async_context(session), proxy
            for warm_up in [("whole", 1), ("burst", 20)] * 3:
                await call(session, api, *warm_up)
            samples[name][MEMORY].append(await memory_with_open_streams(session, api, proxy))
        for _ in range(rounds):
            for column, work in WORK.items():
                for name, figure in (await microseconds(proxies, api, *work)).items():
                    samples[name][column].append(figure)
            proxies.pop(GATEWAY, None)  # One round of it takes as long as all the rest.
    return samples


def ratio(figures, floors):
    return median(figure / floor for figure, floor in zip(figures, floors, strict=False))


def table(api, rounds, litellm):
    """The header and the rows. CPU time is a ratio to the first row's. With no `litellm`, its row is left out."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(max(soft, 4096), hard), hard))
    figures = asyncio.run(asyncio.wait_for(compare(api, rounds, litellm), SECONDS_A_ROUND * (rounds + 1)))
    floor = figures.pop(FLOOR)
    rows = [[FLOOR, *(f"{median(floor[column]):.1f} µs" for column in WORK), f"{floor[MEMORY][0]:.0f}"]]
    rows.append(["target", *TARGETS])
    for name, row in figures.items():
        rows.append([name, *(f"{ratio(row[column], floor[column]):.2f}" for column in WORK), f"{row[MEMORY][0]:.0f}"])
    return [f"Proxy, for {api.name}", *WORK, MEMORY], rows


def tables(rounds, litellm=LITELLM):
    return (table(api, rounds, litellm) for api in APIS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--litellm", default=LITELLM, help="its command; an empty one leaves it out")
    options = parser.parse_args()
    for header, rows in tables(options.rounds, options.litellm):
        for row in (header, ["---"] * len(header), *rows):
            print(f"| {' | '.join(row)} |")
        print()


if __name__ == "__main__":
    main()
