"""Sorts a caller's requests: a call to repair, another path to pass through, or one to refuse."""

from __future__ import annotations

from collections.abc import AsyncIterable, Awaitable, Callable

from aiohttp import web
from yarl import URL

from ..call import Settings, format_at
from ..findings import Findings
from ..wire_format import WireFormat
from . import headers
from .bodies import decompressed, from_json, invite_body, read_body
from .downstream import Downstream
from .errors import ProxyError
from .exchange import Exchange
from .replies import pass_on
from .targets import read_target
from .upstream import Upstream, pieces_of

HEALTH_PATH = "/healthz"


class Proxy:
    """Answers requests from one upstream. `on_findings` gets the model and the findings of each call that had any."""

    def __init__(self, upstream: Upstream, settings: Settings, on_findings: Callable[[str, Findings], object]) -> None:
        self.upstream, self.settings = upstream, settings
        self.is_stopping = False
        self._on_findings = on_findings

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.raw_path.partition("?")[0] == HEALTH_PATH:
            status, word = (503, "stopping") if self.is_stopping else (200, "ok")
            return web.json_response({"status": word}, status=status)
        try:
            return await self._route(request)
        except ProxyError as error:
            return error.response()

    def _route(self, request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        """It is no coroutine, since each chunk of a stream would wake it."""
        target = read_target(request.raw_path)
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise ProxyError(501, "websocket_not_supported", "WebSockets are not carried. Use HTTP, or the upstream.")
        url = self.upstream.url_for(target)
        wire_format = format_at(target.path.rstrip("/")) if request.method == "POST" else None
        if wire_format is not None and self.settings.mode != "off":
            return self._call(request, url, wire_format)
        invite_body(request)
        return self._pass_through(request, url, request.content.iter_any() if request.body_exists else None)

    async def _call(self, request: web.BaseRequest, url: URL, wire_format: WireFormat) -> web.StreamResponse:
        raw = await read_body(request)
        if (exchange := self._exchange(request, url, wire_format, raw)) is None:
            return await self._pass_through(request, url, raw)
        del raw
        try:
            return await exchange.respond(self.upstream)
        finally:
            if exchange.call.findings.counts:
                self._on_findings(exchange.model, exchange.call.findings)

    def _exchange(self, request: web.BaseRequest, url: URL, wire_format: WireFormat, raw: bytes) -> Exchange | None:
        """None for a body that cannot be read as a JSON object. The upstream may read it, or refuse it."""
        plain = decompressed(raw) if headers.is_compressed(request.headers) else raw
        if plain is None or not isinstance(body := from_json(plain), dict):
            return None
        try:
            return Exchange(self.settings, request, url, wire_format, plain, body)
        except Exception as error:
            self.settings.record_internal_error("the proxy", error)
            return None

    async def _pass_through(
        self, request: web.BaseRequest, url: URL, body: bytes | AsyncIterable[bytes] | None
    ) -> web.StreamResponse:
        sent = headers.end_to_end(request.headers)
        async with await self.upstream.send(request.method, url, sent, body, decode=False) as reply:
            return await pass_on(pieces_of(reply), Downstream(request, reply, headers.end_to_end(reply.headers)))
