"""Leaving out the fields that a host refuses. Those that hold reasoning are left to `forms`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ...rules import names
from ...rules.names import Rules
from ..messages import FIELDS_OF_REASONING
from .draft import Draft

_SAID_IF_SET = ("function_call", "refusal", "audio", "images")
"""These hold a call or an answer, so they go only when they are empty."""


def remove_refused_fields(draft: Draft) -> None:
    """A strict host refuses what another host, a gateway or a framework added to a message."""
    rules = draft.rules
    refuses_any = rules.refused_call_fields or rules.refused_part_fields or rules.refused_fields - FIELDS_OF_REASONING
    if refuses_any and draft.rewrite(kinds.REMOVED_FIELD, partial(_without_refused, rules), draft.entries):
        draft.replace(draft.entries)


def removable_fields(messages: list[Any]) -> set[tuple[str, str]]:
    """Each field that a history has and could do without, with the rule that would remove it."""
    found = {pair for message in messages if isinstance(message, dict) for pair in _fields_of(message)}
    return {(field, rule) for field, rule in found if names.is_rule(rule)}


def _fields_of(message: Json) -> Iterator[tuple[str, str]]:
    yield from ((field, names.refuses_field(str(field))) for field in message)
    for holder, refuses in (("tool_calls", names.refuses_call_field), ("content", names.refuses_part_field)):
        for item in items if isinstance(items := message.get(holder), list) else ():
            if isinstance(item, dict):
                yield from ((field, refuses(str(field))) for field in item if field != item.get("type"))


def _without_refused(rules: Rules, message: Json) -> Json:
    kept = message
    if present := rules.refused_fields.intersection(message) - FIELDS_OF_REASONING:
        refused = [field for field in present if not (field in _SAID_IF_SET and message[field])]
        kept = without(message, refused) if refused else message
    for holder, fields in (("tool_calls", rules.refused_call_fields), ("content", rules.refused_part_fields)):
        if fields and isinstance(items := message.get(holder), list):
            trimmed = [_item_without(item, fields) for item in items]
            kept = {**kept, holder: trimmed} if trimmed != items else kept
    return kept


def _item_without(item: Any, fields: frozenset[str]) -> Any:
    """A part keeps its payload in the field that its type names, which always stays."""
    if not isinstance(item, dict) or fields.isdisjoint(item):
        return item
    return without(item, [field for field in fields if field != item.get("type")])
