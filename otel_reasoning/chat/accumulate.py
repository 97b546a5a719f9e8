"""Adds a stream's chunks up to a whole completion, and makes one chunk of a whole completion.

It takes chunks as the reply repairs give them, never changes them, and skips or keeps whole whatever has an odd shape.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..jsontypes import Json, without
from ..reasoning.blocks import BlockJoiner, as_parts, is_thinking
from ..reasoning.details import DetailJoiner
from ..reasoning.text import TextBuffer
from .reply.machine import CHUNK

# These name something, so a repeat is no continuation.
_LABELS = frozenset({"role", "id", "type", "format", "channel", "signature", "thought_signature"})
# These are sent whole, inside a delta whose other objects come in pieces.
_WHOLE_OBJECTS = frozenset({"extra_content", "provider_specific_fields"})
_MAX_DEPTH = 8


class Accumulator:
    """A completion that grows, in linear time, as chunks are added.

    In a delta, known field or not, text and lists are joined, and list items with the same `index` are one item.
    Outside it, as for `usage`, the latest value that is not empty wins.
    """

    def __init__(self) -> None:
        self._envelope: Json = {}
        self._choices: dict[int, _Choice] = {}

    def add(self, chunk: Any) -> None:
        """Takes a chunk, or a whole completion."""
        if not isinstance(chunk, dict):
            return
        choices = chunk.get("choices")
        if choices or chunk.get("object") in (CHUNK, None):
            _keep_latest(self._envelope, chunk, but=("choices", "obfuscation"))
        else:
            # A ping or a billing summary has an id of its own.
            _keep_latest(self._envelope, chunk, but=("choices", "id", "model", "created"))
        for place, choice in enumerate(choices if isinstance(choices, list) else ()):
            if isinstance(choice, dict):
                index = choice["index"] if type(choice.get("index")) is int else place
                if index not in self._choices:
                    self._choices[index] = _Choice()
                self._choices[index].add(choice)

    def completion(self) -> Json:
        """What has been added so far, as an unstreamed reply."""
        choices = [{"index": index, **self._choices[index].total()} for index in sorted(self._choices)]
        return {**self._envelope, "object": "chat.completion", "choices": choices}


def add_up(chunks: Iterable[Any]) -> Json | None:
    """The completion that these chunks amount to; None if they hold neither a choice nor an error."""
    accumulator = Accumulator()
    for chunk in chunks:
        accumulator.add(chunk)
    completion = accumulator.completion()
    return completion if completion["choices"] or completion.get("error") else None


def as_chunks(completion: Json) -> list[Json]:
    """The one chunk that says what a finished completion does; none if this is something else."""
    choices = completion.get("choices")
    if not (choices and isinstance(choices, list) and all(_is_whole(choice, completion) for choice in choices)):
        return []
    return [{**completion, "object": CHUNK, "choices": [_as_streamed(choice) for choice in choices]}]


def _is_whole(choice: Any, completion: Json) -> bool:
    if not isinstance(choice, dict) or choice.get("delta") or not isinstance(choice.get("message"), dict):
        return False
    return bool(choice.get("finish_reason") or completion.get("usage"))


def _as_streamed(choice: Json) -> Json:
    delta = dict(choice["message"])
    if isinstance(calls := delta.get("tool_calls"), list):
        delta["tool_calls"] = [
            {**call, "index": at} if isinstance(call, dict) else call for at, call in enumerate(calls)
        ]
    return {**without(choice, ["message"]), "delta": delta}


def _keep_latest(kept: Json, fields: Json, *, but: tuple[str, ...]) -> None:
    for name, value in fields.items():
        if name not in but and (value or name not in kept):
            kept[name] = value


class _Choice:
    """One choice, whose delta comes in pieces."""

    def __init__(self) -> None:
        self._fields: Json = {"finish_reason": None}
        self._pieces = _Object(0)
        self._has_delta = False

    def add(self, choice: Json) -> None:
        _keep_latest(self._fields, choice, but=("index", "delta", "message", "logprobs"))
        if "logprobs" in choice:
            self._pieces.add({"logprobs": choice["logprobs"]})
        if isinstance(delta := choice.get("delta"), dict):
            self._has_delta = self._has_delta or any(value for name, value in delta.items() if name != "role")
            self._pieces.add({"message": delta})
        # After deltas, a whole message is a copy of them.
        if isinstance(choice.get("message"), dict) and not self._has_delta:
            self._pieces.add({"message": _as_streamed(choice)["delta"]})

    def total(self) -> Json:
        pieces = self._pieces.total()
        message = {"role": "assistant", "content": None, **pieces.get("message", {})}
        if isinstance(calls := message.get("tool_calls"), list):
            message["tool_calls"] = [_without_index(call) for call in calls]
        return {**self._fields, **pieces, "message": message}


def _without_index(call: Any) -> Any:
    return without(call, ["index"]) if isinstance(call, dict) else call


class _Object:
    """A JSON object whose fields come in pieces."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._fields: Json = {}

    def add(self, piece: Json) -> None:
        for name, value in piece.items():
            kept = self._fields.get(name)
            if name in _LABELS or name in _WHOLE_OBJECTS or self._depth >= _MAX_DEPTH:
                self._fields[name] = value or kept or value
            elif isinstance(value, str | list | dict):
                self._fields[name] = self._extended(name, kept, value)
            elif not isinstance(kept, TextBuffer | _Joined) and (value is not None or kept is None):
                self._fields[name] = value

    def total(self) -> Json:
        return {name: _total(kept) for name, kept in self._fields.items()}

    def _extended(self, name: str, kept: Any, value: str | list[Any] | Json) -> Any:
        if name == "content" and (isinstance(kept, _List) or (isinstance(kept, TextBuffer) and type(value) is list)):
            # Mistral sends thinking as a list of parts, and then the answer as text.
            earlier = as_parts(kept.text()) if isinstance(kept, TextBuffer) else []
            value = [*earlier, *as_parts(value)]
        if kept is not None and not value:
            return kept
        if isinstance(value, str):
            kept = kept if isinstance(kept, TextBuffer) else TextBuffer()
        elif isinstance(value, dict):
            kept = kept if isinstance(kept, _Object) else _Object(self._depth + 1)
        else:
            kept = kept if isinstance(kept, _List) else _List(name, self._depth + 1)
        kept.add(value)
        return kept


