"""Other servers' words for why a reply ended."""

from __future__ import annotations

from ..shapes import Json

_SPELLINGS = {
    "stop": ("eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"),
    "length": ("max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    "tool_calls": ("tool_call", "tool_use"),
    "content_filter": ("content_filtered", "safety", "sensitive", "recitation", "prohibited_content", "blocklist"),
    "function_call": (),
}
_OPENAI_WORD = {spelling: word for word, spellings in _SPELLINGS.items() for spelling in (word, *spellings)}
_FAILURE_WORDS = ("error", "malformed", "fail", "abort", "insufficient_system_resource")


def in_openai_words(reason: str) -> str:
    return _OPENAI_WORD.get(reason.lower(), reason)


def reports_failure(choice: Json) -> bool:
    if choice.get("error"):
        return True
    reasons = (choice.get("finish_reason"), choice.get("native_finish_reason"))
    return any(word in reason.lower() for reason in reasons if isinstance(reason, str) for word in _FAILURE_WORDS)
