"""Sorts a caller's requests: a call to repair, another path to pass through, or one to refuse."""

from __future__ import annotations

import logging
import re
from collections.abc import AsyncIterator, Awaitable
from functools import partial

from aiohttp import web
from yarl import URL

from ..call import Settings, format_at
from ..kinds import EXCEEDED_LIMIT
from ..wire_format import WireFormat
from . import headers
from .bodies import PastLimitError, RequestBody
from .errors import ProxyError, forget_frames
from .exchange import Exchange, call_for
from .limits import MIB, Budget, Hold
from .replies import Downstream, pass_on
from .upstream import Upstream, pieces_of

HEALTH_PATH = "/healthz"
_PROMPT = re.compile(rb'"(?:messages|contents)"\s*:\s*\[|"inputs?"\s*:\s*\[\s*{|"prompt"\s*:')
_MAKES_NO_TEXT = re.compile(r"/(?:images|videos|audio|moderations|threads)\b|embed|token", re.IGNORECASE)
_MAX_NAMED_PATHS = 32
_MAX_PATH_LENGTH = 120
_logger = logging.getLogger("otel_reasoning")


class Proxy:
    """Answers requests from one upstream."""

    def __init__(self, upstream: Upstream, settings: Settings) -> None:
        self.upstream, self.settings = upstream, settings
        self.is_stopping = False
        self._budget = Budget()
        self._named_paths: set[str] = set()

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        """Writes the whole response, so that one with a slow reader still counts as open and as held."""
        with Hold(self._budget) as request_hold, Hold(self._budget) as reply_hold:
            path = request.raw_path.partition("?")[0]
            try:
                response = (
                    self._health() if path == HEALTH_PATH else await self._route(request, request_hold, reply_hold)
                )
            except ProxyError as error:
                response = error.response(_format_around(path))
            if self.is_stopping:
                response.force_close()
            await response.prepare(request)
            await response.write_eof()
            return response

    def _health(self) -> web.Response:
        status, word = (503, "stopping") if self.is_stopping else (200, "ok")
        return web.json_response({"status": word}, status=status)

    def _route(self, request: web.BaseRequest, request_hold: Hold, reply_hold: Hold) -> Awaitable[web.StreamResponse]:
        """It is no coroutine, since each chunk of a stream would wake it."""
        url = self.upstream.url_for(request.raw_path)
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise ProxyError(501, "websocket_not_supported", "WebSockets are not carried. Use HTTP, or the upstream.")
        body = RequestBody(request, request_hold)
        if request.method != "POST" or self.settings.mode == "off":
            return self._pass_through(request, url, body.as_it_came())
        if (wire_format := format_at(url.raw_path.rstrip("/"))) is None:
            return self._pass_through(request, url, self._watched(url.raw_path, body.as_it_came()))
        return self._call(request, url, wire_format, body, reply_hold)

    async def _call(
        self, request: web.BaseRequest, url: URL, wire_format: WireFormat, body: RequestBody, reply_hold: Hold
    ) -> web.StreamResponse:
        try:
            exchange = await body.hold.compute(
                partial(self._exchange, request, url, wire_format, *await body.read_json(wire_format.history_field))
            )
        except PastLimitError as error:
            forget_frames(error)
            self._count_past_limit(request, url, wire_format, None)
            exchange = None
        except ProxyError as error:
            forget_frames(error)
            if error.status == web.HTTPRequestEntityTooLarge.status_code:
                self._count_past_limit(request, url, wire_format, error)
            raise
        if exchange is None:
            return await self._pass_through(request, url, body.as_it_came())
        body.forget()
        return await exchange.respond(self.upstream, body.hold, reply_hold)

    def _exchange(
        self, request: web.BaseRequest, url: URL, wire_format: WireFormat, raw: bytes, body: object
    ) -> Exchange | None:
        """None for a body that cannot be read as a JSON object. The upstream may read it, or refuse it."""
        try:
            return Exchange(self.settings, request, url, wire_format, raw, body) if isinstance(body, dict) else None
        except Exception as error:
            self.settings.record_internal_error("the proxy", error)
            return None

    def _count_past_limit(
        self, request: web.BaseRequest, url: URL, wire_format: WireFormat, refusal: ProxyError | None
    ) -> None:
        """Records a call whose body is unknown. Its span ends here, since its reply is not read."""
        try:
            call = call_for(self.settings, headers.end_to_end(request.headers), url, wire_format, {})
            with call:
                call.findings.report(EXCEEDED_LIMIT, None)
            call.end(refusal)
        except Exception as error:
            self.settings.record_internal_error("the proxy", error)

    async def _pass_through(self, request: web.BaseRequest, url: URL, body: AsyncIterator[bytes]) -> web.StreamResponse:
        sent = headers.end_to_end(request.headers)
        async with await self.upstream.send(request.method, url, sent, body if request.body_exists else None) as reply:
            return await pass_on(pieces_of(reply), Downstream(request, reply, headers.end_to_end(reply.headers)))

    async def _watched(self, path: str, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        """A body on a path of no format. If it is JSON that holds a prompt, the operator is told, once."""
        is_watching = not (_format_around(path) or _MAKES_NO_TEXT.search(path))
        path, seen, tail = path[:_MAX_PATH_LENGTH], 0, b""
        async for piece in pieces:
            is_watching &= seen < MIB and (seen > 0 or piece.lstrip().startswith(b"{"))
            if is_watching and path not in self._named_paths and len(self._named_paths) < _MAX_NAMED_PATHS:
                if _PROMPT.search(tail + piece):
                    self._named_paths.add(path)
                    _logger.warning(
                        "Prompts to %a pass with no repair and no span: that is no API that is repaired.", path
                    )
                seen, tail = seen + len(piece), piece[-32:]
            yield piece


def _format_around(path: str) -> WireFormat | None:
    """The format that is served at a path, or just above it, as for a count of tokens."""
    path = path.rstrip("/")
    return format_at(path) or format_at(path.rpartition("/")[0])
