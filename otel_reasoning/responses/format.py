"""The Responses API, as the call engine sees it."""

from __future__ import annotations

from typing import Any

from ..wire_format import WireFormat
from .conversation import ResponsesConversation
from .reply import ResponsesReply, add_up, as_events
from .request import ResponsesHistory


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
)
