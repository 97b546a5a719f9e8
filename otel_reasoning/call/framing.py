"""Mends how a reply's bytes are framed (`normalized_framing`), for the SDK adapter and the proxy alike. It does no I/O.

A streamed request's bytes go through `StreamFraming`, before its events go to the call. An unstreamed request's body
goes to `repair_unreadable_body` if it is not JSON. In observe mode both count, and change nothing.
"""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..framing import Event, EventReader, event_of
from ..jsontypes import Json
from ..kinds import EXCEEDED_LIMIT, NORMALIZED_FRAMING
from ..wire_format import WireFormat
from .attempts import Failure
from .core import Call

DONE = b"[DONE]"
_PLACE = "reading the framing"
_KEEP_ALIVE_DATA = (b"", b"null")
_BEFORE_AN_EVENT = BOM_UTF8 + b"\r\n"
_BETWEEN_DOCUMENTS = re.compile(r"(?:\s|(?:data:\s*)?\[DONE\])*")
_decode_json = json.JSONDecoder().raw_decode


def is_done(event: Event) -> bool:
    """Whether this is the event that ends a stream."""
    return event.data is not None and event.data.startswith(DONE)


class StreamFraming:
    """Turns the bytes that answer a streamed request into events that any client can read.

    An event that needs no mending is the provider's own, with its own bytes. Each method's events must be read to
    their end before the next call. They are made one by one, so what the caller never reads is never counted.
    """

    def __init__(self, call: Call, wire_format: WireFormat, limit: int | None = None) -> None:
        self._call, self._format, self._limit = call, wire_format, limit
        self._reader = EventReader(limit)
        self._is_mending = NORMALIZED_FRAMING not in call.findings.off
        self._has_id = self._has_data = False
        self._unfinished = bytearray()
        """Stray lines that open a JSON document, which a blank line has interrupted."""

    def feed(self, data: bytes) -> Iterator[Event]:
        """The events to deliver for these bytes."""
        for event in self._reader.feed(data):
            is_healthy = event.data and event.data[0] == ord("{") and event.raw[0] in b"de" and not event.stray
            if is_healthy and event.id is None and self._has_data and not self._unfinished:
                yield event
            else:
                yield from self._deliver(event, is_last=False)

    def finish(self) -> Iterator[Event]:
        """The events that are left when the bytes have run to their end. It is not for a connection that broke."""
        (event,) = self._reader.finish() or [Event(b"")]
        return (each for each in self._deliver(event, is_last=True) if each.raw)

    def _deliver(self, event: Event, *, is_last: bool) -> Sequence[Event]:
        # To a client, an event with no blank line after it is only bytes.
        unchanged = [Event(event.raw, oversized=event.oversized) if is_last and not is_done(event) else event]
        if event.oversized:
            self._call.findings.report(EXCEEDED_LIMIT, None)
        elif self._is_mending:
            with self._call.faults.guard(_PLACE):
                mended = self._mended(event, is_last)
                if mended is not None:
                    self._call.findings.report(NORMALIZED_FRAMING, None)
                    if self._call.changes_data:
                        return mended
        return unchanged

    def _mended(self, event: Event, is_last: bool) -> list[Event] | None:
        """What takes the event's place, or None if it is as well as it is."""
        found = self._stray_events(event, is_last)
        if event.id is not None:
            self._has_id = bool(event.id)
        if is_done(event):
            self._is_mending = False
            return [*found, event_of(DONE)] if found else None
        if not is_last and self._is_harmful_keep_alive(event):
            return found
        if event.data is None or (is_last and not _is_json_object(event.data)):
            return found or None
        if not self._has_data and b'"message"' in event.data and _is_json_object(event.data):
            found += (whole := self._events_of_reply(json.loads(event.data)))
            if whole:
                return found
        self._has_data = True
        if found or is_last:
            return [*found, event_of(event.data, event.name)]
        # The SDK loses the line that a BOM is on, and once it has seen an id it trips on a spare blank line.
        if event.raw.startswith(BOM_UTF8 + b"data") or (self._has_id and event.raw[0] in b"\r\n"):
            return [replace(event, raw=event.raw.lstrip(_BEFORE_AN_EVENT))]
        return None

    def _is_harmful_keep_alive(self, event: Event) -> bool:
        """The SDK parses the data of any event that has a field, and counts an earlier event's id as one."""
        if event.name == "error":
            return False
        if event.data is None:
            return self._has_id or event.name is not None or event.retry is not None
        return event.data.strip() in _KEEP_ALIVE_DATA

    def _stray_events(self, event: Event, is_last: bool) -> list[Event]:
        """Events for the JSON that came with no `data:` before it: an error, or a whole reply."""
        text, is_continued = event.stray.lstrip(), bool(self._unfinished)
        if not is_continued and text.startswith(b"error:"):
            # llama.cpp has sent its errors in a field of this name.
            text = b'{"error":%b}' % text.removeprefix(b"error:")
        if not (is_continued or text.startswith(b"{")):
            return []
        self._unfinished += text + b"\n"
        may_continue = event.data is None and not is_last
        if self._limit is not None and len(self._unfinished) > self._limit:
            self._call.findings.report(EXCEEDED_LIMIT, None)
            self._unfinished.clear()
        # Parsing again at every blank line would take quadratic time.
        documents = [] if is_continued and may_continue else _documents(self._unfinished)
        if documents or not may_continue:
            self._unfinished.clear()
        return [each for document in documents for each in self._events_for(document)]

    def _events_for(self, document: Json) -> list[Event]:
        if document.get("error"):
            return [event_of(json.dumps(document).encode())]
        return self._events_of_reply(document)

    def _events_of_reply(self, document: Json) -> list[Event]:
        # After other events, a whole reply is a closing copy, which would double the text.
        values = self._format.as_events(document) if self._format.as_events and not self._has_data else ()
        self._has_data |= bool(values)
        return [event_of(json.dumps(value).encode(), _name_of(value)) for value in values]


