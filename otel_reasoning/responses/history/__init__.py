"""The repairs to a request's `input`, in order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial

from ... import kinds
from ...findings import RepairedHistory
from ...jsontypes import Json
from ...rules import names
from ...rules.names import Rules
from ..items import is_continuation
from . import pairs, restoring, roles, shapes, tool_calls
from .draft import NOTHING_STORED, Draft

_RESPELLINGS: dict[str, Callable[[Draft], None]] = {
    names.DEMANDS_REASONING_SUMMARY: shapes.normalize_reasoning,
    names.DEMANDS_JSON_ARGUMENTS: partial(tool_calls.repair_arguments, demands_json=True),
    names.REFUSES_EMPTY_FIELDS: shapes.mend_empty_fields,
    names.REFUSES_EMPTY_TEXT_PARTS: shapes.remove_blank_parts,
    names.DEMANDS_STRING_CONTENT: shapes.flatten_text,
    names.REFUSES_DEVELOPER_ROLE: roles.rename_developer_role,
    names.REFUSES_SPLIT_SYSTEM_PROMPT: roles.join_system_prompt,
    names.DEMANDS_PLAIN_NAMES: tool_calls.rename_calls,
    names.DEMANDS_TEXT_BEFORE_CALLS: tool_calls.move_text_before_calls,
}


def repair_input(
    draft: Draft, body: Json, rules: Rules, saved: Mapping[int, Sequence[Json]], refused: Set[int]
) -> RepairedHistory:
    """Makes every repair that is due.

    Restoring comes first, so that nothing is removed that could be mended. Repeats are known by their ids, so they
    go before refused steps lose those. Removing can strand reasoning, so pairs are checked after it.

    `saved` has the memory's entries by the index where their turn starts, and `refused` the indexes of the items in
    steps that the provider has refused.
    """
    is_stored, is_whole = body.get("store") is not False, not is_continuation(body)
    if refused and NOTHING_STORED in draft.lessons:
        is_stored, rules = False, rules.plus(names.DEMANDS_STORED_REASONING)
    if saved and is_whole:
        has_tools = bool(body.get("tools"))
        restoring.restore_reasoning(draft, saved, refused, rules, is_stored=is_stored, has_tools=has_tools)
    if names.WANTS_REASONING_ITEMS in rules and is_whole:
        restoring.report_missing_reasoning(draft)
    if names.REFUSES_FOREIGN_ITEMS in rules:
        pairs.remove_foreign_items(draft)
    if names.REFUSES_DUPLICATE_ITEMS in rules:
        shapes.drop_duplicates(draft)
    if refused:
        pairs.detach(draft, [step for step in draft.steps if draft.positions[step.indexes[0]] in refused])
    shapes.drop_blank_messages(draft, rules)
    shapes.remove_refused_fields(draft, rules)
    if is_whole and names.DEMANDS_PAIRED_CALLS in rules and kinds.PAIRED_TOOL_CALLS not in draft.off:
        tool_calls.pair_calls(draft, demands_reasoning=names.DEMANDS_REASONING_TEXT in rules)
    elif is_whole:
        tool_calls.report_unpaired_calls(draft)
    if names.DEMANDS_STORED_REASONING in rules and not is_stored:
        pairs.remove_unstored_reasoning(draft)
    if names.DEMANDS_ITEM_PAIRS in rules and is_whole:
        pairs.remove_stranded_reasoning(draft, is_stored=is_stored)
    for rule in filter(rules.__contains__, _RESPELLINGS):
        _RESPELLINGS[rule](draft)
    return _arranged(draft, rules, body.get("instructions")) if is_whole else draft.result()


def _arranged(draft: Draft, rules: Rules, instructions: object) -> RepairedHistory:
    """The result, after the repairs that need the whole conversation to be in the request."""
    roles.join_system_messages(draft, rules, instructions)
    roles.pad_turns(draft, rules)
    tool_calls.rewrite_call_ids(draft, rules)
    return draft.result()
