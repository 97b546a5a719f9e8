"""Giving tool calls the ids that a host accepts."""

from __future__ import annotations

import base64
import hashlib
import re
from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import Any

from ... import kinds
from ...reasoning.text import utf8
from ...rules import names
from ...rules.names import Rules
from .draft import Draft

_ID_RULES = (
    names.DEMANDS_NINE_CHARACTER_IDS,
    names.DEMANDS_SHORT_IDS,
    names.DEMANDS_PLAIN_IDS,
    names.DEMANDS_UNIQUE_IDS,
)


def rewrite_call_ids(draft: Draft) -> None:
    """Some hosts refuse ids that were minted elsewhere. Others keep a signature in the id, so it stays for them."""
    if draft.rules.isdisjoint(_ID_RULES) or kinds.REWRITTEN_TOOL_CALL_ID in draft.off:
        return
    ids = _Ids(draft.rules)
    for entry in draft.entries:
        message = entry.message
        if entry.is_result:
            message = _with_id(message, "tool_call_id", ids.for_result)
        elif entry.is_assistant and isinstance(own := message.get("tool_calls"), list):
            ids.start_message()
            calls = [_with_id(call, "id", ids.for_call) for call in own]
            message = {**message, "tool_calls": calls} if calls != own else message
        if message is not entry.message:
            draft.report(kinds.REWRITTEN_TOOL_CALL_ID, entry)
            entry.message = message


def _with_id(holder: Any, field: str, fit: Callable[[str], str]) -> Any:
    old = holder.get(field) if isinstance(holder, dict) else None
    return holder if not isinstance(old, str) or (new := fit(old)) == old else {**holder, field: new}


class _Ids:
    """The ids of one history. Each depends only on those before it, so a growing conversation keeps its prefix."""

    def __init__(self, rules: Rules) -> None:
        self._pattern, self._length = _shape(rules)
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
            return self._latest.get(old) or self._assign(old)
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
            digest = hashlib.sha512(utf8(f"{next(self._attempts[old])}:{old}")).digest()
            new = base64.b64encode(digest).translate(None, b"+/=")[: self._length].decode()
        self._latest[old] = new
        self._taken.add(new)
        return new


@lru_cache(maxsize=64)
def _shape(rules: Rules) -> tuple[re.Pattern[str], int]:
    """The ids that the host takes, and the length of one that we make for it."""
    if names.DEMANDS_NINE_CHARACTER_IDS in rules:
        return re.compile("[A-Za-z0-9]{9}"), 9
    character, least = ("[A-Za-z0-9_-]", 1) if names.DEMANDS_PLAIN_IDS in rules else (".", 0)
    most = 40 if names.DEMANDS_SHORT_IDS in rules else ""
    return re.compile(f"{character}{{{least},{most}}}", re.DOTALL), 32
