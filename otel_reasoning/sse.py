"""Reads and writes server-sent events, with no I/O.

    reader = EventReader()
    reader.feed(b': ping\\n\\ndata: {"a"')    # one event: a comment, whose data is None
    reader.feed(b': 1}\\n\\n')                # one event, whose data is b'{"a": 1}'
    reader.finish()                          # whatever had no blank line after it

Every byte is in the `raw` of exactly one event, so joining those gives the stream back. The reader works on bytes, so a
read may end inside a character.
"""

from __future__ import annotations

import json
import re
from codecs import BOM_UTF8
from dataclasses import dataclass

from .jsontypes import Json

DONE = b"[DONE]"
# After LF CR the next byte must be seen, since it may be the LF of a CRLF.
_BLANK_LINE = re.compile(rb"\n\n|\r\r|\n\r\n|\n\r(?=[^\n])")
_UNDECIDED_BYTES = 2
_USUAL_OPENING = re.compile(rb"(?:id: ?([\w-]+)\r?\n)?(?:event: ?([\w.]+)\r?\n)?data: ?")
_IDLE_LINES = re.compile(rb"(?:(?::[^\r\n]*|[ \t]*)\r?\n)*")
_MAX_IDLE_BYTES = 64 * 1024
_LF, _CR = b"\n\r"
_BETWEEN_OBJECTS = re.compile(r"(?:\s+|:.*\n|(?:data: ?)?\[DONE\])*")
_decode_json = json.JSONDecoder().raw_decode


@dataclass(slots=True)
class Event:
    """The lines up to and including a blank one."""

    raw: bytes
    name: str | None = None
    data: bytes | None = None
    """Its data lines, joined by LF. None if it has none, as a comment has not."""
    id: bytes | None = None
    retry: bytes | None = None
    stray: bytes = b""
    """The lines that are neither a field nor a comment, which a client ignores."""
    oversized: bool = False
    """This is only a piece of an event that is past the limit, and was not parsed."""


def event_of(data: bytes, name: str | None = None) -> Event:
    """A new event, whose `raw` is ready to send."""
    lines = [b"data: " + line for line in data.split(b"\n")]
    if name:
        lines.insert(0, b"event: " + name.encode())
    return Event(b"\n".join(lines) + b"\n\n", name, data)


def idle_length(data: bytes | bytearray) -> int:
    """How many of the first bytes are whole comments and blank lines, which only keep a connection open."""
    return found.end() if (found := _IDLE_LINES.match(data, 0, _MAX_IDLE_BYTES)) else 0


def is_done(event: Event) -> bool:
    """Whether this is the event that ends a chat stream."""
    return event.data is not None and event.data.startswith(DONE)


def json_objects(data: bytes | bytearray) -> list[Json]:
    """The JSON objects, alone or in lists, among comments and `[DONE]`. Nothing, if the bytes hold anything else."""
    objects: list[Json] = []
    end = 0
    try:
        text = data.decode("utf-8-sig")
        while (between := _BETWEEN_OBJECTS.match(text, end)) and between.end() < len(text):
            value, end = _decode_json(text, between.end())
            objects += value if isinstance(value, list) else [value]
    except (UnicodeDecodeError, json.JSONDecodeError, RecursionError):
        return []
    return objects if all(isinstance(value, dict) for value in objects) else []


class EventReader:
    """Splits a stream's bytes into events, in linear time. However the bytes are cut, the events are the same.

    The exception is an event of more than `limit` bytes, which is not held: it comes in pieces, as its bytes do.
    """

    def __init__(self, limit: int | None = None) -> None:
        self._limit = float("inf") if limit is None else limit
        self._held = bytearray()
        self._is_first = True
        self._is_oversized = False

    def feed(self, data: bytes) -> list[Event]:
        """The events that these bytes complete."""
        # Most reads are exactly one event.
        if not self._held and len(data) <= self._limit and (event := _usual_event(data)):
            self._is_first = False
            return [event]
        held, start, position = self._held, 0, 0
        source: bytes | bytearray = data
        if held:
            position = max(len(held) - _UNDECIDED_BYTES, 0)
            held += data
            source = held
        events = []
        # A pattern looks at each byte in turn, so it is kept for the streams that need it.
        find_end = _end_of_event if source.find(_CR, position) >= 0 else _end_at_line_feeds
        while end := find_end(source, position):
            events.append(self._event(bytes(source[start:end])))
            start = position = end
        if source is held:
            del held[:start]
        elif start < len(data):
            held += data[start:]
        return events + self.give_up() if self._is_oversized or len(held) > self._limit else events

    @property
    def held_bytes(self) -> int:
        return len(self._held)

    def give_up(self) -> list[Event]:
        """Treats the event that is being read as past the limit, and returns what has come of it."""
        if not (piece := bytes(self._held[:-_UNDECIDED_BYTES])):
            return []
        self._is_oversized = True
        del self._held[:-_UNDECIDED_BYTES]
        return [Event(piece, oversized=True)]

    def take_idle_lines(self) -> bytes:
        """Takes the comments and blank lines that have come ahead of the next event, which then lacks them."""
        lines = b"" if self._is_oversized else bytes(self._held[: idle_length(self._held)])
        del self._held[: len(lines)]
        self._is_first &= not lines
        return lines

    def finish(self) -> list[Event]:
        """Ends the input. Returns the last event if no blank line followed it, though it may have been cut short."""
        raw, self._held = bytes(self._held), bytearray()
        return [self._event(raw)] if raw else []

    def _event(self, raw: bytes) -> Event:
        is_first, self._is_first = self._is_first, False
        if self._is_oversized or len(raw) > self._limit:
            self._is_oversized = False
            return Event(raw, oversized=True)
        return _usual_event(raw) or _parsed(raw, raw.removeprefix(BOM_UTF8) if is_first else raw)


def _end_of_event(source: bytes | bytearray, position: int) -> int:
    """Where the next blank line ends, or 0 if there is none."""
    blank = _BLANK_LINE.search(source, position)
    return blank.end() if blank else 0


def _end_at_line_feeds(source: bytes | bytearray, position: int) -> int:
    # One byte is found many times faster than two.
    line_end = source.find(_LF, position)
    blank = source.find(b"\n\n", line_end) if line_end >= 0 else -1
    return blank + 2 if blank >= 0 else 0


def _usual_event(raw: bytes) -> Event | None:
    """What `_parsed` would give, but faster, if these bytes are one event of the usual shape."""
    if not (opening := _USUAL_OPENING.match(raw)):
        return None
    end = raw.find(_LF, opening.end())
    if raw[end : end + 4] not in (b"\n\n", b"\n\r\n"):
        return None
    event_id, name = opening.groups()
    data = raw[opening.end() : end].removesuffix(b"\r")
    return None if _CR in data else Event(raw, name.decode() if name else None, data, event_id)


def _parsed(raw: bytes, lines: bytes) -> Event:
    event, data, stray = Event(raw), [], []
    for line in lines.splitlines():
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            data.append(value)
        elif field == b"event":
            event.name = value.decode(errors="replace") or None
        elif field == b"id":
            event.id = value
        elif field == b"retry":
            event.retry = value
        elif field:
            stray.append(line)
    event.data = b"\n".join(data) if data else None
    event.stray = b"\n".join(stray)
    return event
