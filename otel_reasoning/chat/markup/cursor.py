"""What the markup parsers share: a position in a text, which only moves forward and so keeps them linear."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_SPACE = re.compile(r"\s*")
# The schema of each declared tool's parameters, by the tool's name.
Tools = Mapping[str, Any]

# The regular expression for a tool's name.
NAME = r'(?P<name>[^\s<>"]+)'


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

    def is_at(self, text: str) -> bool:
        """Whether exactly this comes next, with no white space before it."""
        return self._text.startswith(text, self._position)

    def at_end(self) -> bool:
        return self._after_space() == len(self._text)

    def _after_space(self) -> int:
        space = _SPACE.match(self._text, self._position)
        return space.end() if space else self._position


class RawCall(NamedTuple):
    """A call as the model wrote it, before anything in it is checked."""

    name: Any
    arguments: Any
    id: str | None = None


def unique(arguments: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    pairs = list(arguments)
    if len(by_name := dict(pairs)) < len(pairs):
        raise MarkupError("a parameter has two values")
    return by_name


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=unique)  # Models write line ends into strings as they are.
