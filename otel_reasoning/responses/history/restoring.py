"""Putting back what the caller dropped from a turn, from the outline that `conversation` keeps of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from ... import kinds
from ...jsontypes import Json
from ..conversation import digest_of
from ..items import CALLS, blob_of, id_of, span_of, text_of, type_of
from .draft import Draft, Edits
from .pairs import is_hollow

Saved = Mapping[int, Sequence[Json]]
"""The entries that may be a turn's, best first, by the index where it starts."""


def restore_pairs(draft: Draft, saved: Saved, refused: Set[int], *, is_stored: bool) -> None:
    """OpenAI wants a turn with all its reasoning and ids, or with none. One that has some is made whole."""
    edits: Edits = {}
    present: set[str] = set()
    for indexes, entry in _remembered_turns(draft, saved, refused):
        own, outline = draft.items[indexes.start : indexes.stop], entry["items"]
        is_complete = list(map(id_of, own)) == entry["ids"]
        if (is_complete and (is_stored or not any(map(is_hollow, _reasoning(own))))) or not _ids(own):
            continue
        if not (is_stored and entry["stored"]) and any(map(is_hollow, _reasoning(outline))):
            continue
        present, wanted = present or _ids(draft.items), _ids(outline) - _ids(own)
        whole = _made_whole(own, outline, needs_blobs=not is_stored)
        if whole is None or wanted & present:
            continue
        changes = [(at, kind) for at, old, new in zip(indexes, own, whole, strict=True) for kind in _repairs(old, new)]
        if not any(kind in draft.off for _, kind in changes):
            for index, kind in changes:
                draft.report(kind, index)
            edits.update(zip(indexes, whole, strict=True))
            present |= wanted
    draft.edit(edits)


def restore_text(draft: Draft, saved: Saved, refused: Set[int], *, has_tools: bool) -> None:
    """DeepSeek wants the reasoning's text back, and has no use for ids. Without tools it lets a turn go with none."""
    edits: Edits = {}
    present = _ids(draft.items)
    for indexes, entry in _remembered_turns(draft, saved, refused):
        thoughts = [item for item in _reasoning(entry["items"]) if "content" in item]
        own = [index for index in indexes if type_of(draft.items[index]) == "reasoning"]
        if len(own) == len(thoughts):
            for index, thought in zip(own, thoughts, strict=True):
                if not text_of(draft.items[index].get("content")) and draft.report(kinds.RESTORED_REASONING, index):
                    edits[index] = ({**draft.items[index], "content": thought["content"]},)
        elif not own and not _ids(thoughts) & present:
            is_wanted = has_tools or any(type_of(draft.items[index]) in CALLS for index in indexes)
            if is_wanted and draft.report(kinds.RESTORED_REASONING, indexes[0]):
                edits[indexes[0]] = (*thoughts, draft.items[indexes[0]])
                present |= _ids(thoughts)
    draft.edit(edits)


def _remembered_turns(draft: Draft, saved: Saved, refused: Set[int]) -> Iterator[tuple[range, Json]]:
    """Each turn with its entry. An id that the entry lacks shows another answer to the same prompt."""
    for turn in draft.turns:
        indexes = span_of(turn)
        if indexes.start in saved and refused.isdisjoint(indexes):
            ids = set(filter(None, map(id_of, draft.items[indexes.start : indexes.stop])))
            for entry in saved[indexes.start]:
                if ids.issubset(entry["ids"]):
                    yield indexes, entry
                    break


def _made_whole(own: list[Json], outline: list[Json], *, needs_blobs: bool) -> list[list[Json]] | None:
    """For each of the caller's items, what to send in its place. None if more than reasoning and ids has changed."""
    whole: list[list[Json]] = []
    dropped: list[Json] = []
    for original in outline:
        item = own[len(whole)] if len(whole) < len(own) else {}
        if type_of(original) != "reasoning":
            if id_of(item) not in ("", id_of(original)) or digest_of(item) != original["digest"]:
                return None
            item = _with_id(item, id_of(original))
        elif type_of(item) != "reasoning" or id_of(item) != id_of(original):
            dropped.append(original)
            continue
        elif needs_blobs and is_hollow(item):
            item = {**item, "encrypted_content": blob_of(original)}
        whole.append([*dropped, item])
        dropped = []
    return whole if len(whole) == len(own) else None


def _with_id(item: Json, item_id: str) -> Json:
    if id_of(item) == item_id:
        return item
    if type_of(item) != "message":
        return {**item, "id": item_id}
    # The short form of a message has no place for an id.
    if isinstance(text := item.get("content"), str):
        item = {"status": "completed", **item, "content": [{"type": "output_text", "text": text, "annotations": []}]}
    return {**item, "type": "message", "id": item_id}


def _repairs(old: Json, new: list[Json]) -> Iterator[kinds.Kind]:
    yield from [kinds.RESTORED_REASONING] * (len(new) - 1)
    if new[-1] is not old:
        yield kinds.RESTORED_REASONING if type_of(old) == "reasoning" else kinds.RESTORED_ITEM_ID


def _reasoning(items: Sequence[Json]) -> list[Json]:
    return [item for item in items if type_of(item) == "reasoning"]


def _ids(items: Sequence[Any]) -> set[str]:
    return {id_of(item) for item in items if isinstance(item, dict)} - {""}
