"""Span attributes from a request and a reply. A value of the wrong type is left out, and absent usage is not zero."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..jsontypes import as_object
from . import names
from .summary import Summary

Attributes = dict[str, Any]
MAX_NAME_LENGTH = 128
_MAX_LISTED = 128
_INT64_LIMIT = 2**63

_REPLY_NAMES = {
    "id": names.RESPONSE_ID,
    "model": names.RESPONSE_MODEL,
    "service_tier": names.RESPONSE_SERVICE_TIER,
    "system_fingerprint": names.SYSTEM_FINGERPRINT,
}
# By API, and then by the object inside `usage`, if any. Where two places give one count, the later wins.
_USAGE_COUNTS: dict[str, dict[str, dict[str, str]]] = {
    "chat_completions": {
        "": {
            "prompt_tokens": names.INPUT_TOKENS,
            "completion_tokens": names.OUTPUT_TOKENS,
            "reasoning_tokens": names.REASONING_OUTPUT_TOKENS,
            "cached_tokens": names.CACHE_READ_TOKENS,
            "prompt_cache_hit_tokens": names.CACHE_READ_TOKENS,
        },
        "completion_tokens_details": {
            "reasoning_tokens": names.REASONING_OUTPUT_TOKENS,
            "audio_tokens": names.AUDIO_OUTPUT_TOKENS,
        },
        "prompt_tokens_details": {
            "cached_tokens": names.CACHE_READ_TOKENS,
            "cache_write_tokens": names.CACHE_WRITE_TOKENS,
            "audio_tokens": names.AUDIO_INPUT_TOKENS,
        },
    },
    "responses": {
        "": {"input_tokens": names.INPUT_TOKENS, "output_tokens": names.OUTPUT_TOKENS},
        "output_tokens_details": {"reasoning_tokens": names.REASONING_OUTPUT_TOKENS},
        "input_tokens_details": {
            "cached_tokens": names.CACHE_READ_TOKENS,
            "cache_write_tokens": names.CACHE_WRITE_TOKENS,
        },
    },
}
_OUTPUT_TYPES = {"text": "text", "json_object": "json", "json_schema": "json"}


def printable(text: str) -> str:
    """A name from a caller or a provider, made short and safe to export."""
    text = text[:MAX_NAME_LENGTH]
    return text if text.isprintable() else "".join(char if char.isprintable() else "\ufffd" for char in text)


def of_request(body: Mapping[str, Any]) -> Attributes:
    """Reads a request to either API: no parameter has one meaning in chat and another in Responses."""
    found: Attributes = {}
    for parameter in filter(body.__contains__, _PARAMETERS):
        name, read = _PARAMETERS[parameter]
        if (value := read(body[parameter])) is not None:
            found[name] = value
    return found


def of_reply(summary: Summary, api_type: str) -> Attributes:
    found: Attributes = {}
    for field in filter(summary.envelope.get, _REPLY_NAMES):
        if isinstance(value := summary.envelope[field], str):
            found[_REPLY_NAMES[field]] = printable(value)
    if summary.finish_reasons:
        found[names.FINISH_REASONS] = list(map(printable, summary.finish_reasons[:_MAX_LISTED]))
    if usage := summary.usage:
        for group, fields in _USAGE_COUNTS[api_type].items():
            counts = usage.get(group) if group else usage
            if isinstance(counts, dict):
                for field in filter(counts.__contains__, fields):
                    if type(count := counts[field]) is int and 0 <= count < _INT64_LIMIT:
                        found[fields[field]] = count
    return found


def well_formed(text: str) -> str:
    """The text without halves of surrogate pairs, on which exporters fail a whole batch."""
    return text.encode("utf-8", "replace").decode()


def _integer(value: Any) -> int | None:
    return value if type(value) is int and -_INT64_LIMIT <= value < _INT64_LIMIT else None


def _number(value: Any) -> float | None:
    return float(value) if isinstance(value, float) or _integer(value) is not None else None


def _name(value: Any) -> str | None:
    return printable(value) if value and isinstance(value, str) else None


def _stop_sequences(stop: Any) -> list[str] | None:
    sequences = stop[:_MAX_LISTED] if isinstance(stop, list | tuple) else [stop]
    return [well_formed(text[:MAX_NAME_LENGTH]) for text in sequences if isinstance(text, str)] if stop else None


def _output_type(output_format: Any) -> str | None:
    return _OUTPUT_TYPES.get(kind) if isinstance(kind := as_object(output_format).get("type"), str) else None


# Each parameter's attribute, and a function that gives its value or None. Where two give one attribute, the later wins.
_PARAMETERS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "max_tokens": (names.MAX_TOKENS, _integer),
    "max_completion_tokens": (names.MAX_TOKENS, _integer),
    "max_output_tokens": (names.MAX_TOKENS, _integer),
    "seed": (names.SEED, _integer),
    "temperature": (names.TEMPERATURE, _number),
    "top_p": (names.TOP_P, _number),
    "top_k": (names.TOP_K, _number),
    "frequency_penalty": (names.FREQUENCY_PENALTY, _number),
    "presence_penalty": (names.PRESENCE_PENALTY, _number),
    "stream": (names.STREAM, lambda stream: True if stream else None),
    "n": (names.CHOICE_COUNT, lambda count: None if _integer(count) in (None, 1) else count),
    "stop": (names.STOP_SEQUENCES, _stop_sequences),
    "reasoning": (names.REASONING_LEVEL, lambda reasoning: _name(as_object(reasoning).get("effort"))),
    "reasoning_effort": (names.REASONING_LEVEL, _name),
    "text": (names.OUTPUT_TYPE, lambda text: _output_type(as_object(text).get("format"))),
    "response_format": (names.OUTPUT_TYPE, _output_type),
    "conversation": (names.CONVERSATION_ID, lambda value: _name(as_object(value).get("id") or value)),
    "previous_response_id": (names.PREVIOUS_RESPONSE_ID, _name),
    "service_tier": (names.REQUEST_SERVICE_TIER, lambda tier: None if tier == "auto" else _name(tier)),
}
