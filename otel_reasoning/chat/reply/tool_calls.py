"""Tool calls as OpenAI sends them: numbered from 0, with id, type and name once."""

from __future__ import annotations

import json
import os
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from .arguments import Arguments
from .limits import MAX_ITEMS

_SIGNATURE = "extra_content"


class _Call:
    __slots__ = ("arguments", "id", "index", "is_custom", "name", "signature")

    def __init__(self, index: int) -> None:
        self.index = index
        self.id = self.name = ""
        self.arguments = Arguments()
        self.is_custom = False
        self.signature: Any = None

    def is_complete(self) -> bool:
        return self.is_custom or (bool(self.name) and (self.arguments.is_closed() or self.arguments.is_empty()))


class ToolCalls:
    def __init__(self, position: int, findings: Findings) -> None:
        self._position, self._findings = position, findings
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}
        self._by_id: dict[str, _Call] = {}
        self._current: _Call | None = None
        self._without_id: dict[int, _Call] = {}
        self._overflowed = False

    def are_complete(self) -> bool:
        return bool(self._calls) and not self._overflowed and all(call.is_complete() for call in self._calls)

    def repair_whole(self, calls: list[Any]) -> list[Any]:
        repaired = []
        for item in calls:
            if _is_readable(item):
                call = self._begin()
                item = {**item, **self._introduce(call, item), "id": item.get("id") or _new_id()}
                if isinstance(function := item.get("function"), dict):
                    item["function"] = _with_text_arguments(function)
                    call.name = _text(function.get("name"))
                    call.arguments.add(_text(item["function"].get("arguments")))
            repaired.append(item)
        return self._if_allowed(calls, repaired)

    def feed(self, fragments: list[Any]) -> list[Any]:
        if self._overflowed or not all(map(_is_readable, fragments)):
            self._findings.report(kinds.EXCEEDED_LIMIT if self._overflowed else kinds.UNKNOWN_CONTENT, self._position)
            return fragments
        repaired: dict[int, Json] = {}
        for fragment in fragments:
            if (piece := self._repair(fragment)) is not None:
                # Older versions of the SDK's helper take a first delta's list as it is, so pieces of one call join.
                earlier = repaired.get(piece["index"])
                repaired[piece["index"]] = _joined(earlier, piece) if earlier else piece
        self._overflowed = len(self._calls) > MAX_ITEMS
        return self._if_allowed(fragments, list(repaired.values()))

    def release(self) -> list[Json]:
        """Ids for the calls that never got one."""
        waiting, self._without_id = self._without_id, {}
        if not waiting or not self._findings.report(kinds.NORMALIZED_TOOL_CALL, self._position):
            return []
        return [
            {"index": call.index, "id": self._identify(call, _new_id()), "function": {}} for call in waiting.values()
        ]

    def _repair(self, fragment: Json) -> Json | None:
        function = _with_text_arguments(fragment.get("function") or {})
        call_id, name = str(fragment.get("id") or ""), _text(function.get("name"))
        arguments = _text(function.get("arguments"))
        index = fragment["index"] if type(fragment.get("index")) is int else None
        call = self._continued(index, call_id, name, arguments)
        piece = {key: value for key, value in fragment.items() if key not in ("id", "type")}
        if call is None:
            call = self._begin()
            self._without_id[call.index] = call
            piece.update(self._introduce(call, fragment))
        elif name and call.arguments.is_closed() and call.arguments.equals(arguments):
            return None
        self._current = call
        if index is not None and len(self._by_index) <= MAX_ITEMS:
            self._by_index[index] = call
        # A real id may still follow a bare header; once arguments flow, consumers need one.
        if not call.id and (call_id or arguments):
            piece["id"] = self._identify(call, call_id or _new_id())
        if "name" in function and (not name or name == call.name):
            function = {key: value for key, value in function.items() if key != "name"}
        elif name:
            call.name = (call.name + name)[:1024]
        if signature := piece.get(_SIGNATURE):
            if signature == call.signature:
                del piece[_SIGNATURE]
            call.signature = signature
        call.arguments.add(arguments)
        return (
            {**piece, "index": call.index} if call.is_custom else {**piece, "index": call.index, "function": function}
        )

    def _continued(self, index: int | None, call_id: str, name: str, arguments: str) -> _Call | None:
        """The call that a fragment belongs to, or None if it starts one.

        Neither index nor id decides alone: servers number every call 0, send no index, give each fragment a new
        id, or give every call the same one.
        """
        call = self._current if index is None else self._by_index.get(index)
        known = self._by_id.get(call_id)
        if call is None:
            if name or self._current is None:
                return None
            runs_on = not call_id and arguments and not self._current.arguments.is_closed()
            return known or (self._current if runs_on else None)
        if known is not None and call.id != call_id:
            call = known
        return None if name and call.name and _starts_another(call, call_id, name, arguments) else call

    def _begin(self) -> _Call:
        self._calls.append(_Call(len(self._calls)))
        return self._calls[-1]

    def _introduce(self, call: _Call, item: Json) -> Json:
        kind = item.get("type") or ("custom" if item.get("custom") and not item.get("function") else "function")
        call.is_custom = kind != "function" and not item.get("function")
        return {"type": kind}

    def _identify(self, call: _Call, call_id: str) -> str:
        call.id = call_id
        self._by_id[call_id] = call
        self._without_id.pop(call.index, None)
        return call_id

    def _if_allowed(self, original: list[Any], repaired: list[Any]) -> list[Any]:
        changed = repaired != original and self._findings.report(kinds.NORMALIZED_TOOL_CALL, self._position)
        return repaired if changed else original


def with_late_ids(pieces: list[Any], late: list[Json]) -> list[Any]:
    """Adds what `release` gave to the last delta's own pieces."""
    waiting = {piece["index"]: piece for piece in late}
    joined = [
        {**waiting.pop(piece["index"], {}), **piece}
        if _is_readable(piece) and type(piece.get("index")) is int
        else piece
        for piece in pieces
    ]
    return [*joined, *waiting.values()]


def _starts_another(call: _Call, call_id: str, name: str, arguments: str) -> bool:
    """For a named fragment that lands on a named call."""
    opens = arguments.lstrip().startswith("{")
    if call_id and call.id and call_id != call.id:
        return name != call.name or opens or call.is_complete()
    if not call.arguments.is_closed():
        return False
    repeats = bool(call_id) and call.arguments.equals(arguments)
    return name != call.name or (opens and not repeats)


def _is_readable(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("function"), dict | None)


def _with_text_arguments(function: Json) -> Json:
    arguments = function.get("arguments")
    if isinstance(arguments, dict | list):
        return {**function, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return function


def _joined(earlier: Json, later: Json) -> Json:
    first, second = earlier.get("function") or {}, later.get("function") or {}
    function = {**first, **second}
    for key in ("name", "arguments"):
        if key in function:
            function[key] = _text(first.get(key)) + _text(second.get(key))
    return {**earlier, **later, "function": function}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _new_id() -> str:
    return "call_" + os.urandom(12).hex()
