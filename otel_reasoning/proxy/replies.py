"""Delivers the upstream's reply to the caller: as it is, as a repaired stream, or as a repaired body."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial

import aiohttp
from aiohttp import web

from ..call import Call, Failure, driver
from ..call.unreadable_body import repair_unreadable_body
from ..kinds import EXCEEDED_LIMIT, NORMALIZED_FRAMING
from ..wire_format import WireFormat
from .bodies import MAX_REPLY_BYTES, from_json, to_json
from .downstream import Downstream
from .errors import UpstreamError
from .events import EventRelay
from .headers import mark_changed
from .upstream import pieces_of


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


async def deliver_stream(
    call: Call, wire_format: WireFormat, reply: aiohttp.ClientResponse, caller: Downstream
) -> web.StreamResponse:
    relay = EventRelay(call, wire_format)
    mark_changed(caller.headers)
    may_convert = call.changes_data and NORMALIZED_FRAMING not in call.findings.off
    write: Callable[[bytes], Awaitable[None]]
    if may_convert and _is_labelled_json(caller):
        write = partial(_write_relabelled, caller)
    else:
        write = (await caller.start()).write
    try:
        async for piece in pieces_of(reply):
            await write(await relay.feed(piece))
        await write(await relay.finish())
    except UpstreamError as error:
        await write(await relay.release(Failure(error)))
        return await caller.cut()
    finally:
        call.end(relay.error)
    return await caller.end()


async def _write_relabelled(caller: Downstream, data: bytes) -> None:
    """A body that is labelled JSON may become events. Only its first bytes tell, so the headers wait for those."""
    if not caller.has_started:
        data = data.lstrip()
        if data.startswith((b"data:", b"event:", b":")):
            caller.headers["content-type"] = "text/event-stream"
    await caller.write(data)


async def deliver_body(
    call: Call, wire_format: WireFormat, reply: aiohttp.ClientResponse, caller: Downstream
) -> web.StreamResponse:
    pieces, body = pieces_of(reply), bytearray()
    try:
        async for piece in pieces:
            if not body and piece.isspace() and _is_labelled_json(caller):
                # Some providers send blank lines while the model thinks, so that the caller does not time out.
                mark_changed(caller.headers)
                await caller.write(piece)
                continue
            body += piece
            if len(body) > MAX_REPLY_BYTES:
                call.findings.report(EXCEEDED_LIMIT, None)
                await caller.write(bytes(body))
                return await pass_on(pieces, caller, call)
    except UpstreamError as error:
        call.end(error)
        return await caller.cut() if caller.has_started else error.response()
    received = bytes(body)
    repaired = _repaired(call, wire_format, received)
    await driver.save_async(call)
    if repaired is None:
        return await caller.end(received)
    if not _is_labelled_json(caller):
        caller.headers["content-type"] = "application/json"
    return await caller.end(repaired, is_changed=True)


def _repaired(call: Call, wire_format: WireFormat, body: bytes) -> bytes | None:
    """The repaired body, or None if it is to pass as it is."""
    value = from_json(body)
    repaired = repair_unreadable_body(call, wire_format, body) if value is None else call.repair_body(value)
    if repaired is not value:
        with call.guard("writing a reply"):
            return to_json(repaired)
    return None


def _is_labelled_json(caller: Downstream) -> bool:
    return "json" in caller.headers.get("content-type", "").lower()
