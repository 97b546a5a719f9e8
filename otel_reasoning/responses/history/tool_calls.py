"""Keeping calls and their results together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import kinds
from ..items import CALLS, RESULTS, type_of
from .draft import Draft
from .pairs import detach


def pair_calls(draft: Draft) -> None:
    """An interrupt leaves a call with no result, and trimming the reverse. Dropping either is opt-in."""
    strays = unpaired(draft.items)
    if not strays:
        return
    if kinds.PAIRED_TOOL_CALLS in draft.off:
        for index in strays:
            draft.report(kinds.UNPAIRED_TOOL_CALL, index)
        return
    # The reasoning that led to a dropped call would be left without its follower.
    led_to_stray = set(strays)
    detach(draft, [step for step in draft.steps if step.reasoning and led_to_stray.intersection(step.followers[:1])])
    draft.edit({index: () for index in unpaired(draft.items) if draft.report(kinds.PAIRED_TOOL_CALLS, index)})


def unpaired(items: Sequence[Any]) -> list[int]:
    """The indexes of the calls that no result answers, and of the results that answer no call."""
    calls: list[tuple[int, str]] = []
    results: list[tuple[int, str]] = []
    for index, item in enumerate(items):
        kind = type_of(item)
        if kind in CALLS or kind in RESULTS:
            if isinstance(call_id := item.get("call_id"), str):
                (calls if kind in CALLS else results).append((index, call_id))
        elif kind == "item_reference":
            return []  # It may stand for either half.
    paired = {call_id for _, call_id in calls} & {call_id for _, call_id in results}
    return sorted(index for index, call_id in calls + results if call_id not in paired)


def move_text_before_calls(draft: Draft) -> None:
    """DeepSeek starts a new turn at each message, and then finds the calls before it unanswered."""
    places: dict[int, float] = {}
    for turn in draft.turns:
        followers = [index for step in turn for index in step.followers]
        first_call = next((at for at in followers if type_of(draft.items[at]) in CALLS), len(draft.items))
        for index in followers:
            is_late = index > first_call and type_of(draft.items[index]) == "message"
            if is_late and draft.report(kinds.MOVED_TEXT_BEFORE_CALLS, index):
                places[index] = first_call - 0.5
    if places:
        draft.rearrange(sorted(enumerate(draft.items), key=lambda placed: places.get(placed[0], placed[0])))
