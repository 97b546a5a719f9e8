"""Reads and writes server-sent events, with no I/O.

    reader = EventReader()
    reader.feed(b': ping\\n\\ndata: {"a"')    # one event: a comment, whose data is None
    reader.feed(b': 1}\\n\\n')                # one event, whose data is b'{"a": 1}'
    reader.finish()                          # whatever had no blank line after it

Every byte is in the `raw` of exactly one event, so joining those gives the stream back. No text is decoded but an
event's name, so a read may end inside a character.
"""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from dataclasses import dataclass

# After LF CR the next byte must be seen, since it may be the LF of a CRLF.
_BLANK_LINE = re.compile(rb"\n\n|\r\r|\n\r\n|\n\r(?=[^\n])")
_UNDECIDED_BYTES = 2
_USUAL_EVENT = re.compile(rb"(?:event: ([\w.]+)\r?\n)?data: (.*)\n\r?\n")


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
        held, start, position = self._held, 0, 0
        source: bytes | bytearray = data
        if held:
            position = max(len(held) - _UNDECIDED_BYTES, 0)
            held += data
            source = held
        events = []
        # A pattern looks at each byte in turn, so it is kept for the streams that need it.
        has_returns = source.find(b"\r", position) >= 0
        while end := _end_of_event(source, position) if has_returns else _end_at_line_feeds(source, position):
            events.append(self._event(bytes(source[start:end])))
            start = position = end
        if source is held:
            del held[:start]
        elif start < len(data):
            held += data[start:]
        if len(held) > _UNDECIDED_BYTES and (self._is_oversized or len(held) > self._limit):
            self._is_oversized = True
            events.append(Event(bytes(held[:-_UNDECIDED_BYTES]), oversized=True))
            del held[:-_UNDECIDED_BYTES]
        return events

    def finish(self) -> list[Event]:
        """Ends the input. Returns the last event if no blank line followed it, though it may have been cut short."""
        raw, self._held = bytes(self._held), bytearray()
        return [self._event(raw)] if raw else []

    def _event(self, raw: bytes) -> Event:
        is_first, self._is_first = self._is_first, False
        if self._is_oversized or len(raw) > self._limit:
            self._is_oversized = False
            return Event(raw, oversized=True)
        if usual := _USUAL_EVENT.fullmatch(raw):
            name, data = usual[1], usual[2].removesuffix(b"\r")
            if b"\r" not in data:
                return Event(raw, name.decode() if name else None, data)
        return _parsed(raw, raw.removeprefix(BOM_UTF8) if is_first else raw)


def _end_of_event(source: bytes | bytearray, position: int) -> int:
    """Where the next blank line ends, or 0 if there is none."""
    blank = _BLANK_LINE.search(source, position)
    return blank.end() if blank else 0


def _end_at_line_feeds(source: bytes | bytearray, position: int) -> int:
    blank = source.find(b"\n\n", position)
    return blank + 2 if blank >= 0 else 0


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
