"""Runs blocking work on other threads, so that the caller can stop waiting for it."""

from __future__ import annotations

import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
_Jobs = queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]]
_IDLE_SECONDS = 30


class Workers:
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
