"""Pairing tool calls with their results."""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from ... import kinds
from ...jsontypes import without
from ..messages import calls_of, says_something
from .draft import Draft, DraftMessage


class _Step:
    """An assistant message's calls, and the results found for them."""

    __slots__ = ("interrupted", "results", "unanswered")

    def __init__(self) -> None:
        self.results: list[DraftMessage] = []
        self.unanswered: dict[str | None, int] = {}
        self.interrupted = False


def pair_tool_calls(draft: Draft) -> None:
    """Trimming and interrupts separate calls from results, which most hosts refuse. Mending that loses data."""
    if kinds.PAIRED_TOOL_CALLS in draft.off:
        return
    steps, orphans = _match(draft)
    for orphan in orphans:
        draft.report(kinds.PAIRED_TOOL_CALLS, orphan)
    paired: list[DraftMessage] = []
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
    """Counts the strays that are left, which is all of them unless pairing is enabled."""
    if _is_answered_in_order(draft):
        return
    steps, orphans = _match(draft)
    for entry in (*orphans, *(entry for entry, step in steps.items() if step.interrupted or step.unanswered)):
        draft.report(kinds.UNPAIRED_TOOL_CALL, entry)


def _is_answered_in_order(draft: Draft) -> bool:
    """A quick test for the usual history, in which each call's result comes next, in the order of the calls."""
    if not draft.with_calls:
        return not any(map(attrgetter("is_result"), draft.entries))
    waiting: list[Any] = []
    for entry in draft.entries:
        if entry.is_result:
            call = waiting.pop() if waiting else None
            if type(call) is not dict or call.get("id") != entry.message.get("tool_call_id"):
                return False
        elif waiting:
            return False
        elif entry.is_assistant and isinstance(calls := entry.message.get("tool_calls"), list):
            waiting = calls[::-1]
    return not waiting


def _match(draft: Draft) -> tuple[dict[DraftMessage, _Step], list[DraftMessage]]:
    """Servers reuse ids, so a result belongs to the latest call with its id."""
    steps: dict[DraftMessage, _Step] = {}
    waiting: dict[str | None, _Step] = {}
    orphans: list[DraftMessage] = []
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


def _drop_unanswered(entry: DraftMessage, step: _Step) -> None:
    calls = [call for call in reversed(calls_of(entry.message)) if not _take(step.unanswered, _id(call.get("id")))]
    entry.message = {**entry.message, "tool_calls": calls[::-1]} if calls else without(entry.message, ["tool_calls"])


def _take(counts: dict[str | None, int], call_id: str | None) -> bool:
    left = counts.pop(call_id, 0)
    if left > 1:
        counts[call_id] = left - 1
    return left > 0


def _id(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None
