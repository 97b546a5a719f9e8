"""The inputs of the self-checks. They have unknown fields at every level, since that is where two ways most differ."""

from __future__ import annotations

from types import MappingProxyType
from typing import Any

from openai import NOT_GIVEN
from openai.types.chat import ChatCompletionMessage

from ...jsontypes import Json

_UNKNOWN: Json = {"unknown": {"a": [1, None]}}
_CALL: Json = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}", **_UNKNOWN}, **_UNKNOWN}
_LOGPROBS: Json = {"content": [{"token": "a", "logprob": 0, "bytes": [97], "top_logprobs": [], **_UNKNOWN}]}
_SCHEMA: Json = {"type": "object", "properties": {"a": {"default": None}}}
_USAGE: Json = {
    "prompt_tokens": 1,
    "completion_tokens": 2,
    "total_tokens": 3,
    "completion_tokens_details": {"reasoning_tokens": 1, **_UNKNOWN},
    **_UNKNOWN,
}


def chat_request() -> dict[str, Any]:
    """Arguments for `chat.completions.create`, with every role and every common kind of content."""
    parts = [
        {"type": "text", "text": " é\n", **_UNKNOWN},
        {"type": "image_url", "image_url": {"url": "data:,", "detail": "low"}},
        {"type": "input_audio", "input_audio": {"data": "", "format": "wav"}},
        {"type": "file", "file": {"file_data": "", "filename": "f"}},
    ]
    messages = [
        {"role": "system", "content": ""},
        {"role": "developer", "content": {"not": "a list"}},
        {"content": parts, "role": "user", "name": None},
        {"role": "assistant", "content": None, "reasoning_content": "a", "tool_calls": [_CALL], **_UNKNOWN},
        {"role": "tool", "tool_call_id": "c", "content": []},
        ChatCompletionMessage.construct(role="assistant", content="a"),
        {"role": "function", "name": "f", "content": 1.0},
    ]
    tools = [{"type": "function", "function": {"name": "f", "parameters": _SCHEMA, "strict": True}, **_UNKNOWN}]
    return {"model": "m", "messages": messages, "tools": tools, "stop": ["a"]}


def body() -> dict[str, Any]:
    """A request's body, with each sort of character and of value that a JSON writer could spell its own way."""
    message: Json = {"role": "user", "content": '\x00\x1f\x7f\b\n"\\/é\u2028😀', "é": [-1, 2**70, True, None, {}, []]}
    return {"model": "m", "messages": [message], "temperature": 1e-5}


def options() -> list[dict[str, Any]]:
    """What `post` makes request options of: the least, and each kind of value."""
    least = {"method": "post", "url": "/chat/completions", "json_data": {**body(), "n": NOT_GIVEN}, "files": None}
    headers = MappingProxyType({"a": "b", "c": None, "d": NOT_GIVEN})
    return [least, {**least, "headers": headers, "params": {"a": [1]}, "extra_json": {}, "timeout": 1.0}]


def responses_request() -> dict[str, Any]:
    """Arguments for `responses.create`, with the items of a tool loop."""
    parts = [{"type": "input_text", "text": " é\n", **_UNKNOWN}, {"type": "input_image", "image_url": "data:,"}]
    answer = [{"type": "output_text", "text": "", "annotations": []}]
    items = [
        {"role": "developer", "content": {"not": "a list"}},
        {"content": parts, "role": "user"},
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "a"}], "encrypted_content": None},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}", **_UNKNOWN},
        {"type": "function_call_output", "call_id": "c", "output": ""},
        ChatCompletionMessage.construct(role="assistant", content="a"),
        {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": answer},
    ]
    tools = [{"type": "function", "name": "f", "parameters": _SCHEMA, "strict": None, **_UNKNOWN}]
    return {"model": "m", "input": items, "tools": tools, "include": ["a"]}


def delta_events(kind: str) -> list[Json]:
    """Responses events of this type, with the fields that any kind of delta needs."""
    place = {"item_id": "m", "output_index": 0, "content_index": 1, "summary_index": 2, "sequence_number": 3}
    event = {"type": kind, **place, "delta": " é\n", "logprobs": []}
    return [event, {**event, "logprobs": _LOGPROBS["content"], **_UNKNOWN}]


def chunks() -> list[Json]:
    calling = {"delta": {"tool_calls": [{"index": 0, **_CALL}]}, "finish_reason": "tool_calls", "logprobs": _LOGPROBS}
    choices = [{"delta": {"role": "assistant", "content": " é\n"}}, {"delta": {"content": None, **_UNKNOWN}}, calling]
    return _replies("chat.completion.chunk", choices)


def completions() -> list[Json]:
    answering = {"message": {"role": "assistant", "content": " é\n", **_UNKNOWN}, "finish_reason": "stop"}
    message = {"role": "assistant", "content": None, "tool_calls": [_CALL]}
    calling = {"message": message, "finish_reason": "tool_calls", "logprobs": _LOGPROBS}
    return _replies("chat.completion", [answering, calling])


def _replies(kind: str, choices: list[Any]) -> list[Json]:
    envelope = {"id": "r", "object": kind, "created": 1, "model": "m"}
    return [
        *({**envelope, "choices": [{"index": 0, **choice}]} for choice in choices),
        {**envelope, "choices": [{"index": 0, **choices[0], **_UNKNOWN}], "usage": _USAGE, **_UNKNOWN},
        {**envelope, "choices": [], "usage": None},
    ]
