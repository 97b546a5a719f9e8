"""A position in a text that only moves forward, which keeps the markup parsers linear."""

from __future__ import annotations

import json
import re
from typing import Any

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


class MarkupError(ValueError):
    """The text is not what the family's markup has at this point."""


class Cursor:
    """Reads a text token by token. Tokens are regular expressions, and white space before one is skipped."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def accept(self, token: str) -> re.Match[str] | None:
        """Moves past the token if it comes next, and otherwise stays where it is."""
        match = re.compile(token).match(self._text, self._after_space())
        if match:
            self._position = match.end()
        return match

    def expect(self, token: str) -> re.Match[str]:
        if match := self.accept(token):
            return match
        raise MarkupError(f"expected {token}")

    def text_before(self, token: str) -> str:
        """Returns the exact text up to the token's next occurrence, and stops in front of it."""
        match = re.compile(token).search(self._text, self._position)
        if not match:
            raise MarkupError(f"expected {token}")
        start, self._position = self._position, match.start()
        return self._text[start : self._position]

    def json(self) -> Any:
        value, self._position = _DECODER.raw_decode(self._text, self._after_space())
        return value

    def at_end(self) -> bool:
        return self._after_space() == len(self._text)

    def _after_space(self) -> int:
        space = _SPACE.match(self._text, self._position)
        return space.end() if space else self._position
