"""What a finished response amounts to: its finish reason, and what is amiss with its answer."""

from __future__ import annotations

from typing import Any

from ... import kinds
from ...jsontypes import Json
from ...reasoning.leaks import MARKUP, PROMPT_ROLES, Leaks, is_among, shown_in
from ...reasoning.text import is_words
from ..items import text_of, type_of

_INCOMPLETE = {"max_output_tokens": "length", "max_tokens": "length"}


def finish_reason_of(status: Any, incomplete_details: Any, output: list[Json]) -> str:
    """A finish reason in chat's words, since this API has none. It is empty while a background response runs."""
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


def prompts_of(body: Json) -> list[Any]:
    """The instructions, and the content of the caller's own messages. They are read only if an answer has markup."""
    items = body.get("input")
    if not isinstance(items, list):
        return [body.get("instructions"), items]
    asked = (item for item in items if isinstance(item, dict) and item.get("role") in PROMPT_ROLES)
    return [body.get("instructions"), *(text_of(item.get("content")) for item in asked)]


def leaks_markup(output: list[Json], prompts: list[Any]) -> bool:
    """Whether the answer holds markup. What the prompt shows is no leak: the caller then parses it itself."""
    answer = "".join(text_of(item.get("content")) for item in output if type_of(item) == "message")
    if not MARKUP.pattern.search(answer):
        return False
    shown = shown_in("\n".join(map(text_of, prompts)))
    leaks = Leaks(lambda markup: is_among(markup, shown))
    leaks.add(answer)
    return leaks.found()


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
