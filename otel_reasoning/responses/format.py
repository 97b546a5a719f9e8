"""The Responses API, as the call engine sees it."""

from __future__ import annotations

from ..wire_format import WireFormat
from .reply import ResponsesReply, add_up, as_events
from .request import ResponsesHistory

RESPONSES = WireFormat("responses", "responses", "input", ResponsesHistory, ResponsesReply, add_up, as_events)
