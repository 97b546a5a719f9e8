"""Memory on a long stream, import time, and how time grows on hostile input."""

import gc
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial

from otel_reasoning import LocalMemory, kinds, repair_messages, wrap
from otel_reasoning.chat.reply import Expectations, ReplyRepair
from otel_reasoning.findings import Findings
from otel_reasoning.rules.names import Rules
from tests.support import wire

from . import traffic, work

LONG_STREAM = 100_000
REMEMBERED_BYTES = len(traffic.WORD) * LONG_STREAM * 4 // 5


def extra_memory():
    """Peak bytes above the bare client's, with a memory and without."""

    def peak(prepare):
        short, long = work.stream(10), work.stream(LONG_STREAM)
        short.run(prepare(short.client()))
        client = prepare(long.client())
        tracemalloc.start()
        long.run(client)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    telemetry, bare = work.providers(), peak(lambda client: client)
    return [peak(partial(wrap, memory=memory, **telemetry)) - bare for memory in (LocalMemory(), None)]


def startup_seconds():
    """To import the package, and then for the first `wrap`, which imports the rest of it. With bytecode cached."""
    program = """
import time, openai, opentelemetry.trace, opentelemetry.metrics
client = openai.OpenAI(api_key="unused", base_url="http://127.0.0.1:9")
client.chat.completions
started = time.perf_counter()
import otel_reasoning
imported = time.perf_counter()
otel_reasoning.wrap(client)
print(imported - started, time.perf_counter() - imported)
"""
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        runs = [subprocess.check_output([sys.executable, "-c", program], env=environment).split() for _ in range(4)]
    return [min(map(float, column)) for column in zip(*runs, strict=True)]


def _feeding(deltas, **options):
    return _feeding_chunks(wire.stream(*deltas), **options)


def _feeding_chunks(chunks, *, reads_markup=False):
    request, enable = ({"tools": wire.TOOLS}, ["extracted_tool_call"]) if reads_markup else ({}, [])

    def run():
        findings = Findings(kinds.switched_off(enable))
        machine = ReplyRepair(Expectations(request, Rules()), findings, remember_up_to=2**24)
        for chunk in chunks:
            machine.feed(chunk)
        machine.finish(complete=True)
        machine.take_turns()

    return run


def _repairing(messages):
    return lambda: repair_messages(messages, provider="deepseek", enable=["paired_tool_calls"])


def _stopping_after_each(calls):
    called = (wire.chunk({"tool_calls": [wire.call(f"c{n}", index=n)]}) for n in range(calls))
    return _feeding_chunks([chunk for call in called for chunk in (call, wire.chunk(finish="stop"))])


def _usage_within_markup(size):
    pieces = [wire.chunk({"content": "x" * 50}), wire.chunk(choices=[], usage=wire.USAGE)] * (size // 50)
    return _feeding_chunks([wire.chunk({"content": "<tool_call>"}), *pieces], reads_markup=True)


# By name: the larger size, and what to run at a size.
HOSTILE = {
    "leading spaces": (1_000_000, lambda size: _feeding([" " * 10] * (size // 10))),
    "tool calls": (10_000, lambda size: _feeding([{"tool_calls": [wire.call(f"c{n}", index=0)]} for n in range(size)])),
    "fragments of one call": (
        50_000,
        lambda size: _feeding([{"tool_calls": [wire.call(arguments="{", index=0)]}] * size),
    ),
    "a stop after every call": (10_000, _stopping_after_each),
    "repeated arguments": (20_000, lambda size: _feeding([{"tool_calls": [wire.call(index=0)]}] * size)),
    "empty objects before arguments": (
        100_000,
        lambda size: _feeding([{"tool_calls": [wire.call(arguments="{}" * size + '{"a":1}', index=0)]}]),
    ),
    "call markup that never closes": (
        500_000,
        lambda size: _feeding(["<tool_call>", *["x" * 10] * (size // 10)], reads_markup=True),
    ),
    "call markup in code": (50_000, lambda size: _feeding(["```\n", *["<tool_call>"] * size], reads_markup=True)),
    "usage within call markup": (900_000, _usage_within_markup),
    "special tokens in code": (200_000, lambda size: _feeding(["`<|abc|>" * 6] * (size // 48))),
    "a list in Gemma's markup": (
        50_000,
        lambda size: _feeding(
            ["<|tool_call>call:tide{a:[", *["1," * 5] * (size // 10), "]}<tool_call|>"], reads_markup=True
        ),
    ),
    "backticks": (500_000, lambda size: _feeding(["`" * 10] * (size // 10), reads_markup=True)),
    "think blocks in one delta": (100_000, lambda size: _feeding(["<think>a</think>" * size])),
    "signed details": (
        10_000,
        lambda size: _feeding([{"reasoning_details": [wire.detail("a", signature=str(n))]} for n in range(size)]),
    ),
    "reasoning items in a row": (
        50_000,
        lambda size: _repairing([wire.assistant(reasoning="a")] * size + [wire.assistant("b")]),
    ),
    "blank messages in a row": (50_000, lambda size: _repairing([wire.assistant("")] * size)),
    "unanswered calls": (50_000, lambda size: _repairing([wire.calling(*[wire.call()] * size)])),
}


def growth(name):
    """How many times longer ten times the input takes."""
    size, build = HOSTILE[name]

    def seconds(run):
        gc.collect()
        gc.disable()
        started = time.process_time()
        run()
        gc.enable()
        return time.process_time() - started

    small, large = build(size // 10), build(size)
    return min(seconds(large) for _ in range(3)) / min(seconds(small) for _ in range(5))
