"""Limits how long a call waits for a store outside the process."""

from __future__ import annotations

import concurrent.futures
import math
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from .workers import Workers

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
PAUSE_SECONDS = 1.0


class Deadline:
    """Runs a store's operations, and raises TimeoutError for one that takes longer than `seconds`.

    A store that has answered nobody in that time is then left alone for a moment; otherwise every call would wait out
    the timeout twice. One that is only behind with a burst is not, and finishes the late operation. Nothing is caught
    here, so whatever a signal handler raises during the wait goes on to the caller.
    """

    def __init__(self, seconds: float, threads: int) -> None:
        self._seconds = seconds
        self._workers = Workers(threads)
        self._paused_until = self._answered_at = -math.inf

    def run(self, work: Callable[[], T]) -> T:
        self._check_not_paused()
        future = self._workers.submit(work)
        concurrent.futures.wait([future], self._seconds)
        return self._result(future)

    async def run_in_thread(self, work: Callable[[], T]) -> T:
        import asyncio  # Slow to load, and a sync program never needs it.

        self._check_not_paused()
        future = self._workers.submit(work)
        await self._wait(asyncio.wrap_future(future))
        return self._result(future)

    async def run_in_loop(self, work: Callable[[], Awaitable[T]]) -> T:
        import asyncio

        self._check_not_paused()
        task = asyncio.ensure_future(work())
        await self._wait(task)
        return self._result(task)

    async def _wait(self, future: asyncio.Future[T]) -> None:
        import asyncio

        # A failure that comes after we have left would be logged as never retrieved.
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.wait([future], timeout=self._seconds)

    def _result(self, future: asyncio.Future[T] | concurrent.futures.Future[T]) -> T:
        now = monotonic()
        if future.done():
            self._answered_at = now
            return future.result()
        # A task is always cancelled, since it may wait for ever and nothing else limits their number.
        is_silent = now - self._answered_at >= self._seconds
        if is_silent or not isinstance(future, concurrent.futures.Future):
            future.cancel()
        if is_silent:
            self._paused_until = now + PAUSE_SECONDS
        raise TimeoutError("The memory did not answer in time")

    def _check_not_paused(self) -> None:
        if monotonic() < self._paused_until:
            raise TimeoutError("The memory is being left alone after a timeout")
