"""Assistant messages that say nothing."""

from __future__ import annotations

from ... import kinds
from ...rules import names
from ..messages import REASONING_FIELDS, has_reasoning
from .draft import Draft, DraftMessage


def drop_empty_reasoning(draft: Draft) -> None:
    """Frameworks store an item for reasoning that the model never produced, and it is replayed as a turn."""
    draft.drop(
        [
            entry
            for _, entry in draft.silent()
            if _is_empty_reasoning(entry) and draft.report(kinds.DROPPED_EMPTY_REASONING, entry)
        ]
    )


def drop_empty_messages(draft: Draft) -> None:
    """Where it is accepted, a lone blank message stays: some chat templates demand alternating roles."""
    dropped: set[DraftMessage] = set()
    follows_assistant = False
    for index, entry in draft.silent():
        before = draft.assistant_at(index - 1)
        if before not in dropped:
            follows_assistant = before is not None
        if _has_reasoning_field(entry):
            continue
        needless = follows_assistant or draft.assistant_at(index + 1) is not None
        # Padding it would only make it an empty reasoning item.
        is_unwanted = names.DEMANDS_REASONING_ON_TEXT in draft.rules or names.REFUSES_EMPTY_FIELDS in draft.rules
        refused = is_unwanted or _is_refused(draft, entry)
        if (needless or refused) and draft.report(kinds.DROPPED_EMPTY_MESSAGE, entry):
            dropped.add(entry)
    draft.drop(dropped)


def remove_stranded_reasoning(draft: Draft) -> None:
    """Reasoning with no answer after it is a blank message to the hosts that refuse those."""
    draft.drop(
        [
            entry
            for index, entry in draft.silent()
            if has_reasoning(entry.message)
            and _is_refused(draft, entry)
            and not draft.assistant_at(index + 1)
            and draft.report(kinds.REMOVED_REASONING, entry)
        ]
    )


def _is_empty_reasoning(entry: DraftMessage) -> bool:
    return _has_reasoning_field(entry) and not has_reasoning(entry.message)


def _has_reasoning_field(entry: DraftMessage) -> bool:
    return any(field in entry.message for field in REASONING_FIELDS)


def _is_refused(draft: Draft, entry: DraftMessage) -> bool:
    is_null = entry.message.get("content") is None
    return names.REFUSES_BLANK_MESSAGES in draft.rules or (is_null and names.REFUSES_NULL_MESSAGES in draft.rules)
