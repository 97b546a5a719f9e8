"""Bodies that are held whole: reading a caller's within the limit, and JSON in and out."""

from __future__ import annotations

import json
import re
import zlib
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from .errors import ProxyError

MIB = 1024 * 1024
MAX_REQUEST_BYTES = 128 * MIB
MAX_REPLY_BYTES = 64 * MIB
MAX_EVENT_BYTES = 16 * MIB

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_decode = json.JSONDecoder().raw_decode
_JSON_SPACE = b" \t\r\n"
# ASCII only: UTF-8 has no lone surrogates, and some clients take a raw U+2028 for the end of a line.
_encode_finite = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_STRING_OR_INFINITY = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|Infinity')


async def read_body(request: web.BaseRequest) -> bytes:
    """The caller's whole body, as it was sent."""
    pieces, size = [], 0
    _check_size(request.content_length or 0)
    invite_body(request)
    try:
        while piece := await request.content.readany():
            _check_size(size := size + len(piece))
            pieces.append(piece)
    except (web.RequestPayloadError, HttpProcessingError) as error:
        raise ProxyError(400, "invalid_body", "The body is not encoded as its headers say.") from error
    return b"".join(pieces)


def decompressed(body: bytes) -> bytes | None:
    """None unless the body is one whole gzip or deflate stream."""
    decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = decoder.decompress(body, MAX_REQUEST_BYTES + 1)
    except zlib.error:
        return None
    _check_size(len(plain))
    return plain if decoder.eof and not decoder.unused_data else None


def invite_body(request: web.BaseRequest) -> None:
    """A caller that sends `Expect: 100-continue`, as curl does with a large body, waits to be asked for it."""
    if request.headers.get("expect", "").lower() == "100-continue" and request.transport is not None:
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise ProxyError(413, "request_too_large", f"The request is larger than {MAX_REQUEST_BYTES // MIB} MiB.")


def from_json(data: bytes) -> Any:
    """Decodes JSON, or gives None. This runs for every event, where `json.loads` takes half as long again."""
    try:
        value, end = _decode(text := data.strip(_JSON_SPACE).decode())
    except (ValueError, RecursionError):
        return None
    return value if end == len(text) else None


def to_json(value: Any) -> bytes:
    try:
        return _encode_finite(value).encode()
    except ValueError:
        # A number past a float's range was read as infinity, and `Infinity` is not JSON.
        return _STRING_OR_INFINITY.sub(lambda found: found[1] or "1e999", json.dumps(value)).encode()
