"""How much the proxy holds and parses. It serves every caller, so no body may stall it or use up its memory."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
MIB = 1024 * 1024
MAX_REQUEST_BYTES = 128 * MIB
MAX_REPLY_BYTES = 64 * MIB
MAX_EVENT_BYTES = 16 * MIB
# A history of 2,000 messages has about 20,000 values. A reply with 20 top logprobs has about 200 for each token.
MAX_REQUEST_VALUES = MAX_EVENT_VALUES = 250_000
MAX_REPLY_VALUES = 2_000_000
# A message costs many times more to repair than a value does to parse.
MAX_MESSAGES = 50_000
# Prose and code inflate less than 10 times. The ratio spares a body that could be text in a model's context.
MAX_INFLATION = 30
INFLATES_FREELY_TO = 8 * MIB
MAX_HELD_BYTES = 192 * MIB
"""A call takes about four times its bytes: as it came, parsed, written again, and on its way out."""
HELD_FREELY = 128 * 1024
"""What each body may hold outside the budget, so that large calls cannot crowd out small ones."""

_BYTES_PER_VALUE = 16
SHORT_BYTES = HELD_FREELY // (2 + _BYTES_PER_VALUE)
"""A body of this size is held freely, whatever is in it."""
_QUICK_BYTES = MIB
_QUICK_VALUES = 20_000
# Threads share one core, so each more would only slow the event loop.
_WORKERS = ThreadPoolExecutor(2, "otel_reasoning proxy")
# Python keeps a text that has an emoji at four bytes for every character.
_ESCAPED_WIDE = re.compile(rb"\\u[dD][89abAB]")
_UNREMARKABLE = bytes(byte for byte in range(0xF0) if byte not in b",[{")


class Budget:
    """The bytes that are held across all requests and replies."""

    def __init__(self) -> None:
        self.held = 0


class Hold:
    """One body's share of the budget, which is given back on leaving `with`."""

    def __init__(self, budget: Budget) -> None:
        self.size = 0
        self.most_values = 0
        """No fewer than the JSON has, since the commas and brackets in its strings count too."""
        self.is_large = False
        """Whether work on the body may take more than some milliseconds."""
        self._budget, self._share, self._expected, self._is_wide = budget, 0, 0, False

    def __enter__(self) -> Hold:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def expect(self, size: int) -> bool:
        """Takes room for a body ahead of its bytes, so that two large ones do not each get half of what they need."""
        self._expected = size
        return self._take_room()

    def add(self, piece: bytes, *, is_json: bool = True) -> bool:
        """Counts a piece, and what JSON will take once parsed. False if the budget has no room for that."""
        self.size += len(piece)
        if is_json:
            marks = _marks_in(piece)
            self.most_values += len(marks)
            if not marks.isascii() or (b"\\" in piece and _ESCAPED_WIDE.search(piece)):
                self._is_wide = True
        self.is_large = self.size > _QUICK_BYTES or self.most_values > _QUICK_VALUES
        return self._take_room()

    async def compute(self, work: Callable[[], T]) -> T:
        """Does some work on the body: on another thread if it is large, so that other callers are served meanwhile."""
        if not self.is_large:
            return work()
        job = _WORKERS.submit(copy_context().run, work)
        done = asyncio.wrap_future(job)
        try:
            return await asyncio.shield(done)
        except asyncio.CancelledError:
            # The call must not end, nor its share be given back, while a thread is still at work on it.
            if not job.cancel():
                await asyncio.wait([done])
            raise

    def release(self) -> None:
        self._budget.held -= self._share
        self._share = self._expected = self.size = self.most_values = 0
        self._is_wide = self.is_large = False

    def _take_room(self) -> bool:
        weight = max(self.size, self._expected) * (2 if self._is_wide else 1)
        growth = weight + min(self.most_values, MAX_REPLY_VALUES) * _BYTES_PER_VALUE - HELD_FREELY - self._share
        if growth > 0:
            if self._budget.held + growth > MAX_HELD_BYTES:
                return False
            self._budget.held += growth
            self._share += growth
        return True


def has_too_many_values(request: bytes) -> bool:
    """Counts a request's values without parsing it, which takes time and memory for each one."""
    values = quotes = 0
    escape = b""
    for start in range(0, len(request), MIB):
        piece = (escape + request[start : start + MIB]).replace(b"\\\\", b"").replace(b'\\"', b"")
        escape = b"\\" if piece.endswith(b"\\") else b""
        parts = piece.split(b'"')
        values += len(_marks_in(b"".join(parts[quotes % 2 :: 2])))
        quotes += len(parts) - 1
        # A value has at most four quotes: its name's and its own.
        if max(values, quotes // 4) > MAX_REQUEST_VALUES:
            return True
    return False


def _marks_in(data: bytes) -> bytes:
    """The commas and opening brackets, one of which comes before each value, and the first byte of each emoji."""
    return data.translate(None, _UNREMARKABLE)
