"""Finds the histories in a JSON value, whatever holds them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ... import kinds
from ...jsontypes import value_at
from ...telemetry.exported import chat_messages, has_parts
from ..terminal import BadInputError
from .recordings import Origin, is_recording, origin_in, requests_in
from .spelling import REQUEST, key_for, respelled

NOT_THE_WIRE = (
    "A framework's own dump is not what went on the wire: "
    "set OTEL_REASONING_SAVE_REFUSED to a folder, and check the requests that are saved there."
)
# The conventions' messages do not say in which field or form anything was sent.
_UNRECORDED = {kinds.CONVERTED_REASONING, kinds.REMOVED_REASONING, kinds.REMOVED_FIELD, kinds.NORMALIZED_CONTENT}
_EXPECTED = 'expected a list of messages or items, a request with "messages" or "input", a span or a HAR file'


def histories_in(value: Any, origin: Origin) -> Iterator[tuple[list[Any], Origin]]:
    """Yields each history. Unless it is a recording, it is the value's own list, which `--fix` changes in place."""
    if isinstance(value, list) and value and _holds_histories(value[0]):
        for item in value:
            yield from histories_in(item, origin)
    elif isinstance(value, list):
        yield _history(value, origin._replace(field="input" if any(map(_is_item, value)) else "messages"))
    elif name := _inner_name(value):
        inner, origin = value[key_for(value, name)], origin_in(value, origin)
        if name in ("body", "request"):
            yield from histories_in(inner, origin)
        elif isinstance(inner, list) or (name == "input" and isinstance(inner, str)):
            messages = inner if isinstance(inner, list) else [{"role": "user", "content": inner}]
            yield _history(messages, origin._replace(field=name, request=respelled(value, REQUEST)))
        else:
            raise BadInputError(f'line {origin.line}: "{name}" is not a list')
    elif is_recording(value):
        for request, recorded in requests_in(value, origin._replace(is_recorded=True)):
            yield from histories_in(request, recorded)
    else:
        what = "a reply, " if isinstance(value, dict) and value.keys() & {"choices", "error", "output"} else ""
        raise BadInputError(f"line {origin.line}: this is {what}not a chat history: {_EXPECTED}. {NOT_THE_WIRE}")


def _history(values: list[Any], origin: Origin) -> tuple[list[Any], Origin]:
    """Turns the GenAI conventions' messages into chat messages, and leaves any others."""
    if any(value_at(value, "id") == "__fake_id__" for value in values):
        origin = origin._replace(warnings=(f"ids of __fake_id__ come from the Agents SDK. {NOT_THE_WIRE}",))
    if not values or not all(map(has_parts, values)):
        return values, origin
    indexes, messages = zip(*chat_messages(values), strict=True)
    # Some rules hold only with tools, which are not recorded here. A call shows that there were some.
    request = {"tools": any("tool_calls" in message for message in messages), **origin.request}
    positions, off = [origin.positions[index] for index in indexes], origin.off | _UNRECORDED
    return list(messages), origin._replace(request=request, positions=positions, is_recorded=True, off=off)


def role_of(value: Any, field: str) -> str:
    """The role of an entry in a history, or nothing if it is no entry. Any item counts as the assistant's."""
    keys = value.keys() if isinstance(value, dict) else set()
    if field == "input" and keys & {"role", "type", "id"}:
        return "assistant"
    is_frameworks = keys & {"parts", "blocks"} and not keys & {"content", "tool_calls"}
    return value["role"] if isinstance(value_at(value, "role"), str) and not is_frameworks else ""


def is_message(value: Any) -> bool:
    return bool(key_for(value, "role")) or _is_item(value)


def _is_item(value: Any) -> bool:
    """Whether this is an item that only the Responses API has."""
    kind = str(value_at(value, "type"))
    if key_for(value, "role"):  # Other APIs' messages have this type too, and end up in chat histories.
        return kind == "message" and str(value_at(value, "content", 0, "type")).startswith(("input_", "output_"))
    return re.fullmatch("reasoning|compaction|item_reference|mcp_.*|.*_call|.*_output", kind) is not None


def _holds_histories(value: Any) -> bool:
    return isinstance(value, list) or (not is_message(value) and bool(_inner_name(value) or is_recording(value)))


def _inner_name(value: Any) -> str | None:
    """The field in which a request has its history, or a batch line, log record or saved refusal its request."""
    for name in ("messages", "body", "request", "input"):
        if (key := key_for(value, name)) and (name in ("messages", "input") or isinstance(value[key], dict)):
            return name
    return None
