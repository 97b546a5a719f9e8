"""Turning a stream into a whole message and back."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..jsontypes import Json, as_object
from ..reasoning.text import TextBuffer
from .blocks import blocks_of, string_at, type_of

START, DELTA, STOP = "content_block_start", "content_block_delta", "content_block_stop"
DELTA_FIELDS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_BLOCK_SIZE = 256


class Accumulator:
    """Adds up a stream's blocks, in at most `room` characters. A field in `longest` is cut soon after that length."""

    def __init__(self, room: int = sys.maxsize, longest: Mapping[str, int] = {}) -> None:
        self.room, self._longest = room, longest
        """What is left. Below zero, something was lost."""
        self._starts: list[Json] = []
        self._latest: dict[int, int] = {}
        """By the stream's index, the latest block that has it."""
        self._texts: dict[tuple[int, str], TextBuffer] = {}
        self._lengths: dict[tuple[int, str], int] = {}
        self._citations: dict[int, list[Any]] = {}

    def add(self, event: Json) -> None:
        kind, index = event.get("type"), event.get("index")
        if self.room < 0:
            return
        if kind == DELTA and isinstance(index, int) and index in self._latest:
            self._add_delta(index, as_object(event.get("delta")))
        elif kind == START and isinstance(index, int):
            self._start(index, event.get("content_block"))
        elif kind in ("message", "message_start"):
            for index, block in enumerate(blocks_of(event.get("message") if kind == "message_start" else event)):
                self._start(index, block)

    def extend(self, index: int, field: str, piece: str) -> None:
        """Adds a delta's text."""
        if piece and self.room >= 0 and index in self._latest:
            key = self._latest[index], field
            if (length := self._lengths.get(key, 0)) == 0:
                self._texts[key] = TextBuffer()
            if length <= self._longest.get(field, length):
                self._texts[key].add(piece)
                self._lengths[key] = length + len(piece)
                self.room -= len(piece)

    def blocks(self) -> list[Json]:
        """The blocks so far. A call's input that is not JSON is left as text."""
        blocks = list(map(dict, self._starts))
        for place, citations in self._citations.items():
            blocks[place]["citations"] = blocks_of(blocks[place], "citations") + citations
        for (place, field), buffer in self._texts.items():
            block, text = blocks[place], buffer.text()
            if field != "partial_json":
                block[field] = text if field == "signature" else string_at(block, field) + text
            elif text.strip():
                block["input"] = text
                with suppress(ValueError, RecursionError):
                    block["input"] = json.loads(text)
        return blocks

    def _start(self, index: int, block: Any) -> None:
        self._latest[index] = len(self._starts)
        self._starts.append(dict(as_object(block)))
        self.room -= _BLOCK_SIZE + len(string_at(block, "data")) + len(string_at(block, "thinking"))

    def _add_delta(self, index: int, delta: Json) -> None:
        place, field = self._latest[index], DELTA_FIELDS.get(type_of(delta), "")
        if field:
            self.extend(index, field, string_at(delta, field))
        elif "citation" in delta and not self._longest:
            self._citations.setdefault(place, []).append(delta["citation"])
        elif not self._longest:  # An unknown delta, such as a compaction's, gives its block's fields.
            self._starts[place].update({name: value for name, value in delta.items() if name != "type"})


def add_up(stream: Sequence[Any]) -> Json | None:
    """The message that a stream amounts to, or the error that ended it. None if it has neither."""
    message, accumulator = None, Accumulator()
    for event in map(as_object, stream):
        accumulator.add(event)
        if event.get("error"):
            return event
        if event.get("type") == "message_start":
            message = dict(as_object(event.get("message")))
        elif event.get("type") == "message_delta" and message is not None:
            counts = {name: count for name, count in as_object(event.get("usage")).items() if count is not None}
            message.update(as_object(event.get("delta")), usage={**as_object(message.get("usage")), **counts})
    return {**message, "content": accumulator.blocks()} if message and message.get("stop_reason") else None


def as_events(message: Json) -> list[Json]:
    """The events of a whole message, with each text in one delta. There are none for anything else."""
    if message.get("type") != "message":
        return []
    ending = {field: message[field] for field in message if field.startswith("stop_")}
    events: list[Json] = [{"type": "message_start", "message": {**message, **dict.fromkeys(ending), "content": []}}]
    for index, block in enumerate(blocks_of(message)):
        events += [{**event, "index": index} for event in _block_events(as_object(block))]
    return [
        *events,
        {"type": "message_delta", "delta": ending, "usage": message.get("usage")},
        {"type": "message_stop"},
    ]


def _block_events(block: Json) -> Iterator[Json]:
    fields = {"text": ["text"], "thinking": ["thinking", "signature"]}.get(type_of(block), [])
    is_call = type_of(block) == "tool_use"
    yield {"type": START, "content_block": {**block, **({"input": {}} if is_call else dict.fromkeys(fields, ""))}}
    for field in filter(block.get, fields):
        yield {"type": DELTA, "delta": {"type": f"{field}_delta", field: block[field]}}
    if is_call:
        yield {"type": DELTA, "delta": {"type": "input_json_delta", "partial_json": json.dumps(block.get("input", {}))}}
    yield {"type": STOP}
