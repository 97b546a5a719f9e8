"""Questions about one message. Any field can hold any JSON value, so nothing here trusts a type."""

from __future__ import annotations

from typing import Any

from ..jsontypes import Json
from ..reasoning.blocks import is_thinking, read_thought, text_of_part
from ..reasoning.details import is_blank_detail
from ..reasoning.tags import opening_of
from ..reasoning.text import is_words

TEXT_FIELDS = ("reasoning_content", "reasoning")
LIST_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning_items")
SIGNATURE_FIELD = "reasoning_signature"
"""Where the signature of an unpacked block is delivered."""
UNKNOWN_FIELD = "unknown_content"
REASONING_FIELDS = (*TEXT_FIELDS, *LIST_FIELDS)
FIELDS_OF_REASONING = frozenset((*REASONING_FIELDS, SIGNATURE_FIELD))
"""Those that hold reasoning, and the one that holds its signature."""
_LABELS = ("role", "name", "prefix", "partial")


def is_assistant(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") == "assistant"


def calls_of(message: Json) -> list[Json]:
    """The tool calls that are objects. The list may be the message's own, so it must not be changed."""
    calls = message.get("tool_calls")
    if not isinstance(calls, list):
        return []
    for call in calls:
        if not isinstance(call, dict):
            return [each for each in calls if isinstance(each, dict)]
    return calls


def name_and_arguments(call: Json) -> tuple[Any, Any]:
    function = call.get("function") or call.get("custom")
    if not isinstance(function, dict):
        return None, None
    return function.get("name"), function.get("arguments", function.get("input"))


def text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(text_of_part(part) or "" for part in content) if isinstance(content, list) else ""


def blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    return [part for part in content if is_thinking(part)] if isinstance(content, list) else []


def text_of_blocks(blocks: Any) -> str:
    if not isinstance(blocks, list):
        return ""
    return "".join(read_thought(block).text for block in blocks if is_thinking(block))


def opens_with_tag(message: Json) -> bool:
    return opening_of(text_of(message.get("content")).lstrip()) is not None


def field_reasoning(message: Json) -> str:
    """The reasoning under either field name; empty if both are blank."""
    for field in TEXT_FIELDS:
        if is_words(text := message.get(field)):
            return str(text)
    return ""


def holds_reasoning(value: Any) -> bool:
    """Whether the value of a reasoning field is more than blank. A signature is not blank."""
    if isinstance(value, list):
        return not all(is_blank_detail(item) for item in value)
    return is_words(value) if isinstance(value, str) else bool(value)


def has_reasoning(message: Json) -> bool:
    return any(holds_reasoning(message.get(field)) for field in REASONING_FIELDS)


def is_blank_content(content: Any) -> bool:
    if isinstance(content, list):
        return all(is_blank_part(part) for part in content)
    return content is None or (isinstance(content, str) and not is_words(content))


def says_something(message: Json) -> bool:
    """Whether it holds anything besides reasoning. A field or a shape that we do not know counts as something."""
    if message.get("tool_calls") or not is_blank_content(message.get("content")):
        return True
    for key, value in message.items():
        if not value or key == "content" or key in _LABELS:
            continue
        if (key in TEXT_FIELDS and isinstance(value, str)) or (key in LIST_FIELDS and isinstance(value, list)):
            continue
        if not isinstance(value, dict) or any(value.values()):
            return True
    return False


def is_blank_part(part: Any) -> bool:
    text = text_of_part(part)
    return text is not None and not is_words(text) and not (isinstance(part, dict) and has_reasoning(part))
