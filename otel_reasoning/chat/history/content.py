"""Repairs to the way that content and empty fields are written. No text and no image is lost to them."""

from __future__ import annotations

from ... import kinds
from ...jsontypes import Json, without
from ...reasoning.blocks import text_of_part
from ...rules import names
from ..messages import REASONING_FIELDS, has_reasoning, is_blank_content, is_blank_part
from .draft import Draft


def _without_empty_calls(message: Json) -> Json:
    return without(message, ["tool_calls"]) if "tool_calls" in message and not message["tool_calls"] else message


def _without_null_reasoning(message: Json) -> Json:
    null = [field for field in REASONING_FIELDS if message.get(field, "") is None]
    return without(message, null) if null else message


def _without_blank_parts(message: Json) -> Json:
    content = message.get("content")
    if not isinstance(content, list):
        return message
    parts = [part for part in content if not is_blank_part(part)]
    if not parts:
        return {**message, "content": None if message.get("tool_calls") else ""}
    return {**message, "content": parts} if len(parts) < len(content) else message


def _with_string_content(message: Json) -> Json:
    content = message.get("content")
    if not isinstance(content, list) or any(isinstance(part, dict) and has_reasoning(part) for part in content):
        return message
    texts = [text for text in map(text_of_part, content) if text is not None]
    # A model's parts are pieces of one text; a caller's are separate passages.
    separator = "" if message.get("role") == "assistant" else "\n"
    return {**message, "content": separator.join(texts)} if len(texts) == len(content) else message


def _with_null_beside_calls(message: Json) -> Json:
    content = message.get("content")
    is_refused = message.get("tool_calls") and isinstance(content, str) and is_blank_content(content)
    return {**message, "content": None} if is_refused else message


def _with_empty_for_null(message: Json) -> Json:
    return {**message, "content": ""} if message.get("content") is None else message


def _with_content(message: Json) -> Json:
    return message if "content" in message else {**message, "content": ""}


def _with_content_or_calls(message: Json) -> Json:
    return message if "tool_calls" in message else _with_content(message)


# In order: none makes work for an earlier one.
_NORMALIZERS = {
    names.REFUSES_EMPTY_CALL_LIST: _without_empty_calls,
    names.REFUSES_NULL_REASONING: _without_null_reasoning,
    names.REFUSES_EMPTY_TEXT_PARTS: _without_blank_parts,
    names.DEMANDS_STRING_CONTENT: _with_string_content,
    names.DEMANDS_CONTENT: _with_content,
    names.DEMANDS_CONTENT_OR_CALLS: _with_content_or_calls,
    names.REFUSES_EMPTY_TEXT_WITH_CALLS: _with_null_beside_calls,
    names.REFUSES_NULL_CONTENT: _with_empty_for_null,
}
RULES_FOR_ANY_ROLE = _NORMALIZERS.keys() - {
    names.REFUSES_EMPTY_CALL_LIST,
    names.REFUSES_NULL_REASONING,
    names.REFUSES_EMPTY_TEXT_WITH_CALLS,
}


def normalize_content(draft: Draft) -> None:
    """Hosts disagree on whether nothing is written as null, as empty or not at all, and on lists of text."""
    for rule in filter(draft.rules.__contains__, _NORMALIZERS):
        entries = draft.entries if rule in RULES_FOR_ANY_ROLE else draft.assistants
        if rule == names.REFUSES_EMPTY_CALL_LIST:
            entries = [entry for entry in draft.with_calls if not entry.message.get("tool_calls")]
        draft.rewrite(kinds.NORMALIZED_CONTENT, _NORMALIZERS[rule], entries)
