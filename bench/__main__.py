"""Prints the tables of docs/performance.md."""

import argparse
import platform
import subprocess
import sys
from collections import defaultdict

import openai

from . import scaling

CONTENDERS = ("bare", "otel_reasoning", "official", "openinference", "openllmetry")
TARGETS = {
    "stream": 0.75,
    "async stream": 0.75,
    "200 messages": 0.65,
    "2,000 messages": 0.65,
    "small call": 1.5,
    "200 text turns": 0.65,
    "think tags": "none",
    "gateway details": "none",
}
MIB = 1024 * 1024


def minima(contenders, rounds):
    """The processes take turns, so that a busy moment on the machine hits them alike."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = {
        name: subprocess.Popen([sys.executable, "-m", "bench.contender", name], **options) for name in contenders
    }
    samples = defaultdict(list)
    for _ in range(rounds):
        turns = [(workload, name) for workload in TARGETS for name in contenders] + [
            ("20,000 chunks", "otel_reasoning")
        ]
        for workload, name in turns:
            print(workload, file=processes[name].stdin, flush=True)
            samples[workload, name].append(float(processes[name].stdout.readline()))
    for process in processes.values():
        process.communicate()
    return {key: min(values) for key, values in samples.items()}


def table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--quick", action="store_true", help="only the first table, without the peers")
    options = parser.parse_args()
    contenders = CONTENDERS[:2] if options.quick else CONTENDERS
    print(f"openai {openai.__version__}, Python {platform.python_version()}, {platform.machine()}")
    best = minima(contenders, options.rounds)
    table(
        ["Work", "Bare", "Target", *contenders[1:]],
        [
            [
                work,
                f"{best[work, 'bare'] * 1000:.2f} ms",
                target,
                *(f"{best[work, name] / best[work, 'bare']:.2f}" for name in contenders[1:]),
            ]
            for work, target in TARGETS.items()
        ],
    )
    if options.quick:
        return
    importing, wrapping = scaling.startup_seconds()
    ours = {work: seconds for (work, name), seconds in best.items() if name == "otel_reasoning"}
    table(
        ["Measure", "Target", "Measured"],
        [
            ["Ten times the chunks", "12 times", f"{ours['20,000 chunks'] / ours['stream']:.1f} times"],
            ["Ten times the messages", "12 times", f"{ours['2,000 messages'] / ours['200 messages']:.1f} times"],
            [
                "Extra memory, 100,000 chunks",
                f"{2 * scaling.REMEMBERED_BYTES / MIB + 1:.2f} MiB",
                f"{scaling.extra_memory(remembering=True) / MIB:.2f} MiB",
            ],
            ["The same with `memory=None`", "1 MiB", f"{scaling.extra_memory(remembering=False) / MIB:.2f} MiB"],
            ["`import otel_reasoning`", "30 ms", f"{importing * 1000:.0f} ms"],
            ["The first `wrap`, which imports the rest", "none", f"{wrapping * 1000:.0f} ms"],
        ],
    )
    table(
        ["Hostile input", "Size", "Time, against a tenth of the size"],
        ([name, f"{size:,}", f"{scaling.growth(name):.1f} times"] for name, (size, _) in scaling.HOSTILE.items()),
    )


if __name__ == "__main__":
    main()
