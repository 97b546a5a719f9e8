"""The parts of a message that memory keys are made from. They leave out what frameworks add, drop or respell."""

from __future__ import annotations

from typing import Any

from ..jsontypes import Json
from ..reasoning.blocks import is_thinking, text_of_part
from ..reasoning.tags import after_block
from .messages import text_of

TEXT_TURN = b"text "
"""Goes before the digest of an answer, which has a fixed length. A `record` starts with a digit."""


def labels_of(message: Json) -> str:
    """Who a message is from, and which call it answers."""
    return f"{message.get('role')}\0{message.get('name') or ''}\0{message.get('tool_call_id') or ''}"


def answer_of(message: Json) -> str:
    """An assistant's text, without a think block; empty if that is blank."""
    content = message.get("content")
    text = after_block(content if type(content) is str else text_of(content))
    return "" if text.isspace() else text


def other_answer_of(message: Json) -> Any:
    """What an assistant said with neither text nor tool calls."""
    return message.get("function_call") or message.get("refusal") or message.get("audio")


def attachments_of(content: Any) -> Any:
    """What content holds besides text and reasoning, without cache marks; None if nothing."""
    if not isinstance(content, list):
        return None if isinstance(content, str) else content
    others = [part for part in content if text_of_part(part) is None and not is_thinking(part)]
    return [{**part, "cache_control": None} if isinstance(part, dict) else part for part in others] or None
