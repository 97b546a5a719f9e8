"""Reasoning written into the answer, between tags."""

from __future__ import annotations

from ..jsontypes import Json

CLOSING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<mm:think>": "</mm:think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
}
OPENINGS = tuple(CLOSING)
ORDINARY_WORDS = {"<thinking>": "thinking", "<thought>": "thought", "<reasoning>": "reasoning"}
"""Prompts ask for these tags in prose, without the brackets."""


def opening_of(text: str) -> str | None:
    if not text.startswith(OPENINGS):
        return None
    return next(opening for opening in OPENINGS if text.startswith(opening))


def after_block(text: str) -> str:
    """The text without the closed block that opens it, if there is one."""
    opening = None if text[:1].isalnum() else opening_of(text.lstrip())
    if opening is None:
        return text
    _, closed, answer = text.partition(CLOSING[opening])
    return answer if closed else text


def with_tagged(message: Json, tagged: str) -> Json:
    content = message.get("content")
    if isinstance(content, list):
        return {**message, "content": [{"type": "text", "text": tagged}, *content]}
    return {**message, "content": tagged + (content if isinstance(content, str) else "")}
