"""Putting reasoning into the form that the host reads, and taking out what it refuses."""

from __future__ import annotations

from ... import kinds
from ...jsontypes import Json, without
from ...reasoning.blocks import is_thinking, read_thought, text_of_part, thinking_block, with_blocks
from ...reasoning.details import join_details, seal_of, text_of_details
from ...reasoning.tags import with_tagged
from ...reasoning.text import is_words
from ...rules import names
from ...rules.names import Rules
from ..messages import (
    FIELDS_OF_REASONING,
    REASONING_FIELDS,
    SIGNATURE_FIELD,
    TEXT_FIELDS,
    blocks_of,
    field_reasoning,
    holds_reasoning,
    is_blank_content,
    opens_with_tag,
    text_of,
    text_of_blocks,
)
from .draft import Draft, DraftMessage


def join_reasoning_details(draft: Draft) -> None:
    """A signature covers a whole detail, so the fragments that it was streamed in fail the provider's check."""
    for entry in draft.assistants:
        if "reasoning_details" in entry.message and isinstance(details := entry.message["reasoning_details"], list):
            joined = join_details(details)
            if joined is not details and draft.report(kinds.JOINED_REASONING_DETAILS, entry):
                entry.message = {**entry.message, "reasoning_details": joined}


def remove_unsigned_details(draft: Draft) -> None:
    """Claude refuses thinking whose signature is lost, and accepts a turn without thinking."""
    if names.REFUSES_UNSIGNED_DETAILS not in draft.rules:
        return
    trimmed = []
    for entry in draft.assistants:
        details = entry.message.get("reasoning_details")
        if not isinstance(details, list):
            continue
        # Fragments are judged as the detail that they make, of which only the last piece is signed.
        whole = join_details(details)
        kept = [d for d in whole if seal_of(d) or not (isinstance(d, dict) and d.get("type") == "reasoning.text")]
        if len(kept) < len(whole) and draft.report(kinds.REMOVED_REASONING, entry):
            message = without(entry.message, [*TEXT_FIELDS, "reasoning_details"])
            entry.message = {**message, "reasoning_details": kept} if kept else message
            trimmed.append(entry)
    draft.drop_emptied(trimmed)


def convert_lone_blocks(draft: Draft) -> None:
    """Once converted, a message of nothing but blocks is a reasoning item, so this goes before the merge."""
    if names.REFUSES_BLOCKS not in draft.rules:
        return
    lone = [
        entry
        for entry in draft.with_parts
        if blocks_of(entry.message) and is_blank_content(_without_blocks(entry.message["content"]))
    ]
    if lone:
        _convert(draft, lone)
        draft.replace(draft.entries)


def convert_reasoning(draft: Draft) -> None:
    """A host ignores or refuses reasoning that is not in its own form. What cannot be moved is removed."""
    if draft.rules.reads is not None or draft.rules.refused_fields or names.REFUSES_BLOCKS in draft.rules:
        _convert(draft, draft.assistants)


def reshape_blocks(draft: Draft) -> None:
    """Mistral refuses Claude's and Databricks's ways of writing a thinking block."""
    if names.DEMANDS_THINKING_LISTS in draft.rules:
        draft.rewrite(kinds.CONVERTED_REASONING, _with_listed_thinking, draft.assistants)


def _with_listed_thinking(message: Json) -> Json:
    if all(map(_is_listed, blocks_of(message))):
        return message
    parts = [
        thinking_block(*read_thought(part)[:2]) if is_thinking(part) and not _is_listed(part) else part
        for part in message["content"]
    ]
    return {**message, "content": parts}


def _is_listed(block: Json) -> bool:
    return block["type"] == "thinking" and isinstance(block.get("thinking"), list)


def _convert(draft: Draft, entries: list[DraftMessage]) -> None:
    rules, refused, trimmed = draft.rules, draft.rules.refused_fields & FIELDS_OF_REASONING, []
    foreign = refused.union(REASONING_FIELDS) - {rules.reads}
    for entry in entries:
        if foreign.isdisjoint(entry.message) and not isinstance(entry.message.get("content"), list):
            continue
        if rules.reads is not None and not _move(draft, entry, rules.reads):
            continue
        has_refused = not refused.isdisjoint(entry.message) or _refused_blocks(entry.message, rules)
        if has_refused and _remove_refused(draft, entry, refused):
            trimmed.append(entry)
    draft.drop_emptied(trimmed)


def _move(draft: Draft, entry: DraftMessage, form: str) -> bool:
    """Moves reasoning into a form. False if there is some and the repair is off: it must then not be removed."""
    message = entry.message
    if _is_in_form(message, form):
        return True
    blocks = _refused_blocks(message, draft.rules)
    text = field_reasoning(message) or text_of_blocks(blocks) or _listed_reasoning(message)
    if not is_words(text):
        return True
    if not _report_conversion(draft, entry):
        return False
    moved = without(message, [field for field in TEXT_FIELDS if message.get(field) == text])
    if form == "blocks":
        block = thinking_block(text, moved.pop(SIGNATURE_FIELD, None))
        entry.message = with_blocks(moved, [block])
    elif form == "tags":
        entry.message = with_tagged(moved, f"<think>{text}</think>")
    else:
        entry.message = {**moved, form: text}
    return True


def _remove_refused(draft: Draft, entry: DraftMessage, refused: frozenset[str]) -> bool:
    message, rules = entry.message, draft.rules
    blocks = _refused_blocks(message, rules)
    kept = without(message, refused)
    if blocks:
        kept["content"] = _without_blocks(message["content"])
    removed = [blocks, *(message.get(field) for field in refused)]
    if any(holds_reasoning(value) and not _is_still_in(kept, value) for value in removed):
        allowed = draft.report(kinds.REMOVED_REASONING, entry)
    else:
        allowed = _report_conversion(draft, entry)
    if allowed:
        entry.message = kept
    return allowed


def _report_conversion(draft: Draft, entry: DraftMessage) -> bool:
    """Restoring reasoning in the host's form is one repair, not two."""
    return entry.restored or draft.report(kinds.CONVERTED_REASONING, entry)


def _is_in_form(message: Json, form: str) -> bool:
    if form == "blocks":
        return bool(blocks_of(message))
    if form == "tags":
        return opens_with_tag(message)
    return holds_reasoning(message.get(form))


def _refused_blocks(message: Json, rules: Rules) -> list[Json]:
    return blocks_of(message) if names.REFUSES_BLOCKS in rules and rules.reads != "blocks" else []


def _listed_reasoning(message: Json) -> str:
    return text_of_details(message.get("reasoning_details")) or text_of_blocks(message.get("thinking_blocks"))


def _is_still_in(message: Json, value: object) -> bool:
    if isinstance(value, list):
        if any(seal_of(item) for item in value):
            return False
        value = text_of_blocks(value) or text_of_details(value)
    if not isinstance(value, str) or not value:
        return False
    tagged = text_of(message["content"]) if opens_with_tag(message) else ""
    return any(
        value.strip() in place for place in (field_reasoning(message), text_of_blocks(blocks_of(message)), tagged)
    )


def _without_blocks(content: list[object]) -> object:
    """Hosts that refuse blocks tend to refuse any list, so what is left becomes a string where it can."""
    parts = [part for part in content if not is_thinking(part)]
    return text_of(parts) if all(text_of_part(part) is not None for part in parts) else parts
