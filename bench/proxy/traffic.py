"""A stand-in provider and its caller, in one process so that the caller can pace the provider.

paced: each chunk is sent when the last has arrived, so the proxy reads one at a time, as from a real model.
burst: a reply's chunks are written at once. held: a burst that then stays open. whole: an unstreamed call.
"""

import asyncio
import json
import uuid
from contextlib import asynccontextmanager

from aiohttp import web

MODEL = "deepseek-v4-flash"
ENVELOPE = {"id": "chatcmpl-0123456789abcdef", "created": 1, "model": MODEL, "system_fingerprint": "fp_1"}
USAGE = {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10}
WORD = "wOrD"
KEY = f"sk-{uuid.uuid4().hex}{uuid.uuid4().hex}"
gates = {}  # question -> released by the client, to let the provider go on


def event(delta, finish=None):
    choices = [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]
    chunk = {**ENVELOPE, "object": "chat.completion.chunk", "choices": choices, **({"usage": USAGE} if finish else {})}
    return f"data: {json.dumps(chunk)}\n\n".encode()


def turn(number):
    call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    yield {"role": "assistant", "content": "", "reasoning_content": f"Thought {number}. " * 20, "tool_calls": [call]}
    yield {"role": "tool", "tool_call_id": call["id"], "content": "A result. " * 50}


THINKING, TEXT = event({"content": None, "reasoning_content": WORD}), event({"content": WORD})
HISTORY = [message for number in range(100) for message in turn(number)]


async def provide(request):
    body = await request.json()
    if not body.get("stream"):
        message = {"role": "assistant", "content": WORD, "reasoning_content": "Hm."}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return web.json_response({**ENVELOPE, "object": "chat.completion", "choices": choices, "usage": USAGE})
    question = body["messages"][0]["content"]
    way, count, _ = question.split()
    events = [THINKING] * (int(count) * 4 // 5) + [TEXT] * (int(count) // 5)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(event({"role": "assistant", "content": ""}))
    for piece in events if way == "paced" else [b"".join(events)]:
        await response.write(piece)
        if way != "burst":
            await gates[question].acquire()
    await response.write_eof(event({}, "stop") + b"data: [DONE]\n\n")
    return response


async def call(session, way, count=1, history=(), when_held=None):
    """Makes one call, and checks that all `count` words of its reply came."""
    question = f"{way} {count} {uuid.uuid4().hex}"
    gate = gates[question] = asyncio.Semaphore(0)
    messages = [{"role": "user", "content": question}, *history]
    body, seen = {"model": MODEL, "stream": way != "whole", "messages": messages}, 0
    async with session.post("chat/completions", json=body) as response:
        async for line in response.content:
            if WORD.encode() in line:
                seen += 1
                if way == "held" and seen == count:
                    await when_held()
                if way == "paced" or seen == count:
                    gate.release()
    del gates[question]
    assert (response.status, seen) == (200, count), f"status {response.status}, {seen} of {count} words"


async def collect(request):
    await request.read()
    return web.Response(content_type="application/x-protobuf")


@asynccontextmanager
async def providing():
    """Yields the provider's base URL. It takes OTLP too, under /otlp."""
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/v1/otlp/{signal:.*}", collect)
    app.router.add_post("/v1/chat/completions", provide)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()
