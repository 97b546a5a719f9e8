"""The shape of a tool call, or of a streamed fragment of one. Nothing here keeps state."""

from __future__ import annotations

import json
import os
from typing import Any

from ...jsontypes import Json
from ...reasoning.channels import HARMONY


def new_id() -> str:
    return "call_" + os.urandom(12).hex()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def is_readable(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("function"), dict | None)


def is_empty(item: Any) -> bool:
    """Whether an entry has no id, name, arguments or anything else that a call has. Some servers pad with one."""
    if not is_readable(item):
        return False
    others = (value for key, value in item.items() if key not in ("index", "type", "function"))
    return not (any((item.get("function") or {}).values()) or any(others))


def type_of(item: Json) -> Any:
    return item.get("type") or ("custom" if item.get("custom") and not item.get("function") else "function")


def normalized(function: Json) -> Json:
    """The function with its arguments as text, and its name without the channel that gpt-oss writes after it."""
    name, arguments = as_text(function.get("name")), function.get("arguments")
    if name.find(HARMONY) > 0:
        function = {**function, "name": name.partition(HARMONY)[0].rstrip()}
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
