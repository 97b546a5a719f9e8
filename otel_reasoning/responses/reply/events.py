"""The shapes of the stream's events, as OpenAI sends them."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...jsontypes import Json

CREATED = "response.created"
FIRST_EVENTS = frozenset({CREATED, "response.queued", "response.in_progress"})
LAST_EVENTS = frozenset({"response.completed", "response.incomplete", "response.failed"})
ITEM_ADDED = "response.output_item.added"
ITEM_DONE = "response.output_item.done"
PART_ADDED = "response.content_part.added"
PART_DONE = "response.content_part.done"


class Subject(NamedTuple):
    """What an event is about."""

    item_type: str
    part_type: str = ""


_TEXT, _REFUSAL = Subject("message", "output_text"), Subject("message", "refusal")
_REASONING, _SUMMARY = Subject("reasoning", "reasoning_text"), Subject("reasoning", "summary_text")
_BY_PART_TYPE = {subject.part_type: subject for subject in (_TEXT, _REFUSAL, _REASONING)}
_BY_FAMILY = {
    "output_text": _TEXT,
    "output_text.annotation": _TEXT,
    "refusal": _REFUSAL,
    "reasoning_text": _REASONING,
    "reasoning_part": _REASONING,
    "reasoning_summary_text": _SUMMARY,
    "reasoning_summary_part": _SUMMARY,
    "function_call_arguments": Subject("function_call"),
    "custom_tool_call_input": Subject("custom_tool_call"),
}
_BY_NAME = {
    f"response.{family}.{phase}": subject
    for family, subject in _BY_FAMILY.items()
    for phase in ("added", "delta", "done")
}
_APPENDED_TO: dict[str, tuple[str, type]] = {
    "message": ("content", list),
    "reasoning": ("summary", list),
    "function_call": ("arguments", str),
    "custom_tool_call": ("input", str),
    "output_text": ("text", str),
    "refusal": ("refusal", str),
}
TEXT_OF = {
    _TEXT: ("output_text", "text"),
    _REFUSAL: ("refusal", "refusal"),
    _REASONING: ("reasoning_text", "text"),
    _SUMMARY: ("reasoning_summary_text", "text"),
    Subject("function_call"): ("function_call_arguments", "arguments"),
    Subject("custom_tool_call"): ("custom_tool_call_input", "input"),
}
"""The family of the events that carry a subject's text, and the field that holds the whole of it."""
STREAMED_TYPES = frozenset(subject.item_type for subject in _BY_FAMILY.values())
"""The items whose content comes in deltas."""


def subject_of(name: str, event: Json) -> Subject | None:
    """None for the events that no repair concerns, such as a hosted tool's progress."""
    subject = _BY_NAME.get(name)
    if subject is None and name in (PART_ADDED, PART_DONE) and isinstance(part := event.get("part"), dict):
        return _BY_PART_TYPE.get(str(part.get("type")))
    return subject


def ready_for_deltas(holder: Json) -> Json:
    """An item or a part with the list or string that clients append to: the same object if it has it."""
    field, empty = _APPENDED_TO.get(str(holder.get("type")), ("", str))
    return {**holder, field: empty()} if field and holder.get(field) is None else holder


def blank_item(item_type: str, item_id: Any) -> Json:
    role = {"role": "assistant", "status": "in_progress"} if item_type == "message" else {}
    return ready_for_deltas({"type": item_type, **({"id": item_id} if item_id else {}), **role})


def blank_part(part_type: str) -> Json:
    return ready_for_deltas({"type": part_type, **({"annotations": []} if part_type == "output_text" else {})})


def event_before(event: Json, name: str, **fields: Any) -> Json:
    """An event that the server left out. It shares the next one's sequence number, so that no other need change."""
    numbered = {"sequence_number": event["sequence_number"]} if "sequence_number" in event else {}
    return {"type": name, **fields, **numbered}
