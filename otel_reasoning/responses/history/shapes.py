"""Mending what a framework's serialiser or session store did to the items. Nothing is lost."""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ..items import CALLS, RESULTS, id_of, type_of
from .draft import Draft, Edits
from .tool_calls import repair_arguments

# Two messages with a framework's placeholder, such as `__fake_id__`, may be alike and both be meant.
_ISSUED_ID = re.compile(r"[a-z]+_")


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


def join_system_prompt(draft: Draft) -> None:
    """Some hosts take system messages anywhere, but only one at the start."""
    items = draft.items
    leading = list(takewhile(lambda item: _is_instruction(item) and item["role"] == items[0]["role"], items))
    joined = [index for index in range(1, len(leading)) if draft.report(kinds.JOINED_MESSAGES, index)]
    if not joined:
        return
    contents = [item["content"] for item in leading]
    if all(isinstance(content, str) for content in contents):
        whole: Any = "\n\n".join(contents)
    else:
        lists = ([{"type": "input_text", "text": each}] if isinstance(each, str) else each for each in contents)
        whole = [part for parts in lists for part in parts]
    draft.edit({0: ({**leading[0], "content": whole},), **dict.fromkeys(joined, ())})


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
    if not isinstance(part, dict) or part.get("type") not in ("input_text", "output_text"):
        return False
    return (
        isinstance(text := part.get("text"), str)
        and not text.strip()
        and not any(without(part, ("type", "text")).values())
    )


def _is_instruction(item: Any) -> bool:
    """Whether it is a system or developer message, with no field that joining could lose."""
    if type_of(item) != "message" or item.get("role") not in ("system", "developer"):
        return False
    return isinstance(item.get("content"), str | list) and item.keys() <= {"type", "role", "content", "id", "status"}
