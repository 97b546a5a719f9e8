"""Mending what a framework's serialiser or session store did to the items. Nothing is lost."""

from __future__ import annotations

import re
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ...rules import names
from ...rules.names import Rules
from ..items import CALLS, RESULTS, id_of, text_of, type_of
from .draft import Draft, Edits
from .tool_calls import repair_arguments

# Two messages with a framework's placeholder, such as `__fake_id__`, may be alike and both be meant.
_ISSUED_ID = re.compile(r"[a-z]+_")
_NEEDED = {
    "message": ("role", "content", "refusal", "audio", "tool_calls", "tool_call_id"),
    "reasoning": ("summary", "content", "encrypted_content"),
    **dict.fromkeys(CALLS, ("call_id", "name", "arguments", "input", "async")),
    **dict.fromkeys(RESULTS, ("call_id", "output")),
}
_METADATA = (
    *("status", "phase", "name", "call_id", "created_by", "cache_control"),
    *("metadata", "provider_data", "internal_chat_message_metadata_passthrough"),
)
"""The fields that are known to describe an item."""


def normalize_reasoning(draft: Draft) -> None:
    """`summary` is required even when it is empty, and the nulls that `model_dump()` writes are refused."""
    edits: Edits = {}
    for step in draft.steps:
        for index in step.reasoning:
            item = draft.items[index]
            is_faulty = None in (item.get("summary"), item.get("status", ""), item.get("content", ""))
            if is_faulty and type_of(item) == "reasoning" and draft.report(kinds.NORMALIZED_CONTENT, index):
                nulls = [field for field in ("status", "content") if item.get(field) is None]
                edits[index] = ({**without(item, nulls), "summary": item.get("summary") or []},)
    draft.edit(edits)


def mend_empty_fields(draft: Draft) -> None:
    """`model_dump()` writes a null for each field that an item lacks. An item of another type may need its nulls."""
    repair_arguments(draft, demands_json=False)
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        if type_of(item) in ("message", "reasoning", *CALLS, *RESULTS):
            required: Json = {"output": "", "content": ""} if type_of(item) != "reasoning" else {"summary": []}
            nulls = [field for field, value in item.items() if value is None and field != "arguments"]
            if nulls and draft.report(kinds.NORMALIZED_CONTENT, index):
                edits[index] = (
                    {**without(item, nulls), **{each: required[each] for each in nulls if each in required}},
                )
    draft.edit(edits)


def remove_blank_parts(draft: Draft) -> None:
    """A message that has no other part keeps them, since it would be refused as empty."""
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        if type_of(item) == "message" and isinstance(parts := item.get("content"), list):
            kept = [part for part in parts if not _is_blank(part)]
            if 0 < len(kept) < len(parts) and draft.report(kinds.NORMALIZED_CONTENT, index):
                edits[index] = ({**item, "content": kept},)
    draft.edit(edits)


def drop_blank_messages(draft: Draft, rules: Rules) -> None:
    """A stop can leave the model's message empty. One that follows reasoning stays, since that needs it."""
    if names.REFUSES_BLANK_MESSAGES not in rules:
        return
    blank = [
        index
        for step in draft.steps
        for index in step.followers[bool(step.reasoning) :]
        if _plain_text(draft.items[index]) is not None and not text_of(draft.items[index]["content"]).strip()
    ]
    if len(blank) < len(draft.items):
        draft.edit({index: () for index in blank if draft.report(kinds.DROPPED_EMPTY_MESSAGE, index)})


def flatten_text(draft: Draft) -> None:
    """A string suits every role, where parts must be of their role's type. A message with an id is a host's own."""
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        text = _plain_text(item)
        is_due = text is not None and text != item["content"] and not id_of(item)
        if is_due and draft.report(kinds.NORMALIZED_CONTENT, index):
            edits[index] = ({**item, "content": text},)
    draft.edit(edits)


def remove_refused_fields(draft: Draft, rules: Rules) -> None:
    """A strict host refuses what another host or a framework added to an item."""
    edits: Edits = {}
    for index, item in enumerate(draft.items if (refused := rules.refused_fields) else ()):
        if (fields := refused.intersection(spare_fields(item))) and draft.report(kinds.REMOVED_FIELD, index):
            edits[index] = (without(item, fields),)
    draft.edit(edits)


def spare_fields(item: Any) -> list[str]:
    """Those without which it says all that it did. In what the caller sent, an unknown one may be a document."""
    if (needed := _NEEDED.get(kind := type_of(item))) is None:
        return []
    is_models = (
        kind == "reasoning" or kind in CALLS or (item.get("role") == "assistant" and text_of(item.get("content")))
    )
    others = (field for field in item if field not in ("type", "id", *needed))
    return [field for field in others if is_models or field in _METADATA or item[field] in (None, "", [], {})]


def drop_duplicates(draft: Draft) -> None:
    """An id may occur once. Only exact repeats go, with the repeated result of a call that goes."""
    first: dict[str, Json] = {}
    results: dict[str, Json] = {}
    repeated_calls: set[str] = set()
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        if not (kind := type_of(item)):
            continue
        if item_id := id_of(item):
            is_repeat = first.get(item_id) == item and bool(_ISSUED_ID.match(item_id))
            first.setdefault(item_id, item)
        elif kind in RESULTS:
            call_id = str(item.get("call_id"))
            is_repeat = call_id in repeated_calls and results.get(call_id) == item
            results.setdefault(call_id, item)
        else:
            continue
        if is_repeat and draft.report(kinds.DROPPED_DUPLICATE_ITEM, index):
            edits[index] = ()
            if kind in CALLS:
                repeated_calls.add(str(item.get("call_id")))
    draft.edit(edits)


def _is_blank(part: Any) -> bool:
    return _is_text(part) and not part["text"].strip()


def _is_text(part: Any) -> bool:
    if not isinstance(part, dict) or part.get("type") not in ("input_text", "output_text", "text"):
        return False
    return isinstance(part.get("text"), str) and not any(without(part, ("type", "text")).values())


def _plain_text(item: Any) -> str | None:
    """The text of a message that holds nothing else. A model's parts are pieces of one text; a caller's, passages."""
    if type_of(item) != "message" or any(without(item, ("type", "id", "role", "content", *_METADATA)).values()):
        return None
    if isinstance(content := item.get("content"), list) and all(map(_is_text, content)):
        return ("" if item.get("role") == "assistant" else "\n").join(part["text"] for part in content)
    return content if isinstance(content, str) else None
