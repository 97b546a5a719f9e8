"""Real SDK clients on a scripted transport, with the real OpenTelemetry SDK watching."""

import asyncio
import importlib
import json
import time
from collections import Counter

import openai
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from otel_reasoning import LocalMemory, wrap

from . import wire

httpx = importlib.import_module("httpx2" if int(openai.__version__.split(".")[0]) >= 3 else "httpx")


class _Body(httpx.SyncByteStream, httpx.AsyncByteStream):
    """Handed over a piece at a time, as a socket would. An exception among the pieces is raised."""

    def __init__(self, pieces):
        self._pieces = pieces

    def __iter__(self):
        for piece in self._pieces:
            if isinstance(piece, BaseException):
                raise piece
            yield piece

    async def __aiter__(self):
        for piece in self:
            yield piece


class Rig:
    def __init__(self, **tracer_options):
        self.exporter, self.reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.tracer_provider = TracerProvider(shutdown_on_exit=False, **tracer_options)
        self.tracer_provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.meter_provider = MeterProvider([self.reader], shutdown_on_exit=False)
        self.providers = {"tracer_provider": self.tracer_provider, "meter_provider": self.meter_provider}
        self.memory = LocalMemory()
        self.requests = []
        self.replies = [wire.completion()]

    def reply(self, *replies):
        """One for each request, the last repeating: a completion, a list of chunks, `status` and `body`, or
        `content_type` and `raw`, which is text, bytes or a list of pieces."""
        self.replies = list(replies)
        self.requests.clear()

    def bare(self, base_url=wire.GATEWAY, way="sync", sdk=None, **arguments):
        http = (httpx.AsyncClient if way == "async" else httpx.Client)(
            transport=httpx.MockTransport(self._answer), trust_env=False
        )
        sdk = sdk or (openai.AsyncOpenAI if way == "async" else openai.OpenAI)
        return sdk(**{"base_url": base_url, "api_key": "key", "max_retries": 0, "http_client": http, **arguments})

    def wrap(self, client, **options):
        return wrap(client, **{"memory": self.memory, **self.providers, **options})

    def client(self, base_url=wire.GATEWAY, way="sync", **options):
        return self.wrap(self.bare(base_url, way), **options)

    def ask(self, client, messages=None, *replies, helper=False, stream=None, **request):
        """Returns the chunks, or the one completion, as dicts. `helper` reads a stream with `.stream()`.

        Unless `stream` says otherwise, it asks for what the last reply is.
        """
        self.reply(*(replies or self.replies))
        request = {"model": "m", "messages": messages or [wire.user()], **request}
        streamed = _is_stream(self.replies[-1]) if stream is None else stream
        if helper and streamed:
            with chat_helpers(client).stream(**request) as stream:
                return [dumped(stream.until_done().current_completion_snapshot)]
        return [dumped(item) for item in read(client, **request, stream=streamed)]

    @property
    def sent(self):
        return [json.loads(request.content)["messages"] for request in self.requests]

    @property
    def spans(self):
        return self.exporter.get_finished_spans()

    @property
    def repairs(self):
        return self.counts("otel_reasoning.repairs", "otel_reasoning.kind")

    @property
    def anomalies(self):
        return self.counts("otel_reasoning.anomalies", "otel_reasoning.kind")

    @property
    def outcomes(self):
        return self.counts("otel_reasoning.calls", "otel_reasoning.outcome")

    def metrics(self):
        data = self.reader.get_metrics_data()
        return [
            m for resource in (data.resource_metrics if data else ()) for s in resource.scope_metrics for m in s.metrics
        ]

    def points(self, name):
        return [point for metric in self.metrics() if metric.name == name for point in metric.data.data_points]

    def counts(self, name, label):
        counts = Counter()
        for point in self.points(name):
            counts[point.attributes.get(label)] += point.value
        return counts

    def _answer(self, request):
        self.requests.append(request)
        reply = self.replies[min(len(self.requests), len(self.replies)) - 1]
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, list):
            pieces = [item if isinstance(item, bytes | BaseException) else wire.event(item) for item in reply]
            status, content_type, pieces = 200, "text/event-stream", [*pieces, b"data: [DONE]\n\n"]
        elif isinstance(reply, dict) and "raw" in reply:
            raw = reply["raw"].encode() if isinstance(reply["raw"], str) else reply["raw"]
            status, content_type = reply.get("status", 200), reply["content_type"]
            pieces = [raw] if isinstance(raw, bytes) else raw
        else:
            has_status = isinstance(reply, dict) and isinstance(reply.get("status"), int)
            status, body = (reply["status"], reply["body"]) if has_status else (200, reply)
            content_type, pieces = "application/json", [body if isinstance(body, bytes) else json.dumps(body).encode()]
        return httpx.Response(
            status, stream=_Body(pieces), headers={"content-type": content_type, "x-request-id": "r1"}
        )


def _is_stream(reply):
    return reply.get("content_type") == wire.EVENT_STREAM if isinstance(reply, dict) else isinstance(reply, list)


def chat_helpers(client):
    """Where this version of the SDK keeps `parse` and `stream`."""
    return client.chat.completions if hasattr(client.chat.completions, "parse") else client.beta.chat.completions


def read(client, **request):
    """The objects of one call, from a sync or an async client."""

    async def read_async():
        reply = await client.chat.completions.create(**request)
        return [chunk async for chunk in reply] if request.get("stream") else [reply]

    if isinstance(client, openai.AsyncOpenAI):
        return asyncio.run(read_async())
    reply = client.chat.completions.create(**request)
    return list(reply) if request.get("stream") else [reply]


def dumped(model):
    quietly = {"warnings": False} if hasattr(model, "__pydantic_extra__") else {}
    return model.to_dict(**quietly) if hasattr(model, "to_dict") else model


def eventually(condition, seconds=20):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value
