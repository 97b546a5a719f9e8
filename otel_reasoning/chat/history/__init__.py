"""The repairs to an outgoing history, in order. They work on plain dicts, and never change the caller's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...findings import RepairedHistory
from ...kinds import Kind
from ...reasoning.saved import SavedReasoning
from ...rules.names import Rules
from . import (
    blanks,
    fields,
    forms,
    placeholders,
    restoring,
    roles,
    signatures,
    split_turns,
    tool_calls,
)
from .draft import Draft

# No step makes work for an earlier one, so repairing twice equals repairing once.
_STEPS = (
    roles.rename_developer_role,
    roles.join_system_messages,
    fields.remove_refused_fields,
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
    signatures.remove_refused_signatures,
    forms.remove_unsigned_details,
    forms.convert_reasoning,
    forms.reshape_blocks,
    roles.join_system_prompt,
    roles.join_neighbours,
    placeholders.pad_turns,
    fields.normalize_content,
    tool_calls.repair_arguments,
    tool_calls.rename_calls,
    tool_calls.rewrite_call_ids,
    placeholders.pad_reasoning,
    placeholders.pad_call_signatures,
    placeholders.pad_signature_details,
    tool_calls.report_unpaired_calls,
)
_ON_PROMPTS = (
    roles.rename_developer_role,
    roles.join_system_messages,
    fields.remove_refused_fields,
    roles.join_system_prompt,
    roles.join_neighbours,
    fields.normalize_content,
)
"""The steps that can change a first request, which has no turn of the model's and no result."""


def repair_history(
    messages: Sequence[Any],
    rules: Rules,
    off: frozenset[Kind],
    recalled: Mapping[int, SavedReasoning] | None = None,
    refused_signatures: frozenset[str] = frozenset(),
) -> RepairedHistory:
    """Makes every repair that is due. `recalled` maps a message's position to what the provider sent with that turn."""
    draft = Draft(messages, rules, off, recalled or {}, refused_signatures)
    for step in _STEPS if draft.assistants or any(entry.is_result for entry in draft.entries) else _ON_PROMPTS:
        step(draft)
    return draft.result()
