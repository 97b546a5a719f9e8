"""Span attributes from a request and a reply. A value of the wrong type is left out, and absent usage is not zero."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..jsontypes import as_object
from . import names
from .summary import Summary

Attributes = dict[str, Any]
MAX_NAME_LENGTH = 128
_MAX_LISTED = 128

_REQUEST_NUMBERS = {
    "max_tokens": (names.MAX_TOKENS, int),
    "max_completion_tokens": (names.MAX_TOKENS, int),
    "max_output_tokens": (names.MAX_TOKENS, int),
    "seed": (names.SEED, int),
    "temperature": (names.TEMPERATURE, float),
    "top_p": (names.TOP_P, float),
    "top_k": (names.TOP_K, float),
    "frequency_penalty": (names.FREQUENCY_PENALTY, float),
    "presence_penalty": (names.PRESENCE_PENALTY, float),
}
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
    for parameter, (name, kind) in _REQUEST_NUMBERS.items():
        if parameter in body and (
            _is_integer(value := body[parameter]) or (kind is float and isinstance(value, float))
        ):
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
    output_type = as_object(body.get("response_format") or as_object(body.get("text")).get("format")).get("type")
    conversation, tier = body.get("conversation"), body.get("service_tier")
    for name, text in (
        (names.REASONING_LEVEL, body.get("reasoning_effort") or as_object(body.get("reasoning")).get("effort")),
        (names.OUTPUT_TYPE, isinstance(output_type, str) and _OUTPUT_TYPES.get(output_type)),
        (names.CONVERSATION_ID, as_object(conversation).get("id") or conversation),
        (names.PREVIOUS_RESPONSE_ID, body.get("previous_response_id")),
        (names.REQUEST_SERVICE_TIER, tier != "auto" and tier),
    ):
        if text and isinstance(text, str):
            found[name] = printable(text)
    return found


def of_reply(summary: Summary, api_type: str) -> Attributes:
    found: Attributes = {}
    for field, name in _REPLY_NAMES.items():
        if (value := summary.envelope.get(field)) and isinstance(value, str):
            found[name] = printable(value)
    if summary.finish_reasons:
        found[names.FINISH_REASONS] = [printable(reason) for reason in summary.finish_reasons[:_MAX_LISTED]]
    if usage := summary.usage:
        for group, fields in _USAGE_COUNTS[api_type].items():
            counts = usage.get(group) if group else usage
            if isinstance(counts, dict):
                for field, name in fields.items():
                    if field in counts and _is_integer(count := counts[field]) and count >= 0:
                        found[name] = count
    return found


def well_formed(text: str) -> str:
    """The text without halves of surrogate pairs, on which exporters fail a whole batch."""
    return text.encode("utf-8", "replace").decode()


def _is_integer(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63
