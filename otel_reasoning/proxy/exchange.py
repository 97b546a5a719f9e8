"""One call on its way through HTTP: attempts become requests, and error statuses become failures."""

from __future__ import annotations

import aiohttp
from aiohttp import web
from opentelemetry import context, propagate
from yarl import URL

from ..call import Attempt, Call, Credentials, Failure, Request, Settings, driver
from ..jsontypes import Json, changed
from ..wire_format import WireFormat
from . import headers
from .bodies import MAX_REPLY_BYTES, to_json
from .downstream import Downstream
from .errors import ProxyError, UpstreamError
from .replies import deliver_body, deliver_stream
from .upstream import Upstream, pieces_of


class StatusError(Exception):
    """A reply whose status is not a success, held whole, since the caller may get it after further attempts."""

    def __init__(self, reply: aiohttp.ClientResponse, body: bytes) -> None:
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
        self._headers = sent = headers.mark_decoded(headers.end_to_end(request.headers))
        headers.accept_only_readable(sent)
        path = url.raw_path.rstrip("/").removesuffix(wire_format.path)
        endpoint = f"{url.scheme}://{url.raw_authority}{path}"
        named, agent = [*sent.items(), *url.query.items()], sent.get("user-agent", "")
        call_request = Request(wire_format, body, endpoint, lambda: Credentials(named), user_agent=agent)
        self.model = call_request.model
        # A call's span starts under whatever context is current when the call is made.
        token = context.attach(propagate.extract(sent))
        try:
            self.call = Call(settings, call_request)
        finally:
            context.detach(token)

    async def respond(self, upstream: Upstream) -> web.StreamResponse:
        """Runs the call to its end, however that comes."""
        try:
            reply = await driver.send_async(self.call, lambda attempt: self._send(upstream, attempt), _failure_of)
            # A long stream must not keep a large request alive.
            self._raw, self._body = b"", {}
            deliver = deliver_stream if self._is_streamed else deliver_body
            async with reply:
                return await deliver(self.call, self._format, reply, self._downstream(reply))
        except StatusError as error:
            _forget_frames(error)
            return await self._downstream(error.reply).end(error.body)
        except ProxyError as error:
            _forget_frames(error)
            return error.response()
        finally:
            self.call.end()

    async def _send(self, upstream: Upstream, attempt: Attempt) -> aiohttp.ClientResponse:
        sent, data = self._headers, self._raw
        if attempt.key_suffix:
            sent = headers.with_new_idempotency_key(sent, attempt.key_suffix)
        if attempt.changes:
            with self.call.guard("writing a request"):
                data = to_json(changed(self._body, attempt.changes))
                sent = headers.mark_changed(sent.copy())
        reply = await upstream.send("POST", self._url, sent, data, decode=True)
        if 200 <= reply.status < 300:
            return reply
        async with reply:
            raise StatusError(reply, await _read_error(reply))

    def _downstream(self, reply: aiohttp.ClientResponse) -> Downstream:
        return Downstream(self._request, reply, headers.mark_decoded(headers.end_to_end(reply.headers)))


async def _read_error(reply: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for piece in pieces_of(reply):
        body += piece
        if len(body) > MAX_REPLY_BYTES:
            raise ProxyError(502, "upstream_failed", f"The upstream answered {reply.status} with an oversized body.")
    return bytes(body)


def _forget_frames(error: BaseException | None) -> None:
    """A traceback holds the request in a reference cycle, so a run of failures would pile up large bodies."""
    while error is not None:
        error.__traceback__, error = None, error.__context__


def _failure_of(error: Exception) -> Failure | None:
    _forget_frames(error)
    if isinstance(error, StatusError):
        return Failure(error, error.reply.status, error.body.decode(errors="replace"), headers=error.reply.headers)
    return Failure(error) if isinstance(error, UpstreamError) else None
