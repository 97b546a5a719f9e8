"""Mends how a reply's bytes are framed (`normalized_framing`), for the SDK adapter and the proxy alike. It does no I/O.

A streamed request's bytes go through `StreamFraming`, before its events go to the call. In observe mode it counts,
and changes nothing. `unreadable_body` does the same job for an unstreamed request.
"""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from ..jsontypes import Json, as_object
from ..kinds import EXCEEDED_LIMIT, NORMALIZED_FRAMING
from ..reasoning.failures import is_error
from ..sse import DONE, Event, EventReader, event_of, is_done, json_objects
from ..wire_format import WireFormat
from .core import Call

PLACE = "reading the framing"
_PING = re.compile("ping|keep[-_]?alive|heartbeat", re.IGNORECASE)
# Some gateways put `data:` before their upstream's comments too.
_KEEP_ALIVE_DATA = re.compile(rf"|null|:.*|\[?(?:{_PING.pattern})]?".encode(), re.IGNORECASE)
_OPENS_JSON = re.compile(rb"(?:\[\s*)?{")
_BEFORE_AN_EVENT = BOM_UTF8 + b"\r\n"
_HEARTBEAT = b": keep-alive\n"
_JSON_TOKEN = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?|[][{},]')
_TYPE_IS_WITHIN = 128


