"""One call on its way through HTTP: attempts become requests, and error statuses become failures."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import aiohttp
from aiohttp import web
from opentelemetry import propagate
from yarl import URL

from .. import kinds
from ..call import Attempt, Call, Credentials, Failure, Request, Settings, driver
from ..jsontypes import Json, changed
from ..telemetry import Remote
from ..wire_format import WireFormat
from . import headers
from .bodies import to_json
from .errors import ProxyError, forget_frames
from .events import EventRelay
from .limits import Hold
from .replies import Downstream, deliver_body, deliver_stream, pass_on, read_whole
from .upstream import Upstream, UpstreamError, content_of

T = TypeVar("T")
# Mistral's SDKs, and Vercel's provider for Mistral, read reasoning only in `content`, and drop any other field.
_READS_ONLY_CONTENT = re.compile(r"mistral-client-|\bmistralai\b|ai-sdk/mistral/")
_EMPTIES_CONTENT = frozenset(
    {
        kinds.UNPACKED_ARRAY_CONTENT,
        kinds.UNPACKED_ARRAY_DELTA,
        kinds.EXTRACTED_THINK_TAGS,
        kinds.EXTRACTED_UNOPENED_THINK,
    }
)


def call_for(settings: Settings, sent: headers.Headers, url: URL, wire_format: WireFormat, body: Json) -> Call:
    """The engine's call for a caller's request, which has these end-to-end headers."""
    # A browser may not let a script set the usual header.
    agent = sent.get("x-mistral-user-agent") or sent.get("user-agent", "")
    if _READS_ONLY_CONTENT.search(agent):
        settings = replace(settings, off=settings.off | _EMPTIES_CONTENT)
    path = url.raw_path.rstrip("/").removesuffix(wire_format.path)
    endpoint = f"{url.scheme}://{url.raw_authority}{path}"
    named = [*sent.items(), *url.query.items()]
    remote = Remote(agent, partial(propagate.extract, sent))
    return Call(settings, Request(wire_format, body, endpoint, Credentials(named), remote=remote))


class StatusError(Exception):
    """A reply whose status is not a success, held whole, since the caller may get it after further attempts.

    One that is too large to hold has its pieces for a body, and ends the attempts.
    """

    def __init__(self, reply: aiohttp.ClientResponse, body: bytes | AsyncIterator[bytes]) -> None:
        super().__init__(reply.status)
        self.reply, self.body = reply, body
        self.error_type = str(reply.status)


class Exchange:
    """Joins a call to the caller's request for it."""

    def __init__(
        self, settings: Settings, request: web.BaseRequest, url: URL, wire_format: WireFormat, raw: bytes, body: Json
    ) -> None:
        self._request, self._url, self._format, self._raw, self._body = request, url, wire_format, raw, body
        self._is_streamed = bool(body.get("stream"))
        self._headers = headers.mark_decoded(headers.end_to_end(request.headers))
        headers.accept_only_readable(self._headers)
        self._call = call_for(settings, self._headers, url, wire_format, body)

    async def respond(self, upstream: Upstream, request_hold: Hold, reply_hold: Hold) -> web.StreamResponse:
        """Runs the call to its end, however that comes."""

        def compute(work: Callable[[], T]) -> Awaitable[T]:
            return (reply_hold if reply_hold.is_large else request_hold).compute(work)

        try:
            send = partial(self._send, upstream, request_hold, reply_hold)
            reply = await driver.send_async(self._call, send, _failure_of, compute)
            # A long stream must not keep a large request alive.
            self._raw, self._body = b"", {}
            reply_hold.release()
            async with reply:
                return await self._deliver(reply, request_hold, reply_hold)
        except StatusError as error:
            forget_frames(error)
            caller = self._downstream(error.reply)
            async with error.reply:
                return await (caller.end(error.body) if isinstance(error.body, bytes) else pass_on(error.body, caller))
        except ProxyError as error:
            forget_frames(error)
            return error.response(self._format)
        finally:
            self._call.end()

    async def _send(
        self, upstream: Upstream, request_hold: Hold, hold: Hold, attempt: Attempt
    ) -> aiohttp.ClientResponse:
        sent, data = self._headers, self._raw
        if attempt.key_suffix:
            sent = headers.with_new_idempotency_key(sent, attempt.key_suffix)
        if attempt.changes:
            with self._call.guard("writing a request"):
                data = await request_hold.compute(partial(to_json, changed(self._body, attempt.changes)))
                sent = headers.mark_changed(sent.copy())
        reply = await upstream.send("POST", self._url, sent, data)
        if 200 <= reply.status < 300:
            return reply
        try:
            body = await read_whole(content_of(reply), hold)
        except BaseException:
            reply.close()
            raise
        if not isinstance(body, bytes):
            self._call.findings.report(kinds.EXCEEDED_LIMIT, None)
        raise StatusError(reply, body)

    def _deliver(self, reply: aiohttp.ClientResponse, request_hold: Hold, hold: Hold) -> Awaitable[web.StreamResponse]:
        call, caller = self._call, self._downstream(reply)
        if headers.encoding_of(caller.headers):
            call.repair_body(None)
            return pass_on(content_of(reply), caller, call)
        if self._is_streamed:
            return deliver_stream(call, EventRelay(call, self._format, hold), content_of(reply), caller, request_hold)
        return deliver_body(call, self._format, reply, caller, hold)

    def _downstream(self, reply: aiohttp.ClientResponse) -> Downstream:
        return Downstream(self._request, reply, headers.mark_decoded(headers.end_to_end(reply.headers)))


def _failure_of(error: Exception) -> Failure | None:
    forget_frames(error)
    if isinstance(error, StatusError) and isinstance(error.body, bytes):
        return Failure(error, error.reply.status, error.body.decode(errors="replace"), headers=error.reply.headers)
    return Failure(error) if isinstance(error, UpstreamError) else None
