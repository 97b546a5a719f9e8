"""Tool calls as OpenAI sends them: numbered from 0, with id, type and name once, and one JSON value as arguments."""

from __future__ import annotations

import json
import os
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json, without
from ...reasoning.channels import HARMONY
from ...rules import names
from ..markup import MarkupCall
from .call_tracking import MAX_ITEMS, CallTracker, TrackedCall
from .expectations import Expectations
from .recorder import CALL_FIELDS

MAX_ARGUMENTS = 16_777_216
"""Characters of arguments in one streamed choice. They are kept, so that a repeat can be recognised."""
_MAX_NAME = 1024


class ToolCalls:
    """Repairs the `tool_calls` of one choice. With the kind switched off it only keeps track of them."""

    def __init__(self, position: int, expected: Expectations, findings: Findings) -> None:
        self._position, self._expected, self._findings = position, expected, findings
        self._enabled = kinds.NORMALIZED_TOOL_CALL not in findings.off
        self._calls = CallTracker()
        self._room = MAX_ARGUMENTS
        self._overflowed = False

    def are_complete(self) -> bool:
        """Whether every call could be run, if nothing more comes."""
        return bool(self._calls.all) and not (self._overflowed or self._calls.incomplete)

    def any_malformed(self) -> bool:
        """Whether some call has no name, or arguments that no repair could make JSON."""
        return not self._overflowed and any(call.is_malformed() for call in self._calls.all)

    def lack_arguments(self) -> bool:
        """Whether a call is to be given `{}`, if nothing more comes."""
        return self._enabled and bool(self._calls.blank) and not self._overflowed

    def may_continue(self) -> bool:
        """Whether some call's arguments have not certainly ended."""
        calls = self._calls
        has_placeholder = calls.current is not None and calls.current.arguments.holds_placeholder()
        return not self._overflowed and bool(calls.incomplete or calls.blank or has_placeholder)

    def is_holding(self) -> bool:
        return self._enabled and bool(self._calls.owed)

    def repair_unstreamed(self, calls: list[Any], *, finished: bool) -> list[Any]:
        """Repairs an unstreamed message's calls. `finished` says that the reply was not cut off."""
        real = (item for item in calls if not is_empty(item))
        repaired = [
            self._repair_unstreamed(with_function(item), finished) if is_readable(item) else item for item in real
        ]
        return repaired if repaired != calls and self._report() else calls

    def feed(self, fragments: list[Any]) -> list[Any]:
        """The pieces to deliver for one delta's fragments."""
        if self._overflowed or not all(map(is_readable, fragments)):
            self._findings.report(kinds.EXCEEDED_LIMIT if self._overflowed else kinds.UNKNOWN_CONTENT, self._position)
            return [*self.release(), *fragments]
        nested = [with_function(fragment) for fragment in fragments]
        pieces = [piece for fragment in nested for piece in self._repair(fragment)]
        self._overflowed = len(self._calls.all) > MAX_ITEMS or self._room < 0
        if one_per_call(nested) != fragments:
            self._report()
        return one_per_call(pieces) if self._enabled else fragments

    def release(self, *, finished: bool = False) -> list[Json]:
        """The pieces still owed: ids, held arguments and, if the reply is `finished`, `{}` for calls with none."""
        if not self._enabled:
            return []
        pieces = [piece for call in list(self._calls.owed.values()) for piece in self._release(call)]
        if finished and self.lack_arguments() and self._report():
            for call in list(self._calls.blank.values()):
                pieces.append(_arguments_piece(call, call.arguments.add("{}", hold_empty=False)))
                self._calls.update(call)
        return pieces

    def adopt(self, found: MarkupCall, *, streamed: bool) -> Json:
        """A call that was read from markup, as the provider should have sent it."""
        call = self._calls.begin()
        call.name = found.name
        function = {"name": found.name, "arguments": found.arguments}
        item = {"id": found.id or new_id(), "type": "function", "function": function}
        return {"index": call.index, **item} if streamed else item

    def _repair_unstreamed(self, item: Json, finished: bool) -> Json:
        call, function = self._calls.begin(), item.get("function")
        call.id = item.get("id") or new_id()
        call.is_custom = not function and type_of(item) != "function"
        # The SDK's `parse` raises on a call that is typed as a function and has none.
        repaired = {**item, "id": call.id, **({"type": type_of(item)} if function or call.is_custom else {})}
        if function:
            function = normalized(function)
            call.name, given = as_text(function.get("name")), as_text(function.get("arguments"))
            text = call.arguments.add(given, hold_empty=True) + call.arguments.release()
            if call.arguments.has_escaped and not call.arguments.is_json():
                text = given
            elif finished and call.name and call.arguments.is_blank():
                text += "{}"
            repaired["function"] = function if text == given else {**function, "arguments": text}
        if not call.is_complete():
            self._calls.incomplete[call.index] = call
        return repaired

    def _repair(self, fragment: Json, *, is_new: bool = False) -> list[Json]:
        function = normalized(fragment.get("function") or {})
        call_id, name = str(fragment.get("id") or ""), as_text(function.get("name"))
        given = as_text(function.get("arguments"))
        index = fragment["index"] if type(fragment.get("index")) is int else None
        known = None if is_new else self._calls.continued_by(index, call_id, name, given)
        if known is None and is_empty(fragment):
            self._report()
            return []
        call = known or self._calls.begin()
        earlier = self._switch_to(call, index)
        if name and call.name and call.arguments.is_closed() and not call.arguments.holds_placeholder():
            call.arguments.is_restarted = True
        piece = self._header(call, fragment, function, is_first=known is None)
        # A real id may still follow a bare header; once arguments flow, consumers need one.
        if not call.id and (call_id or given):
            piece["id"] = self._calls.identify(call, call_id or new_id())
        self._room -= len(given)
        text = call.arguments.add(given, hold_empty=self._may_be_placeholder(call, in_header=bool(name)))
        self._calls.update(call)
        if piece != fragment or call.arguments.has_dropped or call.arguments.has_escaped:
            self._report()
        if call.arguments.is_restarted and text.strip():
            return [*earlier, *self._restart(call, text, fragment)]
        return [*earlier, piece if text == given else {**piece, "function": {**piece["function"], "arguments": text}}]

    def _header(self, call: TrackedCall, fragment: Json, function: Json, *, is_first: bool) -> Json:
        """The fragment without what the call already has, since consumers concatenate repeated strings."""
        piece = {key: value for key, value in fragment.items() if key not in ("id", "type")}
        piece["index"] = call.index
        if is_first:
            piece["type"] = type_of(fragment)
            call.is_custom = piece["type"] != "function" and not function
        name = as_text(function.get("name"))
        if "name" in function and (not name or name == call.name):
            function = {key: value for key, value in function.items() if key != "name"}
        elif name:
            call.name = (call.name + name)[:_MAX_NAME]
        for field in CALL_FIELDS:
            if signature := piece.get(field):
                if signature == call.signatures.get(field):
                    del piece[field]
                call.signatures[field] = signature
        return piece if call.is_custom and not function else {**piece, "function": function}

    def _may_be_placeholder(self, call: TrackedCall, *, in_header: bool) -> bool:
        """Whether real arguments may follow `{}`. They never do from OpenAI, whose chunks must pass as they come."""
        if names.NEVER_TAGS_REASONING in self._expected.rules:
            return False
        return in_header or not self._expected.takes_no_arguments(call.name)

    def _switch_to(self, call: TrackedCall, index: int | None) -> list[Json]:
        """Makes this the current call. Consumers then take the last for finished, so its held `{}` is returned."""
        left = self._calls.current
        self._calls.select(call, index)
        if left is None or left is call or not left.arguments.holds_placeholder():
            return []
        return self._release(left)

    def _restart(self, call: TrackedCall, arguments: str, fragment: Json) -> list[Json]:
        """Begins another call with arguments that differ under a repeated header: some servers reuse one id."""
        self._report()
        function = {"name": call.name, "arguments": arguments}
        return self._repair({**fragment, "id": call.id, "function": function}, is_new=True)

    def _release(self, call: TrackedCall) -> list[Json]:
        held = call.arguments.release()
        piece = _arguments_piece(call, held)
        if not call.id and self._report():
            piece["id"] = self._calls.identify(call, new_id())
        self._calls.update(call)
        return self._restart(call, held, {}) if call.arguments.is_restarted and held else [piece]

    def _report(self) -> bool:
        return self._findings.report(kinds.NORMALIZED_TOOL_CALL, self._position)


def _arguments_piece(call: TrackedCall, text: str) -> Json:
    return {"index": call.index, "function": {"arguments": text} if text else {}}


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


def with_function(item: Json) -> Json:
    """The call with its name and arguments in `function`, where some servers put them beside it or in its place."""
    if not ("name" in item or "arguments" in item) or type_of(item) not in ("function", "function_call", "tool_call"):
        return item
    function = item.get("function") or {}
    stray = {key: item[key] for key in ("name", "arguments") if item.get(key) is not None and not function.get(key)}
    if not any(stray.values()):
        return item
    return {**without(item, stray), "type": "function", "function": {**function, **stray}}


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