class StreamFraming:
    """Turns the bytes that answer a streamed request into events that any client can read.

    An event that needs no mending is the provider's own, with its own bytes. Each method's events must be read to
    their end before the next call. They are made one by one, so what the caller never reads is never counted.
    """

    def __init__(self, call: Call, wire_format: WireFormat, limit: int | None = None) -> None:
        self._call, self._format, self._limit = call, wire_format, limit
        self._reader = EventReader(limit)
        self._is_mending = NORMALIZED_FRAMING not in call.findings.off
        self._has_id = self._has_data = self._owes_done = False
        self._has_loose_retry = False
        """A `retry:` has gone out in a heartbeat, and will be part of the next event."""
        self._error_name = wire_format.event_name(wire_format.error_body(500, "", ""))
        """Where even an error has a name, clients go by names, and skip an event that has none."""
        self._status_type = _pattern_of_types(wire_format.status_events)
        self._unfinished = bytearray()
        """Stray lines that open a JSON document, which a blank line has interrupted."""

    def feed(self, data: bytes) -> Iterator[Event]:
        """The events to deliver for these bytes."""
        for event in self._reader.feed(data):
            # Most events hold an object, open with `data:`, `event:` or `id:`, and change nothing that we track.
            is_plain = event.data and event.data[-1] in b"}" and event.raw[0] in b"dei" and not event.stray
            keeps_id = event.id is None or (event.id and self._has_id)
            is_steady = self._has_data and not (self._unfinished or self._has_loose_retry)
            keeps_name = event.name or not self._error_name
            if is_plain and keeps_id and is_steady and keeps_name and not self._is_status(event):
                yield event
            else:
                yield from self._deliver(event, is_last=False)

    def finish(self) -> Iterator[Event]:
        """The events that are left when the bytes have run to their end. It is not for a connection that broke."""
        (event,) = self._reader.finish() or [Event(b"")]
        yield from (each for each in self._deliver(event, is_last=True) if each.raw)
        if self._owes_done and self._call.changes_data:
            yield event_of(DONE)

    @property
    def held_bytes(self) -> int:
        return self._reader.held_bytes + len(self._unfinished)

    def give_up(self) -> list[Event]:
        """Stops holding the event that is being read, which passes unrepaired."""
        self._call.findings.report(EXCEEDED_LIMIT, None)
        self._unfinished.clear()
        return self._reader.give_up()

    def idle_lines(self) -> Sequence[Event]:
        """The comments and blank lines that are held. A caller that times out on silence cannot wait for an event."""
        lines = self._reader.take_idle_lines()
        return self._deliver(Event(lines), is_last=False) if lines.startswith((b"\r", b"\n")) else [Event(lines)]

    def heartbeat(self) -> bytes:
        """A line that any client skips. Until an event has come, the body may yet be JSON, which has no comments."""
        return _HEARTBEAT if self._has_data else b" \n"

    def event_with(self, value: Any, data: bytes, name: str | None = None) -> Event:
        """A new event for some JSON. It has the name that the format gives it, or else `name`."""
        return event_of(data, self._format.event_name(value) or name)

    def in_place_of(self, event: Event, others: list[Event]) -> list[Event]:
        """What goes out when `others` replace the latest event: never nothing, and never less than its id and retry."""
        given = ((b"id", event.id), (b"retry", event.retry))
        fields = b"".join(b"%b: %b\n" % (name, value) for name, value in given if value is not None)
        if not others:
            self._has_loose_retry |= event.retry is not None
            return [Event(fields + _HEARTBEAT + (b"" if self._trips_on_blank_line() else b"\n"))]
        if any((each.id, each.retry) == (event.id, event.retry) for each in others):
            return others
        # On the last, since a client that resumes from an id has had all that came before it.
        return [*others[:-1], replace(others[-1], raw=fields + others[-1].raw, id=event.id, retry=event.retry)]

    def _trips_on_blank_line(self) -> bool:
        """An SDK parses any event that has a field, though it has no data, and an earlier event's id counts."""
        return self._has_id or self._has_loose_retry

    def _deliver(self, event: Event, *, is_last: bool) -> Sequence[Event]:
        # To a client, an event with no blank line after it is only bytes.
        unchanged = [Event(event.raw, oversized=event.oversized) if is_last and not is_done(event) else event]
        if event.id is not None:
            self._has_id = bool(event.id)
        if event.oversized:
            self._has_data = True
            self._call.findings.report(EXCEEDED_LIMIT, None)
        elif self._is_mending:
            with self._call.guard(PLACE):
                mended = self._mended(event, is_last)
                if mended is not None:
                    self._call.findings.report(NORMALIZED_FRAMING, None)
                    if self._call.changes_data:
                        self._has_loose_retry &= not mended
                        return self.in_place_of(event, mended)
        self._has_loose_retry = False
        return unchanged

    def _mended(self, event: Event, is_last: bool) -> list[Event] | None:
        """What takes the event's place, or None if it needs no mending."""
        found = self._stray_events(event, is_last)
        if not is_last and self._is_harmful_keep_alive(event):
            return found
        if event.data is None:
            return found or None
        mended = self._mended_data(event, event.data, is_last)
        self._has_data, self._is_mending = True, not event.data.startswith(DONE)
        # After a last event that was cut short, it would only be more of that event.
        self._owes_done &= not (is_done(event) or event.data.endswith(DONE) or (is_last and mended is None))
        if found and mended is None:
            # Without its stray lines; and not at all, if it was cut short.
            mended = [event_of(event.data, event.name)] if not is_last or is_done(event) else []
        return None if mended is None else found + mended

    def _mended_data(self, event: Event, data: bytes, is_last: bool) -> list[Event] | None:
        """The same for an event that has data, leaving its stray lines aside."""
        has_glued_done = data.endswith(DONE)
        if (is_last or has_glued_done or not self._has_data) and (documents := json_objects(data)):
            events = self._events_of_reply(documents[0]) if len(documents) == 1 else []
            if events or is_last or has_glued_done:
                events = events or [self._written(document, event.name) for document in documents]
                return [*events, event_of(DONE)] if has_glued_done else events
        if is_last:
            return None
        if self._is_status(event) and (values := _without_cut_off_part(data)) is not None:
            return [self._written(value, event.name) for value in values]
        if self._error_name and not event.name and len(documents := json_objects(data)) == 1:
            name = self._error_name if documents[0].get("error") else self._format.event_name(documents[0])
            return [event_of(data, name)] if name else None
        # An SDK loses the line that a BOM is on.
        is_misread = event.raw.startswith((BOM_UTF8 + b"data", BOM_UTF8 + b"event")) or (
            self._trips_on_blank_line() and event.raw[0] in b"\r\n"
        )
        return [replace(event, raw=event.raw.lstrip(_BEFORE_AN_EVENT))] if is_misread else None

    def _is_status(self, event: Event) -> bool:
        """Whether an event only says that the reply is under way. Its JSON need not be whole."""
        return self._status_type is not None and (
            event.name in self._format.status_events
            or self._status_type.search(event.data or b"", 0, _TYPE_IS_WITHIN) is not None
        )

    def _is_harmful_keep_alive(self, event: Event) -> bool:
        if event.name == "error":
            return False
        if event.data is None:
            return self._trips_on_blank_line() or event.name is not None or event.retry is not None
        return is_keep_alive(event.name, event.data)

    def _stray_events(self, event: Event, is_last: bool) -> list[Event]:
        """Events for the JSON that came with no `data:` before it: an error, or a whole reply."""
        text, is_continued = event.stray.lstrip(), bool(self._unfinished)
        if not is_continued and text.startswith(b"error:"):
            # Some servers give an error a field of its own, which no client reads.
            text = b'{"error":%b}' % text.removeprefix(b"error:")
        if not (is_continued or _OPENS_JSON.match(text)):
            return []
        self._unfinished += text + b"\n"
        may_continue = event.data is None and not is_last
        if self._limit is not None and len(self._unfinished) > self._limit:
            self._call.findings.report(EXCEEDED_LIMIT, None)
            self._unfinished.clear()
        # Parsing again at every blank line would take quadratic time.
        documents = [] if is_continued and may_continue else json_objects(self._unfinished)
        if documents or not may_continue:
            self._unfinished.clear()
        events = []
        for document in documents:
            if error := as_error(document):
                events.append(self._written(error, self._error_name))
            elif reply := self._events_of_reply(document):
                events += reply
            elif is_last and not self._has_data and is_error(document):
                # Among events it might be a note, but here it is all that the caller gets.
                events.append(self._written({"error": document}, self._error_name))
        return events

    def _events_of_reply(self, document: Json) -> list[Event]:
        # After other events, a whole reply is a closing copy, which would double the text.
        values = self._format.as_events(document) if self._format.as_events and not self._has_data else ()
        if values:
            self._has_data, self._owes_done = True, self._format.ends_with_done
        return [self._written(value) for value in values]

    def _written(self, value: Json, name: str | None = None) -> Event:
        return self.event_with(value, json.dumps(value).encode(), name)


