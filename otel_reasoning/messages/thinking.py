"""Repairs to a history's thinking: putting it back, padding it, and leaving out what the host refuses."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from itertools import takewhile
from operator import itemgetter
from typing import Any

from .. import kinds
from ..jsontypes import Json, value_at
from ..rules import names
from .blocks import THINKING, blocks_of, fingerprint, is_blank, is_thinking, signature_of, string_at, type_of
from .conversation import Record
from .draft import Draft, Run, blocks_in, has_block, open_loop, thinking_in

FILL, REPLACE = names.WANTS_TEXT_TURNS, "replaces_edited_thinking"
"""The two ways to restore: where thinking is missing, and also where it was edited or moved. Each is kept as a rule."""
PLACEHOLDER = "[Placeholder: the thinking of this turn was not recorded.]"
_ORDER = frozenset({names.DEMANDS_THINKING_FIRST, names.REFUSES_TRAILING_THINKING, names.REFUSES_EMPTY_TEXT_PARTS})
_PADDING = frozenset({names.DEMANDS_THINKING_ON_CALLS, names.DEMANDS_THINKING_ON_TEXT})


def restore(draft: Draft, records: Mapping[int, Record], *, is_demanded: bool) -> None:
    """Gives turns their thinking back, from when an open tool loop first lacks some.

    A host may refuse thinking unless it comes after the same thinking as when it was produced, though it lets the
    oldest be left out. So this goes back from the latest turn, and stops giving where that chain ends. `is_demanded`
    says that the host has asked for the open loop's thinking, whatever the chain.
    """
    loop = {turn[0].position: turn for turn in open_loop(draft.runs())}
    is_lacking = _is_on(draft) and any(
        _is_behind(thinking_in(turn), records[at].thinking, may_replace=False)
        for at, turn in loop.items()
        if at in records and has_block(turn, "tool_use")
    )
    rule = REPLACE if REPLACE in draft.since else FILL
    is_wanted = is_lacking or rule in draft.since
    if not is_wanted and _PADDING.isdisjoint(draft.since):
        return
    awaited: str | None = None  # The thinking that the later turns came after. With None, any will do.
    for turn in reversed(draft.turns()):
        own, record = thinking_in(turn), records.get(turn[0].position)
        if record is None:
            awaited = "" if any(map(signature_of, own)) else awaited
            continue
        fits = is_wanted and (awaited is None or awaited in map(fingerprint, record.thinking))
        is_due = fits or _padding_rule(draft, turn) or (is_demanded and turn[0].position in loop)
        is_void = record.is_edited and names.BINDS_THINKING_TO_PREFIX in draft.since
        if is_due and not is_void and _is_behind(own, record.thinking, may_replace=rule == REPLACE):
            whole = _arranged(blocks_in(turn), record)
            draft.edit_turn(turn, whole, kinds.RESTORED_REASONING, rule if is_wanted else "")
        if awaited is None or thinking_in(turn):
            awaited = record.follows


def _is_behind(own: list[Json], remembered: list[Json], *, may_replace: bool) -> bool:
    """Whether the caller's thinking is the remembered thinking with gaps. What contradicts the memory wins."""
    if not own or own == remembered:
        return bool(remembered) and (may_replace or not own)
    signed = {signature_of(block): _words(block) for block in remembered}
    texts = set(map(_words, remembered))
    has_gap = len(own) < len(remembered)
    for block in own:
        if signature := signature_of(block):
            if signature not in signed or not (may_replace or _words(block) in ("", signed[signature])):
                return False
            has_gap |= _words(block) != signed[signature]
        elif may_replace or _words(block) in texts:
            has_gap |= any(signed)
        else:
            return False
    return bool(remembered) and (has_gap or may_replace)


def _words(thinking: Json) -> str:
    return string_at(thinking, "thinking")