def _name_of(value: Json) -> str | None:
    """The Responses API names each event after its type; chat names none."""
    name = value.get("type")
    return name if isinstance(name, str) and name.startswith("response.") else None


def repair_unreadable_body(call: Call, wire_format: WireFormat, body: bytes) -> Json | None:
    """Takes the place of `call.repair_body` for a body that is not JSON: a stream, or JSON with `[DONE]` after it.

    Returns the repaired reply, or None if the body is to pass as it is.
    """
    if NORMALIZED_FRAMING not in call.findings.off:
        with call.faults.guard(_PLACE):
            if len(documents := _documents(body)) == 1:
                call.accepted()
                call.findings.report(NORMALIZED_FRAMING, None)
                reply: Json | None = call.repair_body(documents[0])
                return reply if call.changes_data else None
            if wire_format.add_up and (values := _values_in_stream(body)) and wire_format.add_up(values) is not None:
                call.accepted()
                call.findings.report(NORMALIZED_FRAMING, None)
                reply = wire_format.add_up(_repaired(call, values))
                return reply if call.changes_data else None
    call.repair_body(None)
    return None


def _repaired(call: Call, values: list[Any]) -> list[Any]:
    """Deltas are repaired before they are added up, since a call's pieces may not add up until then."""
    repaired = [each for value in values for each in call.feed(value)]
    failure = None
    if error := values[-1].get("error"):
        failure = Failure(RuntimeError("The stream reported an error"), 200, json.dumps(error))
    return [*repaired, *call.finish(failure)]


def _values_in_stream(body: bytes) -> list[Json]:
    """The JSON of a whole stream's events, up to its end or an error. Nothing, if any of them cannot be read."""
    reader, values = EventReader(), []
    for event in (*reader.feed(body), *reader.finish()):
        values += [document for document in _documents(event.stray) if document.get("error")]
        if is_done(event) or (values and values[-1].get("error")):
            break
        if event.data is not None and event.data.strip() not in _KEEP_ALIVE_DATA:
            if not (documents := _documents(event.data)):
                return []
            values += documents
    return values


def _documents(data: bytes | bytearray) -> list[Json]:
    """The JSON objects that these bytes consist of, apart from `[DONE]`. Nothing, if they hold anything else."""
    documents = []
    try:
        text, end = data.decode("utf-8-sig"), 0
        while (start := _skip_between(text, end)) < len(text):
            document, end = _decode_json(text, start)
            documents.append(document)
    except (ValueError, RecursionError):
        return []
    return documents if all(isinstance(document, dict) for document in documents) else []


def _skip_between(text: str, position: int) -> int:
    between = _BETWEEN_DOCUMENTS.match(text, position)
    return between.end() if between else position


def _is_json_object(data: bytes) -> bool:
    try:
        return isinstance(json.loads(data.decode()), dict)
    except (ValueError, RecursionError):
        return False
