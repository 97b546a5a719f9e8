"""Finds the histories in a JSON value, whatever holds them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from typing import Any

from ... import kinds
from ...conventions.exported import chat_messages, has_parts
from ...formats import DEFAULT_FORMAT, FORMATS, format_at
from ...jsontypes import Json, value_at
from ...wire_format import WireFormat
from ..terminal import BadInputError
from .recordings import HISTORY_FIELDS, Origin, is_recording, origin_in, requests_in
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
        yield _history(value, origin._replace(format=_format_of_list(value)))
    elif name := _inner_name(value):
        inner, origin = value[key_for(value, name)], origin_in(value, origin)
        if name in ("body", "request"):
            yield from histories_in(inner, origin)
        elif isinstance(inner, list) or (name != DEFAULT_FORMAT.history_field and isinstance(inner, str)):
            messages = inner if isinstance(inner, list) else [{"role": "user", "content": inner}]
            request = respelled(value, REQUEST)
            wire_format = _format_of_body({**request, name: messages}, name, origin)
            yield _history(messages, origin._replace(format=wire_format, request=request, holder=value))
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
    return list(messages), origin._replace(
        format=DEFAULT_FORMAT, request=request, positions=positions, is_recorded=True, off=off
    )


def is_message(value: Any) -> bool:
    return bool(key_for(value, "role")) or _format_of_list([value]) is not DEFAULT_FORMAT


def _format_of_list(history: list[Any]) -> WireFormat:
    return next((each for each in FORMATS if each.recognizes({each.history_field: history})), DEFAULT_FORMAT)


def _format_of_body(body: Json, field: str, origin: Origin) -> WireFormat:
    """The format that a saved request's `api` names, or else its URL, or else the body's shape."""
    possible = [each for each in FORMATS if each.history_field == field]
    named = [each for each in possible if each.api_type == origin.api]
    named += [each for each in possible if each is format_at(origin.split_url().path.rstrip("/"))]
    return next(chain(named, (each for each in possible if each.recognizes(body)), possible))


def _holds_histories(value: Any) -> bool:
    return isinstance(value, list) or (not is_message(value) and bool(_inner_name(value) or is_recording(value)))


def _inner_name(value: Any) -> str | None:
    """The field in which a request has its history, or a batch line, log record or saved refusal its request."""
    for name in (DEFAULT_FORMAT.history_field, "body", "request", *HISTORY_FIELDS):
        if (key := key_for(value, name)) and (name in HISTORY_FIELDS or isinstance(value[key], dict)):
            return name
    return None
