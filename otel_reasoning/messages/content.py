"""A Messages call's messages, as the conventions have them. Signatures and attachments' bytes are left out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ..conventions.attributes import Attributes, printable
from ..conventions.content import (
    MAX_ATTRIBUTE_LENGTH,
    MAX_PART_LENGTH,
    Message,
    input_attributes,
    instruction_attributes,
    output_attributes,
)
from ..jsontypes import Json, as_object, object_text
from .blocks import blocks_of, string_at, text_of, type_of
from .whole import Accumulator

_LONGEST = {"text": MAX_PART_LENGTH, "thinking": MAX_PART_LENGTH, "partial_json": MAX_PART_LENGTH, "signature": 0}


class MessagesContent:
    """The `Content` of a Messages call."""

    def __init__(self, body: Json) -> None:
        system = "\n".join(text_of([block]) for block in blocks_of(body, "system"))
        self._instructions = instruction_attributes(system) if system else {}
        self._input: Attributes = {}
        self._output = Accumulator(4 * MAX_ATTRIBUTE_LENGTH, _LONGEST)

    def see_history(self, history: Sequence[Any]) -> None:
        self._input = input_attributes(_messages(history))

    def see_reply(self, event: Any) -> None:
        self._output.add(as_object(event))

    def attributes(self, finish_reasons: Sequence[str]) -> Attributes:
        message = _message("assistant", self._output.blocks())
        message.finish_reason = finish_reasons[0] if finish_reasons else None
        output = output_attributes([message] if message.parts or finish_reasons else [])
        return {**self._instructions, **self._input, **output}


def _messages(history: Sequence[Any]) -> Iterator[Message]:
    """The newest first. The conventions give tools' results a role of their own."""
    for message in reversed(history):
        runs = groupby(blocks_of(message), lambda block: type_of(block) == "tool_result")
        parts = [_message("tool" if is_result else string_at(message, "role"), list(run)) for is_result, run in runs]
        yield from reversed(parts)


def _message(role: str, blocks: list[Any]) -> Message:
    message = Message(role)
    for block in blocks:
        kind = type_of(block)
        if kind in ("text", "thinking"):
            message.add_text("text" if kind == "text" else "reasoning", block.get(kind))
        elif kind == "tool_use":
            arguments = string_at(block, "input") or object_text(block.get("input"))
            message.add("tool_call", id=block.get("id"), name=block.get("name"), arguments=arguments)
        elif kind == "tool_result":
            message.add("tool_call_response", id=block.get("tool_use_id"), response=text_of(blocks_of(block)))
        elif kind:
            message.add(printable(kind), id=block.get("id"))
    return message
