"""The workloads, their targets, and clients that run them on a mock transport."""

import asyncio
import json
from collections.abc import Callable
from typing import NamedTuple

import openai
from openai.types.chat import ChatCompletionMessage
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor, SpanExporter, SpanExportResult

from otel_reasoning import wrap
from tests.support import wire
from tests.support.rig import httpx

from . import traffic


class Discard(SpanExporter):
    def export(self, spans):
        return SpanExportResult.SUCCESS


def providers():
    tracer_provider = TracerProvider()
    tracer_provider.add_span_processor(SimpleSpanProcessor(Discard()))
    return {"tracer_provider": tracer_provider, "meter_provider": MeterProvider([InMemoryMetricReader()])}


class Work:
    """One chat completion from DeepSeek. It is streamed if there is a function that gives its events."""

    base_url = wire.DEEPSEEK
    defaults = (("model", "deepseek-v4-flash"), ("messages", [wire.user()]))
    reply = wire.completion(wire.assistant("Done.", reasoning_content="Hm."), usage=wire.USAGE)

    def __init__(self, events=None, *, is_async=False, **request):
        self.events, self.is_async = events, is_async
        self.request = {**dict(self.defaults), **request}
        self._body = json.dumps(self.reply).encode()
        self._loop = asyncio.new_event_loop() if is_async else None
        http = httpx.AsyncClient if is_async else httpx.Client
        self._http = http(transport=httpx.MockTransport(self.answer), trust_env=False)

    def client(self):
        sdk = openai.AsyncOpenAI if self.is_async else openai.OpenAI
        return sdk(base_url=self.base_url, api_key="unused", http_client=self._http)

    def wrapped_client(self, **options):
        return wrap(self.client(), **options)

    def create(self, client):
        return client.chat.completions.create

    def run(self, client):
        if self.is_async:
            self._loop.run_until_complete(self._read_async(client))
        elif self.events:
            for _ in self.create(client)(**self.request, stream=True):
                pass
        else:
            self.create(client)(**self.request)

    def answer(self, request):
        if not self.events:
            return httpx.Response(200, content=self._body, headers={"content-type": "application/json"})
        content = self._events_async() if self.is_async else self.events()
        return httpx.Response(200, content=content, headers={"content-type": "text/event-stream"})

    async def _read_async(self, client):
        async for _ in await self.create(client)(**self.request, stream=True):
            pass

    async def _events_async(self):
        for event in self.events():
            yield event


class OnCopy(Work):
    """Each call is made on a copy of the client, which has kept nothing from earlier calls."""

    def create(self, client):
        return client.with_options(timeout=60).chat.completions.create


class OnNewClient(Work):
    """Each call makes and wraps a client of its own, on one HTTP client, as a service does for each request."""

    _options = None

    def wrapped_client(self, **options):
        self._options = options

    def create(self, _):
        client = self.client() if self._options is None else wrap(self.client(), **self._options)
        return client.chat.completions.create


class BehindGateway(Work):
    """The host says nothing of the provider, so the rules have to be learned from one refusal."""

    base_url = wire.GATEWAY
    _is_strict = False

    def wrapped_client(self, **options):
        client, self._is_strict = super().wrapped_client(**options), True
        self.run(client)
        self._is_strict = False
        return client

    def answer(self, request):
        if self._is_strict and b'"reasoning_content"' not in request.content:
            complaint = "The `reasoning_content` in the thinking mode must be passed back to the API."
            return httpx.Response(400, json=wire.refusal(complaint)["body"])
        return super().answer(request)


class ResponsesWork(Work):
    """One response from OpenAI."""

    base_url = wire.OPENAI
    defaults = (("model", "gpt-5"), ("input", "When is high tide?"), ("store", False))
    reply = traffic.response(traffic.answer_item("Done."))

    def create(self, client):
        return client.responses.create


def stream(chunks, *, is_async=False):
    return Work(lambda: traffic.reasoning_events(chunks), is_async=is_async)


def tool_loop(messages, kind=Work):
    return kind(messages=traffic.history(messages), tools=traffic.TOOLS)


def with_objects(messages):
    """That loop as most programs keep it: with the replies' own message objects."""
    history = traffic.history(messages)
    turns = [ChatCompletionMessage.construct(**turn) if turn["role"] == "assistant" else turn for turn in history]
    return Work(messages=turns, tools=traffic.TOOLS)


class Workload(NamedTuple):
    """One row of the CPU table."""

    build: Callable[[], Work]
    target: float | None
    """The most CPU time that the wrapped client may take, as a ratio to the bare one."""
    repeats: int = 1
    """How many times it runs in one sample."""
    is_long: bool = False
    """A sample takes so long that a few rounds are steady enough."""


WORKLOADS = {
    "stream": Workload(lambda: stream(2_000), 0.75),
    "async stream": Workload(lambda: stream(2_000, is_async=True), 0.75),
    "20,000 chunks": Workload(lambda: stream(20_000), 0.75, is_long=True),
    "think tags": Workload(lambda: Work(traffic.tagged_events(2_000).__iter__), None),
    "gateway details": Workload(lambda: Work(traffic.gateway_events(2_000).__iter__), 1.0),
    "small call": Workload(Work, 1.6, repeats=50),
    "200 messages": Workload(lambda: tool_loop(200), 0.65, repeats=5),
    "2,000 messages": Workload(lambda: tool_loop(2_000), 0.65),
    "200 messages, learned rules": Workload(lambda: tool_loop(200, BehindGateway), 0.65, repeats=5),
    "200 messages, new client": Workload(lambda: tool_loop(200, OnNewClient), 0.75, repeats=5),
    "200 messages, copied client": Workload(lambda: tool_loop(200, OnCopy), 0.75, repeats=5),
    "200 messages, SDK objects": Workload(lambda: with_objects(200), None, repeats=5),
    "200 text turns": Workload(lambda: Work(messages=traffic.text_turns(200), tools=traffic.TOOLS), 0.65, repeats=5),
    "thirty 1 MB images": Workload(lambda: Work(messages=traffic.images(30), tools=traffic.TOOLS), 1.3),
    "200 long argument lists": Workload(
        lambda: Work(messages=traffic.long_argument_lists(200), tools=traffic.TOOLS), 1.3
    ),
    "Responses stream": Workload(lambda: ResponsesWork(traffic.response_events(2_000).__iter__), 1.2),
    "Responses, 200 items": Workload(lambda: ResponsesWork(input=traffic.input_items(200)), 1.2),
}