class _List:
    """A JSON list whose items come in pieces."""

    def __init__(self, name: str, depth: int) -> None:
        self._name, self._depth = name, depth
        self._items: list[Any] = []
        self._by_index: dict[int, _Object] = {}

    def add(self, pieces: list[Any]) -> None:
        for piece in pieces:
            if not isinstance(piece, dict):
                self._items.append(piece)
            elif self._name == "reasoning_details":
                self._last(DetailJoiner, keep_text=True).add(piece)
            elif is_thinking(piece):
                self._last(BlockJoiner).add(piece)
            elif self._name == "content" and piece.keys() == {"type", "text"} and piece["type"] == "text":
                self._last(_Object, depth=self._depth + 1).add(piece)
            elif type(index := piece.get("index")) is int:
                if index not in self._by_index:
                    self._by_index[index] = _Object(self._depth + 1)
                    self._items.append(self._by_index[index])
                self._by_index[index].add(piece)
            else:
                self._items.append(piece)

    def total(self) -> list[Any]:
        runs = (
            item.joined() if isinstance(item, DetailJoiner | BlockJoiner) else [_total(item)] for item in self._items
        )
        return [item for run in runs for item in run]

    def _last(self, kind: Any, **arguments: Any) -> Any:
        """The joiner that ends the list, which is begun if the list ends otherwise."""
        if not (self._items and isinstance(self._items[-1], kind)):
            self._items.append(kind(**arguments))
        return self._items[-1]


_Joined = _Object | _List


def _total(kept: Any) -> Any:
    if isinstance(kept, TextBuffer):
        return kept.text()
    return kept.total() if isinstance(kept, _Joined) else kept
