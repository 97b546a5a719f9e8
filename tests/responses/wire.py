"""Items, responses and events in OpenAI's shapes, and a way to send them through the SDK."""

import asyncio
import hashlib
import json
from importlib.util import find_spec

import openai
import pytest

from tests.support.rig import dumped

needs_responses = pytest.mark.skipif(find_spec("openai.types.responses") is None, reason="needs a newer SDK")

OPENAI = "https://api.openai.com/v1"
AZURE = "https://example.openai.azure.com/openai/v1"
DEEPSEEK = "https://api.deepseek.com"
XAI = "https://api.x.ai/v1"
GATEWAY = "https://llm.example.com/v1"
USAGE = {
    "input_tokens": 9,
    "input_tokens_details": {"cached_tokens": 4},
    "output_tokens": 7,
    "output_tokens_details": {"reasoning_tokens": 5},
    "total_tokens": 16,
}


def issued(prefix, seed):
    """An id that looks random."""
    return f"{prefix}_{hashlib.sha256(f'{prefix}{seed}'.encode()).hexdigest()[:32]}"


def user(text="When is high tide?"):
    return {"role": "user", "content": text}


def reasoning(n=0, blob=None, **fields):
    sealed = {"encrypted_content": blob} if blob else {}
    return {"type": "reasoning", "id": issued("rs", n), "summary": [], **sealed, **fields}


def thought(text="Look it up.", n=0):
    """Reasoning in plain text, as DeepSeek sends it."""
    return reasoning(id=issued("", n), content=[{"type": "reasoning_text", "text": text}])


def message(text="Soon.", n=0, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    about = {"type": "message", "id": issued("msg", n), "role": "assistant", "status": "completed"}
    return {**about, "content": content, **fields}


def call(n=0, **fields):
    about = {"type": "function_call", "id": issued("fc", n), "call_id": issued("call", n)}
    return {**about, "name": "get_tide", "arguments": '{"port":"Brest"}', **fields}


def result(n=0, output="06:10"):
    return {"type": "function_call_output", "call_id": issued("call", n), "output": output}


def without(item, *fields):
    return {field: value for field, value in item.items() if field not in fields}


def no_id(item):
    return without(item, "id")


def response(*output, **fields):
    about = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m-1", "status": "completed"}
    return {**about, "output": list(output), **fields}


def refusal(text, status=400, code=None):
    return {"status": status, "body": {"error": {"message": text, "type": "invalid_request_error", "code": code}}}


def event(name, **fields):
    return {"type": f"response.{name}", **fields}


def stream(whole):
    """The events in which OpenAI sends a response."""
    events = [event("created", response={**whole, "status": "in_progress", "output": [], "usage": None})]
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item["id"]}
        blank = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        events.append(event("output_item.added", output_index=index, item={**item, **blank}))
        if item["type"] == "function_call":
            events.append(event("function_call_arguments.delta", **at, delta=item["arguments"]))
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            text, at = part["text"], {**at, "content_index": number}
            events.append(event("content_part.added", **at, part={**part, "text": ""}))
            events += [event("output_text.delta", **at, delta=piece, logprobs=[]) for piece in (text[:2], text[2:])]
            events += [event("output_text.done", **at, text=text), event("content_part.done", **at, part=part)]
        events.append(event("output_item.done", output_index=index, item=item))
    events.append(event(whole["status"], response=whole))
    return [{**each, "sequence_number": number} for number, each in enumerate(events)]


def script(rig, *replies):
    """Each is a response, a list of events, or a refusal."""
    rig.reply(*({"status": 200, "body": each} if "object" in each else each for each in replies))


def ask(rig, client, items, *replies, helper=False, **request):
    """Returns the events, or the one response, as dicts. `helper` reads a stream with `.stream()`."""
    replies = replies or [response(message("Done.", "last"))]
    script(rig, *replies)
    request, streamed = {"model": "m", "input": items, **request}, isinstance(replies[-1], list)

    async def read():
        reply = await client.responses.create(**request, stream=streamed)
        return [each async for each in reply] if streamed else [reply]

    if isinstance(client, openai.AsyncOpenAI):
        return [dumped(each) for each in asyncio.run(read())]
    if helper and streamed:
        with client.responses.stream(**request) as events:
            return [dumped(events.get_final_response())]
    reply = client.responses.create(**request, stream=streamed)
    return [dumped(each) for each in (reply if streamed else [reply])]


def sent(rig):
    """Each attempt's input."""
    return [json.loads(request.content)["input"] for request in rig.requests]
