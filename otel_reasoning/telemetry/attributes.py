"""Span attributes from a request and a reply. A value of the wrong type is left out, and absent usage is not zero."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import names
from .summary import Summary

Attributes = dict[str, Any]
MAX_NAME_LENGTH = 128
_MAX_LISTED = 128

_REQUEST_NUMBERS = (
    ("max_tokens", names.MAX_TOKENS, int),
    ("max_completion_tokens", names.MAX_TOKENS, int),
    ("seed", names.SEED, int),
    ("temperature", names.TEMPERATURE, float),
    ("top_p", names.TOP_P, float),
    ("frequency_penalty", names.FREQUENCY_PENALTY, float),
    ("presence_penalty", names.PRESENCE_PENALTY, float),
)
# Where two places give one count, the later wins.
_USAGE_COUNTS = (
    (None, "prompt_tokens", names.INPUT_TOKENS),
    (None, "completion_tokens", names.OUTPUT_TOKENS),
    (None, "reasoning_tokens", names.REASONING_OUTPUT_TOKENS),
    (None, "cached_tokens", names.CACHE_READ_TOKENS),
    (None, "prompt_cache_hit_tokens", names.CACHE_READ_TOKENS),
    ("completion_tokens_details", "reasoning_tokens", names.REASONING_OUTPUT_TOKENS),
    ("prompt_tokens_details", "cached_tokens", names.CACHE_READ_TOKENS),
    ("prompt_tokens_details", "cache_write_tokens", names.CACHE_WRITE_TOKENS),
)
_OUTPUT_TYPES = {"text": "text", "json_object": "json", "json_schema": "json"}


def printable(text: str) -> str:
    """A name from a caller or a provider, made short and safe to export."""
    text = text[:MAX_NAME_LENGTH]
    return text if text.isprintable() else "".join(char if char.isprintable() else "\ufffd" for char in text)


def of_request(body: Mapping[str, Any]) -> Attributes:
    found: Attributes = {}
    for parameter, name, kind in _REQUEST_NUMBERS:
        value = body.get(parameter)
        if value is not None and (_is_integer(value) or (kind is float and isinstance(value, float))):
            found[name] = kind(value)
    if body.get("stream"):
        found[names.STREAM] = True
    if _is_integer(count := body.get("n")) and count != 1:
        found[names.CHOICE_COUNT] = count
    if stop := body.get("stop"):
        sequences = stop[:_MAX_LISTED] if isinstance(stop, list | tuple) else [stop]
        found[names.STOP_SEQUENCES] = [
            well_formed(text[:MAX_NAME_LENGTH]) for text in sequences if isinstance(text, str)
        ]
    if isinstance(level := body.get("reasoning_effort") or _inside(body, "reasoning", "effort"), str):
        found[names.REASONING_LEVEL] = printable(level)
    if isinstance(output := _inside(body, "response_format", "type"), str) and output in _OUTPUT_TYPES:
        found[names.OUTPUT_TYPE] = _OUTPUT_TYPES[output]
    return found


def of_reply(summary: Summary) -> Attributes:
    found: Attributes = {}
    for field, name in (("id", names.RESPONSE_ID), ("model", names.RESPONSE_MODEL)):
        if (value := summary.envelope.get(field)) and isinstance(value, str):
            found[name] = printable(value)
    if summary.finish_reasons:
        found[names.FINISH_REASONS] = [printable(reason) for reason in summary.finish_reasons[:_MAX_LISTED]]
    if usage := summary.usage:
        for group, field, name in _USAGE_COUNTS:
            count = _inside(usage, group, field) if group else usage.get(field)
            if count is not None and _is_integer(count) and count >= 0:
                found[name] = count
    return found


def well_formed(text: str) -> str:
    """Exporters fail a whole batch on half of a surrogate pair."""
    return text.encode("utf-8", "replace").decode()


def _inside(holder: Mapping[str, Any], group: str, field: str) -> Any:
    inner = holder.get(group)
    return inner.get(field) if isinstance(inner, dict) else None


def _is_integer(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63
