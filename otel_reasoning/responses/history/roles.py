"""Repairs to roles and their order. A server of this API often renders a chat template, or relays to a chat host."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from ... import kinds, pairing
from ...jsontypes import ABSENT, Json
from ...rules import names
from ...rules.names import Rules
from ..items import type_of
from .draft import Draft

_SYSTEM_ROLES = ("system", "developer")


def rename_developer_role(draft: Draft) -> None:
    """Few hosts know OpenAI's newer name for the system role."""
    found = [index for index, item in enumerate(draft.items) if _role_of(item) == "developer"]
    draft.edit({at: ({**draft.items[at], "role": "system"},) for at in found if draft.report(kinds.RENAMED_ROLE, at)})


def join_system_prompt(draft: Draft) -> None:
    """Some hosts take system messages anywhere, but only one at the start."""
    items = draft.items
    leading = list(takewhile(lambda item: _is_instruction(item) and item["role"] == items[0]["role"], items))
    if joined := [index for index in range(1, len(leading)) if draft.report(kinds.JOINED_MESSAGES, index)]:
        draft.edit({0: (_joined(leading),), **dict.fromkeys(joined, ())})


def join_system_messages(draft: Draft, rules: Rules, instructions: object) -> None:
    """Some templates take one system message in all, at the start, and the request's `instructions` count as one."""
    if names.DEMANDS_ONE_SYSTEM_MESSAGE not in rules or kinds.JOINED_MESSAGES in draft.off:
        return
    found = {index: item for index, item in enumerate(draft.items) if _is_instruction(item)}
    own = [{"role": "system", "content": instructions}] if instructions and isinstance(instructions, str) else []
    if not found or (list(found) == [0] and not own):
        return
    for rank, index in enumerate(found):
        if index or own:
            draft.report(kinds.JOINED_MESSAGES, index, lossy=index != rank)
    others = [(index, item) for index, item in enumerate(draft.items) if index not in found]
    draft.rearrange([(min(found), _joined([*own, *found.values()])), *others])
    if own:
        draft.fields["instructions"] = ABSENT


def pad_turns(draft: Draft, rules: Rules) -> None:
    """A trimmed input may begin with the model's turn, and a stopped one may have the user speak after a result."""
    items, padding = draft.items, {}
    if names.DEMANDS_USER_FIRST in rules and draft.steps:
        first = draft.steps[0].indexes[0]
        # A compaction or a reference may stand for the user's message.
        may_ask = type_of(items[first]) in ("compaction", "item_reference")
        if not may_ask and all(_role_of(item) in _SYSTEM_ROLES for item in items[:first]):
            padding[first] = {"role": "user", "content": pairing.NO_QUESTION}
    for index in range(1, len(items)) if names.REFUSES_USER_AFTER_RESULT in rules else ():
        if _role_of(items[index]) == "user" and type_of(items[index - 1]).endswith("_output"):
            padding[index] = {"role": "assistant", "content": pairing.NO_ANSWER}
    draft.edit({at: (turn, items[at]) for at, turn in padding.items() if draft.report(kinds.PADDED_TURN, at)})


def _role_of(item: Any) -> object:
    return item.get("role") if type_of(item) == "message" else None


def _is_instruction(item: Any) -> bool:
    """Whether it is a system or developer message, with no field that joining could lose."""
    if _role_of(item) not in _SYSTEM_ROLES:
        return False
    return isinstance(item.get("content"), str | list) and item.keys() <= {"type", "role", "content", "id", "status"}


def _joined(messages: list[Json]) -> Json:
    contents = [message["content"] for message in messages]
    if all(isinstance(content, str) for content in contents):
        return {**messages[0], "content": "\n\n".join(contents)}
    lists = ([{"type": "input_text", "text": each}] if isinstance(each, str) else each for each in contents)
    return {**messages[0], "content": [part for parts in lists for part in parts]}