@cache
def _pattern_of_types(names: tuple[str, ...]) -> re.Pattern[bytes] | None:
    return re.compile(rf'"type":\s*"(?:{"|".join(map(re.escape, names))})"'.encode()) if names else None


def _without_cut_off_part(data: bytes) -> list[Json] | None:
    """What is whole of a status event that was cut off. None if it was not, or if other data would be lost.

    The cut may have taken the blank line too, so that the next event's data follows.
    """
    status, _, rest = data.partition(b"\n")
    following = json_objects(rest)
    if json_objects(data) or (rest and not following) or b'data: {"' in status:
        return None
    # A client takes the reply's id from it, and fails on one that has none.
    closed = [each for each in json_objects(_closed(status)) if any("id" in as_object(part) for part in each.values())]
    return closed + following


def _closed(start: bytes) -> bytes:
    """The start of a JSON object, closed behind its last whole field or that of an object directly in it."""
    opened, end, depth = bytearray(), 0, 0
    for token in _JSON_TOKEN.finditer(start):
        if token[0] in b"{[":
            opened += token[0]
        elif token[0] in b"}]":
            del opened[-1:]
        if token[0] in b",}]" and bytes(opened[:3]) in (b"{", b"{{"):
            end, depth = token.start() if token[0] == b"," else token.end(), len(opened)
    return start[:end] + b"}" * depth


def is_keep_alive(name: str | None, data: bytes) -> bool:
    """Whether an event's data only keeps the connection open. A ping that holds an object can be read, and stays."""
    return bool(_KEEP_ALIVE_DATA.fullmatch(data.strip()) or (name and _PING.fullmatch(name) and b"{" not in data))


def as_error(document: Json) -> Json | None:
    """The data of the error event that this amounts to, if any. Some errors have no `error` object around them."""
    if document.get("error"):
        return document
    return {"error": document} if "error" in (document.get("object"), document.get("type")) else None
