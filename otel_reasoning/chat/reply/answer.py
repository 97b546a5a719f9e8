"""Watches the answer go by without keeping it: is there one, does it leak markup, and what identifies it."""

from __future__ import annotations

from ...reasoning.leaks import Leaks
from ...reasoning.text import BATCH, AnswerDigest, is_words
from .expectations import Expectations
from .mentions import MARKUP


class Answer:
    """The text that one choice has delivered so far, which is read in batches."""

    def __init__(self, expected: Expectations) -> None:
        self._unread: list[str] = []
        self._digest = AnswerDigest()
        self._has_words = False
        self._leaks = Leaks(expected.asks_for, MARKUP)

    def add(self, text: str) -> None:
        self._unread.append(text)
        if len(self._unread) >= BATCH:
            self._read()

    def has_words(self) -> bool:
        self._read()
        return self._has_words

    def leaks_markup(self) -> bool:
        self._read()
        return self._leaks.found()

    def digest(self) -> bytes:
        self._read()
        return self._digest.value()

    def _read(self) -> None:
        if not self._unread:
            return
        fresh = "".join(self._unread)
        self._unread.clear()
        self._digest.add(fresh)
        self._has_words = self._has_words or is_words(fresh)
        self._leaks.add(fresh)
