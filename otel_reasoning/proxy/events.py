"""Repairs a streamed reply: the upstream's bytes go in, and the caller's come out."""

from __future__ import annotations

from collections.abc import Awaitable, Iterable, Sequence
from typing import Any

from ..call import Call, Failure, driver
from ..call.framing import StreamFraming
from ..sse import Event, event_of, is_done
from ..wire_format import WireFormat
from .bodies import MAX_EVENT_BYTES, from_json, to_json


class ErrorEvent(Exception):
    """The upstream reported an error inside a stream."""

    error_type = "error_event"


class EventRelay:
    """One stream's events. One that needs no repair keeps its own bytes."""

    def __init__(self, call: Call, wire_format: WireFormat) -> None:
        self.error: Exception | None = None
        self._is_over = False
        """Whatever follows `[DONE]` or an error event passes untouched."""
        self._call, self._name_of = call, wire_format.event_name
        self._framing = StreamFraming(call, wire_format, MAX_EVENT_BYTES)

    def feed(self, piece: bytes) -> Awaitable[bytes]:
        return self._relay(self._framing.feed(piece))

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
        return self._written(await driver.finish_async(self._call, failure))

    async def _relay(self, events: Iterable[Event]) -> bytes:
        output = []
        for event in events:
            if event.data is None or self._is_over:
                output.append(event.raw)
            elif (value := from_json(event.data)) is None and is_done(event):
                output += await self.release(), event.raw
            elif isinstance(value, dict) and value.get("error"):
                # Not fed: with `choices` added, some clients take it for a chunk and report a success.
                output += await self.release(Failure(ErrorEvent(), 200, event.data.decode())), event.raw
            else:
                repaired = await driver.feed_async(self._call, value)
                is_unchanged = len(repaired) == 1 and repaired[0] is value
                output.append(event.raw if is_unchanged else self._written(repaired, value, event))
        return b"".join(output)

    def _written(self, values: Sequence[Any], original: Any = None, event: Event | None = None) -> bytes:
        """The bytes of `values`, which take the place of `event`. Its own go out if they cannot be written."""
        raw, name = (event.raw, event.name) if event else (b"", None)
        with self._call.guard("writing an event"):
            return b"".join(
                raw if value is original else event_of(to_json(value), self._name_of(value) or name).raw
                for value in values
            )
        return raw
