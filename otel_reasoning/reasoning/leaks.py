"""Markup that a server should have parsed and has left in an answer, and whether the caller asked for it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from .channels import GEMMA, GEMMA_CLOSING, HARMONY
from .markers import Markers
from .tags import CLOSING, ORDINARY_WORDS

PROMPT_ROLES = ("system", "developer", "user")
"""The roles whose messages can ask for markup."""
_OPENING_OF = {
    **{closing: opening for opening, closing in CLOSING.items()},
    GEMMA_CLOSING: GEMMA,
    "</tool_call>": "<tool_call>",
}
MARKUP = Markers(
    (
        *_OPENING_OF,
        *_OPENING_OF.values(),
        HARMONY,
        "<|message|>",
        "<|start|>",
        "<|python_tag|>",
        "<|tool_call",
        "<|START_THINKING|>",
        "<|END_THINKING|>",
        "<｜DSML｜",
        "<｜tool▁call",
        "<minimax:tool_call>",
        "<function=",
        "<function_calls>",
        "[TOOL_CALLS]",
    )
)
# Only Latin letters make a longer word: Chinese puts no space around one, and Korean adds particles to it.
_WORDS = {tag: re.compile(rf"{word}(?<![a-z]{word})s?(?![a-z])") for tag, word in ORDINARY_WORDS.items()}


def opening_for(markup: str) -> str:
    """The opening that goes with a closing tag. Any other markup is its own."""
    return _OPENING_OF.get(markup, markup)


def shown_in(prompt: str, markup: Markers = MARKUP) -> set[str]:
    """The markup that a prompt shows, by its opening. For a tag that is an ordinary word, the word is enough."""
    lowered = prompt.lower()
    return {*map(opening_for, markup.pattern.findall(prompt)), *(tag for tag in _WORDS if _WORDS[tag].search(lowered))}


def is_among(markup: str, shown: Iterable[str]) -> bool:
    """Whether a request has shown this markup, a part of it, or more of it."""
    return any(markup in each or each in markup for each in shown)


class Leaks:
    """Looks for markup in an answer, a piece at a time. A pair of think tags, or markup after a backtick, is none."""

    def __init__(self, asks_for: Callable[[str], bool], markup: Markers = MARKUP) -> None:
        self._asks_for, self._markup = asks_for, markup
        self._tail = ""
        self._leaked = False
        self._open_tags: set[str] = set()

    def add(self, piece: str) -> None:
        text = self._tail + piece
        for match in self._markup.pattern.finditer(text):
            quoted = text[match.start() - 1 : match.start()] == "`"
            if match.end() > len(self._tail) and not quoted:
                self._see(match[0])
        self._tail = text[-self._markup.longest :]

    def found(self) -> bool:
        return self._leaked or bool(self._open_tags)

    def _see(self, markup: str) -> None:
        opening = opening_for(markup)
        if self._asks_for(opening):
            return
        if markup in CLOSING:
            self._open_tags.add(markup)
        elif opening in self._open_tags:
            self._open_tags.remove(opening)
        else:
            self._leaked = True
