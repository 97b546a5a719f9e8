"""Messages and replies, as they look on the wire."""

import json

DEEPSEEK = "https://api.deepseek.com"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai/"
MISTRAL = "https://api.mistral.ai/v1"
OPENAI = "https://api.openai.com/v1"
OPENROUTER = "https://openrouter.ai/api/v1"
GATEWAY = "http://127.0.0.1:9/v1"
EVENT_STREAM = "text/event-stream"
RANDOM_ID = "call_x7Kq2mVb9TzLr4NwYc8HdE1f"
TOOLS = [{"type": "function", "function": {"name": "tide", "parameters": {"type": "object", "properties": {}}}}]
USAGE = {
    "prompt_tokens": 9,
    "completion_tokens": 7,
    "total_tokens": 16,
    "completion_tokens_details": {"reasoning_tokens": 5},
}


def user(text="When is high tide?"):
    return {"role": "user", "content": text}


def assistant(content=None, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(call_id="call_0", arguments='{"port":"Brest"}', name="tide", **fields):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}, **fields}


def calling(*calls, content=None, **fields):
    return assistant(content, tool_calls=list(calls) or [call()], **fields)


def result(call_id="call_0", text="06:10"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def text_part(text, **fields):
    return {"type": "text", "text": text, **fields}


def thinking(text, **fields):
    return {"type": "thinking", "thinking": [text_part(text)], **fields}


def detail(text=None, index=0, **fields):
    return {"type": "reasoning.text", "index": index, **({} if text is None else {"text": text}), **fields}


def encrypted(data, index=0, **fields):
    return {"type": "reasoning.encrypted", "index": index, "data": data, **fields}


SPLIT_HISTORY = [user(), assistant(reasoning="Hm."), assistant("Soon."), user("When?")]
MERGED_HISTORY = [user(), assistant("Soon.", reasoning="Hm."), user("When?")]


def completion(message=None, finish="stop", **fields):
    choice = {"index": 0, "message": assistant("Done.") if message is None else message, "finish_reason": finish}
    return {"id": "c1", "object": "chat.completion", "created": 1, "model": "m-1", "choices": [choice], **fields}


def chunk(delta=None, finish=None, index=0, **fields):
    choices = [{"index": index, "delta": delta or {}, "finish_reason": finish}]
    return {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m-1", "choices": choices, **fields}


def stream(*deltas, finish="stop", **fields):
    """A string stands for a delta with that content."""
    deltas = [{"content": delta} if isinstance(delta, str) else delta for delta in deltas] or [{}]
    deltas[0] = {"role": "assistant", **deltas[0]}
    return [*map(chunk, deltas), *([chunk(finish=finish, **fields)] if finish else [])]


def event(data):
    return f"data: {json.dumps(data)}\n\n".encode()


def events(chunks):
    return [*map(event, chunks), b"data: [DONE]\n\n"]


def raw(*pieces, content_type=EVENT_STREAM):
    """A reply of exactly these bytes, with one read for each piece."""
    return {"content_type": content_type, "raw": list(pieces)}


def refusal(message, status=400):
    return {"status": status, "body": {"error": {"message": message}}}


def added_up(objects, index=0):
    """What a consumer written for OpenAI makes of one choice of a reply, given as dicts."""
    seen = {"role": "", "content": "", "reasoning": "", "finish_reason": None, "details": []}
    calls = {}
    for choice in (choice for item in objects for choice in item["choices"] if choice["index"] == index):
        part = choice["delta"] if "delta" in choice else choice["message"]
        for field in ("role", "content"):
            seen[field] += part.get(field) or ""
        seen["reasoning"] += (part.get("reasoning_content") or "") + (part.get("reasoning") or "")
        seen["details"] += part.get("reasoning_details") or []
        seen["finish_reason"] = choice.get("finish_reason") or seen["finish_reason"]
        for place, piece in enumerate(part.get("tool_calls") or []):
            whole = calls.setdefault(
                piece["index"] if "delta" in choice else place, {"id": "", "name": "", "arguments": ""}
            )
            for field, value in {**piece["function"], "id": piece.get("id")}.items():
                if field in whole:
                    whole[field] += value or ""
    return {**seen, "tool_calls": [calls[place] for place in range(len(calls))]}
