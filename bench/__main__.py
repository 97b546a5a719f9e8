"""Prints the tables of docs/performance.md."""

import argparse
import itertools
import platform
import subprocess
import sys
from collections import defaultdict

import openai

from . import scaling, stores
from .work import WORKLOADS

OURS = "otel_reasoning"
CONTENDERS = ("bare", OURS, "official", "openinference", "openllmetry")
FEWER_ROUNDS = 5
"""The instrumentors, and long work, take part in one round of this many."""
MIB = 1024 * 1024


def minima(workloads, contenders, rounds):
    """The processes take turns, so that a busy moment on the machine hits them alike."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = {
        name: subprocess.Popen([sys.executable, "-m", "bench.contender", name], **options) for name in contenders
    }
    samples = defaultdict(list)
    for number, workload, name in itertools.product(range(rounds), workloads, contenders):
        if number % FEWER_ROUNDS == 0 or (name in ("bare", OURS) and not WORKLOADS[workload].is_long):
            print(workload, file=processes[name].stdin, flush=True)
            samples[workload, name].append(float(processes[name].stdout.readline()))
    for process in processes.values():
        process.communicate()
    return {key: min(values) for key, values in samples.items()}


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def milliseconds(seconds, sign=""):
    return f"{seconds * 1000:{sign}.2f} ms"


def cpu_table(best, workloads, contenders):
    ratios = {(work, name): round(seconds / best[work, "bare"], 2) for (work, name), seconds in best.items()}
    targets = {work: WORKLOADS[work].target for work in workloads}
    table(
        ["Work", "Bare", "Added", "Target", *contenders[1:]],
        (
            [work, milliseconds(best[work, "bare"]), milliseconds(best[work, OURS] - best[work, "bare"], "+")]
            + [target or "none"]
            + [f"{ratios[work, name]:.2f}" for name in contenders[1:]]
            for work, target in targets.items()
        ),
    )
    missed = [work for work, target in targets.items() if target and ratios[work, OURS] > target]
    print(f"\nOver the target: {'; '.join(missed) or 'none'}.")


def growth_tables(best):
    def times(large, small):
        return f"{best[large, OURS] / best[small, OURS]:.1f} times"

    remembering, forgetting = (f"{extra / MIB:.2f} MiB" for extra in scaling.extra_memory())
    importing, wrapping = scaling.startup_seconds()
    table(
        ["Measure", "Target", "Measured"],
        [
            ["Ten times the chunks", "12 times", times("20,000 chunks", "stream")],
            ["Ten times the messages", "12 times", times("2,000 messages", "200 messages")],
            ["Extra memory, 100,000 chunks", f"{2 * scaling.REMEMBERED_BYTES / MIB + 1:.2f} MiB", remembering],
            ["The same with `memory=None`", "1 MiB", forgetting],
            ["`import otel_reasoning`", "30 ms", f"{importing * 1000:.0f} ms"],
            ["The first `wrap`, which imports the rest", "none", f"{wrapping * 1000:.0f} ms"],
        ],
    )
    table(
        ["Hostile input", "Size", "Time, against a tenth of the size"],
        ([name, f"{size:,}", f"{scaling.growth(name):.1f} times"] for name, (size, _) in scaling.HOSTILE.items()),
    )


def sqlite_table(rounds):
    rows = ([f"`{name}`", *map(milliseconds, times)] for name, times in stores.seconds_per_call(rounds).items())
    table(["Memory", "CPU per call", "Elapsed per call"], rows)


def proxy_table(rounds):
    from .proxy.__main__ import tables  # Only these need aiohttp.

    for header, rows in tables(rounds=min(rounds, 3)):
        table(header, rows)


OTHER_TABLES = {"SQLite": sqlite_table, "proxy": proxy_table}


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--quick", action="store_true", help="only the CPU table, without the instrumentors")
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="only the work whose name has this text; may be repeated"
    )
    options = parser.parse_args()
    names = [*WORKLOADS, *OTHER_TABLES]
    for text in options.only or ():
        if not any(text.lower() in name.lower() for name in names):
            parser.error(f"no work has {text!r} in its name. The names are: {'; '.join(names)}")
    if options.only:
        names = [name for name in names if any(text.lower() in name.lower() for text in options.only)]
    elif options.quick:
        names = list(WORKLOADS)

    print(f"openai {openai.__version__}, Python {platform.python_version()}, {platform.machine()}")
    if workloads := [name for name in names if name in WORKLOADS]:
        contenders = CONTENDERS[:2] if options.quick else CONTENDERS
        best = minima(workloads, contenders, options.rounds)
        cpu_table(best, workloads, contenders)
        if not (options.quick or options.only):
            growth_tables(best)
    for name in names:
        if name in OTHER_TABLES:
            OTHER_TABLES[name](options.rounds)


if __name__ == "__main__":
    main()
