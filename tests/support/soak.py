"""A load of conversations that share a call id and end in every way, and the checks on what it leaves behind."""

import asyncio
import gc
import itertools
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import openai

from otel_reasoning.call import Call

from . import wire
from .rig import Rig, eventually, httpx
from .server import DISCONNECT, HANG, Response, checked_out, json_response, serving, stream_response

ENDINGS = ("whole", "lost", "refused", "closed", "abandoned", "unread", "cancelled")
FAILURES = (openai.APIError, httpx.TransportError)


def _answer(request):
    messages = request.json["messages"]
    name, ending = messages[0]["content"].split()
    if len(messages) == 1:
        return stream_response(wire.stream("<thi", f"nk>{name}</think>", {"tool_calls": [wire.call(index=0)]}))
    if ending == "refused":
        return json_response({"error": {"message": "No."}}, 400)
    # The answer is the reasoning that came back, for the client to compare with its own.
    echo = wire.stream(f"Got {messages[1]['content']}")
    start = wire.event(echo[0])
    return {"whole": stream_response(echo), "lost": Response([start, 0.01, DISCONNECT])}.get(ending) or Response(
        [start, HANG]
    )


@contextmanager
def provider():
    with serving(_answer) as url:
        yield url


class Soak:
    def __init__(self, url, **options):
        self.rig = Rig()
        self.most_open_streams = 0
        self._arguments, self._options = {"base_url": url, "api_key": "key", "max_retries": 0, "timeout": 120}, options
        self._tracer = self.rig.tracer_provider.get_tracer("soak")
        self._numbers = itertools.count()
        self._expected, self._faults = {}, []

    def with_threads(self, conversations, threads):
        with self.rig.wrap(openai.OpenAI(**self._arguments), **self._options) as client:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(self._converse, [client.chat.completions] * conversations))
            self._await_free_pool(client)

    async def with_tasks(self, conversations):
        async with self.rig.wrap(openai.AsyncOpenAI(**self._arguments), **self._options) as client:
            opened, everyone = [], asyncio.Event()

            async def meet():
                opened.append(None)
                if len(opened) == conversations:
                    self.most_open_streams = checked_out(client)
                    everyone.set()
                await everyone.wait()

            await asyncio.gather(*(self._converse_async(client.chat.completions, meet) for _ in range(conversations)))
            await asyncio.to_thread(self._await_free_pool, client)

    def faults(self):
        """Also forgets the spans, so that a long run does not grow by them."""
        eventually(lambda: len(self.rig.spans) >= 3 * len(self._expected))
        found = {parent: Counter() for parent in self._expected}
        for span in self.rig.spans:
            if span.name != "conversation":
                found[span.parent.span_id][span.status.status_code.name] += 1
        faults = self._faults + [
            (self._expected[parent], got) for parent, got in found.items() if got != self._expected[parent]
        ]
        self._expected, self._faults = {}, []
        self.rig.exporter.clear()
        return faults + ["internal_error"] * self.rig.anomalies["internal_error"]

    def live_calls(self):
        gc.collect()
        return sum(type(each) is Call and each.memory is self.rig.memory for each in gc.get_objects())

    @contextmanager
    def _conversation(self):
        number = next(self._numbers)
        ending = ENDINGS[number % len(ENDINGS)]
        with self._tracer.start_as_current_span("conversation") as span:
            self._expected[span.get_span_context().span_id] = Counter(
                ["UNSET", "ERROR" if ending in ("lost", "refused") else "UNSET"]
            )
            first = {"model": "m", "stream": True, "messages": [wire.user(f"n{number} {ending}")]}
            yield (
                f"n{number}",
                ending,
                first,
                {**first, "messages": [*first["messages"], wire.calling(), wire.result()]},
            )

    def _converse(self, completions):
        with self._conversation() as (name, ending, first, second):
            list(completions.create(**first))
            with suppress(*FAILURES):
                chunks = completions.create(**second)
                if ending != "unread":
                    self._check(name, next(chunks))
                if ending in ("whole", "lost"):
                    list(chunks)
                elif ending in ("closed", "cancelled"):
                    chunks.close()

    async def _converse_async(self, completions, meet):
        with self._conversation() as (name, ending, first, second):
            chunks = await completions.create(**first)
            await meet()
            async for _ in chunks:
                pass
            with suppress(*FAILURES, asyncio.TimeoutError):
                chunks = await completions.create(**second)
                if ending != "unread":
                    self._check(name, await anext(chunks))
                if ending in ("whole", "lost"):
                    async for _ in chunks:
                        pass
                elif ending == "closed":
                    await chunks.close()
                elif ending == "cancelled":
                    await asyncio.wait_for(anext(chunks), 0.01)

    def _check(self, name, chunk):
        if (got := chunk.choices[0].delta.content) != f"Got <think>{name}</think>":
            self._faults.append((name, got))

    def _await_free_pool(self, client):
        eventually(lambda: (gc.collect(), checked_out(client))[1] == 0, 60)
