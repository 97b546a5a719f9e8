"""Span attributes from a request and its usage. A value of the wrong type is left out, and absent usage is not zero."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..jsontypes import as_object
from . import names

Attributes = dict[str, Any]
Readers = Mapping[str, tuple[str, Callable[[Any], Any]]]
"""Each parameter's attribute, and a function that gives its value or None. Of two for one attribute, the later wins."""
Counts = Mapping[str, Mapping[str, str]]
"""By the object inside `usage` ("" for `usage` itself), each count's attribute. Of two for one, the later wins."""
MAX_NAME_LENGTH = 128
MAX_LISTED = 128
_INT64_LIMIT = 2**63
_OUTPUT_TYPES = {"text": "text", "json_object": "json", "json_schema": "json"}


def printable(text: str) -> str:
    """A name from a caller or a provider, made short and safe to export."""
    text = text[:MAX_NAME_LENGTH]
    return text if text.isprintable() else "".join(char if char.isprintable() else "\ufffd" for char in text)


def well_formed(text: str) -> str:
    """The text without halves of surrogate pairs, on which exporters fail a whole batch."""
    return text.encode("utf-8", "replace").decode()


def of_request(body: Mapping[str, Any], parameters: Readers) -> Attributes:
    found: Attributes = {}
    for parameter in filter(body.__contains__, parameters):
        attribute, read = parameters[parameter]
        if (value := read(body[parameter])) is not None:
            found[attribute] = value
    return found


def of_usage(places: Counts, usage: Mapping[str, Any]) -> Attributes:
    """The token counts. The conventions' output includes reasoning, which some hosts count beside it."""
    found: Attributes = {}
    for group, fields in places.items():
        counts = usage.get(group) if group else usage
        if isinstance(counts, dict):
            for field in filter(counts.__contains__, fields):
                if type(count := counts[field]) is int and 0 <= count < _INT64_LIMIT:
                    found[fields[field]] = count
    if (reasoning := found.get(names.REASONING_OUTPUT_TOKENS)) and names.OUTPUT_TOKENS in found:
        output, total = found[names.OUTPUT_TOKENS], integer(usage.get("total_tokens"))
        if total and names.INPUT_TOKENS in found:
            is_beside = total >= found[names.INPUT_TOKENS] + output + reasoning
        else:
            is_beside = reasoning > output
        if is_beside:
            found[names.OUTPUT_TOKENS] = min(output + reasoning, _INT64_LIMIT - 1)
    return found


def integer(value: Any) -> int | None:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and -_INT64_LIMIT <= value < _INT64_LIMIT else None


def number(value: Any) -> float | None:
    return float(value) if isinstance(value, float) or integer(value) is not None else None


def name(value: Any) -> str | None:
    return printable(value) if value and isinstance(value, str) else None


def stop_sequences(stop: Any) -> list[str] | None:
    sequences = stop[:MAX_LISTED] if isinstance(stop, list | tuple) else [stop]
    return [well_formed(text[:MAX_NAME_LENGTH]) for text in sequences if isinstance(text, str)] if stop else None


def output_type(output_format: Any) -> str | None:
    return _OUTPUT_TYPES.get(kind) if isinstance(kind := as_object(output_format).get("type"), str) else None


COMMON_PARAMETERS: Readers = {
    "max_tokens": (names.MAX_TOKENS, integer),
    "seed": (names.SEED, integer),
    "temperature": (names.TEMPERATURE, number),
    "top_p": (names.TOP_P, number),
    "top_k": (names.TOP_K, integer),
    "frequency_penalty": (names.FREQUENCY_PENALTY, number),
    "presence_penalty": (names.PRESENCE_PENALTY, number),
    "stream": (names.STREAM, lambda stream: True if stream else None),
    "reasoning": (names.REASONING_LEVEL, lambda reasoning: name(as_object(reasoning).get("effort"))),
    "service_tier": (names.REQUEST_SERVICE_TIER, lambda tier: None if tier == "auto" else name(tier)),
}
"""Those that mean the same in every format that has them."""
