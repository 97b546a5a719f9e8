"""Histories saved by other languages' SDKs spell `tool_calls` as `toolCalls` or `ToolCalls`, and `user` as `User`.

Only the API's own fields are respelled, each in its own place. Everything else is the user's data.
"""

from __future__ import annotations

from typing import Any

# A shape maps each of an object's fields, folded, to its name and the shape of what it holds.
Shape = dict[str, tuple[str, "Shape | None"]]


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def _shape(names: str, **nested: Shape) -> Shape:
    return {_folded(name): (name, nested.get(name)) for name in (*names.split(), *nested)}


_TEXT = _shape("type text signature")
_PART = _shape("type text signature", thinking=_TEXT, summary=_TEXT)
_MESSAGE = _shape(
    "role name refusal tool_call_id extra_content prefix partial reasoning reasoning_content thinking_blocks",
    content=_PART,
    tool_calls=_shape("id type index extra_content", function=_shape("name arguments")),
    reasoning_details=_shape("id type index format text summary data signature"),
)
REQUEST = _shape("messages input model tools extra_body reasoning_effort")


def key_for(holder: Any, name: str) -> str | None:
    """How this object spells the name, if it has it."""
    keys = holder if isinstance(holder, dict) else {}
    return name if name in keys else next((key for key in keys if _folded(key) == name), None)


def respelled(value: Any, shape: Shape = _MESSAGE) -> Any:
    """An object as the API spells it."""
    if not isinstance(value, dict):
        return value
    label = str(value.get(key_for(value, "role" if shape is _MESSAGE else "type") or "")).strip().lower()
    if shape is _PART and label not in ("text", "thinking", "reasoning"):
        return value
    result = {}
    for key, item in value.items():
        name, inner = shape.get(_folded(key), (key, None))
        if name in ("role", "type") and name in shape and isinstance(item, str):
            item = item.strip().lower()
        elif inner and isinstance(item, list) and (inner is not _PART or label not in ("tool", "function")):
            item = [respelled(each, inner) for each in item]
        elif inner and name == "function":
            item = respelled(item, inner)
        result[key if name in value or name in result else name] = item
    return result
