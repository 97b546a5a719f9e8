"""Mending what a framework's serialiser or session store did to the items. Nothing is lost."""

from __future__ import annotations

import re

from ... import kinds
from ...jsontypes import Json, without
from ..items import CALLS, RESULTS, id_of, type_of
from .draft import Draft, Edits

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
