"""The response to one caller."""

from __future__ import annotations

import socket
import struct

import aiohttp
from aiohttp import web

from .headers import Headers, mark_changed

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Downstream:
    """A response with the upstream's status, sent whole or in pieces. `headers` may change until it has started."""

    def __init__(self, request: web.BaseRequest, reply: aiohttp.ClientResponse, headers: Headers) -> None:
        self.headers = headers
        self._request, self._status, self._reason = request, reply.status, reply.reason
        self._stream: web.StreamResponse | None = None

    @property
    def has_started(self) -> bool:
        return self._stream is not None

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
