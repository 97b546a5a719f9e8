"""Printing from a server, which must never wait for whoever reads its output."""

from __future__ import annotations

import os
import queue
import threading
from contextlib import suppress
from typing import TextIO

_MAX_WAITING = 1000
_FLUSH_SECONDS = 2.0


class Lines:
    """Writes lines to a standard stream from a thread. They are dropped while its pipe is full or closed."""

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
