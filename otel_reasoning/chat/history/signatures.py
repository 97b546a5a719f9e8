"""Finding the signatures in a message, and leaving out those that a host has refused."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ...reasoning.blocks import is_thinking, read_thought
from ...reasoning.details import seal_of
from ..messages import LIST_FIELDS, SIGNATURE_FIELD, calls_of
from .draft import Draft
from .placeholders import SIGNATURE_BYPASS, is_geminis_detail

_WHOLE_FIELDS = (SIGNATURE_FIELD, "reasoning_opaque")
_NESTING_FIELDS = ("extra_content", "provider_specific_fields")
_SIGNED_FIELDS = frozenset((*LIST_FIELDS, *_WHOLE_FIELDS, *_NESTING_FIELDS))
_NESTED_NAMES = ("thought_signature", "thought_signatures", "signature")
_IN_ID = "__thought__"
"""LiteLLM keeps Gemini's signature in the call's id, after this."""


def maybe_signed(turns: list[Json]) -> list[Json]:
    """Those of the assistant's messages that are worth searching, which few of a long history's are."""
    found, is_unsigned = [], _SIGNED_FIELDS.isdisjoint
    for message in turns:
        if not is_unsigned(message) or type(message.get("content")) is list:
            found.append(message)
        elif type(calls := message.get("tool_calls")) is list:
            for call in calls:
                if type(call) is dict and (not is_unsigned(call) or _IN_ID in f"{call.get('id')}"):
                    found.append(message)
                    break
    return found


def signatures_of(message: Json) -> set[str]:
    """Every signature and encrypted payload, wherever a provider or a gateway keeps one."""
    found = [message.get(field) for field in _WHOLE_FIELDS]
    for field in (*LIST_FIELDS, "content"):
        if isinstance(items := message.get(field), list):
            found += [_signature_of(item) for item in items if field != "content" or _is_block(item)]
    for holder in (message, *calls_of(message)):
        found += [signature for field in _NESTING_FIELDS if field in holder for signature in _nested(holder[field])]
    found += [str(call.get("id")).partition(_IN_ID)[2] for call in calls_of(message)]
    return {each for each in found if each and isinstance(each, str) and each != SIGNATURE_BYPASS}


def remove_refused_signatures(draft: Draft) -> None:
    """A signature holds only for the model and account that made it. On a call, Gemini's bypass takes its place."""
    if draft.refused_signatures:
        without_refused = partial(_without, draft.refused_signatures)
        draft.drop_emptied(draft.rewrite(kinds.REMOVED_REASONING, without_refused, draft.entries))


def _without(refused: frozenset[str], message: Json) -> Json:
    if message.get("role") == "tool":
        return _with_bare_id(message, "tool_call_id", refused)
    if message.get("role") != "assistant" or refused.isdisjoint(signatures_of(message)):
        return message
    gone = [field for field in _WHOLE_FIELDS if _is_in(refused, message.get(field))]
    gone += [field for field in _NESTING_FIELDS if not refused.isdisjoint(_nested(message.get(field)))]
    kept = without(message, gone)
    for field in LIST_FIELDS:
        if isinstance(own := message.get(field), list) and own:
            items = [_bypassed_detail(item, refused) for item in own] if calls_of(message) else own
            kept[field] = [item for item in items if _signature_of(item) not in refused]
            if not kept[field]:
                del kept[field]
    if isinstance(parts := message.get("content"), list):
        kept["content"] = [part for part in parts if not (_is_block(part) and _signature_of(part) in refused)] or ""
    if calls_of(message):
        kept["tool_calls"] = [_bypassed_call(call, refused) for call in message["tool_calls"]]
    return kept


def _bypassed_detail(item: Any, refused: frozenset[str]) -> Any:
    is_refused = is_geminis_detail(item) and _is_in(refused, item.get("data"))
    return {**item, "data": SIGNATURE_BYPASS} if is_refused else item


def _bypassed_call(call: Any, refused: frozenset[str]) -> Any:
    if not isinstance(call, dict):
        return call
    bypassed = {field: _bypassed(call[field], refused) for field in _NESTING_FIELDS if field in call}
    return _with_bare_id({**call, **bypassed}, "id", refused)


def _bypassed(value: Any, refused: frozenset[str], depth: int = 3) -> Any:
    if isinstance(value, dict) and depth:
        return {key: _bypassed(inner, refused, depth - 1) for key, inner in value.items()}
    if isinstance(value, list) and depth:
        return [_bypassed(inner, refused, depth - 1) for inner in value]
    return SIGNATURE_BYPASS if _is_in(refused, value) else value


def _with_bare_id(holder: Json, field: str, refused: frozenset[str]) -> Json:
    bare, _, signature = str(holder.get(field)).partition(_IN_ID)
    return {**holder, field: bare} if signature in refused else holder


def _nested(value: Any, depth: int = 3, *, named: bool = False) -> Iterator[str]:
    if isinstance(value, dict) and depth:
        for key, inner in value.items():
            yield from _nested(inner, depth - 1, named=key in _NESTED_NAMES)
    elif isinstance(value, list) and depth:
        for inner in value:
            yield from _nested(inner, depth - 1, named=named)
    elif named and isinstance(value, str):
        yield value


def _signature_of(item: Any) -> str | None:
    if not isinstance(item, dict):
        return None
    found = seal_of(item) or item.get("encrypted_content") or (is_thinking(item) and read_thought(item).signature)
    return found if isinstance(found, str) else None


def _is_block(part: Any) -> bool:
    return is_thinking(part) or (isinstance(part, dict) and part.get("type") == "redacted_thinking")


def _is_in(refused: frozenset[str], value: object) -> bool:
    return isinstance(value, str) and value in refused
