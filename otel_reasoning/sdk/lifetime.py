"""Ends a call whose reply is still to be read when the SDK returns, however the caller is done with it."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..call import Call, driver
from . import finalizers

_closing: set[asyncio.Task[None]] = set()


class Lifetime:
    """Ends a call when its response is read, closed or dropped. Whoever reads does so inside `with lifetime`.

    It watches the HTTP response, since the `.stream()` helper closes that and never the stream. Only this one response
    object is touched, never the HTTP client, which frameworks share.
    """

    def __init__(self, call: Call, response: Any, *, is_async: bool) -> None:
        self.reader: object = None
        """The thread or task that is reading now. A close from there is the SDK's own, and the reader goes on."""
        self._call, self._response, self._is_async = call, response, is_async
        self._loop = _running_loop() if is_async else None
        # Under trio there is no such loop, and all tasks count as one.
        current_task = partial(asyncio.current_task, self._loop) if self._loop else lambda: True
        self.current_reader: Callable[[], object] = current_task if is_async else threading.get_ident
        self._context = contextvars.copy_context()
        self._replaced: dict[str, Any] = {}
        if is_async:
            self._patch("aclose", self._close_async)
        else:
            self._patch("close", self._close)

    def __enter__(self) -> Lifetime:
        self.reader = self.current_reader()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Ends the call on an error. A reader ends it inside the block, in case that is interrupted too."""
        if isinstance(error, GeneratorExit):
            self.abandon()
        elif error is not None:
            self.end(error)

    def owned_by(self, owner: object) -> None:
        """Has the call end when this object is dropped, in place of any earlier owner."""
        finalizers.when_dropped(owner, self.abandon)

    def on_body(self, see: Callable[[], None]) -> None:
        """Has `see` called when the caller has read the body of an unstreamed reply."""
        if self._is_async:
            self._patch("aread", partial(self._read_async, see))
        else:
            self._patch("read", partial(self._read, see))

    def end(self, error: BaseException | None = None) -> None:
        """Ends the call. It stops watching only then, so that an interrupt in between leaves a way to end it."""
        self._call.end(error)
        self._detach()

    def abandon(self) -> None:
        """Ends a call that the caller has dropped. This is the one ending that is safe in a finalizer."""
        self._call.end(run=self._end_elsewhere)
        self._detach()

    def _end_elsewhere(self, record: Callable[[], None]) -> None:
        if not self._response.is_closed:
            # Not closed now: the caller may have kept `stream.response`, to read it raw.
            self._response.otel_reasoning_closer = _CloseWhenCollected(self._response, self._loop, self._is_async)
        finalizers.run_elsewhere(partial(self._context.run, record))

    def _close(self, close: Callable[[], None]) -> None:
        try:
            close()
        finally:
            self._closed()

    async def _close_async(self, close: Callable[[], Any]) -> None:
        try:
            await close()
        finally:
            self._closed()

    def _closed(self) -> None:
        if self.reader is None or self.reader != self.current_reader():
            self.end()

    def _read(self, see: Callable[[], None], read: Callable[[], bytes]) -> bytes:
        with self:
            body = read()
            self._unpatch()
            see()
            driver.save(self._call)
            self.end()
            return body

    async def _read_async(self, see: Callable[[], None], read: Callable[[], Any]) -> Any:
        with self:
            body = await read()
            self._unpatch()
            see()
            await driver.save_async(self._call)
            self.end()
            return body

    def _patch(self, name: str, replacement: Callable[[Any], Any]) -> None:
        self._replaced[name] = vars(self._response).get(name)
        setattr(self._response, name, partial(replacement, getattr(self._response, name)))

    def _detach(self) -> None:
        finalizers.forget(self.abandon)
        self._unpatch()

    def _unpatch(self) -> None:
        replaced, self._replaced = self._replaced, {}
        for name, earlier in replaced.items():
            if earlier is None:
                vars(self._response).pop(name, None)
            else:
                setattr(self._response, name, earlier)


class _CloseWhenCollected:
    """Closes a response once collected. The SDK never frees the connection of a stream that is dropped unread."""

    def __init__(self, response: Any, loop: asyncio.AbstractEventLoop | None, is_async: bool) -> None:
        self._response, self._loop, self._is_async = response, loop, is_async
        self._process = os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __del__(self) -> None:
        # A forked child shares the connection, and the event loop's selector, with its parent.
        if self._response.is_closed or self._process != os.getpid():
            return
        if not self._is_async:
            finalizers.run_elsewhere(self._response.close)
        elif self._loop is not None:
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(_start_closing, self._response)


def _start_closing(response: Any) -> None:
    async def close() -> None:
        with suppress(Exception):
            await response.aclose()

    task = asyncio.ensure_future(close())
    _closing.add(task)
    task.add_done_callback(_closing.discard)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
