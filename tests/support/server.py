"""An HTTP/1.1 server on loopback whose replies a test scripts, down to pauses and lost connections."""

import asyncio
import json
import threading
from contextlib import contextmanager, suppress
from typing import NamedTuple

from . import wire

DISCONNECT = object()
HANG = object()


class Received(NamedTuple):
    path: str
    headers: dict
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)


class Response(NamedTuple):
    pieces: list
    """Bytes to send, seconds to wait, DISCONNECT, or HANG until the client leaves."""
    status: int = 200
    content_type: str = "text/event-stream"


def json_response(body, status=200):
    return Response([json.dumps(body).encode()], status, "application/json")


def stream_response(chunks):
    return Response(wire.events(chunks))


@contextmanager
def serving(handler):
    """Yields the server's URL. `handler` takes a Received and returns a Response."""
    loop = asyncio.new_event_loop()
    connections = set()

    async def connected(reader, writer):
        connections.add(asyncio.current_task())
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while await _send(handler(await _receive(reader)), reader, writer):
                pass
        writer.transport.abort()
        with suppress(ConnectionError, asyncio.CancelledError):
            await writer.wait_closed()
        connections.discard(asyncio.current_task())

    async def stop():
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections, return_exceptions=True)
        await asyncio.sleep(0)

    server = loop.run_until_complete(asyncio.start_server(connected, "127.0.0.1", 0, backlog=1024))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(stop(), loop).result(20)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _receive(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return Received(first.split()[1], headers, await reader.readexactly(int(headers.get("content-length", 0))))


async def _send(response, reader, writer):
    writer.write(f"HTTP/1.1 {response.status} X\r\ncontent-type: {response.content_type}\r\n".encode())
    writer.write(b"transfer-encoding: chunked\r\n\r\n")
    for piece in response.pieces:
        if piece is HANG:
            await reader.read()
        if piece is HANG or piece is DISCONNECT:
            return False
        if isinstance(piece, bytes):
            writer.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            await writer.drain()
        else:
            await asyncio.sleep(piece)
    writer.write(b"0\r\n\r\n")
    await writer.drain()
    return True


def checked_out(client):
    """How many connections of the client's pool are in use."""
    return sum(not (each.is_idle() or each.is_closed()) for each in client._client._transport._pool.connections)
