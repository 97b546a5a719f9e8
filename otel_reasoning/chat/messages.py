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
_METADATA = frozenset(
    {
        *("name", "tool_name", "id", "message_id", "call_id", "index", "timestamp", "created_at", "createdAt"),
        *("cache_control", "cache_breakpoint", "prompt_cache_breakpoint", "annotations", "citations", "logprobs"),
        *("metadata", "_meta", "provider_specific_fields", "providerOptions", "providerMetadata", "extra_content"),
    }
)
"""The fields that are known to describe a message, a part or a call. Any other may hold what somebody sent."""
_ANSWER_FIELDS = frozenset(
    {
        *("function_call", "refusal", "audio", "image", "images", "video", "videos", "files", "attachments"),
        *("parts", "tool_results", "tool_responses", "toolInvocations", "executed_tools"),
    }
)
"""The fields that hold more of an assistant's answer, its calls or their results."""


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
    return not is_words(text_of_part(part) or "") and is_plain_text(part)


def is_plain_text(part: Any) -> bool:
    """Whether a part of some content holds text, and nothing else but metadata."""
    if not isinstance(part, dict):
        return isinstance(part, str)
    others = part.keys() - {"type", "text", *REASONING_FIELDS}
    return (
        text_of_part(part) is not None and not has_reasoning(part) and all(is_metadata(part, each) for each in others)
    )


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def is_metadata(holder: Json, field: str) -> bool:
    """Whether a field of a message, a part or a call is known to hold nothing that anybody wrote or attached."""
    value = holder[field]
    return field in _METADATA or is_empty(value) or (field == "is_error" and value is False)


def is_dispensable(message: Json, field: str) -> bool:
    """Whether a message says all that it did without this field.

    Hosts and frameworks add fields of every name to an assistant's message. Such a field may go, so long as the
    message has its answer elsewhere. On any other message, an unknown field may be a document.
    """
    if is_metadata(message, field):
        return True
    if not is_assistant(message) or field in _ANSWER_FIELDS:
        return False
    has_answer = message.get("tool_calls") or not is_blank_content(message.get("content"))
    return bool(has_answer) or field in ("finish_reason", "stop_reason", "model", "usage", *_LABELS)


def has_payload(message: Json) -> bool:
    """Whether it holds something in a field that could be lost in joining it to another message."""
    others = message.keys() - {"role", "content", "tool_calls", *FIELDS_OF_REASONING}
    return not all(is_dispensable(message, field) for field in others)
