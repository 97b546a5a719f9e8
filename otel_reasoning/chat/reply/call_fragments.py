"""The shape of a tool call, or of a streamed fragment of one. Nothing here keeps state."""

from __future__ import annotations

import json
import os
from typing import Any

from ...jsontypes import Json


def new_id() -> str:
    return "call_" + os.urandom(12).hex()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_readable(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("function"), dict | None)


def type_of(item: Json) -> Any:
    return item.get("type") or ("custom" if item.get("custom") and not item.get("function") else "function")


def with_text_arguments(function: Json) -> Json:
    arguments = function.get("arguments")
    if isinstance(arguments, str | None):
        return function
    return {**function, "arguments": json.dumps(arguments, ensure_ascii=False)}


def one_per_call(pieces: list[Any]) -> list[Any]:
    """Joins the pieces of each call, since older versions of the SDK's helper take a first delta's list as it is."""
    if len(pieces) < 2 or not all(is_readable(piece) and type(piece.get("index")) is int for piece in pieces):
        return pieces
    by_call: dict[int, list[Json]] = {}
    for piece in pieces:
        by_call.setdefault(piece["index"], []).append(piece)
    return [_joined(same) if len(same) > 1 else same[0] for same in by_call.values()]


def _joined(pieces: list[Json]) -> Json:
    functions = [piece.get("function") or {} for piece in pieces]
    function = {key: value for each in functions for key, value in each.items()}
    for key in function.keys() & {"name", "arguments"}:
        function[key] = "".join(as_text(each.get(key)) for each in functions)
    return {**{key: value for piece in pieces for key, value in piece.items()}, "function": function}
