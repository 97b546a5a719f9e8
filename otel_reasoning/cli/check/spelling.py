"""Histories saved by other languages' SDKs spell `tool_calls` as `toolCalls` or `ToolCalls`, and `user` as `User`."""

from __future__ import annotations

from typing import Any

from ...jsontypes import Json

ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_NESTING = ("content", "tool_calls", "function", "reasoning_details", "thinking", "summary")
_NAMES = (
    *_NESTING,
    *("role", "name", "type", "text", "id", "arguments", "tool_call_id", "extra_content", "prefix", "partial"),
    *("reasoning", "reasoning_content", "thinking_blocks", "signature", "data", "format", "index", "refusal"),
    *("messages", "model", "tools", "body", "request", "extra_body", "reasoning_effort", "custom_id"),
)


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


_BY_FOLDED = {_folded(name): name for name in _NAMES}


def key_for(holder: Json, name: str) -> str | None:
    """How this object spells the name."""
    return name if name in holder else next((key for key in holder if _folded(key) == _folded(name)), None)


def respelled_keys(holder: Json) -> Json:
    respelled = {}
    for key, value in holder.items():
        name = _BY_FOLDED.get(_folded(key), key)
        respelled[key if name in holder else name] = value
    return respelled


def respelled(message: Json) -> Json:
    """The same object if it is spelled as the API spells it."""
    result: Json = _respelled(message)
    return message if result == message else result


def _respelled(value: Any) -> Any:
    if isinstance(value, list):
        return [_respelled(item) for item in value]
    if not isinstance(value, dict):
        return value
    result = respelled_keys(value)
    for key, item in result.items():
        if key in _NESTING:
            result[key] = _respelled(item)
        elif key in ("role", "type") and isinstance(item, str):
            result[key] = item.strip().lower()
    return result
