"""The Responses API, as the call engine sees it."""

from __future__ import annotations

from typing import Any

from ..wire_format import WireFormat
from .reply import ResponsesReply, add_up, as_events
from .request import ResponsesHistory


def _event_name(value: Any) -> str | None:
    kind = value.get("type") if isinstance(value, dict) else None
    return kind if isinstance(kind, str) and kind.startswith("response.") and kind.isprintable() else None


# A 404 can name an item that the server no longer has.
RESPONSES = WireFormat(
    "responses",
    "responses",
    "input",
    ResponsesHistory,
    ResponsesReply,
    add_up,
    as_events,
    _event_name,
    doubtful_statuses=(404, 500),
)
