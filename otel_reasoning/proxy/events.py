"""Repairs a streamed reply: the upstream's bytes go in, and the caller's come out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from time import monotonic
from typing import Any

from ..call import Call, Failure, driver
from ..call.framing import StreamFraming
from ..sse import Event, is_done
from ..wire_format import WireFormat
from .bodies import from_json, to_json
from .limits import MAX_EVENT_BYTES, MAX_EVENT_VALUES, Hold

_SLOW_SECONDS = 0.25


class ErrorEvent(Exception):
    """The upstream reported an error inside a stream."""

    error_type = "error_event"


class EventRelay:
    """One stream's events. One that needs no repair keeps its own bytes."""

    def __init__(self, call: Call, wire_format: WireFormat, hold: Hold) -> None:
        self.error: Exception | None = None
        self._is_over = False
        """Whatever follows `[DONE]` or an error event passes untouched."""
        self._call, self._hold = call, hold
        self._framing = StreamFraming(call, wire_format, MAX_EVENT_BYTES)
        self._holds_only_spaces = False
        self._last_held_at = 0.0

    async def feed(self, piece: bytes) -> bytes:
        was_empty = not self._framing.held_bytes
        output = await self._relay(self._framing.feed(piece))
        held = self._framing.held_bytes
        if held <= len(piece) and self._hold.size:
            self._hold.release()
        if held and not (self._hold.add(piece[-held:]) and self._hold.most_values <= MAX_EVENT_VALUES):
            output += await self._relay(self._framing.give_up())
            self._hold.release()
        elif held and b"\n" in piece:
            output += await self._relay(self._framing.idle_lines())
        return self._with_heartbeat(output, piece, was_empty=was_empty) if held else output

    def _with_heartbeat(self, output: bytes, piece: bytes, *, was_empty: bool) -> bytes:
        """Bytes that are held may be heartbeats with no line end, if they are only spaces or come far apart."""
        is_new, now = bool(output) or was_empty, monotonic()
        is_blank = not piece[-self._framing.held_bytes :].strip(b" \t")
        self._holds_only_spaces = is_blank and (is_new or self._holds_only_spaces)
        is_due = self._holds_only_spaces or (not is_new and now - self._last_held_at > _SLOW_SECONDS)
        self._last_held_at = now
        return output or (self._framing.heartbeat() if is_due else b"")

    async def finish(self) -> bytes:
        """The last bytes of a stream that ran to its end."""
        last = list(self._framing.finish())
        # An event that was cut short has no blank line, so nothing can follow it.
        tail = last.pop().raw if last and last[-1].data is None else b""
        return await self._relay(last) + await self.release() + tail

    async def release(self, failure: Failure | None = None) -> bytes:
        """Ends the repairs, and returns the events that they held back."""
        if self._is_over:
            return b""
        self._is_over, self.error = True, failure.error if failure else None
        held = await driver.finish_async(self._call, failure)
        return self._written(held, None, Event(b"")) if held else b""

    async def _relay(self, events: Iterable[Event]) -> bytes:
        output = []
        for event in events:
            if event.data is None or self._is_over:
                output.append(event.raw)
            elif (value := from_json(event.data)) is None and is_done(event):
                output += await self.release(), event.raw
            elif isinstance(value, dict) and value.get("error"):
                # Not fed: with a chunk's fields added, some clients take it for one and report a success.
                output.append(await self._error(event, event.data))
            else:
                if self._hold.size:
                    repaired = await self._hold.compute(partial(self._call.feed, value))
                    await driver.save_async(self._call)
                else:
                    repaired = await driver.feed_async(self._call, value)
                if len(repaired) == 1 and repaired[0] is value:
                    output.append(event.raw)
                elif event.name == "error" and not any(each is value for each in repaired):
                    output.append(await self._error(event, event.data))
                else:
                    output.append(self._written(repaired, value, event))
        return b"".join(output)

    async def _error(self, event: Event, data: bytes) -> bytes:
        return await self.release(Failure(ErrorEvent(), 200, data.decode(errors="replace"))) + event.raw

    def _written(self, values: Sequence[Any], original: Any, event: Event) -> bytes:
        """The bytes of `values`, which take the place of `event`. Its own go out if they cannot be written."""
        with self._call.guard("writing an event"):
            events = [
                event if value is original else self._framing.event_with(value, to_json(value), event.name)
                for value in values
            ]
            return b"".join(each.raw for each in self._framing.in_place_of(event, events))
        return event.raw
