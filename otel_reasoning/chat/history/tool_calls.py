"""Tool calls and their results: their ids, and their order."""

from __future__ import annotations

import base64
import hashlib
import re
from itertools import count
from typing import Any

from ... import kinds
from ...reasoning.text import utf8
from ...rules import names
from ..messages import calls_of, says_something, without
from .draft import Draft, Entry

# The ids that a host takes, and the length of one that we make for it. The strictest comes first.
_ID_SHAPES = {
    names.DEMANDS_NINE_CHARACTER_IDS: (re.compile(r"[A-Za-z0-9]{9}"), 9),
    names.DEMANDS_SHORT_IDS: (re.compile(r"(?s).{0,40}"), 32),
}


class _Step:
    """An assistant message's calls, and the results found for them."""

    __slots__ = ("interrupted", "results", "unanswered")

    def __init__(self) -> None:
        self.results: list[Entry] = []
        self.unanswered: dict[str | None, int] = {}
        self.interrupted = False


def pair_tool_calls(draft: Draft) -> None:
    """Trimming and interrupts separate calls from results, which most hosts refuse. Mending that loses data."""
    if kinds.PAIRED_TOOL_CALLS in draft.off:
        return
    steps, orphans = _match(draft)
    for orphan in orphans:
        draft.report(kinds.PAIRED_TOOL_CALLS, orphan)
    paired: list[Entry] = []
    for entry in draft.entries:
        step = steps.get(entry)
        if step is None:
            paired += [] if entry.is_result else [entry]
            continue
        if step.interrupted or step.unanswered:
            draft.report(kinds.PAIRED_TOOL_CALLS, entry)
            _drop_unanswered(entry, step)
        # Reasoning about calls that are gone would otherwise join an unrelated message.
        if says_something(entry.message):
            paired += [entry, *step.results]
    draft.replace(paired)


def report_unpaired_calls(draft: Draft) -> None:
    steps, orphans = _match(draft)
    for entry in (*orphans, *(entry for entry, step in steps.items() if step.interrupted or step.unanswered)):
        draft.report(kinds.UNPAIRED_TOOL_CALL, entry)


def rewrite_call_ids(draft: Draft) -> None:
    """Some hosts refuse ids that were minted elsewhere. Others keep a signature in the id, so it stays for them."""
    shape = next((shape for rule, shape in _ID_SHAPES.items() if rule in draft.rules), None)
    if shape is None or kinds.REWRITTEN_TOOL_CALL_ID in draft.off:
        return
    ids = _Ids(*shape)
    for entry in draft.entries:
        message = entry.message
        if entry.is_result:
            message = ids.fitted(message, "tool_call_id")
        elif entry.is_assistant and calls_of(message):
            calls = [ids.fitted(call, "id") for call in message["tool_calls"]]
            message = {**message, "tool_calls": calls} if calls != message["tool_calls"] else message
        if message is not entry.message:
            draft.report(kinds.REWRITTEN_TOOL_CALL_ID, entry)
            entry.message = message


class _Ids:
    """Each new id depends only on the ids before it, so a growing conversation keeps its prefix."""

    def __init__(self, pattern: re.Pattern[str], length: int) -> None:
        self._pattern, self._length = pattern, length
        self._assigned: dict[str, str] = {}
        self._taken: set[str] = set()

    def fitted(self, holder: Any, field: str) -> Any:
        old = holder.get(field) if isinstance(holder, dict) else None
        if not isinstance(old, str):
            return holder
        if old not in self._assigned:
            new, attempts = old, count()
            while new in self._taken or not self._pattern.fullmatch(new):
                digest = hashlib.sha512(utf8(f"{next(attempts)}:{old}")).digest()
                new = base64.b64encode(digest).translate(None, b"+/=")[: self._length].decode()
            self._assigned[old] = new
            self._taken.add(new)
        return holder if self._assigned[old] == old else {**holder, field: self._assigned[old]}


def _match(draft: Draft) -> tuple[dict[Entry, _Step], list[Entry]]:
    """Servers reuse ids, so a result belongs to the latest call with its id."""
    steps: dict[Entry, _Step] = {}
    waiting: dict[str | None, _Step] = {}
    orphans: list[Entry] = []
    adjacent: _Step | None = None
    for entry in draft.entries:
        if entry.is_result:
            call_id = _id(entry.message.get("tool_call_id"))
            step = waiting.get(call_id)
            if step is None or not _take(step.unanswered, call_id):
                orphans.append(entry)
            else:
                step.results.append(entry)
                step.interrupted |= step is not adjacent
        elif entry.is_assistant and (calls := calls_of(entry.message)):
            adjacent = steps[entry] = _Step()
            for call in calls:
                call_id = _id(call.get("id"))
                adjacent.unanswered[call_id] = adjacent.unanswered.get(call_id, 0) + 1
                waiting[call_id] = adjacent
        else:
            adjacent = None
    return steps, orphans


def _drop_unanswered(entry: Entry, step: _Step) -> None:
    calls = [call for call in reversed(calls_of(entry.message)) if not _take(step.unanswered, _id(call.get("id")))]
    entry.message = {**entry.message, "tool_calls": calls[::-1]} if calls else without(entry.message, ["tool_calls"])


def _take(counts: dict[str | None, int], call_id: str | None) -> bool:
    left = counts.pop(call_id, 0)
    if left > 1:
        counts[call_id] = left - 1
    return left > 0


def _id(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None
