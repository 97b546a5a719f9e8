"""A Responses call's items, as the conventions' messages. One turn's items are one message."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from ..conventions.attributes import Attributes, printable
from ..conventions.content import (
    MAX_PART_LENGTH,
    MAX_PARTS,
    Message,
    input_attributes,
    instruction_attributes,
    output_attributes,
)
from ..jsontypes import Json
from .items import CALLS, output_of, text_of, turns_of, type_of
from .reply.events import ITEM_ADDED, ITEM_DONE, subject_of


class ResponsesContent:
    """The `Content` of a Responses call. Deltas are collected only for a stream that ends before its items do."""

    def __init__(self, body: Mapping[str, Any]) -> None:
        instructions, text = body.get("instructions"), body.get("input")
        self._instructions = instruction_attributes(text_of(instructions)) if instructions else {}
        self._input = input_attributes(_messages([{"role": "user", "content": text}])) if isinstance(text, str) else {}
        self._streamed: dict[str, Json] = {}
        """The items so far, by their `output_index`."""
        self._output: Message | None = None

    def see_history(self, history: Sequence[Any]) -> None:
        if history:
            self._input = input_attributes(_messages(history))

    def see_reply(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        name, index = str(event.get("type")), str(event.get("output_index"))
        if output := output_of(event.get("response", event)):
            self._output = _turn(output)
        elif name in (ITEM_ADDED, ITEM_DONE) and type_of(event.get("item")):
            if index in self._streamed or len(self._streamed) <= MAX_PARTS:
                self._streamed[index], self._output = dict(event["item"]), None
        elif name.endswith(".delta") and index in self._streamed and (subject := subject_of(name, event)):
            item, field = self._streamed[index], "content" if subject.part_type else "arguments"
            if len(text := text_of(item.get(field))) <= MAX_PART_LENGTH:
                item[field] = text + text_of(event.get("delta"))

    def attributes(self, finish_reasons: Sequence[str]) -> Attributes:
        message = self._output or _turn(list(self._streamed.values()))
        message.finish_reason = finish_reasons[0] if finish_reasons else None
        output = output_attributes([message] if message.parts or finish_reasons else [])
        return {**self._instructions, **self._input, **output}


def _messages(items: Sequence[Any]) -> Iterator[Message]:
    """The messages that an input's items make, the newest first."""
    from_model = {index for turn in turns_of(items) for step in turn for index in step.indexes}
    for is_turn, run in groupby(reversed(range(len(items))), from_model.__contains__):
        if is_turn:
            yield _turn([items[index] for index in sorted(run)])
        else:
            yield from (_from_caller(items[index]) for index in run if type_of(items[index]))


def _from_caller(item: Json) -> Message:
    if type_of(item).endswith("_output"):
        message = Message("tool")
        message.add("tool_call_response", id=item.get("call_id"), response=text_of(item.get("output")))
    else:
        message = Message(item.get("role", "user"))
        message.add_text("text", text_of(item.get("content")))
    return message


def _turn(items: Sequence[Json]) -> Message:
    """One turn's items as a message, without encrypted content or a hosted tool's input and result."""
    message = Message("assistant")
    for item in items:
        kind = type_of(item)
        if kind == "message":
            message.add_text("text", text_of(item.get("content")))
        elif kind == "reasoning":
            message.add_text("reasoning", text_of(item.get("content")) or text_of(item.get("summary")))
        elif kind in CALLS:
            arguments = item.get("arguments", item.get("input"))
            message.add("tool_call", id=item.get("call_id"), name=item.get("name"), arguments=arguments)
        elif kind:
            message.add(printable(kind), id=item.get("id"))
    return message
