"""What a finished response amounts to: its finish reason, and what is amiss with its answer."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.leaks import PROMPT_ROLES, Leaks, Shown
from ...reasoning.text import ControlEscapes, is_words
from ..items import text_of, type_of

_OWN_ITEMS = ("reasoning", "function_call", "custom_tool_call")
_INCOMPLETE = {"max_output_tokens": "length", "max_tokens": "length"}


def finish_reason_of(status: Any, incomplete_details: Any, output: list[Json]) -> str:
    """A finish reason in chat's words, since this API has none. It is empty while a background response runs."""
    if status == "completed":
        return "tool_calls" if _awaits_the_caller(output) else "stop"
    if status == "incomplete":
        reason = incomplete_details.get("reason") if isinstance(incomplete_details, dict) else None
        return _INCOMPLETE.get(reason, reason) if reason and isinstance(reason, str) else "incomplete"
    return "error" if status in ("failed", "cancelled") else ""


def anomalies_of(finish_reason: str, output: list[Json], shown: Shown, tools: Collection[str]) -> Iterator[kinds.Kind]:
    if finish_reason == "stop" and not _has_answer(output):
        yield kinds.EMPTY_ANSWER
    if finish_reason == "length" and not _has_answer(output) and "reasoning" in map(type_of, output):
        yield kinds.REASONING_EXHAUSTED_BUDGET
    if finish_reason == "tool_calls" and any(map(_is_malformed, output)):
        yield kinds.MALFORMED_TOOL_CALL
    leaks = Leaks(shown, tools)
    leaks.add("\n".join(text_of(item.get("content")) for item in output if type_of(item) == "message"))
    if leaks.found():
        yield kinds.LEAKED_MARKUP


def with_escaped_arguments(call: Any, findings: Findings) -> Any:
    """A call, or the event that ends its arguments, with control characters escaped if that makes them JSON."""
    if type_of(call) not in ("function_call", "response.function_call_arguments.done"):
        return call
    given = call.get("arguments")
    escaped = ControlEscapes().add(given) if isinstance(given, str) and not given.isprintable() else given
    is_mended = escaped != given and _is_json(escaped) and findings.report(kinds.NORMALIZED_TOOL_CALL, None)
    return {**call, "arguments": escaped} if is_mended else call


def texts_of(body: Json) -> tuple[list[Any], list[Any]]:
    """A request's prompts, and all else that the model is given but for its own turns."""
    items, prompts = body.get("input"), [body.get("instructions")]
    others = [value for field, value in body.items() if field not in ("input", "instructions")]
    for item in items if isinstance(items, list) else [{"role": "user", "content": items}]:
        role = item.get("role") if isinstance(item, dict) else None
        if role != "assistant" and type_of(item) not in _OWN_ITEMS:
            (prompts if role in PROMPT_ROLES else others).append(item)
    return prompts, others


def _awaits_the_caller(output: list[Json]) -> bool:
    """Whether the caller has a call to run or to approve. One whose result is here too was run by the server."""
    answered = {str(item.get("call_id")) for item in output if type_of(item).endswith("_output")}
    calls = (item for item in output if type_of(item).endswith("_call") and item.get("execution") != "server")
    is_due = any("call_id" in call and str(call["call_id"]) not in answered for call in calls)
    return is_due or "mcp_approval_request" in map(type_of, output)


def _has_answer(output: list[Json]) -> bool:
    """A hosted tool's record is none, unless it is an image. Nor is text before it, if a message follows it."""
    has_words = used_a_tool = False
    for item in output:
        kind = type_of(item)
        if kind == "message":
            parts = item.get("content")
            says = is_words(text_of(parts)) or (isinstance(parts, list) and not all(map(_is_text, parts)))
            has_words, used_a_tool = says or (has_words and not used_a_tool), False
        elif kind.endswith(("_call", "_output", "_list_tools")) and kind != "image_generation_call":
            used_a_tool = True
        elif kind != "reasoning":
            return True
    return has_words or _awaits_the_caller(output)


def _is_malformed(item: Json) -> bool:
    return type_of(item) == "function_call" and not (item.get("name") and _is_json(item.get("arguments") or "{}"))


def _is_json(arguments: Any) -> bool:
    try:
        return isinstance(json.loads(arguments), dict | list)
    except (TypeError, ValueError, RecursionError):
        return False


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("output_text", "refusal")
