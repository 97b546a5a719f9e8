"""A stand-in provider and its caller, in one process so that the caller can pace the provider.

paced: each chunk is sent when the last has arrived, so the proxy reads one at a time, as from a real model.
burst: a reply's chunks are written at once. held: a burst that then stays open. whole: an unstreamed call.
"""

import asyncio
import json
import uuid
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web

MODEL = "deepseek-v4-flash"
ENVELOPE = {"id": "chatcmpl-0123456789abcdef", "created": 1, "model": MODEL, "system_fingerprint": "fp_1"}
USAGE = {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10}
WORD = "wOrD"
KEY = f"sk-{uuid.uuid4().hex}{uuid.uuid4().hex}"
gates = {}  # question -> released by the client, to let the provider go on


class Chat:
    """Chat completions, as DeepSeek serves them."""

    name, path = "Chat", "chat/completions"
    parameters = (("model", MODEL),)

    def event(self, delta, finish=None):
        choices = [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]
        usage = {"usage": USAGE} if finish else {}
        chunk = {**ENVELOPE, "object": "chat.completion.chunk", "choices": choices, **usage}
        return f"data: {json.dumps(chunk)}\n\n".encode()

    def turn(self, number):
        call = {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": {"name": "f", "arguments": "{}"}}
        thought = f"Thought {number}. " * 20
        yield {"role": "assistant", "content": "", "reasoning_content": thought, "tool_calls": [call]}
        yield {"role": "tool", "tool_call_id": call["id"], "content": "A result. " * 50}

    def whole(self):
        message = {"role": "assistant", "content": WORD, "reasoning_content": "Hm."}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return {**ENVELOPE, "object": "chat.completion", "choices": choices, "usage": USAGE}

    def stream(self, thoughts, words):
        """The start, a piece for each word, and the end."""
        thinking, text = self.event({"content": None, "reasoning_content": WORD}), self.event({"content": WORD})
        start, end = self.event({"role": "assistant", "content": ""}), self.event({}, "stop") + b"data: [DONE]\n\n"
        return start, [thinking] * thoughts + [text] * words, end


class Messages:
    """Anthropic's Messages API."""

    name, path = "Messages", "messages"
    parameters = (("model", "claude-sonnet-4-5"), ("max_tokens", 4096), ("thinking", {"type": "adaptive"}))
    signature = "c2lnbmVk" * 40

    def event(self, kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()

    def turn(self, number):
        thinking = {"type": "thinking", "thinking": f"Thought {number}. " * 20, "signature": self.signature}
        call = {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "f", "input": {}}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": "A result. " * 50}
        yield {"role": "assistant", "content": [thinking, call]}
        yield {"role": "user", "content": [result]}

    def whole(self):
        content = [{"type": "thinking", "thinking": "Hm.", "signature": self.signature}, {"type": "text", "text": WORD}]
        envelope = {"id": "msg_0123456789abcdef", "type": "message", "role": "assistant", "model": "claude-sonnet-4-5"}
        usage = {"input_tokens": 5, "output_tokens": 5}
        return {**envelope, "content": content, "stop_reason": "end_turn", "stop_sequence": None, "usage": usage}

    def stream(self, thoughts, words):
        def opening(index, **block):
            return self.event("content_block_start", index=index, content_block=block)

        def delta(index, kind, value):
            return self.event("content_block_delta", index=index, delta={"type": f"{kind}_delta", kind: value})

        start = self.event("message_start", message={**self.whole(), "content": [], "stop_reason": None})
        start += opening(0, type="thinking", thinking="", signature="")
        between = delta(0, "signature", self.signature) + self.event("content_block_stop", index=0)
        between += opening(1, type="text", text="")
        end = self.event("content_block_stop", index=1)
        end += self.event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 5})
        thinking, text = delta(0, "thinking", WORD), delta(1, "text", WORD)
        return start, [thinking] * thoughts + [between + text] + [text] * (words - 1), end + self.event("message_stop")


APIS = (Chat(), Messages())
_HISTORIES = {api: [message for number in range(100) for message in api.turn(number)] for api in APIS}


async def provide(api, request):
    body = await request.json()
    if not body.get("stream"):
        return web.json_response(api.whole())
    question = body["messages"][0]["content"]
    way, count, _ = question.split()
    start, events, end = api.stream(int(count) * 4 // 5, int(count) // 5)
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    await response.write(start)
    for piece in events if way == "paced" else [b"".join(events)]:
        await response.write(piece)
        if way != "burst":
            await gates[question].acquire()
    await response.write_eof(end)
    return response


async def call(session, api, way, count=1, with_history=False, when_held=None):
    """Makes one call, and checks that all `count` words of its reply came."""
    question = f"{way} {count} {uuid.uuid4().hex}"
    gate = gates[question] = asyncio.Semaphore(0)
    messages = [{"role": "user", "content": question}, *(_HISTORIES[api] if with_history else ())]
    body, seen = {**dict(api.parameters), "stream": way != "whole", "messages": messages}, 0
    async with session.post(api.path, json=body) as response:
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
    for api in APIS:
        app.router.add_post(f"/v1/{api.path}", partial(provide, api))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        await runner.cleanup()
