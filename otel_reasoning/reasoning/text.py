"""Text that arrives in many small pieces, and may be cut anywhere."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable

BATCH = 256
_SPACE = b" \t\r\n"
_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*("|\\?\Z)', re.DOTALL)
_ESCAPE_OR_CONTROL = re.compile(r"\\.|([\x00-\x1f])", re.DOTALL)


def utf8(text: str) -> bytes:
    """JSON can carry half of a surrogate pair, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")


def is_words(value: object) -> bool:
    return isinstance(value, str) and bool(value) and not value.isspace()


class TextBuffer:
    """Joins pieces in batches: a list of every piece would cost ten times the text."""

    __slots__ = ("_batches", "_pieces")

    def __init__(self) -> None:
        self._batches: list[str] = []
        self._pieces: list[str] = []

    def add(self, text: str) -> None:
        self._pieces.append(text)
        if len(self._pieces) >= BATCH:
            self._batches.append("".join(self._pieces))
            self._pieces.clear()

    def text(self) -> str:
        self._batches = ["".join(self._batches + self._pieces)]
        self._pieces.clear()
        return self._batches[0]


class AnswerDigest:
    """Identifies an answer without keeping it. White space is ignored, since frameworks trim and re-join text."""

    __slots__ = ("_hash",)

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, text: str) -> None:
        self._hash.update(utf8(text).translate(None, _SPACE))

    def value(self) -> bytes:
        return self._hash.digest()


def digest_of_answer(text: str) -> bytes:
    """What an AnswerDigest of the whole text gives."""
    return hashlib.sha256(utf8(text).translate(None, _SPACE)).digest()


class ControlEscapes:
    """Escapes the raw control characters in the strings of some JSON."""

    def __init__(self) -> None:
        self._open = ""
        """A quote if the last piece ended in a string, with a backslash if it ended in an escape."""

    def add(self, text: str) -> str:
        start, self._open = self._open, ""
        return _JSON_STRING.sub(self._escaped, start + text)[len(start) :]

    def _escaped(self, string: re.Match[str]) -> str:
        self._open = "" if string[1] == '"' else '"' + string[1]
        if string[0].isprintable():
            return string[0]
        return _ESCAPE_OR_CONTROL.sub(lambda found: json.dumps(found[1])[1:-1] if found[1] else found[0], string[0])


class Markers:
    """A set of strings to look for. Where one begins with another, the longer wins."""

    def __init__(self, markers: Iterable[str]) -> None:
        self.all = ordered = sorted(set(markers), key=len, reverse=True)
        self.longest = len(ordered[0])
        self.pattern = re.compile("|".join(map(re.escape, ordered)))
        self.first_character = re.compile("|".join({re.escape(marker[0]) for marker in ordered}))
        self._partial = frozenset(marker[:length] for marker in ordered for length in range(1, len(marker)))

    def start_of_partial(self, text: str, start: int = 0) -> int:
        """Where the end of the text may be the beginning of a marker; the text's length if it cannot be."""
        for found in self.first_character.finditer(text, max(start, len(text) - self.longest)):
            if text[found.start() :] in self._partial:
                return found.start()
        return len(text)
