"""Reads a file's JSON values, and writes them back in the same encoding and layout."""

from __future__ import annotations

import codecs
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ..terminal import BadInputError

STDIN = "-"
# Characters in one JSON document or one captured stream, and in one read.
MAX_LENGTH = 128 * 1024 * 1024
BLOCK = 16 * 1024
_DECODER = json.JSONDecoder()
# Files that were concatenated have byte-order marks in the middle too.
_NOT_SPACE = re.compile(r"[^\s\ufeff]|\Z")
Write = Callable[[str], object]


class Document(NamedTuple):
    """A JSON value, its text with the white space around it, and the line on which the value starts."""

    value: Any
    text: str
    line: int

    def rewritten(self, value: Any) -> str:
        """The text of another value, laid out like this one."""
        start, end = _skip_space(self.text), len(self.text) - _skip_space(self.text[::-1])
        body = self.text[start:end]
        indented = re.search(r"(\r\n|\r|\n)([ \t]*)", body)
        colon = ": " if re.match(r'[^"]*"(?:[^"\\]|\\.){0,200}": ', body) else ":"
        separators = (", " if colon == ": " and not indented else ",", colon)
        escapes = body.isascii() and "\\u" in body
        text = json.dumps(value, indent=indented[2] if indented else None, separators=separators, ensure_ascii=escapes)
        return self.text[:start] + (text.replace("\n", indented[1]) if indented else text) + self.text[end:]


class Source:
    """An input's text. Line ends and byte-order marks stay in it, so that `--fix` keeps them."""

    def __init__(self, file: Any) -> None:
        buffered = io.BufferedReader(file)  # Its `peek` waits for a slow pipe.
        head = buffered.peek()[:4]
        self.encoding = json.detect_encoding(head).removesuffix("-sig")
        if self.encoding in ("utf-16", "utf-32"):
            self.encoding += "-le" if head.startswith(codecs.BOM_LE) else "-be"
        self._file = io.TextIOWrapper(buffered, self.encoding, newline="")

    def read(self, length: int = 0) -> str:
        """A block, or that many characters, with the rest of the last line; nothing at the end of the input."""
        try:
            text = self._file.read(max(length, BLOCK)) + self._file.readline(MAX_LENGTH + 1)
        except UnicodeDecodeError as error:
            cause = "the file is cut, is not text, or needs saving as UTF-8"
            raise BadInputError(f"not valid {self.encoding.upper()}: {cause}") from error
        if len(text) > MAX_LENGTH:
            raise BadInputError(f"too large: the limit for one document or line is {MAX_LENGTH:,} characters")
        return text

    def documents(self, text: str) -> Iterator[Document]:
        """Yields the values in `text` and the rest of the input. Of JSON Lines it holds one block at a time."""
        start, line = 0, 1
        while True:
            begin = _skip_space(text, start)
            try:
                value, end = _DECODER.raw_decode(text, begin)
            except json.JSONDecodeError as error:
                if _skip_space(text, error.pos) < len(text) or not (rest := self.read(MAX_LENGTH)):
                    raise _not_json(error, start, line) from error
                text += rest
                continue
            while (end := _skip_space(text, end)) == len(text) and (more := self.read(end - start)):
                text, start, begin, end = text[start:] + more, 0, begin - start, end - start
            yield (document := Document(value, text[start:end], line + _line_ends(text[start:begin])))
            if end == len(text):
                return
            start, line = end, line + _line_ends(document.text)


def _not_json(error: json.JSONDecodeError, start: int, line: int) -> BadInputError:
    """Explains an error in the document that starts at that offset and line."""
    text, begin = error.doc, _skip_space(error.doc, start)
    if begin == len(text):
        return BadInputError("the file is empty")
    if _skip_space(text, error.pos) == len(text) or error.msg.startswith("Unterminated"):
        cause = "the JSON stops before it is complete; is the file cut?"
    elif error.pos == begin:
        cause = "this is not JSON, JSON Lines or a captured stream"
    else:
        cause = f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
    before = text[: min(error.pos, len(text.rstrip()))]
    column = len(before) - max(map(before.rfind, "\r\n\ufeff"))
    return BadInputError(f"line {line + _line_ends(before[start:])}, column {column}: {cause}")


def _skip_space(text: str, start: int = 0) -> int:
    return next(_NOT_SPACE.finditer(text, start)).start()


def _line_ends(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


@contextmanager
def replacing(path: str, encoding: str) -> Iterator[Write]:
    """Yields a function that writes text to a file, which appears only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if path == STDIN or (os.path.exists(target) and not os.path.isfile(target)):
        raise BadInputError(f"--fix needs the path of a regular file, not {path}")
    with TemporaryDirectory(dir=target.parent, prefix=".") as folder:
        draft = Path(folder, "draft")
        # Half of a surrogate pair can only be inside a JSON string, where its escape is what the input had.
        with draft.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file.write
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
