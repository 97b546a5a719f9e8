"""Repairs to the caller's tool calls and their results. A server tool's blocks are the host's own, and stay."""

from __future__ import annotations

import json
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import kinds
from ..jsontypes import Json, object_text
from ..pairing import NO_QUESTION, NO_RESULT, STAND_IN_NAME, Half, match, spare_id
from ..rules import names
from ..rules.call_ids import ID_RULES, CallIds
from ..rules.names import Rules
from .blocks import string_at, type_of
from .draft import Draft, DraftMessage, Run
from .shapes import drop_empty_messages

_PAIRING = names.DEMANDS_PAIRED_CALLS
_ID_FIELDS = {("assistant", "tool_use"): "id", ("user", "tool_result"): "tool_use_id"}


class _Found(NamedTuple):
    """A call or a result. Its half's place is the index of its run."""

    half: Half
    message: DraftMessage
    block: Json
    is_leading: bool
    """Only results stand before it in its run."""


def decode_inputs(draft: Draft) -> None:
    """Frameworks that came from OpenAI's API keep a call's input as JSON text."""
    for message in draft.under(names.DEMANDS_JSON_ARGUMENTS):
        decoded = [_decoded(block) if type_of(block) == "tool_use" else block for block in message.blocks]
        draft.edit(message, decoded, kinds.REPAIRED_ARGUMENTS, names.DEMANDS_JSON_ARGUMENTS)


def _decoded(call: Json) -> Json:
    given = call.get("input")
    return call if isinstance(given, dict) else {**call, "input": json.loads(object_text(given) or "{}")}


def rewrite_ids(draft: Draft) -> None:
    """One rule at a time, so that a rule which is learned later leaves the earlier ones' ids as they were."""
    for rule in filter(draft.since.__contains__, ID_RULES):
        ids = CallIds(Rules([rule]))
        for run in draft.runs():
            ids.start_message()
            for message in run:
                fit = ids.for_call if message.role == "assistant" else ids.for_result
                blocks = [_with_id(message.role, block, fit) for block in message.blocks]
                if draft.applies(rule, message):
                    draft.edit(message, blocks, kinds.REWRITTEN_TOOL_CALL_ID, rule)


def _with_id(role: str, block: Any, fit: Callable[[str], str]) -> Any:
    field = _ID_FIELDS.get((role, type_of(block)))
    return {**block, field: fit(string_at(block, field))} if field else block


def pair(draft: Draft, signed: Sequence[int]) -> None:
    """Puts each call's result first in the next message, and a placeholder where a half is missing.

    `signed` has the positions of the turns that were signed with all before them as it is now. A result that comes
    after one of them is too late to move, since the signature covers its placeholder.
    """
    runs = draft.runs()
    found = _halves(runs)
    partners = match([each.half for each in found])
    results: defaultdict[int, list[Json]] = defaultdict(list)
    stand_ins: defaultdict[int, list[Json]] = defaultdict(list)
    taken: defaultdict[DraftMessage, set[int]] = defaultdict(set)
    called: set[str] = set()
    for index, each in enumerate(found):
        other = found[partners[index]] if index in partners else None
        (call_id, is_call, place), position = each.half, each.message.position
        called.update([call_id] if is_call else [])
        if other and (_are_adjacent(each, other) if is_call else _are_adjacent(other, each)):
            continue
        if not (draft.applies(_PAIRING, each.message) and draft.report(kinds.PAIRED_TOOL_CALLS, position, _PAIRING)):
            draft.report(kinds.UNPAIRED_TOOL_CALL, position)
            continue
        can_move = (
            other
            and draft.applies(_PAIRING, other.message)
            and (bisect_right(signed, position) == bisect_right(signed, other.message.position))
        )
        if is_call:
            placeholder = {"type": "tool_result", "tool_use_id": call_id, "content": NO_RESULT}
            results[place].append(other.block if other and can_move else placeholder)
            continue
        taken[each.message].add(id(each.block))
        if not can_move:
            call_id = spare_id(call_id, index) if call_id in called or not call_id else call_id
            called.add(call_id)
            stand_ins[place - 1].append({"type": "tool_use", "id": call_id, "name": STAND_IN_NAME, "input": {}})
            results[place - 1].append({**each.block, "tool_use_id": call_id})
    for message, moved in taken.items():
        message.blocks, message.is_changed = [block for block in message.blocks if id(block) not in moved], True
    if results:
        _insert(draft, runs, stand_ins, results)
        drop_empty_messages(draft)


def _halves(runs: list[Run]) -> list[_Found]:
    found = []
    for place, run in enumerate(runs):
        is_leading = True
        for message in run:
            for block in message.blocks:
                if field := _ID_FIELDS.get((message.role, type_of(block))):
                    found.append(
                        _Found(Half(string_at(block, field), field == "id", place), message, block, is_leading)
                    )
                else:
                    is_leading = False
    return found


def _are_adjacent(call: _Found, result: _Found) -> bool:
    return result.is_leading and result.half.place == call.half.place + 1


def _insert(draft: Draft, runs: list[Run], calls: dict[int, list[Json]], results: dict[int, list[Json]]) -> None:
    """Adds calls at the end of the run at each index, and results after it. The index before the first is -1."""
    messages = [DraftMessage.added(0, "user", [{"type": "text", "text": NO_QUESTION}])] if -1 in calls else []
    for place, run in enumerate([*runs, []]):
        position = run[0].position if run else messages[-1].position
        if stand_ins := calls.get(place - 1):
            if messages[-1].role != "assistant":
                messages.append(DraftMessage.added(position, "assistant", []))
            messages[-1].blocks, messages[-1].is_changed = [*messages[-1].blocks, *stand_ins], True
        if due := results.get(place - 1):
            if not (run and run[0].role == "user"):
                run = [DraftMessage.added(position, "user", []), *run]
            first = run[0]
            at = next((at for at, block in enumerate(first.blocks) if type_of(block) != "tool_result"), None)
            at = len(first.blocks) if at is None else at
            first.blocks, first.is_changed = [*first.blocks[:at], *due, *first.blocks[at:]], True
        messages += run
    draft.messages = messages
