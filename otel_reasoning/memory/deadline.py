"""Limits how long a call waits for a store outside the process."""

from __future__ import annotations

import math
import os
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
PAUSE_SECONDS = 1.0
_Jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]
_IDLE_SECONDS = 30


class Deadline:
    """Runs a store's operations, and raises TimeoutError for one that takes longer than `seconds`.

    A store that has answered nobody in that time is then left alone for a moment; otherwise every call would wait out
    the timeout twice. One that is only behind with a burst is not, and finishes the late operation. Nothing is caught
    here, so whatever a signal handler raises during the wait goes on to the caller.
    """

    def __init__(self, seconds: float, threads: int) -> None:
        self._seconds = seconds
        self._workers = _Workers(threads)
        self._paused_until = self._answered_at = -math.inf

    def run(self, work: Callable[[], T]) -> T:
        self._check_not_paused()
        future = self._workers.submit(work)
        wait([future], self._seconds)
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

    def _result(self, future: asyncio.Future[T] | Future[T]) -> T:
        now = monotonic()
        if future.done():
            self._answered_at = now
            return future.result()
        # A task is always cancelled, since it may wait for ever and nothing else limits their number.
        is_silent = now - self._answered_at >= self._seconds
        if is_silent or not isinstance(future, Future):
            future.cancel()
        if is_silent:
            self._paused_until = now + PAUSE_SECONDS
        raise TimeoutError("The memory did not answer in time")

    def _check_not_paused(self) -> None:
        if monotonic() < self._paused_until:
            raise TimeoutError("The memory is being left alone after a timeout")


class _Workers:
    """A pool of up to `most` threads, which start when needed and again after a fork.

    Unlike ThreadPoolExecutor's they are daemons: a hung server must not stop the process exiting.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._reset()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        if self._process != os.getpid():
            self._reset()
        future: Future[T] = Future()
        with self._lock:
            self._jobs.put((future, work))
            self._unfinished += 1
            if self._threads < min(self._unfinished, self._most):
                threading.Thread(target=self._serve, name="otel_reasoning memory", daemon=True).start()
                self._threads += 1
        return future

    def _serve(self) -> None:
        while True:
            try:
                _run(*self._jobs.get(timeout=_IDLE_SECONDS))
            except queue.Empty:
                with self._lock:
                    if self._jobs.empty():
                        self._threads -= 1
                        return
            else:
                with self._lock:
                    self._unfinished -= 1

    def _reset(self) -> None:
        self._jobs: _Jobs = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._threads = self._unfinished = 0
        self._process = os.getpid()


def _run(future: Future[T], work: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
