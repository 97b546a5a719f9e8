"""The only things that we invent in a history: stand-ins for what a host demands and nobody kept."""

from __future__ import annotations

from ... import kinds
from ...jsontypes import Json
from ...rules import names
from .draft import Draft

PAD = " "
"""Never words: models copy a worded placeholder and stop thinking."""
SIGNATURE_BYPASS = "skip_thought_signature_validator"
"""Of Gemini's two documented values, the one that Vertex accepts too."""


def pad_reasoning(draft: Draft) -> None:
    """DeepSeek, Kimi and MiMo answer 400 to a turn that has no `reasoning_content`."""
    rules = draft.rules
    if not rules.demands_reasoning:
        return
    prefill = next(filter(draft.is_prefill, draft.assistants[-1:]), None)
    for entry in draft.assistants:
        own = entry.message.get("reasoning_content")
        missing = own is None or (own == "" and names.REFUSES_EMPTY_REASONING in rules)
        rule = names.DEMANDS_REASONING_ON_CALLS if entry.message.get("tool_calls") else names.DEMANDS_REASONING_ON_TEXT
        if missing and rule in rules and entry is not prefill and draft.report(kinds.PADDED_REASONING, entry):
            entry.message = {**entry.message, "reasoning_content": PAD}


def pad_call_signatures(draft: Draft) -> None:
    """Gemini checks the first call of each step since the last user message. Parallel calls are never signed."""
    if names.DEMANDS_CALL_SIGNATURE not in draft.rules:
        return
    for entry in reversed(draft.entries):
        if entry.role == "user":
            return
        calls = entry.message.get("tool_calls") if entry.is_assistant else None
        if not (calls and isinstance(calls, list) and isinstance(calls[0], dict)) or _signature(calls[0]):
            continue
        if draft.report(kinds.PADDED_REASONING, entry):
            extra = _object(calls[0].get("extra_content"))
            google = {**_object(extra.get("google")), "thought_signature": SIGNATURE_BYPASS}
            first = {**calls[0], "extra_content": {**extra, "google": google}}
            entry.message = {**entry.message, "tool_calls": [first, *calls[1:]]}


def has_real_signature(call: Json) -> bool:
    return _signature(call) not in (None, SIGNATURE_BYPASS)


def _signature(call: Json) -> object:
    extra = _object(call.get("extra_content"))
    google, vertex = _object(extra.get("google")), _object(extra.get("vertex"))
    return google.get("thought_signature") or vertex.get("thought_signature") or None


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}
