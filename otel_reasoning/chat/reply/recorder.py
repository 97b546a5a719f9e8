"""Collects, from one choice, what the provider may want back."""

from __future__ import annotations

import copy
from collections import defaultdict
from typing import Any

from ...jsontypes import Json
from ...reasoning.blocks import BlockJoiner, read_thought
from ...reasoning.details import DETAIL_LABELS, DetailJoiner
from ...reasoning.saved import FinishedTurn, SavedReasoning, Tagged
from ...reasoning.text import TextBuffer
from ...rules import names
from ...rules.names import Rules
from ..messages import holds_reasoning, name_and_arguments

OPAQUE_FIELDS = ("extra_content", "thought_signature", "reasoning_opaque")
"""Gemini's signature and Copilot's, on a message or on a call."""
CALL_FIELDS = (*OPAQUE_FIELDS, "provider_specific_fields")
_ITEM_COST = 64
_TAGGED = "<tagged>"


class _Call:
    """One tool call, added up from its fragments."""

    def __init__(self) -> None:
        self.id = self.name = ""
        self.arguments = TextBuffer()
        self.fields: Json = {}


class Recorder:
    """Collects one turn's reasoning, signatures and calls for the memory.

    Past `limit` characters it forgets everything: a turn is remembered whole or not at all.
    """

    def __init__(self, limit: int, rules: Rules) -> None:
        self.active = limit > 0
        self._room, self._rules = limit, rules
        self._taken: tuple[int, bytes] | None = None
        self._extracted_markup = ""
        self._details: DetailJoiner | None = None
        self._clear()

    @property
    def details(self) -> DetailJoiner:
        """The joiner of a stream's details. Whoever numbers them uses it too, so that they are joined only once."""
        if self._details is None:
            self._details = DetailJoiner(keep_text=self.active)
        return self._details

    def add_text(self, field: str, text: str) -> None:
        if self._admit(len(text)):
            self._texts[field].add(text)

    def add_tagged(self, text: str) -> None:
        if self._admit(len(text)):
            self._texts[_TAGGED].add(text)

    def forget_tagged(self) -> None:
        """What was taken for reasoning has been delivered as the answer, and must not go back twice."""
        self._texts.pop(_TAGGED, None)

    def add_blocks(self, blocks: list[Json]) -> None:
        for block in blocks:
            thought = read_thought(block)
            if self._admit(len(thought.text) + len(thought.signature) or _ITEM_COST):
                self._blocks["content"].add(block)

    def add_list(self, field: str, items: list[Any], *, streamed: bool) -> None:
        if (not items and field in self._fields) or not self._admit(sum(map(_size, items))):
            return
        kept = self._fields.setdefault(field, [])
        if not streamed or field == "reasoning_items":
            kept += items
        elif field == "thinking_blocks":
            for item in items:
                self._blocks[field].add(item)

    def add_detail_text(self, text: str) -> None:
        """Accounts for text that `details` has taken."""
        self._admit(len(text))

    def add_opaque(self, field: str, value: Any) -> None:
        if self._admit(_size(value)):
            self._fields[field] = value

    def add_calls(self, calls: list[Any], *, streamed: bool) -> None:
        for place, piece in enumerate(calls):
            index = piece.get("index") if streamed and isinstance(piece, dict) else place
            if not isinstance(piece, dict) or not isinstance(index, int):
                continue
            name, arguments = (value if isinstance(value, str) else "" for value in name_and_arguments(piece))
            fields = {field: piece[field] for field in CALL_FIELDS if piece.get(field)}
            call_id = piece["id"] if isinstance(piece.get("id"), str) else ""
            size = len(name) + len(arguments) + _size(fields) + bool(call_id)
            if self._admit(size if index in self._calls else size + _ITEM_COST):
                call = self._calls[index]
                call.id = call.id or call_id
                call.name += name
                call.arguments.add(arguments)
                call.fields.update(fields)

    def leave_out(self, markup: str) -> None:
        """The reasoning ended with markup that has become a call, which must not go back twice."""
        self._extracted_markup = markup

    def take(self, answer_digest: bytes, tags: tuple[str, str] | None, *, duplicated: bool) -> FinishedTurn | None:
        """The turn, if it has changed since it was last taken. That it had no reasoning is worth remembering too.

        `tags` is what stood before and after a think block, or None for a channel. `duplicated` says that a field only
        repeated the content.
        """
        if not self.active or self._taken == (self._room, answer_digest):
            return None
        self._taken = self._room, answer_digest
        texts = {field: buffer.text().removesuffix(self._extracted_markup) for field, buffer in self._texts.items()}
        thought = texts.pop(_TAGGED, "")
        tagged = Tagged(tags[0], thought, tags[1]) if tags and (tags[0] or thought) else None
        if tags is None and thought and not duplicated:
            # gpt-oss's template raises on channel tokens in the content, and Gemma's strips them. Both read a field.
            texts["reasoning_content"] = texts.get("reasoning_content", "") + thought
        fields = {} if duplicated and tags else self._text_fields(texts)
        # Copies, because the caller holds the same lists and dicts and may edit them.
        if self._fields:
            fields.update(copy.deepcopy(self._other_fields()))
        signed = [copy.deepcopy({"id": call.id, **call.fields}) for call in self._calls.values() if call.fields]
        blocks = copy.deepcopy(self._blocks["content"].joined()) if "content" in self._blocks else []
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments.text()}}
            for call in self._calls.values()
        ]
        return FinishedTurn(SavedReasoning(fields, signed, blocks, tagged), calls, answer_digest)

    def _text_fields(self, texts: Json) -> Json:
        # vLLM has refused a message with both names.
        if texts.get("reasoning") == texts.get("reasoning_content"):
            texts.pop("reasoning", None)
        keeps_empty = self._rules.demands_reasoning and not any(texts.values())
        return {field: text for field, text in texts.items() if text or (keeps_empty and field == "reasoning_content")}

    def _other_fields(self) -> Json:
        fields = dict(self._fields)
        if fields.get("reasoning_details") == []:
            fields["reasoning_details"] = self.details.joined()
        if fields.get("thinking_blocks") == []:
            fields["thinking_blocks"] = self._blocks["thinking_blocks"].joined()
        keeps_empty = "reasoning_details" if names.WANTS_EMPTY_DETAILS in self._rules else None
        return {field: value for field, value in fields.items() if holds_reasoning(value) or field == keeps_empty}

    def _admit(self, size: int) -> bool:
        self._room -= size
        if self._room < 0 and self.active:
            self.active = self.details.keep_text = False
            self._clear()
        return self.active

    def _clear(self) -> None:
        self._texts: defaultdict[str, TextBuffer] = defaultdict(TextBuffer)
        self._blocks: defaultdict[str, BlockJoiner] = defaultdict(BlockJoiner)
        self._fields: Json = {}
        self._calls: defaultdict[int, _Call] = defaultdict(_Call)


def _size(value: Any) -> int:
    """A value's rough size in characters. The memory measures the finished turn properly."""
    if isinstance(value, dict):
        return sum(len(item) if isinstance(item, str) else 8 for key, item in value.items() if key not in DETAIL_LABELS)
    return len(value) if isinstance(value, str) else 8
