"""The Responses API, as the call engine sees it."""

from __future__ import annotations

from ..wire_format import WireFormat
from .reply import ResponsesReply, add_up, as_events
from .request import ResponsesHistory

# A 404 can name an item that the server no longer has.
RESPONSES = WireFormat(
    "responses", "responses", "input", ResponsesHistory, ResponsesReply, add_up, as_events, doubtful_statuses=(404, 500)
)
