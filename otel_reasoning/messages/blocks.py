"""Reading messages and their content blocks, which may have any shape."""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from ..jsontypes import Json, without
from ..reasoning.text import is_words, utf8

THINKING = ("thinking", "redacted_thinking")
MARKER = "cache_control"


def string_at(holder: Any, field: str) -> str:
    """A field's value if it is a string, and otherwise an empty one."""
    return value if isinstance(holder, dict) and isinstance(value := holder.get(field), str) else ""


def type_of(block: Any) -> str:
    try:
        return kind if type(kind := block["type"]) is str else ""
    except (KeyError, TypeError):
        return ""


def blocks_of(holder: Any, field: str = "content") -> list[Any]:
    """The blocks of a message, a tool's result or the system prompt. A string stands for one block of text."""
    content = holder.get(field) if isinstance(holder, dict) else None
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content and isinstance(content, str) else []


def text_of(blocks: list[Any]) -> str:
    return "".join([string_at(block, "text") for block in blocks if type_of(block) == "text"])


def is_blank(block: Any) -> bool:
    return type_of(block) == "text" and isinstance(text := block.get("text") or "", str) and not is_words(text)


def is_thinking(block: Any) -> bool:
    return type_of(block) in THINKING


def signature_of(thinking: Json) -> str:
    return string_at(thinking, "signature") or string_at(thinking, "data")


def fingerprint(thinking: Json) -> str:
    """Stands for a thinking block: for its signature, or its text if it has none."""
    text = thinking.get("signature") or thinking.get("data") or thinking.get("thinking")
    return sha256(utf8(str(text))).hexdigest()[:32]


def unmarked(block: Any) -> Any:
    """A block or a tool without its cache markers, which callers move from one request to the next."""
    if not isinstance(block, dict):
        return block
    bare = without(block, [MARKER])
    if isinstance(content := bare.get("content"), list):
        bare["content"] = list(map(unmarked, content))
    return bare
