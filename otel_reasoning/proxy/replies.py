"""Delivers the upstream's reply to the caller: as it is, as a repaired stream, or as a repaired body."""

from __future__ import annotations

import socket
import struct
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import aiohttp
from aiohttp import web

from ..call import Call, Failure, driver
from ..call.unreadable_body import repair_unreadable_body
from ..kinds import EXCEEDED_LIMIT, NORMALIZED_FRAMING
from ..sse import idle_length
from ..wire_format import WireFormat
from . import limits
from .bodies import from_json, to_json
from .errors import forget_frames
from .events import EventRelay
from .headers import Headers, encoding_of, mark_changed
from .limits import Hold
from .upstream import UpstreamError, content_of

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_EVENT_STREAM = "text/event-stream"


class Downstream:
    """A response with the upstream's status, sent whole or in pieces. `headers` may change until it has started."""

    def __init__(self, request: web.BaseRequest, reply: aiohttp.ClientResponse, headers: Headers) -> None:
        self.headers = headers
        self._request, self._status, self._reason = request, reply.status, reply.reason
        self._stream: web.StreamResponse | None = None

    @property
    def has_started(self) -> bool:
        return self._stream is not None

    def is_labelled(self, media_type: str) -> bool:
        return media_type in self.headers.get("content-type", "").lower()

    async def start(self) -> web.StreamResponse:
        """Sends the headers, if they have not gone yet."""
        if self._stream is None:
            self._stream = web.StreamResponse(status=self._status, reason=self._reason, headers=self.headers)
            await self._stream.prepare(self._request)
        return self._stream

    async def write(self, data: bytes) -> None:
        """Waits while the caller is behind, and so the upstream is not read meanwhile."""
        if data:
            stream = self._stream if self._stream is not None else await self.start()
            await stream.write(data)

    async def end(self, data: bytes = b"", *, is_changed: bool = False) -> web.StreamResponse:
        """The response for the server to finish, with `data` as the rest of its body."""
        if self._stream is None:
            headers = mark_changed(self.headers) if is_changed else self.headers
            return web.Response(status=self._status, reason=self._reason, headers=headers, body=data)
        await self.write(data)
        return self._stream

    async def cut(self) -> web.StreamResponse:
        """Drops the connection behind what was written, since a clean end would look like a finished answer."""
        response = await self.start()
        if (transport := self._request.transport) is not None:
            if self._request.version < aiohttp.HttpVersion11:
                # HTTP/1.0 ends every body by closing, so only a reset tells a cut.
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            transport.close()
        return response


async def pass_on(pieces: AsyncIterator[bytes], caller: Downstream, call: Call | None = None) -> web.StreamResponse:
    """Sends each piece as it comes."""
    await caller.start()
    try:
        async for piece in pieces:
            await caller.write(piece)
    except UpstreamError as error:
        if call is not None:
            call.end(error)
        return await caller.cut()
    return await caller.end()


async def read_whole(pieces: AsyncIterator[bytes], hold: Hold) -> bytes | AsyncIterator[bytes]:
    """A reply's body; or all its pieces, from the first, if it is past a limit."""
    held: deque[bytes] = deque()

    async def all_pieces() -> AsyncIterator[bytes]:
        while held:
            yield held.popleft()
        hold.release()
        async for piece in pieces:
            yield piece

    async for piece in pieces:
        held.append(piece)
        if not hold.add(piece) or hold.size > limits.MAX_REPLY_BYTES or hold.most_values > limits.MAX_REPLY_VALUES:
            return all_pieces()
    return b"".join(held)


async def deliver_stream(
    call: Call, relay: EventRelay, pieces: AsyncIterator[bytes], caller: Downstream, request_hold: Hold
) -> web.StreamResponse:
    mark_changed(caller.headers)
    # A body that is labelled JSON may become events. Only its first bytes tell, so the headers wait for those.
    write: Callable[[bytes], Awaitable[None]]
    if _may_mend_framing(call) and caller.is_labelled("json"):
        write = partial(_write_relabelled, caller)
    else:
        write = (await caller.start()).write
    try:
        async for piece in pieces:
            await write(await relay.feed(piece))
            if request_hold.size and not call.holds_request:
                request_hold.release()
        await write(await relay.finish())
    except UpstreamError as error:
        forget_frames(error)
        await write(await relay.release(Failure(error)))
        return await caller.cut()
    finally:
        call.end(relay.error)
    return await caller.end()


async def _write_relabelled(caller: Downstream, data: bytes) -> None:
    if not caller.has_started and (
        data.isspace() or data.lstrip().startswith((b"data:", b"event:", b"id:", b"retry:", b":"))
    ):
        caller.headers["content-type"] = _EVENT_STREAM
    await caller.write(data)


async def deliver_body(
    call: Call, wire_format: WireFormat, reply: aiohttp.ClientResponse, caller: Downstream, hold: Hold
) -> web.StreamResponse:
    try:
        body: bytes | AsyncIterator[bytes] = (arrived := _if_arrived(reply))
        if not arrived.startswith(b"{"):
            pieces = _in_one_piece(arrived) if arrived else content_of(reply)
            body = await read_whole(_after_heartbeats(call, pieces, caller), hold)
    except UpstreamError as error:
        call.end(error)
        return await caller.cut() if caller.has_started else error.response(wire_format)
    if not isinstance(body, bytes):
        call.findings.report(EXCEEDED_LIMIT, None)
        return await pass_on(body, caller, call)
    repaired = await hold.compute(partial(_repaired, call, wire_format, body))
    await driver.save_async(call)
    if repaired is None:
        return await caller.end(body)
    if not caller.is_labelled("json"):
        caller.headers["content-type"] = "application/json"
    return await caller.end(repaired, is_changed=True)


def _if_arrived(reply: aiohttp.ClientResponse) -> bytes:
    """A short body mostly comes whole with its headers, and then needs no waiting and no room."""
    content = reply.content
    is_whole = content.is_eof() and not (content.exception() or encoding_of(reply.headers))
    return content.read_nowait() if is_whole and content.total_bytes <= limits.SHORT_BYTES else b""


async def _in_one_piece(body: bytes) -> AsyncIterator[bytes]:
    yield body


async def _after_heartbeats(call: Call, pieces: AsyncIterator[bytes], caller: Downstream) -> AsyncIterator[bytes]:
    """Some providers send blank lines or comments while the model thinks, so that the caller does not time out."""
    async for piece in pieces:
        is_mending = _may_mend_framing(call) and (caller.is_labelled("json") or caller.is_labelled(_EVENT_STREAM))
        if not piece.isspace():
            if not (is_mending and idle_length(piece) == len(piece)):
                yield piece
                break
            call.findings.report(NORMALIZED_FRAMING, None)
        # A stream will be added up, and the label cannot change later.
        if is_mending and caller.is_labelled(_EVENT_STREAM):
            caller.headers["content-type"] = "application/json"
        mark_changed(caller.headers)
        await caller.write(piece if piece.isspace() else b"\n")
    async for piece in pieces:
        yield piece


def _repaired(call: Call, wire_format: WireFormat, body: bytes) -> bytes | None:
    """The repaired body, or None if it is to pass as it is."""
    with call.guard("writing a reply"):
        value = from_json(body)
        repaired = repair_unreadable_body(call, wire_format, body) if value is None else call.repair_body(value)
        if repaired is not value:
            return to_json(repaired)
    return None


def _may_mend_framing(call: Call) -> bool:
    return call.changes_data and NORMALIZED_FRAMING not in call.findings.off
