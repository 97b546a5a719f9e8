"""Runs work when an object is dropped.

A finalizer can run inside any allocation, also one made under the metrics SDK's lock, or the connection pool's.
Taking that lock again would never return, so the work is done on another thread.
"""

from __future__ import annotations

import _thread
import atexit
import os
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache

from ..call.internal_errors import raise_if_interrupt

_PATIENCE_SECONDS = 0.1
_pending: deque[Callable[[], object]] = deque()
_draining = _thread.allocate_lock()
_watched: dict[Callable[[], object], weakref.ref[object]] = {}


def when_dropped(owner: object, callback: Callable[[], object]) -> None:
    """Has the callback called when this owner, and no earlier one, is dropped, or else at exit.

    The callback must not keep the owner alive.
    """
    _register_exit()
    _watched[callback] = weakref.ref(owner, lambda _: _fire(callback))


def forget(callback: Callable[[], object]) -> None:
    _watched.pop(callback, None)


def run_elsewhere(work: Callable[[], object]) -> None:
    """Does the work on another thread. It is normally done on return, unless it waits for a lock that we hold."""
    _pending.append(work)
    done = _thread.allocate_lock()
    done.acquire()
    if not _draining.acquire(blocking=False):
        return
    try:
        # `threading.Thread.start` takes locks of its own.
        _thread.start_new_thread(_drain, (done,))
    except RuntimeError:
        _draining.release()
        return
    # Under gevent a finalizer may not wait at all.
    try:
        done.acquire(timeout=_PATIENCE_SECONDS)
    except Exception as error:
        raise_if_interrupt(error)


def _fire(callback: Callable[[], object]) -> None:
    if _watched.pop(callback, None) is not None:
        callback()


def _drain(done: _thread.LockType) -> None:
    while True:
        _run_pending()
        _draining.release()
        if not _pending or not _draining.acquire(blocking=False):
            break
    done.release()


def _run_pending() -> None:
    while _pending:
        with suppress(Exception):
            _pending.popleft()()


@cache
def _register_exit() -> None:
    """Registers the exit handler late, so that it runs before those that shut the telemetry providers down."""
    atexit.register(_at_exit)


def _at_exit() -> None:
    # While we hold this, no thread is started, and the work stays queued for this one.
    held = _draining.acquire(timeout=1)
    for callback in list(_watched):
        _fire(callback)
    _run_pending()
    if held:
        _draining.release()


def _after_fork() -> None:
    """Forgets the parent's calls, which are the parent's to end."""
    global _draining
    _draining = _thread.allocate_lock()
    _pending.clear()
    _watched.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
