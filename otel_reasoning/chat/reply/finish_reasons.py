"""Other servers' words for why a reply ended."""

from __future__ import annotations

import re

from ...jsontypes import Json

_SPELLINGS = {
    "stop": ("eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"),
    "length": ("max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    "tool_calls": ("tool_call", "tool_use"),
    "content_filter": ("content_filtered", "safety", "sensitive", "recitation", "prohibited_content", "blocklist"),
    "function_call": (),
}
_OPENAI_WORD = {spelling: word for word, spellings in _SPELLINGS.items() for spelling in (word, *spellings)}
_FAILURE = re.compile("error|malformed|fail|abort|insufficient_system_resource", re.IGNORECASE)


def in_openai_words(reason: str) -> str:
    return _OPENAI_WORD.get(reason.lower(), reason)


def names_failure(reason: str) -> bool:
    return reason not in _OPENAI_WORD and _FAILURE.search(reason) is not None


def reports_failure(choice: Json) -> bool:
    if choice.get("error"):
        return True
    for field in ("finish_reason", "native_finish_reason"):
        reason = choice.get(field)
        if isinstance(reason, str) and names_failure(reason):
            return True
    return False
