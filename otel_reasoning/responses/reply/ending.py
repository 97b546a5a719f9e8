"""What a finished response amounts to: its finish reason, and whether it answered at all."""

from __future__ import annotations

from typing import Any

from ... import kinds
from ...jsontypes import Json
from ...reasoning.text import is_words
from ..items import text_of, type_of

_INCOMPLETE = {"max_output_tokens": "length", "max_tokens": "length"}


def finish_reason_of(status: Any, incomplete_details: Any, output: list[Json]) -> str:
    """The API has none, so it is derived, in chat's words. It is empty while a background response is running."""
    if status == "completed":
        return "tool_calls" if any(map(_awaits_the_caller, output)) else "stop"
    if status == "incomplete":
        reason = incomplete_details.get("reason") if isinstance(incomplete_details, dict) else None
        return _INCOMPLETE.get(reason, reason) if reason and isinstance(reason, str) else "incomplete"
    return "error" if status in ("failed", "cancelled") else ""


def anomaly_of(finish_reason: str, output: list[Json]) -> kinds.Kind | None:
    if finish_reason not in ("stop", "length") or any(map(_is_answer, output)):
        return None
    if finish_reason == "stop":
        return kinds.EMPTY_ANSWER
    return kinds.REASONING_EXHAUSTED_BUDGET if any(type_of(item) == "reasoning" for item in output) else None


def _awaits_the_caller(item: Json) -> bool:
    kind = type_of(item)
    is_call = kind.endswith("_call") and "call_id" in item and item.get("execution") != "server"
    return is_call or kind == "mcp_approval_request"


def _is_answer(item: Json) -> bool:
    """Anything but reasoning and a blank message is one: a hosted tool's item may be an image."""
    kind = type_of(item)
    if kind != "message":
        return kind != "reasoning"
    parts = item.get("content")
    return is_words(text_of(parts)) or (isinstance(parts, list) and not all(map(_is_text, parts)))


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("output_text", "refusal")
