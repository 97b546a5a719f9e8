"""What every wire format shares in pairing tool calls with their results: the matching, and the placeholders.

Nothing is ever deleted. An unanswered call gets `NO_RESULT`, and a result with no call gets a call to `STAND_IN_NAME`
before it, since as user text it would gain the user's authority. Each placeholder says that it is one, and depends only
on what comes before it, so a growing conversation keeps its prefix.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

NO_RESULT = "[Placeholder: no result was recorded for this call. The call may have run.]"
STAND_IN_NAME = "placeholder_for_unrecorded_call"
_NO_NAME = "placeholder_for_unnamed_call"
NO_ANSWER = "[Placeholder: no answer was recorded.]"
"""The assistant's turn, for a host that takes no user message after a result."""
NO_QUESTION = "[Placeholder: the earlier messages are not available.]"
"""The user's turn, for a host that wants the user to speak first."""


class Half(NamedTuple):
    """A call or a result."""

    call_id: str
    is_call: bool
    place: int
    """Where it stands. The calls of one turn share a place."""


def match(halves: Sequence[Half]) -> dict[int, int]:
    """For each half that has a partner, by its index, the partner's index. `halves` are in the history's order.

    Servers reuse ids, so a result answers the latest turn with its id, whose calls with that id are answered in order.
    A result that stands before its call is matched only if no other call has the id.
    """
    partners: dict[int, int] = {}
    waiting: dict[str, deque[int]] = {}
    early: dict[str, int] = {}
    for index, (call_id, is_call, place) in enumerate(halves):
        calls = waiting.get(call_id)
        if is_call and calls and halves[calls[0]].place == place:
            calls.append(index)
        elif is_call:
            waiting[call_id] = deque([index])
        elif calls:
            call = calls.popleft()
            partners[index], partners[call] = call, index
        elif calls is None and call_id:
            early[call_id] = index
    uses = Counter(half.call_id for half in halves if half.is_call) if early else Counter()
    for call_id, index in early.items():
        if uses[call_id] == 1 and (calls := waiting[call_id]):
            partners[index], partners[calls[0]] = calls[0], index
    return partners


def plain_name(name: object) -> str:
    """A call's name as every host takes it."""
    return re.sub("[^A-Za-z0-9_-]", "_", name[:64]) if name and isinstance(name, str) else _NO_NAME


def spare_id(call_id: str, place: int) -> str:
    """An id that every host takes, for a half that has none, or a result whose id an earlier call has used."""
    digest = hashlib.sha256(ascii((call_id, place)).encode()).digest()
    return base64.b32encode(digest)[:9].decode()
