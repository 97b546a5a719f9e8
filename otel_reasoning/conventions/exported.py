"""Reads back what was exported: the spans in an exporter's JSON, and the conventions' messages as chat messages."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ..jsontypes import Json, value_at
from . import names


def spans_in(value: Any) -> Iterator[Json]:
    """Yields the attributes of each span with messages. OTLP and Jaeger list them, and other exporters map them."""
    if isinstance(value, list) and any(value_at(item, "key") == names.INPUT_MESSAGES for item in value):
        value = {str(value_at(item, "key")): _unwrapped(value_at(item, "value")) for item in value}
    if isinstance(value, dict) and names.INPUT_MESSAGES in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from spans_in(item)


def _unwrapped(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    if isinstance(items := value_at(value, "arrayValue", "values"), list):
        return [_unwrapped(item) for item in items]
    if isinstance(items := value_at(value, "kvlistValue", "values"), list):
        return {str(value_at(item, "key")): _unwrapped(value_at(item, "value")) for item in items}
    return next(iter(value.values()), None)


def has_parts(message: Any) -> bool:
    """Whether this is a message in the conventions' format. Vercel's AI SDK has parts too, but with a `text`."""
    parts = value_at(message, "parts")
    if not isinstance(parts, list) or "role" not in message or message.keys() & {"content", "tool_calls"}:
        return False
    return all(value_at(part, "text") is None for part in parts)


def chat_messages(messages: list[Json]) -> Iterator[tuple[int, Json]]:
    """Yields the chat messages that the conventions' messages stand for, each with the position of its source."""
    for position, message in enumerate(messages):
        parts: defaultdict[str, list[Json]] = defaultdict(list)
        for part in message["parts"]:
            parts[str(value_at(part, "type"))].append(part if isinstance(part, dict) else {})
        results = parts.pop("tool_call_response", [])
        for part in results:
            yield position, {"role": "tool", "tool_call_id": part.get("id"), "content": _text(part.get("response"))}
        if results and not parts:
            continue
        chat: Json = {"role": message["role"]}
        if "reasoning" in parts:
            chat["reasoning_content"] = "".join(_text(part.get("content")) for part in parts.pop("reasoning"))
        for part in parts.pop("tool_call", []):
            function = {"name": part.get("name"), "arguments": _text(part.get("arguments"))}
            chat.setdefault("tool_calls", []).append({"id": part.get("id"), "type": "function", "function": function})
        # An image or a file counts as content, as text does.
        content = "".join(
            _text(part.get("content", "" if kind == "text" else kind)) for kind in parts for part in parts[kind]
        )
        yield position, {**chat, "content": content}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
