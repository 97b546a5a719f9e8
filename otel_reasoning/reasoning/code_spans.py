"""Follows Markdown as it streams by, to tell whether the next character is inside code."""

from __future__ import annotations

import re

INDENTS = ("    ", "\t")
"""What makes a line code."""
_TOKEN = re.compile(r"`+|~+|\n")
_FENCE = 3
_LONGEST_RUN = 32
_LINE_START = 80


class CodeSpans:
    """Knows fenced blocks, inline spans, and indented or quoted lines. In doubt it says code, where nothing runs."""

    def __init__(self) -> None:
        self._opener = ""
        """The run of backticks or tildes that opened the current code."""
        self._opened_on_this_line = False
        self._line = ""
        """The start of the current line."""
        self._run = ""
        """Backticks or tildes that ended the last text, and may go on in the next."""

    def add(self, text: str) -> None:
        text, self._run = self._run + text, ""
        at = 0
        for token in _TOKEN.finditer(text):
            self._extend_line(text[at : token.start()])
            at = token.end()
            if token[0] == "\n":
                self._end_line()
            elif at == len(text):
                self._run = token[0][:_LONGEST_RUN]
            else:
                self._see_run(token[0][:_LONGEST_RUN])
        self._extend_line(text[at:])

    def is_inside(self) -> bool:
        """Whether a character that is no backtick or tilde would be code, if it came next."""
        if self._run:
            self._see_run(self._run)
            self._run = ""
        return bool(self._opener) or self._line.startswith((*INDENTS, "> "))

    def _see_run(self, run: str) -> None:
        if not self._opener:
            if run[0] == "`" or len(run) >= _FENCE:
                self._opener, self._opened_on_this_line = run, True
        elif run == self._opener if self._opened_on_this_line else self._closes_fence(run):
            self._opener = ""
        self._extend_line(run)

    def _closes_fence(self, run: str) -> bool:
        return run.startswith(self._opener) and not self._line.strip()

    def _extend_line(self, text: str) -> None:
        self._line += text[: _LINE_START - len(self._line)]

    def _end_line(self) -> None:
        self._line, self._opened_on_this_line = "", False
        if len(self._opener) < _FENCE:
            self._opener = ""
