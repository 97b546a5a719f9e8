"""A call whose reply is still to be read when the SDK returns: ends it once, however the caller is done with it."""

from __future__ import annotations

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..call import Call, driver
from . import finalizers

_closing: set[asyncio.Task[None]] = set()


class Lifetime:
    """Watches the HTTP response, since the `.stream()` helper closes that and never the stream.

    Only this one response object is touched, never the HTTP client, which frameworks share.
    """

    def __init__(self, call: Call, response: Any, *, is_async: bool) -> None:
        self.reader: object = None
        """The thread or task that is reading now. A close from there is the SDK's own, and the reader goes on."""
        self._call, self._response, self._is_async = call, response, is_async
        self._loop = _running_loop() if is_async else None
        self.whoever = _identify_reader(self._loop) if is_async else threading.get_ident
        self._context = contextvars.copy_context()
        self._replaced: dict[str, Any] = {}
        if is_async:
            self._patch("aclose", self._close_async)
        else:
            self._patch("close", self._close)

    def owned_by(self, owner: object) -> None:
        finalizers.when_dropped(owner, self.abandon)

    def on_body(self, see: Callable[[], None]) -> None:
        """For an unstreamed reply whose body the caller reads later."""
        if self._is_async:
            self._patch("aread", partial(self._read_async, see))
        else:
            self._patch("read", partial(self._read, see))

    def end(self, error: BaseException | None = None) -> None:
        self._detach()
        self._call.end(error)

    def abandon(self) -> None:
        """The caller dropped it. This is the one ending that is safe in a finalizer."""
        self._detach()
        self._call.end(run=self._end_elsewhere)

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
        if self.reader is None or self.reader != self.whoever():
            self.end()

    def _read(self, see: Callable[[], None], read: Callable[[], bytes]) -> bytes:
        self.reader = self.whoever()
        try:
            body = read()
            self._detach()
            see()
            driver.save(self._call)
        except BaseException as error:
            self.end(error)
            raise
        self.end()
        return body

    async def _read_async(self, see: Callable[[], None], read: Callable[[], Any]) -> Any:
        self.reader = self.whoever()
        try:
            body = await read()
            self._detach()
            see()
            await driver.save_async(self._call)
        except BaseException as error:
            self.end(error)
            raise
        self.end()
        return body

    def _patch(self, name: str, replacement: Callable[[Any], Any]) -> None:
        self._replaced[name] = vars(self._response).get(name)
        setattr(self._response, name, partial(replacement, getattr(self._response, name)))

    def _detach(self) -> None:
        finalizers.forget(self.abandon)
        replaced, self._replaced = self._replaced, {}
        for name, earlier in replaced.items():
            if earlier is None:
                vars(self._response).pop(name, None)
            else:
                setattr(self._response, name, earlier)


class _CloseWhenCollected:
    """The SDK never frees the connection of a stream that is dropped unread."""

    def __init__(self, response: Any, loop: asyncio.AbstractEventLoop | None, is_async: bool) -> None:
        self._response, self._loop, self._is_async = response, loop, is_async

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def __del__(self) -> None:
        if self._response.is_closed:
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


def _identify_reader(loop: asyncio.AbstractEventLoop | None) -> Callable[[], object]:
    """Under trio there is no such loop, and all tasks count as one."""
    return partial(asyncio.current_task, loop) if loop else lambda: True
