"""Message text for a span, as the conventions' messages, cut to size. What is exported is always valid JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from ..jsontypes import Json
from . import names
from .attributes import Attributes, printable, well_formed

MAX_PART_LENGTH = 8_192
MAX_ATTRIBUTE_LENGTH = 65_536
MAX_PARTS = 128


class Content(Protocol):
    """Collects one call's messages, up to a fixed size. It is used only when the operator asks for it."""

    def see_history(self, history: Sequence[Any]) -> None:
        """Takes what an attempt sends. The latest one counts."""

    def see_reply(self, event: Any) -> None:
        """Takes each event of a stream, or the whole reply."""

    def attributes(self, finish_reasons: Sequence[str]) -> Attributes: ...


class Message:
    """A role and its parts, each cut to size as it is added."""

    def __init__(self, role: Any, finish_reason: Any = None) -> None:
        self.role, self.finish_reason = role, finish_reason
        self.parts: list[Json] = []
        self.truncated = False

    def add(self, kind: str, **fields: Any) -> None:
        """Adds a part, with those of its fields that are text."""
        texts = {field: text for field, text in fields.items() if isinstance(text, str)}
        is_full = len(self.parts) >= MAX_PARTS
        self.truncated |= is_full or any(len(text) > MAX_PART_LENGTH for text in texts.values())
        if not is_full:
            self.parts.append({"type": kind, **{field: text[:MAX_PART_LENGTH] for field, text in texts.items()}})

    def add_text(self, kind: str, text: Any) -> None:
        """Adds text or reasoning, if there is any."""
        if text and isinstance(text, str):
            self.add(kind, content=text)

    def as_json(self) -> Json:
        message: Json = {"role": printable(str(self.role)), "parts": self.parts}
        if self.finish_reason and isinstance(self.finish_reason, str):
            message["finish_reason"] = printable(self.finish_reason)
        return message


def input_attributes(newest_first: Iterable[Message]) -> Attributes:
    """The attribute for a request's messages. The newest are kept, and the others are never read."""
    kept, truncated = _fitting(newest_first)
    return _attributes(names.INPUT_MESSAGES, f"[{','.join(reversed(kept))}]", truncated)


def output_attributes(messages: Iterable[Message]) -> Attributes:
    kept, truncated = _fitting(messages)
    return _attributes(names.OUTPUT_MESSAGES, f"[{','.join(kept)}]", truncated) if kept else {}


def instruction_attributes(text: str) -> Attributes:
    message = Message("system")
    message.add_text("text", text)
    return _attributes(names.SYSTEM_INSTRUCTIONS, json.dumps(message.parts, ensure_ascii=False), message.truncated)


def _fitting(messages: Iterable[Message]) -> tuple[list[str], bool]:
    """The JSON of as many messages as fit, and whether anything was cut. If the first is too long, it loses parts."""
    kept: list[str] = []
    room, truncated = MAX_ATTRIBUTE_LENGTH - 2, False
    for message in messages:
        value = message.as_json()
        truncated |= message.truncated
        while len(text := json.dumps(value, ensure_ascii=False)) >= room and not kept and value["parts"]:
            value["parts"], truncated = value["parts"][: len(value["parts"]) // 2], True
        if len(text) >= room:
            return kept, True
        kept.append(text)
        room -= len(text) + 1
    return kept, truncated


def _attributes(name: str, encoded: str, truncated: bool) -> Attributes:
    return {name: well_formed(encoded), **({names.CONTENT_TRUNCATED: True} if truncated else {})}
