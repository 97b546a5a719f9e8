"""The repairs to a history, in order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...findings import RepairedHistory
from ...kinds import Kind
from ...reasoning.saved import SavedReasoning
from ...rules.names import Rules
from . import blanks, forms, placeholders, restoring, split_turns, tool_calls
from .draft import Draft

# No step makes work for an earlier one, so repairing twice equals repairing once.
_STEPS = (
    tool_calls.pair_tool_calls,
    split_turns.remove_nested_reasoning,
    forms.convert_lone_blocks,
    blanks.drop_empty_reasoning,
    blanks.drop_empty_messages,
    split_turns.merge_reasoning_items,
    blanks.remove_stranded_reasoning,
    split_turns.merge_text_into_calls,
    forms.join_reasoning_details,
    restoring.restore_reasoning,
    restoring.return_unknown_content,
    forms.remove_unsigned_details,
    forms.convert_reasoning,
    placeholders.pad_reasoning,
    placeholders.pad_call_signatures,
    tool_calls.rewrite_call_ids,
    tool_calls.report_unpaired_calls,
)


def repair_history(
    messages: Sequence[Any],
    rules: Rules,
    off: frozenset[Kind],
    recalled: Mapping[int, SavedReasoning] | None = None,
) -> RepairedHistory:
    """`recalled` maps a message's position to what the provider sent with that turn."""
    draft = Draft(messages, rules, off, recalled or {})
    for step in _STEPS:
        step(draft)
    return RepairedHistory(
        [entry.message for entry in draft.entries],
        draft.findings(),
        [entry.position for entry in draft.entries],
    )


def has_turns(messages: Sequence[Any]) -> bool:
    """False for a first request, in which there is nothing to repair."""
    return any(isinstance(message, dict) and message.get("role") in ("assistant", "tool") for message in messages)
