"""Making one message out of several."""

from __future__ import annotations

from itertools import groupby
from typing import Any

from ...jsontypes import Json
from ...reasoning.blocks import as_parts
from ..messages import REASONING_FIELDS, TEXT_FIELDS, has_payload, is_blank_content, says_something


def is_mergeable(message: Json) -> bool:
    """Whether all that it holds can be joined to another message's without loss."""
    has_known_shape = isinstance(message.get("content"), str | list | None)
    return has_known_shape and not says_something(reasoning_of(message)) and not has_payload(message)


def merged_fields(messages: list[Json]) -> Json:
    """All their reasoning, and of each other field the last value that is not empty."""
    merged: Json = {}
    for message in messages:
        merged.update({key: value for key, value in message.items() if value or key not in merged})
    return {**merged, **distinct_reasoning(messages)}


def joined_content(contents: list[Any]) -> str | list[Any]:
    """Strings are joined by a blank line. If any content is a list, the result is one."""
    contents = [content for content in contents if not is_blank_content(content)]
    if all(isinstance(content, str) for content in contents):
        return "\n\n".join(contents)
    return [part for content in contents for part in as_parts(content)]


def reasoning_of(holder: Json) -> Json:
    return {field: holder[field] for field in REASONING_FIELDS if field in holder}


def joined_reasoning(holders: list[Json]) -> Json:
    joined: Json = {}
    for field in REASONING_FIELDS:
        wanted = str if field in TEXT_FIELDS else list
        values: list[Any] = [holder[field] for holder in holders if isinstance(holder.get(field), wanted)]
        if values:
            joined[field] = "".join(values) if field in TEXT_FIELDS else [item for value in values for item in value]
    return joined


def distinct_reasoning(holders: list[Json]) -> Json:
    """Their reasoning joined, but for copies: a framework that splits a turn may put it on each piece."""
    return joined_reasoning([reasoning for reasoning, _ in groupby(filter(None, map(reasoning_of, holders)))])
