"""Placeholders for the turns, reasoning and signatures that a host demands and nobody kept."""

from __future__ import annotations

from collections.abc import Iterator

from ... import kinds, pairing
from ...jsontypes import Json, as_object
from ...reasoning.details import seal_of
from ...rules import names
from .draft import Draft, DraftMessage

PAD = " "
"""Never words: models copy a worded placeholder and stop thinking."""
SIGNATURE_BYPASS = "skip_thought_signature_validator"
"""Of Gemini's two documented values, the one that Vertex accepts too."""
_GEMINI_FORMAT = "google-gemini-v1"


def pad_turns(draft: Draft) -> None:
    """A trimmed history may begin with the assistant, and a stopped one may have the user speak after a result."""
    user_first, bridges = names.DEMANDS_USER_FIRST in draft.rules, names.REFUSES_USER_AFTER_RESULT in draft.rules
    if not (user_first or bridges):
        return
    entries, before = [], None
    for entry in draft.entries:
        turn = None
        if user_first and before is None and entry.is_assistant:
            turn = {"role": "user", "content": pairing.NO_QUESTION}
        elif bridges and before == "tool" and entry.role == "user":
            turn = {"role": "assistant", "content": pairing.NO_ANSWER}
        if turn and draft.report(kinds.PADDED_TURN, entry):
            entries.append(DraftMessage(entry.position, turn))
        entries.append(entry)
        before = before if entry.role in ("system", "developer") else entry.role
    draft.replace(entries)


def pad_reasoning(draft: Draft) -> None:
    """DeepSeek, Kimi and MiMo answer 400 to a turn that has no `reasoning_content`."""
    rules = draft.rules
    if not rules.demands_reasoning:
        return
    prefill = next(filter(draft.is_prefill, draft.assistants[-1:]), None)
    on_calls, on_text = names.DEMANDS_REASONING_ON_CALLS in rules, names.DEMANDS_REASONING_ON_TEXT in rules
    missing = (None, "") if names.REFUSES_EMPTY_REASONING in rules else (None,)
    for entry in draft.assistants:
        message = entry.message
        is_due = message.get("reasoning_content") in missing and (on_calls if message.get("tool_calls") else on_text)
        if is_due and entry is not prefill and draft.report(kinds.PADDED_REASONING, entry):
            entry.message = {**message, "reasoning_content": PAD}


def pad_call_signatures(draft: Draft) -> None:
    """Gemini checks the first call of each step since the last user message. Parallel calls are never signed."""
    if names.DEMANDS_CALL_SIGNATURE not in draft.rules:
        return
    for entry, calls in _current_steps(draft):
        if not _signature(calls[0]) and draft.report(kinds.PADDED_REASONING, entry):
            extra = as_object(calls[0].get("extra_content"))
            google = {**as_object(extra.get("google")), "thought_signature": SIGNATURE_BYPASS}
            first = {**calls[0], "extra_content": {**extra, "google": google}}
            entry.message = {**entry.message, "tool_calls": [first, *calls[1:]]}


def pad_signature_details(draft: Draft) -> None:
    """OpenRouter takes Gemini's signature from an encrypted detail that has the first call's id."""
    if names.DEMANDS_SIGNATURE_DETAIL not in draft.rules:
        return
    for entry, calls in _current_steps(draft):
        details = entry.message.get("reasoning_details") or []
        if not isinstance(details, list) or any(map(_may_be_geminis_signature, details)):
            continue
        if draft.report(kinds.PADDED_REASONING, entry):
            labels = {"id": calls[0].get("id"), "format": _GEMINI_FORMAT, "index": 0}
            bypass = {"type": "reasoning.encrypted", "data": SIGNATURE_BYPASS, **labels}
            entry.message = {**entry.message, "reasoning_details": [*details, bypass]}


def is_geminis_detail(detail: object) -> bool:
    return str(as_object(detail).get("format")).startswith("google-gemini")


def _may_be_geminis_signature(detail: object) -> bool:
    return bool(seal_of(detail)) and (is_geminis_detail(detail) or as_object(detail).get("format") in (None, "unknown"))


def _current_steps(draft: Draft) -> Iterator[tuple[DraftMessage, list[Json]]]:
    """The messages with calls since the last user message, each with its calls."""
    for entry in reversed(draft.entries):
        if entry.role == "user":
            return
        calls = entry.message.get("tool_calls") if entry.is_assistant else None
        if calls and isinstance(calls, list) and isinstance(calls[0], dict):
            yield entry, calls


def has_real_signature(call: Json) -> bool:
    return _signature(call) not in (None, SIGNATURE_BYPASS)


def _signature(call: Json) -> object:
    extra = as_object(call.get("extra_content"))
    google, vertex = as_object(extra.get("google")), as_object(extra.get("vertex"))
    return google.get("thought_signature") or vertex.get("thought_signature") or None
