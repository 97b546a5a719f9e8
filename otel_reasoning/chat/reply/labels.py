"""Tells a chunk with the wrong `object` from an event that is no part of the reply: a ping, a bill, a closing copy.

The SDK's helper skips both. The first must be relabelled or its text is lost; the second must not be, or the helper
takes its id and usage for the reply's, and adds its text again.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...jsontypes import Json
from .choice import ChoiceRepair
from .events import CHUNK, choices_of, part_of


class Labels:
    """Sorts one stream's events, knowing the choices so far."""

    def __init__(self, choices: Mapping[int, ChoiceRepair]) -> None:
        self._choices = choices
        self._usual: Any = CHUNK
        """The `object` of the first chunk, which some servers get wrong throughout."""

    def is_chunk(self, event: Json, *, has_usage: bool) -> bool:
        """Whether the event is part of the reply. `has_usage` says that the reply's usage has come."""
        label = event.get("object")
        is_chunk = label == CHUNK or self._is_mislabelled(event, label, has_usage)
        if is_chunk and not self._choices:
            self._usual = label
        return is_chunk

    def _is_mislabelled(self, event: Json, label: Any, has_usage: bool) -> bool:
        is_usual = label == self._usual
        if choices := choices_of(event):
            return any(_continues_a_reply(choice) and (is_usual or not self._is_copy(choice)) for choice in choices)
        return bool(self._choices and event.get("usage")) and (is_usual or not (label or has_usage))

    def _is_copy(self, choice: Json) -> bool:
        index, content = choice.get("index") or 0, part_of(choice).get("content")
        state = self._choices.get(index) if type(index) is int else None
        if state is None:
            return False
        return state.ending.reason is not None or (isinstance(content, str) and state.texts.is_repeated_by(content))


def _continues_a_reply(choice: Json) -> bool:
    """Whether a choice says something as a chunk's would. A whole `message` in place of a delta is a copy."""
    if "message" in choice and not isinstance(choice.get("delta"), dict):
        return False
    return bool(any(part_of(choice).values()) or choice.get("finish_reason"))
