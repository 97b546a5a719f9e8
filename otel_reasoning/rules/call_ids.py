"""Giving tool calls the ids that a host accepts."""

from __future__ import annotations

import base64
import hashlib
import re
from collections import defaultdict, deque
from functools import lru_cache
from itertools import count

from . import names
from .names import Rules

ID_RULES = (
    names.DEMANDS_NINE_CHARACTER_IDS,
    names.DEMANDS_SHORT_IDS,
    names.DEMANDS_PLAIN_IDS,
    names.DEMANDS_UNIQUE_IDS,
)


class CallIds:
    """The ids of one history. Each depends only on those before it, so a growing conversation keeps its prefix."""

    def __init__(self, rules: Rules, longest: int = 40) -> None:
        """`longest` is what counts as short in this API."""
        self._pattern, self._length = _shape(rules, longest)
        self._unique = names.DEMANDS_UNIQUE_IDS in rules
        self._latest: dict[str, str] = {}
        self._taken: set[str] = set()
        self._attempts: defaultdict[str, count[int]] = defaultdict(count)
        self._in_message: set[str] = set()
        self._earlier_twins: dict[str, deque[str]] = {}

    def start_message(self) -> None:
        self._in_message.clear()

    def for_call(self, old: str) -> str:
        if not self._unique:
            return self._latest[old] if old in self._latest else self._assign(old)
        if old in self._in_message:
            self._earlier_twins.setdefault(old, deque()).append(self._latest[old])
        else:
            self._earlier_twins.pop(old, None)
            self._in_message.add(old)
        return self._assign(old)

    def for_result(self, old: str) -> str:
        """A result answers the latest message with its id. Calls that share one there are answered in order."""
        if twins := self._earlier_twins.get(old):
            return twins.popleft()
        return self._latest[old] if old in self._latest else self._assign(old)

    def _assign(self, old: str) -> str:
        new = old
        while new in self._taken or not self._pattern.fullmatch(new):
            digest = hashlib.sha512(f"{next(self._attempts[old])}:{old}".encode(errors="surrogatepass")).digest()
            new = base64.b64encode(digest).translate(None, b"+/=")[: self._length].decode()
        self._latest[old] = new
        self._taken.add(new)
        return new


@lru_cache(maxsize=64)
def _shape(rules: Rules, longest: int) -> tuple[re.Pattern[str], int]:
    """The ids that the host takes, and the length of one that we make for it."""
    if names.DEMANDS_NINE_CHARACTER_IDS in rules:
        return re.compile("[A-Za-z0-9]{9}"), 9
    character, least = ("[A-Za-z0-9_-]", 1) if names.DEMANDS_PLAIN_IDS in rules else (".", 0)
    most = longest if names.DEMANDS_SHORT_IDS in rules else ""
    return re.compile(f"{character}{{{least},{most}}}", re.DOTALL), 32
