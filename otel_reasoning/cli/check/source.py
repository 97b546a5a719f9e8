"""The files that `check` reads and writes."""

from __future__ import annotations

import codecs
import io
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..terminal import BadInputError, Progress, counted

STDIN = "-"
# Characters in one JSON document or one captured stream, and in one read.
MAX_LENGTH = 128 * 1024 * 1024
BLOCK = 16 * 1024
# Marking bad bytes, where raising would do, lets the message name their line.
_UNDECODABLE = "\udfff"
codecs.register_error("otel_reasoning.mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))


class Source:
    """An input, as blocks of whole lines. Line ends and byte-order marks stay in the text, so `--fix` keeps them."""

    def __init__(self, name: str, file: Any, progress: Progress) -> None:
        self.name = name
        buffered = io.BufferedReader(file)  # Its `peek` waits for a slow pipe.
        head = buffered.peek()[:4]
        self.encoding = json.detect_encoding(head).removesuffix("-sig")
        if self.encoding in ("utf-16", "utf-32"):
            self.encoding += "-le" if head.startswith(codecs.BOM_LE) else "-be"
        self._file = io.TextIOWrapper(buffered, self.encoding, "otel_reasoning.mark", newline="")
        self._progress = progress
        self._line = 1

    def read(self, length: int = 0) -> str:
        """A block, or that many characters, with the rest of the last line; nothing at the end of the input."""
        length = max(length, BLOCK)
        with _explaining(f"{self.name}: cannot be read"):
            text = self._file.read(length) + self._file.readline(MAX_LENGTH + 1)
        if (at := text.find(_UNDECODABLE)) >= 0:
            cause = f"not valid {self.encoding.upper()}: the file is cut, is not text, or needs saving as UTF-8"
            raise self.bad(self._line, cause, text[:at])
        self.check_length(len(text), self._line)
        self._line += line_ends(text)
        if len(text) >= length:
            self._progress.show(f"{self.name}: {counted(self._line - 1, 'line')}")
        return text

    def with_the_rest(self, text: str, line: int) -> str:
        """Adds all that is unread to a text that begins on that line."""
        blocks, length = [text], len(text)
        while block := self.read(64 * BLOCK):
            blocks.append(block)
            self.check_length(length := length + len(block), line)
        return "".join(blocks)

    def check_length(self, length: int, line: int) -> None:
        if length > MAX_LENGTH:
            raise self.bad(line, f"too large: the limit for one document or line is {MAX_LENGTH:,} characters")

    def bad(self, line: int, cause: str, after: str | None = None) -> BadInputError:
        """The error for a fault on a line, or just after some text that begins on that line."""
        place = f"line {line}"
        if after is not None:
            column = len(after) - max(map(after.rfind, "\r\n\ufeff"))
            place = f"line {line + line_ends(after)}, column {column}"
        return BadInputError(f"{self.name}: {place}: {cause}")


def line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


@contextmanager
def opened(path: str, progress: Progress) -> Iterator[Source]:
    if path == STDIN and (sys.stdin is None or sys.stdin.closed):
        raise BadInputError("<stdin>: cannot be read: it is closed")
    name = "<stdin>" if path == STDIN else path
    with _explaining(f"{name}: cannot be read"), sys.stdin.buffer if path == STDIN else open(path, "rb") as file:
        yield Source(name, file, progress)


@contextmanager
def replacing(path: str, encoding: str) -> Iterator[Callable[[str], object]]:
    """Yields a function that writes text to a file, which appears only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if path == STDIN or (os.path.exists(target) and not os.path.isfile(target)):
        raise BadInputError(f"{path}: --fix needs the path of a regular file")
    draft = target.with_name(f".otel-reasoning-{os.urandom(8).hex()}")
    with _explaining(f"{path}: cannot be written"):
        try:
            # Half of a surrogate pair can only be inside a JSON string, where its escape is what the input had.
            with draft.open("x", encoding=encoding, errors="backslashreplace", newline="") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file.write
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def _explaining(failure: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # That is standard output's, and not the file's.
        raise
    except OSError as error:
        raise BadInputError(f"{failure}: {error.strerror}") from error
