"""Finds fixed strings, such as tags, in text that may be cut in the middle of one."""

from __future__ import annotations

import re
from collections.abc import Iterable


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
