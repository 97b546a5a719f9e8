"""An input as lines of text, whatever its encoding and line ends."""

from __future__ import annotations

import codecs
import io
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from ..terminal import BadInputError, Progress, counted

STDIN = "-"
MAX_LENGTH = 128 * 1024 * 1024
"""Characters in one JSON document, one line of JSON Lines, or one captured stream."""
_BYTE_ORDER_MARK = "\ufeff"
# UTF-32's marks begin with UTF-16's. Without a mark, the zero bytes of the first ASCII characters tell.
_ENCODINGS = (
    (rb"\xff\xfe\x00\x00|[^\x00]\x00\x00\x00", "utf-32-le"),
    (rb"\x00\x00\xfe\xff|\x00\x00\x00[^\x00]", "utf-32-be"),
    (rb"\xff\xfe|[^\x00]\x00", "utf-16-le"),
    (rb"\xfe\xff|\x00[^\x00]", "utf-16-be"),
)
_UNDECODABLE = "\udfff"
codecs.register_error("otel_reasoning.mark", lambda error: (_UNDECODABLE, getattr(error, "end", 0)))


class Source:
    def __init__(self, name: str, file: BinaryIO, progress: Progress) -> None:
        self.name = name
        self.line_number = 0
        """Of the line that was handed out last."""
        self.has_mark = False
        head = file.read(4)
        self.encoding = next((encoding for pattern, encoding in _ENCODINGS if re.match(pattern, head)), "utf-8")
        # Marking bad bytes, where raising would do, lets the message name their line.
        rejoined = io.BufferedReader(_Rejoined(head, file))
        self._text = io.TextIOWrapper(rejoined, self.encoding, "otel_reasoning.mark", newline="")
        self._progress = progress
        self._ahead: deque[str] = deque()
        self._lines_read = 0

    def __iter__(self) -> Iterator[str]:
        while line := (self._ahead.popleft() if self._ahead else self._read_line()):
            self.line_number += 1
            yield line

    def first_line(self) -> str:
        """The first that is not blank. It is still to be handed out."""
        length = 0
        while line := self._read_line():
            self._ahead.append(line)
            if line.strip():
                return line
            self.check_length(length := length + len(line) + 64, self._lines_read)
        raise BadInputError(f"{self.name}: the file is empty")

    def with_the_rest(self, line: str) -> str:
        """The line that was handed out last and all after it, read in bulk so that a refusal is quick."""
        text = line + self._read(self._text.read, self.line_number).replace(f"\n{_BYTE_ORDER_MARK}", "\n")
        self.check_length(len(text), self.line_number)
        self._check_decoded(text, self.line_number)
        return text

    def bad(self, line: int, cause: str, column: int | None = None) -> BadInputError:
        return BadInputError(f"{self.name}: line {line}{f', column {column}' if column else ''}: {cause}")

    def check_length(self, length: int, line: int) -> None:
        if length > MAX_LENGTH:
            raise self.bad(line, f"too large: the limit for one document or line is {MAX_LENGTH:,} characters")

    def _read_line(self) -> str:
        self._lines_read += 1
        line = self._read(self._text.readline, self._lines_read)
        # Files that were concatenated have a mark in the middle too.
        if line.startswith(_BYTE_ORDER_MARK):
            self.has_mark |= self._lines_read == 1
            line = line[1:]
        self._check_decoded(line, self._lines_read)
        if self._lines_read % 256 == 0:
            self._progress.show(f"{self.name}: {counted(self._lines_read, 'line')}")
        return line

    def _read(self, read: Callable[[int], str], line: int) -> str:
        try:
            text = read(MAX_LENGTH + 1)
        except OSError as error:
            raise self.bad(line, f"cannot be read: {error.strerror}") from error
        self.check_length(len(text), line)
        return text

    def _check_decoded(self, text: str, first_line: int) -> None:
        if (at := text.find(_UNDECODABLE)) >= 0:
            line, column = place_of(at, text, first_line)
            cause = f"not valid {self.encoding.upper()}: the file is cut, is not text, or needs saving as UTF-8"
            raise self.bad(line, cause, column)


def line_ends(text: str, start: int, end: int) -> int:
    return text.count("\n", start, end) + text.count("\r", start, end) - text.count("\r\n", start, end)


def place_of(at: int, text: str, first_line: int) -> tuple[int, int]:
    """The line and column of an offset."""
    return first_line + line_ends(text, 0, at), at - max(text.rfind("\n", 0, at), text.rfind("\r", 0, at))


class _Rejoined(io.RawIOBase):
    """Gives back the bytes that were looked at. A pipe cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = head, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._head = self._head or self._rest.read(len(buffer)), b""
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(path: str, progress: Progress) -> Iterator[Source]:
    with ExitStack() as stack:
        try:
            if path == STDIN:
                source = Source("<stdin>", sys.stdin.buffer, progress)
            else:
                source = Source(path, stack.enter_context(open(path, "rb")), progress)
        except OSError as error:
            raise BadInputError(f"{path}: cannot be read: {error.strerror}") from error
        yield source