def _arranged(own: list[Any], record: Record) -> list[Any]:
    """The remembered thinking and the caller's other blocks, in the reply's order. An added block stays where it is."""
    places: defaultdict[tuple[str, str], deque[int]] = defaultdict(deque)
    placed, thinking, place = [], iter(record.thinking), -1
    for at, (kind, block_id) in enumerate(record.outline):
        if kind in THINKING:
            placed.append((at, next(thinking)))
            place = place if places else at
        else:
            places[kind, block_id].append(at)
    for block in own:
        if (kind := type_of(block)) not in THINKING:
            if not is_blank(block) and (free := places[kind, string_at(block, "id")]):
                place = free.popleft()
            placed.append((place, block))
    return _without_trailing([block for _, block in sorted(placed, key=itemgetter(0))])


def leave_out(draft: Draft, is_refused: Callable[[int, Json], bool]) -> None:
    """Removes the thinking that the host has refused. `is_refused` takes a turn's position and a block."""
    for turn in draft.turns():
        for message in turn:
            kept = [each for each in message.blocks if not (is_thinking(each) and is_refused(turn[0].position, each))]
            draft.edit(message, kept, kinds.REMOVED_REASONING)


def remove_unsigned(draft: Draft) -> None:
    """A model that signs nothing may have written earlier turns."""
    for message in draft.under(names.REFUSES_UNSIGNED_THINKING):
        kept = [block for block in message.blocks if not is_thinking(block) or signature_of(block)]
        draft.edit(message, kept, kinds.REMOVED_REASONING, names.REFUSES_UNSIGNED_THINKING)


def put_in_order(draft: Draft) -> None:
    """A turn begins with its thinking, and ends with none, as one does that was cancelled or lost its text."""
    for turn in () if _ORDER.isdisjoint(draft.since) else draft.turns():
        blocks = blocks_in(turn)
        if draft.applies(names.DEMANDS_THINKING_FIRST, turn[0]) and thinking_in(turn):
            before = list(takewhile(lambda block: not is_thinking(block), blocks))
            first = list(takewhile(is_thinking, blocks[len(before) :]))
            blocks = [*first, *before, *blocks[len(before) + len(first) :]]
            draft.edit_turn(turn, blocks, kinds.CONVERTED_REASONING, names.DEMANDS_THINKING_FIRST)
        rule = names.REFUSES_TRAILING_THINKING if draft.applies(names.REFUSES_TRAILING_THINKING, turn[0]) else ""
        if rule or _lost_its_end(turn):
            draft.edit_turn(turn, _without_trailing(blocks_in(turn)), kinds.REMOVED_REASONING, rule)


def _lost_its_end(turn: Run) -> bool:
    last = turn[-1]
    return last.is_changed and any(map(is_blank, blocks_of(last.original)[-1:]))


def _without_trailing(blocks: list[Any]) -> list[Any]:
    return blocks[: len(blocks) - len(list(takewhile(is_thinking, reversed(blocks))))]


def pad(draft: Draft) -> None:
    """Some hosts that sign nothing demand thinking all the same, and take an empty block for none."""
    for turn in () if _PADDING.isdisjoint(draft.since) else draft.turns():
        rule, blocks = _padding_rule(draft, turn), blocks_in(turn)
        if rule and blocks and not any(_words(each) or signature_of(each) for each in thinking_in(turn)):
            padded = [
                {"type": "thinking", "thinking": PLACEHOLDER},
                *(each for each in blocks if not is_thinking(each)),
            ]
            draft.edit_turn(turn, padded, kinds.PADDED_REASONING, rule)


def _padding_rule(draft: Draft, turn: Run) -> str:
    """The rule that demands thinking of this turn, if there is one."""
    rule = names.DEMANDS_THINKING_ON_CALLS if has_block(turn, "tool_use") else names.DEMANDS_THINKING_ON_TEXT
    is_demanded = draft.applies(rule, turn[0]) and names.REFUSES_UNSIGNED_THINKING not in draft.since
    return rule if is_demanded and _is_on(draft) else ""


def _is_on(draft: Draft) -> bool:
    """Some models think unless they are told not to."""
    return bool(value_at(draft.body, "thinking", "type") != "disabled")
