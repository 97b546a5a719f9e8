"""Writing to a person's terminal."""

from __future__ import annotations

import sys
import time


class BadInputError(Exception):
    """Its message is shown to the user in place of a traceback."""


def safe(text: str) -> str:
    """Text from a file or a provider, with control characters spelled out so that the terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def shortened(text: str, most: int) -> str:
    return safe(text if len(text) <= most else f"{text[: most - 3]}...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def complain(message: str) -> None:
    print(f"otel-reasoning: {safe(message)}", file=sys.stderr)


class Progress:
    """One line on standard error that is rewritten in place. A log gets a line every `log_every` seconds, or none."""

    def __init__(self, *, log_every: float | None = None) -> None:
        self._on_terminal = sys.stderr.isatty()
        self._interval = 0.2 if self._on_terminal else log_every
        self._shown_at: float | None = None
        self._visible = False

    def show(self, text: str) -> None:
        now = time.monotonic()
        if self._interval is None or (self._shown_at is not None and now - self._shown_at < self._interval):
            return
        self._shown_at, self._visible = now, self._on_terminal
        sys.stderr.write(f"\r{safe(text)}\x1b[K" if self._on_terminal else f"{safe(text)}\n")
        sys.stderr.flush()

    def clear(self) -> None:
        if self._visible:
            self._visible = False
            sys.stderr.write("\r\x1b[K")
            sys.stderr.flush()
