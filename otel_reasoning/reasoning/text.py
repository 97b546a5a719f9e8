"""Text that arrives in many small pieces."""

from __future__ import annotations

import hashlib

BATCH = 256
_SPACE = b" \t\r\n"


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
