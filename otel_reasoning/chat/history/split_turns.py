"""Making one message of a turn that a framework stored as several items."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ...reasoning.blocks import as_parts, text_of_part
from ...reasoning.details import join_details, seal_of
from ..messages import (
    LIST_FIELDS,
    REASONING_FIELDS,
    TEXT_FIELDS,
    calls_of,
    field_reasoning,
    has_payload,
    has_reasoning,
    holds_reasoning,
    is_blank_content,
    says_something,
)
from .draft import Draft, DraftMessage


def remove_nested_reasoning(draft: Draft) -> None:
    """Some frameworks copy the reasoning into a text part, where strict hosts refuse it and none reads it."""
    if not draft.with_parts:
        return
    changed = False
    for index, entry in enumerate(draft.entries):
        if not entry.is_assistant or not isinstance(content := entry.message.get("content"), list):
            continue
        parts = [part for part in content if _nests_reasoning(part)]
        if not parts:
            continue
        nested = _distinct_reasoning(parts)
        before = draft.assistant_at(index - 1)
        item = before.message if before and not says_something(before.message) else {}
        fresh = {
            field: value
            for field, value in nested.items()
            if holds_reasoning(value) and not (_holds(entry.message, field, value) or _holds(item, field, value))
        }
        merged, lost = _with_reasoning(entry.message, fresh)
        if draft.report(kinds.REMOVED_NESTED_REASONING, entry, lossy=bool(lost)):
            cleaned = [without(part, REASONING_FIELDS) if _nests_reasoning(part) else part for part in content]
            entry.message, changed = {**merged, "content": cleaned}, True
    if changed:
        draft.replace(draft.entries)


def merge_reasoning_items(draft: Draft) -> None:
    """Replayed as its own turn, reasoning costs tokens, breaks role alternation and is missing where it is needed."""
    if kinds.MERGED_REASONING_ITEM in draft.off:
        return
    movable = {
        index
        for index, entry in draft.silent()
        if has_reasoning(entry.message) and _same_speaker(entry, draft.assistant_at(index + 1))
    }
    for items, target in _runs(draft, movable):
        messages = [item.message for item in items]
        if says_something(target.message):
            target.message, lost = _with_reasoning(target.message, _joined_reasoning(messages))
        else:
            target.message, lost = {**target.message, **_joined_reasoning([*messages, target.message])}, set()
        for item in items:
            lossy = any(holds_reasoning(item.message.get(field)) for field in lost)
            draft.report(kinds.MERGED_REASONING_ITEM, item, lossy=lossy)
    draft.drop([draft.entries[index] for index in movable])


def merge_text_into_calls(draft: Draft) -> None:
    """A host that demands reasoning on a tool turn refuses the half of a split turn that has none."""
    if not draft.rules.demands_reasoning or kinds.MERGED_SPLIT_TURN in draft.off:
        return
    movable: set[int] = set()
    for index in reversed(draft.followed):
        entry, after = draft.entries[index], draft.entries[index + 1]
        if (
            _is_text_turn(entry.message)
            and _same_speaker(entry, after)
            and (index + 1 in movable or (calls_of(after.message) and is_mergeable(after.message)))
        ):
            movable.add(index)
    for items, target in _runs(draft, movable):
        messages = [entry.message for entry in (*items, target)]
        # A framework may put the same text on both halves.
        texts = (message["content"] for message in messages if not is_blank_content(message.get("content")))
        target.message = {**merged_fields(messages), "content": joined_content([text for text, _ in groupby(texts)])}
        for item in items:
            draft.report(kinds.MERGED_SPLIT_TURN, item)
    draft.drop([draft.entries[index] for index in movable])


def is_mergeable(message: Json) -> bool:
    """Whether all that it holds can be joined to another message's without loss."""
    has_known_shape = isinstance(message.get("content"), str | list | None)
    return has_known_shape and not says_something(_reasoning_of(message)) and not has_payload(message)


def merged_fields(messages: list[Json]) -> Json:
    """All their reasoning, and of each other field the last value that is not empty."""
    merged: Json = {}
    for message in messages:
        merged.update({key: value for key, value in message.items() if value or key not in merged})
    return {**merged, **_distinct_reasoning(messages)}


def joined_content(contents: list[Any]) -> str | list[Any]:
    """Strings are joined by a blank line. If any content is a list, the result is one."""
    contents = [content for content in contents if not is_blank_content(content)]
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    return [part for content in contents for part in as_parts(content)]


def _reasoning_of(holder: Json) -> Json:
    return {field: holder[field] for field in REASONING_FIELDS if field in holder}


def _joined_reasoning(holders: list[Json]) -> Json:
    joined: Json = {}
    for field in REASONING_FIELDS:
        wanted = str if field in TEXT_FIELDS else list
        values: list[Any] = [holder[field] for holder in holders if isinstance(holder.get(field), wanted)]
        if values:
            joined[field] = "".join(values) if field in TEXT_FIELDS else [item for value in values for item in value]
    return joined


def _distinct_reasoning(holders: list[Json]) -> Json:
    """Their reasoning joined, but for copies: a framework that splits a turn may put it on each piece."""
    return _joined_reasoning([reasoning for reasoning, _ in groupby(filter(None, map(_reasoning_of, holders)))])


def _runs(draft: Draft, indexes: set[int]) -> Iterator[tuple[list[DraftMessage], DraftMessage]]:
    """Each run of consecutive entries, with the entry after it."""
    for _, run in groupby(enumerate(sorted(indexes)), key=lambda pair: pair[1] - pair[0]):
        members = [index for _, index in run]
        yield [draft.entries[index] for index in members], draft.entries[members[-1] + 1]


def _same_speaker(entry: DraftMessage, after: DraftMessage | None) -> bool:
    return after is not None and entry.message.get("name") in (None, "", after.message.get("name"))


def _is_text_turn(message: Json) -> bool:
    return not message.get("tool_calls") and is_mergeable(message) and not is_blank_content(message.get("content"))


def _nests_reasoning(part: Any) -> bool:
    if not isinstance(part, dict) or text_of_part(part) is None:
        return False
    reasoning = _reasoning_of(part)
    return bool(reasoning) and not says_something(reasoning)


def _holds(message: Json, field: str, value: Any) -> bool:
    return bool(value == (field_reasoning(message) if field in TEXT_FIELDS else message.get(field)))


def _with_reasoning(target: Json, reasoning: Json) -> tuple[Json, set[str]]:
    """The target's own wins, but nothing signed is discarded. Also returns the fields that lost something."""
    merged, lost = dict(target), set()
    for field, value in reasoning.items():
        own = target.get(field)
        if not holds_reasoning(own):
            if own is None or holds_reasoning(value):
                merged[field] = value
        elif field in LIST_FIELDS and isinstance(own, list):
            whole = join_details(own)
            known = {_identity(item) for item in whole}
            others = [item for item in join_details(value) if _identity(item) not in known]
            merged[field] = [*filter(seal_of, others), *own]
            if holds_reasoning([item for item in others if not seal_of(item)]):
                lost.add(field)
        elif value != own and holds_reasoning(value):
            lost.add(field)
    return merged, lost


def _identity(item: Any) -> str:
    if not isinstance(item, dict):
        return repr(item)
    return repr((seal_of(item), item.get("text") or item.get("summary") or seal_of(item) or item))
