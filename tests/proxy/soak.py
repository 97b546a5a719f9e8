"""Rounds of streams that are all open at once, and then end in every way that a stream can."""

import asyncio
import gc
import os
import resource
import sys
from collections import Counter

import aiohttp
from aiohttp import web
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

from otel_reasoning import LocalMemory
from tests.support import wire
from tests.support.proxy import proxying

SECONDS_A_ROUND = 60
FATES = ("read", "read slowly", "caller leaves", "caller leaves early", "upstream is cut")
FIRST, *REST = wire.events(wire.stream("<thi", "nk>" + "Hm. " * 500, "</think>", *["Yes. " * 50] * 5))


class SpanCounter(SpanProcessor):
    """Counts, and keeps nothing."""

    def __init__(self):
        self.counts = Counter()

    def on_start(self, span, parent_context=None):
        self.counts["started"] += 1

    def on_end(self, span):
        self.counts[span.attributes.get("error.type", "ended")] += 1


class Round:
    """Both ends of the streams. None goes on until the upstream has them all."""

    def __init__(self, streams):
        self.awaited, self.all_open = streams, asyncio.Event()

    async def provide(self, request):
        fate = (await request.json())["model"]
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        response.force_close()
        if fate != "caller leaves early":
            await response.prepare(request)
            await response.write(FIRST)
        self.awaited -= 1
        if not self.awaited:
            self.all_open.set()
        await self.all_open.wait()
        if "leaves" in fate:
            # Only the proxy can end this, by hanging up.
            await asyncio.Future()
        for event in REST[:2] if "cut" in fate else REST:
            await response.write(event)
        if "cut" in fate:
            request.transport.close()
        return response

    async def call(self, session, url, fate):
        body = {"model": fate, "messages": [*wire.SPLIT_HISTORY, wire.user(os.urandom(8).hex())], "stream": True}
        asking = asyncio.ensure_future(session.post(f"{url}/chat/completions", json=body))
        await self.all_open.wait()
        if fate == "caller leaves early":
            asking.cancel()
            return "left"
        async with await asking as response:
            if fate == "caller leaves":
                return "left"
            try:
                received = b""
                async for piece in response.content.iter_chunked(512):
                    received += piece
                    await asyncio.sleep(0.02 if fate == "read slowly" else 0)
            except aiohttp.ClientPayloadError:
                return "cut"
        return "whole" if received.endswith(REST[-1]) else "short"


def open_files():
    return len(os.listdir("/dev/fd"))


async def run_rounds(rig, spans, sizes):
    tracer_provider, blocks = TracerProvider(shutdown_on_exit=False), []
    tracer_provider.add_span_processor(spans)
    runner = web.ServerRunner(web.Server(lambda request: current.provide(request), handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    options = {"tracer_provider": tracer_provider, "memory": LocalMemory(max_bytes=100_000)}
    with proxying(f"http://127.0.0.1:{runner.addresses[0][1]}", rig, **options) as url:
        gc.collect()
        files = open_files()
        for size in sizes:
            current, each = Round(size), size // len(FATES)
            async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
                endings = await asyncio.gather(*(current.call(session, url, fate) for fate in FATES * each))
            assert Counter(endings) == {"whole": 2 * each, "left": 2 * each, "cut": each}
            while open_files() > files:
                await asyncio.sleep(0.05)
            await asyncio.sleep(0.1)
            gc.collect()
            blocks.append(sys.getallocatedblocks())
    await runner.cleanup()
    return blocks


def soak(rig, sizes):
    """Runs a round of each size, and checks the spans and sockets. Returns the blocks of memory in use after each."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    spans, calls = SpanCounter(), sum(sizes)
    blocks = asyncio.run(asyncio.wait_for(run_rounds(rig, spans, sizes), SECONDS_A_ROUND * len(sizes)))
    cut = calls // len(FATES)
    assert spans.counts == {"started": calls, "ended": calls - cut, "upstream_failed": cut}
    assert sum(rig.outcomes.values()) == calls
    return blocks
