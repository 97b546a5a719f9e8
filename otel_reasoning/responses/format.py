"""The Responses API, as the call engine sees it."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from ..conventions import attributes, names
from ..jsontypes import as_object, value_at
from ..rules.cures import THINKING_SWITCHES, Parameters
from ..wire_format import WireFormat
from .content import ResponsesContent
from .conversation import ResponsesConversation
from .reply import ResponsesReply, add_up, as_events
from .request import ResponsesHistory

_PARAMETERS: attributes.Readers = {
    **attributes.COMMON_PARAMETERS,
    "max_output_tokens": (names.MAX_TOKENS, attributes.integer),
    "text": (names.OUTPUT_TYPE, lambda text: attributes.output_type(as_object(text).get("format"))),
    "conversation": (names.CONVERSATION_ID, lambda value: attributes.name(as_object(value).get("id") or value)),
    "previous_response_id": (names.PREVIOUS_RESPONSE_ID, attributes.name),
}
_COUNTS: attributes.Counts = {
    "": {"input_tokens": names.INPUT_TOKENS, "output_tokens": names.OUTPUT_TOKENS},
    "output_tokens_details": {"reasoning_tokens": names.REASONING_OUTPUT_TOKENS},
    "input_tokens_details": {"cached_tokens": names.CACHE_READ_TOKENS, "cache_write_tokens": names.CACHE_WRITE_TOKENS},
}


def _is_own_item(value: Any) -> bool:
    kind = str(value_at(value, "type"))
    if value_at(value, "role"):  # Other APIs' messages have this type too, and end up in chat histories.
        return kind == "message" and str(value_at(value, "content", 0, "type")).startswith(("input_", "output_"))
    return re.fullmatch("reasoning|compaction|item_reference|mcp_.*|.*_call|.*_output", kind) is not None


def _event_name(value: Any) -> str | None:
    kind = value.get("type") if isinstance(value, dict) else None
    return kind if isinstance(kind, str) and kind.startswith("response.") and kind.isprintable() else None


RESPONSES = WireFormat(
    api_type="responses",
    path="responses",
    history_field="input",
    conversation=ResponsesConversation,
    history=ResponsesHistory,
    reply=ResponsesReply,
    add_up=add_up,
    as_events=as_events,
    event_name=_event_name,
    status_events=("response.created", "response.queued", "response.in_progress"),
    doubtful_statuses=(404, 500),  # A 404 can name an item that the server no longer has.
    parameters=Parameters(
        caps=("max_output_tokens",),
        efforts=("reasoning.effort", "reasoning_effort"),
        switches=THINKING_SWITCHES,
        schema=("parameters",),
    ),
    request_attributes=_PARAMETERS,
    usage=partial(attributes.of_usage, _COUNTS),
    content=ResponsesContent,
    span_ends_at_last_event=True,
    recognizes=lambda body: any(map(_is_own_item, body["input"])),
    role_of=lambda item: "assistant" if as_object(item).keys() & {"role", "type", "id"} else "",
)
