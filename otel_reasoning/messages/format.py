"""The Messages API, as the call engine sees it."""

from __future__ import annotations

import re
from typing import Any

from ..conventions import attributes, names
from ..jsontypes import Json, as_object, value_at
from ..rules.cures import Parameters
from ..wire_format import WireFormat
from .blocks import blocks_of, is_thinking, signature_of, string_at, type_of
from .content import MessagesContent
from .conversation import MessagesConversation
from .reply import MessagesReply
from .request import MessagesHistory
from .whole import add_up, as_events

_ATTRIBUTES: attributes.Readers = {
    **attributes.COMMON_PARAMETERS,
    "stop_sequences": (names.STOP_SEQUENCES, attributes.stop_sequences),
    "output_config": (names.REASONING_LEVEL, lambda config: attributes.name(as_object(config).get("effort"))),
}
_COUNTS: attributes.Counts = {
    "": {
        "input_tokens": names.INPUT_TOKENS,
        "output_tokens": names.OUTPUT_TOKENS,
        "cache_read_input_tokens": names.CACHE_READ_TOKENS,
        "cache_creation_input_tokens": names.CACHE_WRITE_TOKENS,
    },
    "output_tokens_details": {"thinking_tokens": names.REASONING_OUTPUT_TOKENS},
}
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}
_OPENAI_MESSAGES = re.compile(r"(?:^|/)threads/[^/]+/messages$")
_EVENT_NAME = re.compile(r"(?:message|content_block)_[a-z]{1,32}|ping|error")


def _usage(usage: Json) -> attributes.Attributes:
    """This API counts cached tokens beside the input, and the conventions within it."""
    counts = attributes.of_usage(_COUNTS, usage)
    if names.INPUT_TOKENS in counts:
        parts = (names.INPUT_TOKENS, names.CACHE_READ_TOKENS, names.CACHE_WRITE_TOKENS)
        total = attributes.integer(sum(counts.get(part, 0) for part in parts))
        counts[names.INPUT_TOKENS] = total or counts[names.INPUT_TOKENS]
    return counts


def _error_body(status: int, code: str, message: str) -> Json:
    kind = _ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": message, "code": code}}


def _event_name(value: Any) -> str | None:
    return kind if _EVENT_NAME.fullmatch(kind := type_of(value)) else None


def _is_own(body: Json) -> bool:
    """Frameworks put this API's blocks into chat histories too, so anything of chat's own rules it out."""
    messages, tools = list(map(as_object, body["messages"])), list(map(as_object, blocks_of(body, "tools")))
    if any("function" in tool for tool in tools) or any(
        each.keys() & {"tool_calls", "reasoning_content"} or each.get("role") in ("tool", "developer")
        for each in messages
    ):
        return False
    blocks = [block for message in messages for block in blocks_of(message)]
    return (
        bool(body.keys() & {"system", "anthropic_version", "stop_sequences"})
        or value_at(body, "thinking", "budget_tokens") is not None
        or any("input_schema" in tool for tool in tools)
        or any(string_at(block, "tool_use_id") or type_of(block) == "tool_use" for block in blocks)
        or ("max_tokens" in body and any(map(signature_of, filter(is_thinking, blocks))))
    )


MESSAGES = WireFormat(
    api_type="messages",
    path="messages",
    history_field="messages",
    conversation=MessagesConversation,
    history=MessagesHistory,
    accepted=MessagesHistory.accepted,
    reply=MessagesReply,
    add_up=add_up,
    as_events=as_events,
    is_at=lambda path: not _OPENAI_MESSAGES.search(path),
    event_name=_event_name,
    status_events=("message_start", "ping"),
    error_body=_error_body,
    parameters=Parameters(caps=("max_tokens",), own=("thinking",)),
    request_attributes=_ATTRIBUTES,
    usage=_usage,
    content=MessagesContent,
    recognizes=_is_own,
)
