"""Questions about one event of a stream, any field of which can hold any JSON value."""

from __future__ import annotations

from typing import Any

from ...jsontypes import Json
from ..messages import REASONING_FIELDS
from .fields import COPILOT_TEXT, OTHER_ANSWERS

CHUNK = "chat.completion.chunk"
_OUTPUT_FIELDS = ("content", *REASONING_FIELDS, COPILOT_TEXT, *OTHER_ANSWERS)


def choices_of(event: Json) -> list[Json]:
    choices = event.get("choices")
    return [choice for choice in choices if isinstance(choice, dict)] if isinstance(choices, list) else []


def part_of(choice: Json, field: str = "delta") -> Json:
    return part if isinstance(part := choice.get(field), dict) else {}


def has_output(event: Json, field: str = "delta") -> bool:
    """Whether it holds text, reasoning or a call, and not only a role."""
    return any(part_of(choice, field).get(name) for choice in choices_of(event) for name in _OUTPUT_FIELDS)


def with_empty_parts(event: Json) -> Json:
    """The event with the `choices` and `delta` that a caller's loop takes for granted."""
    choices = event.get("choices")
    if not isinstance(choices, list | None):
        return event
    return {**event, "choices": [_with_delta(choice) for choice in choices or ()]}


def _with_delta(choice: Any) -> Any:
    return {**choice, "delta": {}} if isinstance(choice, dict) and choice.get("delta") is None else choice
