"""Reading a provider's 400: is it about reasoning in the history, which message, and whose rules would mend it?"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ... import kinds
from ...findings import RepairedHistory
from ...rules.providers import PROVIDERS
from ...wire_format import Diagnosis
from ..messages import is_assistant
from .steps import repair_history

_MAX_ERROR_LENGTH = 16_384
_FIELD = r"(?:reasoning_content|reasoning_details|thinking_blocks)"
# The first match wins. A complaint about a parameter, such as `reasoning_effort`, matches none.
_COMPLAINTS = (
    (r"reasoning_content is missing|requires reasoning_content", "moonshot"),
    (r"must be passed back|missing \W{0,3}reasoning_content", "deepseek"),
    (r"thought.?signature", "gemini"),
    (r"signature\W{1,4}in \W{0,3}thinking|thinking\W{0,3}signature|invalid \W{0,3}signature", "openrouter"),
    (r"duplicate item found", "openrouter"),
    (r"extra_forbidden.{0,200}assistant\W{1,8}reasoning|either content or tool_calls", "mistral"),
    (r"extra inputs are not permitted.{0,60}messages.{0,12}(?:reasoning|thinking_blocks)", "fireworks"),
    (rf"{_FIELD}.{{0,200}}wrong_api_format", "cerebras"),
    (rf"{_FIELD}\W{{0,3}} is unsupported", "groq"),
    (r"assistant\W{1,4}must not be empty|text content is empty", "moonshot"),
    (r"content or tool_calls must be set", "deepseek"),
    (r"content\W{1,4}or \W{1,3}tool_calls", "llamacpp"),
    (r"invalid message content type", "ollama"),
    (rf"{_FIELD}|thinking\W{{1,3}}block|messages.{{0,40}}\Wreasoning\W", None),
    (r"non-empty content|empty (?:assistant )?message", None),
)
_POSITION = r"(?:messages\W{1,4}|(?:index|position) )(\d{1,9})"


def _advice(provider: str | None) -> str:
    if provider is None:
        return "If a gateway stands in front of the model's provider, name that one with wrap(provider=...)."
    return f'The error is worded like one that wrap(client, provider="{provider}") would fix.'


def diagnose(error: str, body: Mapping[str, Any], sent: RepairedHistory) -> Diagnosis | None:
    """None if the error is about something else. Positions are those of the caller's history."""
    if not any(is_assistant(message) for message in sent.messages):
        return None
    error = error[:_MAX_ERROR_LENGTH]
    for pattern, provider in _COMPLAINTS:
        if re.search(pattern, error, re.IGNORECASE):
            index = _blamed_index(error, body, sent.messages, provider)
            return Diagnosis((), sent.positions[index], _advice(provider))
    return None


def _blamed_index(error: str, body: Mapping[str, Any], messages: list[Any], provider: str | None) -> int:
    """The message that the error names; or else the first that the hinted rules change; or else the last turn."""
    named = re.search(_POSITION, error)
    if named and int(named[1]) < len(messages) and is_assistant(messages[int(named[1])]):
        return int(named[1])
    if provider is not None:
        for finding in repair_history(messages, PROVIDERS[provider].rules_for(body), kinds.switched_off()).findings:
            if not kinds.KINDS[finding.kind].anomaly and finding.position is not None:
                return finding.position
    return max(index for index, message in enumerate(messages) if is_assistant(message))
