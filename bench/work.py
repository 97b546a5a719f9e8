"""The workloads, and clients that run them on a mock transport."""

import asyncio
import json
import random

import openai
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

from tests.support import wire
from tests.support.rig import httpx

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": f"tool_{number}",
            "description": "Looks something up.",
            "parameters": {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]},
        },
    }
    for number in range(5)
]
WORD = "tide "


class Discard(SpanExporter):
    def export(self, spans):
        return SpanExportResult.SUCCESS


def providers():
    tracer_provider = TracerProvider()
    tracer_provider.add_span_processor(SimpleSpanProcessor(Discard()))
    return {"tracer_provider": tracer_provider, "meter_provider": MeterProvider([InMemoryMetricReader()])}


def deepseek_event(delta, finish=None, **fields):
    choices = [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]
    return wire.event(wire.chunk(choices=choices, system_fingerprint="fp_1", **fields))


def reasoning_events(chunks):
    """Four fifths reasoning, then the answer, one event per read as from a socket."""
    thought = deepseek_event({"content": None, "reasoning_content": WORD})
    answer = deepseek_event({"content": WORD, "reasoning_content": None})
    yield deepseek_event({"role": "assistant", "content": None, "reasoning_content": ""})
    for number in range(chunks - 2):
        yield thought if number < chunks * 4 // 5 else answer
    yield deepseek_event({"content": ""}, "stop", usage=wire.USAGE)
    yield b"data: [DONE]\n\n"


def gateway_events(chunks):
    """As OpenRouter streams: each chunk repeats the role and the detail's format, so each needs repair."""
    details = [wire.detail(WORD, format="unknown")]
    return [
        wire.event(wire.chunk(wire.assistant("", reasoning=WORD, reasoning_details=details), provider="p"))
    ] * chunks


def tagged_events(chunks):
    """A think block in the content, so each chunk is rewritten."""
    return [deepseek_event(wire.assistant("<think>")), *[deepseek_event({"content": WORD})] * (chunks - 1)]


def history(messages):
    """A tool loop from which a framework has dropped the reasoning, so that every assistant message is repaired."""
    rounds, generator = [], random.Random(0)
    for number in range(messages // 4):
        call_id = f"call_00_{generator.getrandbits(96):024x}"
        call = wire.call(call_id, json.dumps({"port": f"port {number}"}), "tool_0")
        rounds += [wire.user(WORD * 20), wire.calling(call), wire.result(call_id, WORD * 40), wire.assistant(WORD * 40)]
    return rounds


class Work:
    def __init__(self, events=None, *, messages=None, is_async=False, **request):
        self.events, self.is_async = events, is_async
        self.request = {"model": "deepseek-v4-flash", "messages": messages or [wire.user()], **request}
        self._body = json.dumps(
            wire.completion(wire.assistant("Done.", reasoning_content="Hm."), usage=wire.USAGE)
        ).encode()
        self._loop = asyncio.new_event_loop() if is_async else None

    def client(self):
        sdk, http = (openai.AsyncOpenAI, httpx.AsyncClient) if self.is_async else (openai.OpenAI, httpx.Client)
        return sdk(
            base_url=wire.DEEPSEEK, api_key="unused", http_client=http(transport=httpx.MockTransport(self._answer))
        )

    def run(self, client):
        if self.is_async:
            self._loop.run_until_complete(self._read_async(client))
        elif self.events:
            for _ in client.chat.completions.create(**self.request, stream=True):
                pass
        else:
            client.chat.completions.create(**self.request)

    async def _read_async(self, client):
        async for _ in await client.chat.completions.create(**self.request, stream=True):
            pass

    async def _events_async(self):
        for event in self.events():
            yield event

    def _answer(self, _):
        if not self.events:
            return httpx.Response(200, content=self._body, headers={"content-type": "application/json"})
        content = self._events_async() if self.is_async else self.events()
        return httpx.Response(200, content=content, headers={"content-type": "text/event-stream"})


def stream(chunks, *, is_async=False):
    return Work(lambda: reasoning_events(chunks), is_async=is_async)


def request(messages):
    return Work(messages=history(messages), tools=TOOLS)


# By name: how to build it, and how many times it runs in one sample.
WORKLOADS = {
    "stream": (lambda: stream(2_000), 1),
    "async stream": (lambda: stream(2_000, is_async=True), 1),
    "200 messages": (lambda: request(200), 5),
    "2,000 messages": (lambda: request(2_000), 1),
    "small call": (Work, 50),
    "200 text turns": (lambda: Work(messages=[wire.user(WORD * 20), wire.assistant(WORD * 40)] * 100, tools=TOOLS), 5),
    "think tags": (lambda: Work(lambda: iter(tagged_events(2_000))), 1),
    "gateway details": (lambda: Work(lambda: iter(gateway_events(2_000))), 1),
    "20,000 chunks": (lambda: stream(20_000), 1),
}
