"""`otel-reasoning serve`, which runs the proxy until it is told to stop."""

from __future__ import annotations

import argparse
import asyncio
import gc
import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from ..call import checked_settings
from .exporting import Exporting
from .terminal import BadInputError, counted

if TYPE_CHECKING:
    from ..proxy import Proxy

_SETTINGS = ("provider", "config", "memory", "mode", "enable", "disable", "save_refused")
# Young collections are far rarer than by default, and full ones about as frequent.
_GC_THRESHOLDS = (50_000, 1, 1)
_CLOCK = "%H:%M:%S"
_MAX_WAITING = 1000
_FLUSH_SECONDS = 2.0


class Lines:
    """Writes lines to a standard stream from a thread, since a server must never wait for whoever reads them.

    They are dropped while its pipe is full or closed.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._waiting: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write_all, name="otel-reasoning-lines", daemon=True)

    def __enter__(self) -> Lines:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._thread.join(_FLUSH_SECONDS)

    def print(self, line: str) -> None:
        self.write(f"{line}\n")

    def write(self, lines: str) -> None:
        """With this, it can be a log handler's stream."""
        if self._waiting.qsize() < _MAX_WAITING:
            self._waiting.put(lines)

    def _write_all(self) -> None:
        for lines in iter(self._waiting.get, None):
            # Not through the stream: stuck there, this thread would hold a lock that Python needs at exit.
            with suppress(OSError):
                os.write(self._stream.fileno(), lines.encode(errors="backslashreplace"))


def run(options: argparse.Namespace) -> int:
    try:
        from ..proxy import Proxy, Upstream

        upstream = Upstream(options.upstream)
    except ModuleNotFoundError as error:
        raise BadInputError(f"serve needs {error.name}. Install the extra otel-reasoning[serve].") from error
    except ValueError as error:
        raise BadInputError(str(error)) from error
    given = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    with (
        Lines(sys.stderr) as errors,
        Exporting("otel-reasoning-proxy") as exporting,
        Lines(sys.stdout) as lines,
        _logging_to(lines, errors),
    ):
        try:
            settings = checked_settings(**given, **exporting.providers)
        except (ImportError, TypeError, ValueError) as error:
            raise BadInputError(str(error)) from error
        asyncio.run(_serve(Proxy(upstream, settings), options, lines))
    return 0


@contextmanager
def _logging_to(lines: Lines, errors: Lines) -> Iterator[None]:
    """The line for each call with findings is the command's output. Warnings, anyone's, go with its errors."""
    warnings = logging.StreamHandler(errors)
    warnings.setLevel(logging.WARNING)
    logging.basicConfig(handlers=[warnings], format="%(asctime)s %(levelname)s %(message)s", datefmt=_CLOCK)
    output, logger = logging.StreamHandler(lines), logging.getLogger("otel_reasoning")
    output.setFormatter(logging.Formatter("%(asctime)s %(message)s", _CLOCK))
    output.addFilter(lambda record: record.levelno < logging.WARNING)
    level = logger.level
    logger.setLevel(level or logging.INFO)
    logger.addHandler(output)
    try:
        yield
    finally:
        logger.removeHandler(output)
        logger.setLevel(level)


async def _serve(proxy: Proxy, options: argparse.Namespace, lines: Lines) -> None:
    from ..proxy import Server

    signals = _stop_signals()
    async with proxy.upstream, Server(proxy) as server:
        try:
            port = await server.listen(options.host, options.port)
        except (OSError, UnicodeError) as error:
            raise BadInputError(f"Cannot listen on {options.host}, port {options.port}: {_reason(error)}") from error
        _allow_many_sockets()
        # What is loaded by now stays for good, so the collector need not look at it again.
        gc.freeze()
        # A long history is thousands of objects that die with their call, and need no collecting before that.
        gc.set_threshold(*_GC_THRESHOLDS)
        # While a thread repairs a large body, the event loop waits this long for its turn after each system call.
        sys.setswitchinterval(0.0005)
        lines.print(f"Base URL: {_base_url(options.host, port)}")
        lines.print(f"Upstream: {proxy.upstream.base_url} (mode {proxy.settings.mode})")
        await signals.get()
        if server.open_requests:
            lines.print(f"Waiting for {counted(server.open_requests, 'request')}. A second signal stops at once.")
        endings = [asyncio.ensure_future(server.drain()), asyncio.ensure_future(signals.get())]
        await asyncio.wait(endings, timeout=options.shutdown_timeout, return_when=asyncio.FIRST_COMPLETED)


def _stop_signals() -> asyncio.Queue[int]:
    loop, signals = asyncio.get_running_loop(), asyncio.Queue[int]()
    for number in (signal.SIGINT, signal.SIGTERM):
        # On Windows, Ctrl+C simply interrupts.
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, signals.put_nowait, number)
    return signals


def _allow_many_sockets() -> None:
    """Each stream takes two, and the usual soft limit on open files is 1,024, or 256 on macOS."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, 10_240) if hard == resource.RLIM_INFINITY else hard, hard)
        )


def _reason(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else "no such address"


def _base_url(host: str, port: int) -> str:
    from ..proxy import BASE_PATH

    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{BASE_PATH}"
