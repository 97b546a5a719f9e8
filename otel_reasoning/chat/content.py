"""A chat call's messages, as the conventions' parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..conventions import names
from ..conventions.attributes import Attributes
from ..conventions.content import MAX_PART_LENGTH, MAX_PARTS, Message, input_attributes, output_attributes
from ..jsontypes import Json
from ..reasoning.details import text_of_details
from .accumulate import Accumulator
from .messages import blocks_of, calls_of, name_and_arguments, text_of, text_of_blocks

_CAPTURED_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "content", "refusal", "tool_calls")
# A list is measured with its punctuation, which is most of a streamed fragment.
_MAX_LIST_LENGTH = 64 * MAX_PART_LENGTH


class ChatContent:
    """The `Content` of a chat call. Each field has its own limit, so long reasoning does not crowd the answer out."""

    def __init__(self) -> None:
        self._input: Attributes = {}
        self._reply = Accumulator()
        self._lengths: Counter[tuple[int, str]] = Counter()
        self._truncated = False

    def see_history(self, history: Sequence[Any]) -> None:
        self._input = input_attributes(map(_message, reversed(history)))

    def see_reply(self, event: Any) -> None:
        choices = event.get("choices") if isinstance(event, dict) else None
        for choice in choices if isinstance(choices, list) else ():
            index = choice.get("index") if isinstance(choice, dict) else None
            if type(index) is int and 0 <= index < MAX_PARTS:
                field = "delta" if choice.get("delta") is not None else "message"
                kept = {field: self._within_limits(index, choice.get(field))}
                self._reply.add({"choices": [{"index": index, "finish_reason": choice.get("finish_reason"), **kept}]})

    def attributes(self, finish_reasons: Sequence[str]) -> Attributes:
        choices = self._reply.completion()["choices"]
        output = output_attributes(_message(choice["message"], choice["finish_reason"]) for choice in choices)
        return {**self._input, **output, **({names.CONTENT_TRUNCATED: True} if self._truncated else {})}

    def _within_limits(self, index: int, delta: Any) -> Json:
        kept = {}
        for field in _CAPTURED_FIELDS if isinstance(delta, dict) else ():
            if not (value := delta.get(field)):
                continue
            if self._lengths[index, field] > (MAX_PART_LENGTH if isinstance(value, str) else _MAX_LIST_LENGTH):
                self._truncated = True
            else:
                self._lengths[index, field] += len(str(value))
                kept[field] = value
        return kept


def _message(written: Any, finish_reason: Any = None) -> Message:
    written = written if isinstance(written, dict) else {}
    message, text = Message(written.get("role", "unknown"), finish_reason), text_of(written.get("content"))
    if message.role == "tool":
        message.add("tool_call_response", id=written.get("tool_call_id"), response=text)
        return message
    reasoning = written.get("reasoning_content") or written.get("reasoning")
    reasoning = reasoning or text_of_details(written.get("reasoning_details")) or text_of_blocks(blocks_of(written))
    message.add_text("reasoning", reasoning)
    message.add_text("text", text or written.get("refusal"))
    for call in calls_of(written):
        name, arguments = name_and_arguments(call)
        message.add("tool_call", id=call.get("id"), name=name, arguments=arguments)
    return message
