"""The fields of a delta or message besides its text: the role, calls, other lists and signatures."""

from __future__ import annotations

from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.details import DetailJoiner
from ..markup import MarkupCall
from ..messages import LIST_FIELDS, TEXT_FIELDS, UNKNOWN_FIELD
from .call_tracking import MAX_ITEMS
from .expectations import Expectations
from .recorder import OPAQUE_FIELDS, Recorder
from .tool_calls import ToolCalls, one_per_call

MAX_LIST_FIELDS = 64
"""Other list fields of a delta whose items are numbered."""
OTHER_ANSWERS = ("tool_calls", "function_call", "refusal", "audio", "images", UNKNOWN_FIELD)
COPILOT_TEXT = "reasoning_text"
"""Copilot's reasoning, which keeps its name."""
_NO_CALLS: tuple[object, ...] = ({}, "", 0)
_TEXT_ONLY = frozenset(("content", *TEXT_FIELDS))


def has_other_answer(part: Json) -> bool:
    """Whether a delta or message answers with something besides its text."""
    for value in filter(None, map(part.get, OTHER_ANSWERS)):
        if not isinstance(value, dict) or any(value.values()):
            return True
    return False


class Fields:
    """Repairs and records those fields for one choice. It edits the part that it is given, which is a copy."""

    def __init__(self, position: int, expected: Expectations, findings: Findings, recorder: Recorder) -> None:
        self.calls: ToolCalls | None = None
        self.has_role = self.has_reasoning = self.has_answer = self.has_calls = False
        self.drops_roles = False
        """A repeated role has been counted, so the next can go without more ado."""
        self._position, self._expected, self._findings, self._recorder = position, expected, findings, recorder
        self._lists: DeltaLists | None = None
        self._mends_details = False

    def repair(self, part: Json, *, streamed: bool, finished: bool = False) -> None:
        """Repairs a delta or message. `finished` says of an unstreamed message that it was not cut off."""
        if self.has_role and _TEXT_ONLY.issuperset(part):
            return
        self._repair_role(part)
        for field, value in part.items():
            if field in OPAQUE_FIELDS and value:
                self._recorder.add_opaque(field, value)
            elif field == COPILOT_TEXT and isinstance(value, str):
                self.has_reasoning = self.has_reasoning or bool(value)
                self._recorder.add_text(field, value)
            elif field == "tool_calls" and value and isinstance(value, list):
                part[field] = self._repair_calls(value, streamed, finished) or None
            elif field == "tool_calls" and value in _NO_CALLS:
                # The SDK's helper would try to add the calls that follow to this value.
                part[field] = None if streamed and self._report(kinds.NORMALIZED_TOOL_CALL) else value
            elif isinstance(value, list) and field != "content":
                part[field] = self._repair_list(field, value, streamed)
        if has_other_answer(part):
            self.has_answer = True
            self.has_calls = self.has_calls or bool(part.get("tool_calls") or part.get("function_call"))

    def repair_details(self, details: list[Any]) -> list[Any]:
        """What to deliver for a delta's `reasoning_details`. It is quick for one that only continues the last."""
        if len(details) == 1 and (continued := self._recorder.details.continue_run(details[0])):
            piece, text = continued
            self._recorder.add_detail_text(text)
            if piece == details[0]:
                return details
            self._mends_details = self._mends_details or self._report(kinds.NORMALIZED_REASONING_DETAILS)
            return [piece] if self._mends_details else details
        return self._repair_list("reasoning_details", details, True)

    def release_calls(self, delta: Json, *, finished: bool) -> None:
        """Adds what the calls still owe to a last delta."""
        own = delta.get("tool_calls")
        if self.calls and isinstance(own, list | None) and (late := self.calls.release(finished=finished)):
            delta["tool_calls"] = one_per_call([*(own or []), *late])
            self._recorder.add_calls(late, streamed=True)

    def add_extracted(self, part: Json, found: list[MarkupCall], *, streamed: bool) -> None:
        """Delivers and remembers calls that were read from markup, as if the provider had sent them."""
        calls = self._tool_calls()
        part["tool_calls"] = [calls.adopt(call, streamed=streamed) for call in found]
        self._recorder.add_calls(part["tool_calls"], streamed=streamed)
        self.has_answer = self.has_calls = True

    def _repair_role(self, part: Json) -> None:
        """Leaves the role in the first delta only, since the SDK's helper concatenates a repeated one."""
        role = part.get("role")
        if self.has_role:
            if role is not None and self._report(kinds.NORMALIZED_ENVELOPE):
                del part["role"]
                self.drops_roles = True
        elif role != "assistant" and self._report(kinds.NORMALIZED_ENVELOPE):
            part["role"] = "assistant"
        self.has_role = True

    def _repair_calls(self, items: list[Any], streamed: bool, finished: bool) -> list[Any]:
        calls = self._tool_calls()
        items = calls.feed(items) if streamed else calls.repair_unstreamed(items, finished=finished)
        self._recorder.add_calls(items, streamed=streamed)
        return items

    def _repair_list(self, field: str, items: list[Any], streamed: bool) -> list[Any]:
        if field in LIST_FIELDS:
            self.has_reasoning = self.has_reasoning or bool(items)
            self._recorder.add_list(field, items, streamed=streamed)
        if not (items and streamed):
            return items
        self._lists = self._lists or DeltaLists(self._position, self._findings, self._recorder.details)
        return self._lists.details(items) if field == "reasoning_details" else self._lists.numbered(field, items)

    def _tool_calls(self) -> ToolCalls:
        self.calls = self.calls or ToolCalls(self._position, self._expected, self._findings)
        return self.calls

    def _report(self, kind: kinds.Kind) -> bool:
        return self._findings.report(kind, self._position)


