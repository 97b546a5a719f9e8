"""Reasoning as typed blocks in a `content` list: Mistral's `thinking`, and Databricks's `reasoning`."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..jsontypes import Json
from .text import TextBuffer

_BODY_FIELD = {"thinking": "thinking", "reasoning": "summary"}
_TEXT_TYPES = ("text", "output_text", "summary_text")
_TEXT_HOLDERS = ("thinking", "summary", "text", "content", "reasoning")


class Thought(NamedTuple):
    """What one thinking block holds."""

    text: str
    signature: str
    unknown: list[Any]


def is_thinking(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in ("thinking", "reasoning")


def text_of_part(part: Any) -> str | None:
    """The text of a content part, or None if it is of another type."""
    if isinstance(part, dict) and part.get("type", "text") in _TEXT_TYPES:
        part = part.get("text")
    return part if isinstance(part, str) else None


def read_thought(block: Json) -> Thought:
    """Reads a thinking block. It goes one level down, so no depth of nesting costs more than that."""
    body = block.get(_BODY_FIELD[block["type"]])
    if body is None:
        body = block.get("text") or []
    parts = body if isinstance(body, list) else [body]
    texts = [text_of_part(part) for part in parts]
    signatures = (holder.get("signature") for holder in (block, *parts) if isinstance(holder, dict))
    return Thought(
        "".join(text for text in texts if text),
        next((signature for signature in signatures if signature and isinstance(signature, str)), ""),
        [part for part, text in zip(parts, texts, strict=True) if text is None],
    )


def has_unread_text(block: Json) -> bool:
    """Whether a thinking block has text under a name that `read_thought` does not read."""
    body = _BODY_FIELD[block["type"]]
    read = "text" if block.get(body) is None else body
    return any(block.get(field) and block[field] != block.get(read) for field in _TEXT_HOLDERS)


def thinking_block(text: str, signature: Any = None) -> Json:
    block: Json = {"type": "thinking", "thinking": [{"type": "text", "text": text}]}
    return {**block, "signature": signature} if signature else block


def as_parts(content: Any) -> list[Any]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def with_blocks(message: Json, blocks: list[Json]) -> Json:
    return {**message, "content": [*blocks, *as_parts(message.get("content"))]}


class BlockJoiner:
    """Puts streamed fragments of thinking blocks back together, each in the shape that it came in."""

    def __init__(self) -> None:
        self._blocks: list[tuple[Json, TextBuffer | None]] = []

    def add(self, fragment: Json) -> None:
        if not is_thinking(fragment):
            self._blocks.append((fragment, None))
            return
        thought = read_thought(fragment)
        block, text = self._blocks[-1] if self._blocks else ({}, None)
        signed = text is not None and read_thought(block).signature
        if text is None or block["type"] != fragment["type"] or (signed and (thought.text or thought.signature)):
            block, text, signed = {}, TextBuffer(), False
            self._blocks.append((block, text))
        # The latest fragment gives the shape, unless that would lose the signature or the body.
        shape = {key: value for key, value in fragment.items() if value or key not in block}
        block.update({**shape, **block} if signed else shape)
        text.add(thought.text)

    def joined(self) -> list[Json]:
        return [block if text is None else _with_text(block, text.text()) for block, text in self._blocks]


def _with_text(block: Json, text: str) -> Json:
    field = _BODY_FIELD[block["type"]]
    body = block.get(field)
    if body is None and "text" in block:
        return {**block, "text": text}
    if not isinstance(body, list):
        return {**block, field: text}
    parts = [part for part in body if isinstance(part, dict) and text_of_part(part) is not None]
    signed = [part for part in parts if part.get("signature")]
    shape = (signed or parts or [{"type": "text" if field == "thinking" else "summary_text"}])[0]
    return {**block, field: [{**shape, "text": text}]}
