"""Leaving out the fields that a host refuses, and writing content the way that it takes it.

No text, attachment, call or result is lost here, whatever the rule: a field goes only if `is_dispensable` says so.
Those that hold reasoning are left to `forms`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ...reasoning.blocks import text_of_part
from ...rules import names
from ...rules.names import Rules
from ..messages import (
    FIELDS_OF_REASONING,
    REASONING_FIELDS,
    is_blank_content,
    is_blank_part,
    is_dispensable,
    is_empty,
    is_metadata,
    is_plain_text,
)
from .draft import Draft


def remove_refused_fields(draft: Draft) -> None:
    """A strict host refuses what another host, a gateway or a framework added to a message."""
    rules = draft.rules
    refuses_any = rules.refused_call_fields or rules.refused_part_fields or rules.refused_fields - FIELDS_OF_REASONING
    if refuses_any and draft.rewrite(kinds.REMOVED_FIELD, partial(_without_refused, rules), draft.entries):
        draft.replace(draft.entries)


def optional_fields(messages: list[Any]) -> set[tuple[str, str]]:
    """Each field of a history that a rule can name, with that rule."""
    found = {pair for message in messages if isinstance(message, dict) for pair in _fields_of(message)}
    return {(field, rule) for field, rule in found if names.is_rule(rule)}


def normalize_content(draft: Draft) -> None:
    """Hosts disagree on whether nothing is written as null, as empty or not at all, and on lists of text."""
    for rule in filter(draft.rules.__contains__, _NORMALIZERS):
        entries = draft.assistants if rule in _FOR_ASSISTANTS else draft.entries
        draft.rewrite(kinds.NORMALIZED_CONTENT, _NORMALIZERS[rule], entries)


def _fields_of(message: Json) -> Iterator[tuple[str, str]]:
    yield from ((field, names.refuses_field(str(field))) for field in message)
    for holder, refuses in (("tool_calls", names.refuses_call_field), ("content", names.refuses_part_field)):
        for item in items if isinstance(items := message.get(holder), list) else ():
            if isinstance(item, dict):
                yield from ((field, refuses(str(field))) for field in item if field != item.get("type"))


def _without_refused(rules: Rules, message: Json) -> Json:
    present = rules.refused_fields.intersection(message) - FIELDS_OF_REASONING
    refused = [field for field in present if is_dispensable(message, field)]
    kept = without(message, refused) if refused else message
    for holder, fields in (("tool_calls", rules.refused_call_fields), ("content", rules.refused_part_fields)):
        if fields:
            kept = _with_items(kept, holder, partial(_refused_in, fields, message.get("role") == "assistant"))
    return kept


def _refused_in(fields: frozenset[str], is_models: bool, item: Json) -> list[str]:
    """Beside the model's text or its call's function, the rest describes it. Any other part may be all payload."""
    is_whole = is_models and (text_of_part(item) or item.get("function") or item.get("custom"))
    return [
        field
        for field in fields.intersection(item)
        if field != item.get("type") and (is_metadata(item, field) or (is_whole and field not in ("result", "output")))
    ]


def _with_items(message: Json, holder: str, unwanted: Callable[[Json], list[str]]) -> Json:
    """The message, without some fields of each of its calls or parts."""
    if not isinstance(items := message.get(holder), list):
        return message
    trimmed = [without(item, unwanted(item)) if isinstance(item, dict) else item for item in items]
    return {**message, holder: trimmed} if trimmed != items else message


def _without_empty_fields(message: Json) -> Json:
    """Empty reasoning stays, since some hosts demand it, and so does null content beside calls."""
    empty = [
        field
        for field, value in message.items()
        if field not in ("content", "tool_call_id")
        and (value is None or (is_empty(value) and not str(field).startswith(("reasoning", "thinking"))))
    ]
    kept = without(message, empty) if empty else message
    for holder in ("tool_calls", "content"):
        kept = _with_items(kept, holder, lambda item: [field for field, value in item.items() if value is None])
    return kept if kept.get("tool_calls") or kept.get("function_call") else _with_empty_for_null(kept)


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
    if not isinstance(content, list) or not all(map(is_plain_text, content)):
        return message
    # A model's parts are pieces of one text; a caller's are separate passages.
    separator = "" if message.get("role") == "assistant" else "\n"
    return {**message, "content": separator.join(text_of_part(part) or "" for part in content)}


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
    names.REFUSES_EMPTY_FIELDS: _without_empty_fields,
    names.REFUSES_EMPTY_CALL_LIST: _without_empty_calls,
    names.REFUSES_NULL_REASONING: _without_null_reasoning,
    names.REFUSES_EMPTY_TEXT_PARTS: _without_blank_parts,
    names.DEMANDS_STRING_CONTENT: _with_string_content,
    names.DEMANDS_CONTENT: _with_content,
    names.DEMANDS_CONTENT_OR_CALLS: _with_content_or_calls,
    names.REFUSES_EMPTY_TEXT_WITH_CALLS: _with_null_beside_calls,
    names.REFUSES_NULL_CONTENT: _with_empty_for_null,
}
_FOR_ASSISTANTS = (names.REFUSES_EMPTY_CALL_LIST, names.REFUSES_NULL_REASONING, names.REFUSES_EMPTY_TEXT_WITH_CALLS)
