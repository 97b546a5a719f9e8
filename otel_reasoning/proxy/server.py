"""Listens for callers, and stops without cutting them off."""

from __future__ import annotations

import asyncio
import logging

from aiohttp import web

from .handler import Proxy

_BACKLOG = 2048
_MAX_HEADER_BYTES = 64 * 1024
_LAST_WRITE_SECONDS = 0.5


class Server:
    """An HTTP server for a proxy: `listen`, and later `drain`. Leaving `async with` cuts what is still open."""

    def __init__(self, proxy: Proxy) -> None:
        self.open_requests = 0
        self._proxy = proxy
        self._idle = asyncio.Event()
        server = web.Server(
            self._handle,
            # A caller that leaves cancels its upstream request, so that nobody pays for an unread reply.
            handler_cancellation=True,
            # aiohttp would refuse an encoding that it lacks, and take a truncated one for whole.
            auto_decompress=False,
            access_log=None,
            logger=_logger,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
        )
        self._runner = web.ServerRunner(server, shutdown_timeout=_LAST_WRITE_SECONDS)

    async def __aenter__(self) -> Server:
        await self._runner.setup()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def listen(self, host: str, port: int) -> int:
        """Returns the port, which the system chooses if it is 0."""
        await web.TCPSite(self._runner, host, port, backlog=_BACKLOG).start()
        return int(self._runner.addresses[0][1])

    async def drain(self) -> None:
        """Takes no more connections, and waits for the open requests. aiohttp's own wait stops reading uploads."""
        self._proxy.is_stopping = True
        for site in self._runner.sites:
            await site.stop()
        while self.open_requests:
            self._idle.clear()
            await self._idle.wait()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self.open_requests += 1
        try:
            return await self._proxy.handle(request)
        except ConnectionError:
            return web.Response()  # The caller has left, or was cut; nothing more is written.
        finally:
            self.open_requests -= 1
            if not self.open_requests:
                self._idle.set()


def _without_quotes(record: logging.LogRecord) -> bool:
    """aiohttp's exception for a malformed request quotes it, credentials and all."""
    if record.exc_info and record.exc_info[0]:
        record.msg, record.exc_info = f"{record.msg}: {record.exc_info[0].__name__}", None
    return True


_logger = logging.getLogger(__name__)
_logger.addFilter(_without_quotes)
