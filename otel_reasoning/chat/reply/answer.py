"""Watches the answer go by without keeping it: is there one, does it leak markup, and what identifies it."""

from __future__ import annotations

import re

from ...reasoning.tags import CLOSING
from ...reasoning.text import BATCH, AnswerDigest, is_words
from .expectations import Expectations

_SERVER_MARKUP = (
    "<|channel|>",
    "<|channel>",
    "<|message|>",
    "<|start|>",
    "<|python_tag|>",
    "<|tool_call",
    "<|START_THINKING|>",
    "<|END_THINKING|>",
    "<｜DSML｜",
    "<｜tool▁call",
    "<tool_call>",
    "</tool_call>",
    "<minimax:tool_call>",
    "<function=",
    "<function_calls>",
    "[TOOL_CALLS]",
)
_OPENING = {closing: opening for opening, closing in CLOSING.items()}
_ALL_MARKUP = (*CLOSING, *_OPENING, *_SERVER_MARKUP)
_MARKUP = re.compile("|".join(map(re.escape, _ALL_MARKUP)))
_OVERLAP = max(map(len, _ALL_MARKUP))


class Answer:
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
        for match in _MARKUP.finditer(text):
            quoted = text[match.start() - 1 : match.start()] == "`"
            if match.end() > len(self._tail) and not quoted:
                self._see(match[0])
        self._tail = text[-_OVERLAP:]

    def _see(self, markup: str) -> None:
        opening = _OPENING.get(markup, markup)
        if self._expected.asks_for(opening.replace("</", "<")):
            return
        if markup in CLOSING:
            self._open_tags.add(markup)
        elif opening in self._open_tags:
            self._open_tags.remove(opening)
        else:
            self._leaked = True