class DeltaLists:
    """Numbers the items of a choice's other lists, so that the SDK's helper adds them up as a whole reply has them."""

    def __init__(self, position: int, findings: Findings, details: DetailJoiner) -> None:
        self._position, self._findings, self._details = position, findings, details
        self._lengths: dict[str, int] = {}

    def details(self, fragments: list[Any]) -> list[Any]:
        """Renumbers details: the helper takes `index` for a place in the list, and joins every repeated string."""
        if len(self._details) > MAX_ITEMS:
            self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
            return fragments
        if not all(isinstance(fragment, dict) for fragment in fragments):
            self._findings.report(kinds.UNKNOWN_CONTENT, self._position)
            return fragments
        pieces: dict[int, Json] = {}
        for fragment in fragments:
            if (piece := self._details.add(fragment)) is not None:
                earlier = pieces.get(piece["index"])
                pieces[piece["index"]] = _joined(earlier, piece) if earlier else piece
        repaired = list(pieces.values())
        changed = repaired != fragments and self._findings.report(kinds.NORMALIZED_REASONING_DETAILS, self._position)
        return repaired if changed else fragments

    def numbered(self, field: str, items: list[Any]) -> list[Any]:
        """Numbers later items: the helper takes a field's first list as it is, and then demands an `index`."""
        length = self._lengths.get(field, 0)
        if not length and len(self._lengths) >= MAX_LIST_FIELDS:
            self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
            return items
        repaired = []
        for item in items:
            index = item.get("index") if isinstance(item, dict) else length
            if index is None and field in self._lengths:
                item = {**item, "index": length}
            length = max(length, index + 1) if type(index) is int else length + 1
            repaired.append(item)
        self._lengths[field] = length
        kind = kinds.UNKNOWN_CONTENT if field == UNKNOWN_FIELD else kinds.NORMALIZED_ENVELOPE
        return repaired if repaired != items and self._findings.report(kind, self._position) else items


def _joined(earlier: Json, later: Json) -> Json:
    joined = {**earlier, **later}
    for field in ("text", "summary"):
        if isinstance(earlier.get(field), str):
            joined[field] = earlier[field] + (later[field] if isinstance(later.get(field), str) else "")
    return joined
