"""Bodies: reading a caller's within the limits, undoing compression, and JSON in and out."""

from __future__ import annotations

import asyncio
import json
import re
import zlib
from collections import deque
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from ..jsontypes import as_object
from . import headers, limits
from .errors import ProxyError
from .limits import MIB, Hold

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_GZIP_START = 0x1F
_INFLATED_PIECE_BYTES = 64 * 1024
_decode = json.JSONDecoder().raw_decode
_JSON_SPACE = b" \t\r\n"
# ASCII only: UTF-8 has no lone surrogates, and some clients take a raw U+2028 for the end of a line.
_encode_finite = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
_STRING_OR_INFINITY = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|Infinity')


class PastLimitError(Exception):
    """A request cannot be held or parsed within the limits, though the upstream may take it."""


class RequestBody:
    """A caller's body, which can still go on as it came after any part of it has been read."""

    def __init__(self, request: web.BaseRequest, hold: Hold) -> None:
        self._request, self.hold = request, hold
        self._pieces: deque[bytes] = deque()
        self._is_invited = False

    async def read_json(self, history_field: str) -> tuple[bytes, Any]:
        """The body, decompressed, and its JSON. That is None if it cannot be read."""
        encoding = headers.encoding_of(self._request.headers)
        if encoding and encoding not in headers.INFLATABLE:
            return b"", None
        _check_size(size := self._request.content_length or 0)
        if not self.hold.expect(size):
            raise PastLimitError
        try:
            await self._read(is_json=not encoding)
            plain = await self._inflated() if encoding else self._pieces[0]
            might_be_too_many = self.hold.most_values > limits.MAX_REQUEST_VALUES
            if might_be_too_many and await self.hold.compute(partial(limits.has_too_many_values, plain)):
                raise PastLimitError
            value = await self.hold.compute(partial(from_json, plain))
        except MemoryError:
            raise PastLimitError from None
        if isinstance(history := as_object(value).get(history_field), list) and len(history) > limits.MAX_MESSAGES:
            raise PastLimitError
        return plain, value

    async def as_it_came(self) -> AsyncIterator[bytes]:
        while self._pieces:
            piece = self._pieces.popleft()
            # In slices, so that the socket's buffer takes no copy of the whole.
            for start in range(0, len(piece), MIB):
                yield piece[start : start + MIB]
        self.hold.release()
        self._invite()
        async for piece in self._request.content.iter_any():
            yield piece

    def forget(self) -> None:
        self._pieces.clear()

    def _invite(self) -> None:
        """A caller that sends `Expect: 100-continue`, as curl does with a large body, waits to be asked for it."""
        request, was_invited, self._is_invited = self._request, self._is_invited, True
        if not was_invited and request.headers.get("expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    async def _read(self, *, is_json: bool) -> None:
        self._invite()
        try:
            while piece := await self._request.content.readany():
                self._pieces.append(piece)
                has_room = self.hold.add(piece, is_json=is_json)
                _check_size(self.hold.size)
                if not has_room:
                    raise PastLimitError
        except (web.RequestPayloadError, HttpProcessingError) as error:
            raise ProxyError(400, "invalid_body", "The body is not encoded as its headers say.") from error
        self._pieces = deque([b"".join(self._pieces)])

    async def _inflated(self) -> bytes:
        """Nothing, unless the body is one whole gzip or deflate stream."""
        packed, size, is_held = self._pieces[0], 0, True
        pieces: list[bytes] = []
        most = max(len(packed) * limits.MAX_INFLATION, limits.INFLATES_FREELY_TO)
        decoder = zlib.decompressobj(_GZIP_OR_ZLIB)
        try:
            for start in range(0, len(packed), _INFLATED_PIECE_BYTES):
                async for piece in _inflate(decoder, packed[start : start + _INFLATED_PIECE_BYTES]):
                    _check_size(size := size + len(piece))
                    if is_held := is_held and size <= most and self.hold.add(piece):
                        pieces.append(piece)
                    elif pieces:
                        # The rest is only measured, since a body past the size limit must not go on either.
                        pieces.clear()
                        self.hold.release()
                        self.hold.add(packed, is_json=False)
                if decoder.unused_data:
                    return b""
        except zlib.error:
            return b""
        if not is_held:
            raise PastLimitError
        return b"".join(pieces) if decoder.eof else b""


def _check_size(size: int) -> None:
    if size > limits.MAX_REQUEST_BYTES:
        raise ProxyError(413, "request_too_large", f"The request is larger than {limits.MAX_REQUEST_BYTES // MIB} MiB.")


async def inflated(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A gzip or deflate stream's content, as it arrives. It raises `zlib.error` on anything else."""
    decoder = None
    async for data in pieces:
        # Behind the end of a stream, only another member of a gzip file means anything.
        while data and not (decoder and decoder.eof and data[0] != _GZIP_START):
            if decoder is None or decoder.eof:
                # Some servers send deflate with no zlib header, and clients read that too.
                has_header = data[0] == _GZIP_START or data[0] & 0x0F == zlib.DEFLATED
                decoder = zlib.decompressobj(_GZIP_OR_ZLIB if has_header else -zlib.MAX_WBITS)
            async for piece in _inflate(decoder, data):
                yield piece
            data = decoder.unused_data


async def _inflate(decoder: zlib._Decompress, data: bytes) -> AsyncIterator[bytes]:
    """Small pieces, between which other callers have their turn."""
    while piece := decoder.decompress(data, _INFLATED_PIECE_BYTES):
        yield piece
        if decoder.eof:
            return
        data = decoder.unconsumed_tail
        await asyncio.sleep(0)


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
