"""Putting back what the caller dropped from a turn, from the outline that `conversation` keeps of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

from ... import kinds
from ...jsontypes import Json
from ...rules import names
from ...rules.names import Rules
from ..conversation import digest_of
from ..items import CALLS, blob_of, id_of, span_of, text_of, type_of
from .draft import Draft, Edits
from .pairs import is_hollow

Saved = Mapping[int, Sequence[Json]]
"""The entries that may be a turn's, best first, by the index where it starts."""


def restore_reasoning(
    draft: Draft, saved: Saved, refused: Set[int], rules: Rules, *, is_stored: bool, has_tools: bool
) -> None:
    """A model reads its reasoning on turns with calls everywhere, and on text turns where the host says so.

    Sealed reasoning may be OpenAI's, which takes a turn with all its reasoning and ids or with none. So it goes back
    only with those ids, unless the host is known to need none.
    """
    demands_pairs, demands_text = names.DEMANDS_ITEM_PAIRS in rules, names.DEMANDS_REASONING_TEXT in rules
    wants_items = names.WANTS_REASONING_ITEMS in rules
    wants_every_turn = wants_items or names.WANTS_TEXT_TURNS in rules or (demands_text and has_tools)
    edits: Edits = {}
    present: set[str] = set()
    for indexes, entry in _remembered_turns(draft, saved, refused):
        own, thoughts = draft.items[indexes.start : indexes.stop], _reasoning(entry["items"])
        if list(map(id_of, own)) == entry["ids"] and all(map(_is_intact, _reasoning(own), thoughts)):
            continue
        is_tied = demands_pairs or not (demands_text or wants_items or all("content" in each for each in thoughts))
        has_ids = bool(is_tied and _ids(own))
        if not (wants_every_turn or has_ids or any(type_of(item) in (*CALLS, "reasoning") for item in own)):
            continue
        # Reasoning that is only an id is a risk, unless the host is known to store it and to want it.
        is_held = is_stored and entry["stored"] and (wants_items or (demands_pairs and has_ids))
        if not is_held and any(map(is_hollow, thoughts)):
            continue
        whole = _made_whole(own, entry["items"], is_tied=is_tied, needs_blobs=not is_held)
        if whole is None and not is_tied:
            whole = _with_thoughts(own, thoughts)
        changes = [
            (at, kind) for at, old, new in zip(indexes, own, whole or (), strict=False) for kind in _repairs(old, new)
        ]
        if not whole or not changes or any(kind in draft.off for _, kind in changes):
            continue
        present, added = present or _ids(draft.items), _ids([item for new in whole for item in new]) - _ids(own)
        if added.isdisjoint(present):
            for index, kind in changes:
                draft.report(kind, index)
            edits.update(zip(indexes, whole, strict=True))
            present |= added
    draft.edit(edits)


def report_missing_reasoning(draft: Draft) -> None:
    """xAI takes a turn without its reasoning, and answers worse. Nothing else would tell anybody."""
    for turn in draft.turns:
        is_said = any(type_of(draft.items[at]) in (*CALLS, "message") for step in turn for at in step.followers)
        if is_said and not any(step.reasoning for step in turn):
            draft.report(kinds.MISSING_REASONING, span_of(turn).start)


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


def _made_whole(own: list[Json], outline: list[Json], *, is_tied: bool, needs_blobs: bool) -> list[list[Json]] | None:
    """For each of the caller's items, what to send in its place. None if more than reasoning and ids has changed."""
    whole: list[list[Json]] = []
    dropped: list[Json] = []
    for original in outline:
        item = own[len(whole)] if len(whole) < len(own) else {}
        if type_of(original) != "reasoning":
            if id_of(item) not in ("", id_of(original)) or digest_of(item) != original["digest"]:
                return None
            item = _with_id(item, id_of(original)) if is_tied else item
        elif type_of(item) != "reasoning" or id_of(item) != id_of(original):
            dropped.append(original)
            continue
        else:
            item = _refilled(item, original, needs_blob=needs_blobs)
        whole.append([*dropped, item])
        dropped = []
    return whole if len(whole) == len(own) else None


def _with_thoughts(own: list[Json], thoughts: list[Json]) -> list[list[Json]] | None:
    """The same for a turn that was edited, or whose reasoning lost its ids."""
    if not (kept := _reasoning(own)):
        return [[*thoughts, own[0]], *([item] for item in own[1:])]
    if len(kept) != len(thoughts):
        return None
    originals = iter(thoughts)
    return [
        [_refilled(item, next(originals), needs_blob=False) if type_of(item) == "reasoning" else item] for item in own
    ]


def _is_intact(item: Json, original: Json) -> bool:
    return is_hollow(original) or _refilled(item, original, needs_blob=True) is item


def _refilled(item: Json, original: Json, *, needs_blob: bool) -> Json:
    """A reasoning item, with the text or the blob that it has lost."""
    if "content" in original and not text_of(item.get("content")):
        return {**item, "content": original["content"]}
    return {**item, "encrypted_content": blob_of(original)} if needs_blob and is_hollow(item) else item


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
