"""What a call costs with its memory in SQLite, beside the same call with its memory in the process."""

import itertools
import tempfile
import time
from pathlib import Path

from otel_reasoning import LocalMemory, SQLiteMemory
from tests.support import wire

from . import traffic, work

CALLS_PER_SAMPLE = 20


class _Conversing(work.Work):
    """Each call looks up the ten turns of a tool loop, and stores a new one with 2 kB of reasoning."""

    reply = wire.completion(wire.assistant("Done.", reasoning_content=traffic.WORD * 400), usage=wire.USAGE)
    _numbers = itertools.count()

    def run(self, client):
        self.request["messages"] = [*_EARLIER, wire.user(f"Question {next(self._numbers)}")]
        super().run(client)


_EARLIER = traffic.history(20)


def seconds_per_call(rounds):
    """By memory: the least CPU time and the least elapsed time of one call."""
    call, telemetry = _Conversing(tools=traffic.TOOLS), work.providers()
    with tempfile.TemporaryDirectory() as folder:
        memories = (LocalMemory(), SQLiteMemory(Path(folder, "bench.db")))
        clients = {type(memory).__name__: call.wrapped_client(memory=memory, **telemetry) for memory in memories}
        samples = {name: [] for name in clients}
        for _, (name, client) in itertools.product(range(rounds + 1), clients.items()):
            cpu, elapsed = time.process_time(), time.perf_counter()
            for _ in range(CALLS_PER_SAMPLE):
                call.run(client)
            samples[name].append((time.process_time() - cpu, time.perf_counter() - elapsed))
    return {
        name: [min(times) / CALLS_PER_SAMPLE for times in zip(*taken, strict=True)] for name, taken in samples.items()
    }
