"""Repairs to a streamed response, and the anomalies of any response."""

from .machine import ResponsesReply
from .whole import add_up, as_events

__all__ = ["ResponsesReply", "add_up", "as_events"]
