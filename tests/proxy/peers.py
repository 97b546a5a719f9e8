"""The two sides of the proxy, down to the byte: a scripted upstream, and a caller that adds nothing of its own."""

import http.client
import json
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support import wire

CUT = object()
JSON, SSE = ("Content-Type", "application/json"), ("Content-Type", "text/event-stream")
DONE = b"data: [DONE]\n\n"
PATIENCE = 20


class Reply(NamedTuple):
    pieces: object
    """Bytes to send as one chunk, a function to call with the socket, or CUT."""
    status: int | None = 200
    """None for no status line or headers at all."""
    headers: tuple = (JSON,)


def whole(body, status=200, *headers):
    return Reply([body if isinstance(body, bytes) else json.dumps(body).encode()], status, (JSON, *headers))


def streamed(*pieces):
    return Reply([wire.event(piece) if isinstance(piece, dict) else piece for piece in pieces], 200, (SSE,))


class Received(NamedTuple):
    method: str
    target: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def handle(self):
        with suppress(OSError):
            super().handle()

    def answer(self):
        server = self.server
        server.requests.append(Received(self.command, self.requestline.split()[1], self.headers, self.read_body()))
        reply = server.replies[min(len(server.requests), len(server.replies)) - 1]
        is_chunked = all(name.lower() != "content-length" for name, _ in reply.headers)
        if reply.status is not None:
            self.send_response_only(reply.status)
            for header in (*reply.headers, *[("Transfer-Encoding", "chunked")] * is_chunked):
                self.send_header(*header)
            self.end_headers()
        for piece in reply.pieces:
            if piece is CUT:
                self.close_connection = True
                return
            if callable(piece):
                piece(self.connection)
            else:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece) if is_chunked else piece)
        self.wfile.write(b"0\r\n\r\n" * is_chunked)

    def read_body(self):
        if "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        sizes = iter(lambda: int(self.rfile.readline(), 16), 0)
        body = b"".join(self.rfile.read(size + 2)[:-2] for size in sizes)
        self.rfile.readline()
        return body

    do_GET = do_HEAD = do_POST = do_DELETE = do_CONNECT = answer


@contextmanager
def scripted_upstream(tls=None):
    """Yields a server with a `url`, the `requests` that it got, and `replies` to set: one each, the last repeating."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.requests, server.replies = [], [whole(wire.completion())]
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class Gate:
    """A piece of a reply that holds the upstream until the test opens it."""

    def __init__(self):
        self._opened = threading.Event()
        self.open = self._opened.set

    def __call__(self, _):
        assert self._opened.wait(PATIENCE * 2)


def chat(messages=None, **fields):
    return json.dumps({"model": "m", "messages": messages or [wire.user()], **fields}).encode()


@contextmanager
def sending(url, body=None, headers=(), target="/v1/chat/completions", method="POST"):
    """Yields the connection, once the request has gone."""
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)) as connection:
        connection.putrequest(method, target, skip_accept_encoding=True)
        for header in (*headers, *([("Content-Length", len(body))] if isinstance(body, bytes) else [])):
            connection.putheader(*header)
        connection.endheaders(body, encode_chunked=not isinstance(body, bytes))
        yield connection


def ask(*request, **options):
    """The response, with all that it held as `body`, and `was_cut` if it had no clean end."""
    with sending(*request, **options) as connection:
        return read_all(connection.getresponse())


def read_all(response):
    try:
        response.body, response.was_cut = response.read(), False
    except http.client.IncompleteRead as error:
        response.body, response.was_cut = error.partial, True
    return response


def connected(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=PATIENCE)


def chunks_of(body):
    return [json.loads(line[5:]) for line in body.splitlines() if line.startswith(b"data: {")]


def error_code(response):
    error = json.loads(response.body)["error"]
    assert set(error) == {"message", "type", "param", "code"}
    return response.status, error["code"]
