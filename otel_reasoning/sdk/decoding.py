"""Takes the place of a stream's event decoder, so that its framing is mended before the SDK trips on it.

The SDK does the rest: it parses each event's JSON, raises error events, stops at `[DONE]` and closes the response.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ..call import Call
from ..call.framing import StreamFraming
from ..kinds import NORMALIZED_FRAMING
from ..sse import Event
from ..wire_format import WireFormat
from .internals import is_sdk_function

_DECODER_METHODS = ("iter_bytes", "aiter_bytes", "decode")


def mend_framing(stream: Any, call: Call, wire_format: WireFormat) -> None:
    """Does this for a stream that has not started. A decoder of the caller's own may read other bytes, so it stays."""
    theirs = getattr(stream, "_decoder", None)
    is_the_sdks = all(is_sdk_function(getattr(type(theirs), name, None)) for name in _DECODER_METHODS)
    if is_the_sdks and NORMALIZED_FRAMING not in call.findings.off:
        framing = StreamFraming(call, wire_format)
        stream._decoder = _Decoder(framing) if call.changes_data else _ObservingDecoder(framing, theirs)


class _ServerSentEvent:
    """What the SDK's stream reads of an event."""

    __slots__ = ("data", "event")
    id = retry = None

    def __init__(self, name: str | None, data: str) -> None:
        self.event, self.data = name, data

    def json(self) -> Any:
        return json.loads(self.data)


class _Decoder:
    """Gives the SDK the mended events."""

    def __init__(self, framing: StreamFraming) -> None:
        self._framing = framing

    def iter_bytes(self, pieces: Iterator[bytes]) -> Iterator[Any]:
        feed, decode = self._framing.feed, self._decode
        for piece in pieces:
            for event in feed(piece):
                if decoded := decode(event):
                    yield decoded
        yield from filter(None, map(decode, self._framing.finish()))

    async def aiter_bytes(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[Any]:
        feed, decode = self._framing.feed, self._decode
        async for piece in pieces:
            for event in feed(piece):
                if decoded := decode(event):
                    yield decoded
        for decoded in filter(None, map(decode, self._framing.finish())):
            yield decoded

    def _decode(self, event: Event) -> Any:
        if event.data is not None or event.name is not None:
            return _ServerSentEvent(event.name, (event.data or b"").decode())
        # The SDK raises on bytes that are not UTF-8, such as those of a stream that was cut short.
        event.raw.decode()
        return None


class _ObservingDecoder(_Decoder):
    """Has the faults counted, and leaves the reading to the SDK's decoder, which trips where it would bare."""

    def __init__(self, framing: StreamFraming, theirs: Any) -> None:
        super().__init__(framing)
        self._theirs = theirs

    def _decode(self, event: Event) -> Any:
        first = None
        for line in event.raw.splitlines():
            decoded = self._theirs.decode(line.decode())
            # There are two only if a spare blank line comes first, and the SDK raises on that one.
            first = first or decoded
        return first
