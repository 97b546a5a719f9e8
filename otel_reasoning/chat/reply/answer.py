"""Watches the answer go by without keeping it: is there one, does it leak markup, and what identifies it."""

from __future__ import annotations

from ...reasoning.tags import CLOSING
from ...reasoning.text import BATCH, AnswerDigest, is_words
from .expectations import Expectations
from .mentions import MARKUP, OPENING_OF


class Answer:
    """The text that one choice has delivered so far, which is read in batches."""

    def __init__(self, expected: Expectations) -> None:
        self._expected = expected
        self._unread: list[str] = []
        self._tail = ""
        self._digest = AnswerDigest()
        self._has_words = self._leaked = False
        self._open_tags: set[str] = set()

    def add(self, text: str) -> None:
        self._unread.append(text)
        if len(self._unread) >= BATCH:
            self._read()

    def has_words(self) -> bool:
        self._read()
        return self._has_words

    def leaks_markup(self) -> bool:
        self._read()
        return self._leaked or bool(self._open_tags)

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
        text = self._tail + fresh
        for match in MARKUP.pattern.finditer(text):
            quoted = text[match.start() - 1 : match.start()] == "`"
            if match.end() > len(self._tail) and not quoted:
                self._see(match[0])
        self._tail = text[-MARKUP.longest :]

    def _see(self, markup: str) -> None:
        opening = OPENING_OF.get(markup, markup)
        if self._expected.asks_for(opening):
            return
        if markup in CLOSING:
            self._open_tags.add(markup)
        elif opening in self._open_tags:
            self._open_tags.remove(opening)
        else:
            self._leaked = True
