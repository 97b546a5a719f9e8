"""Message text for a span, in the conventions' JSON. It is used only when the operator asks for it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from ...chat.format import CHAT
from ...wire_format import WireFormat
from .. import names
from ..attributes import Attributes
from .chat import ChatContent
from .encoding import MAX_ATTRIBUTE_LENGTH, MAX_PART_LENGTH
from .responses import ResponsesContent

__all__ = ["MAX_ATTRIBUTE_LENGTH", "MAX_PART_LENGTH", "Content", "capture", "is_asked_for"]


class Content(Protocol):
    """Collects one call's messages, up to a fixed size."""

    def see_history(self, history: Sequence[Any]) -> None:
        """Takes what an attempt sends. The latest one counts."""

    def see_reply(self, event: Any) -> None:
        """Takes each event of a stream, or the whole reply."""

    def attributes(self, finish_reasons: Sequence[str]) -> Attributes: ...


def is_asked_for() -> bool:
    return os.environ.get(names.CAPTURE_VARIABLE, "").strip().upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")


def capture(wire_format: WireFormat, body: Mapping[str, Any]) -> Content:
    return ChatContent() if wire_format is CHAT else ResponsesContent(body)
