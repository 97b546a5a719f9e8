"""What the request says about how its reply should be read."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...reasoning.tags import CLOSING, ORDINARY_WORDS
from ...rules.names import Rules
from ..messages import text_of

_PROMPT_ROLES = ("system", "developer", "user")


class Expectations:
    def __init__(self, body: Mapping[str, Any], rules: Rules) -> None:
        self.rules = rules
        choices, tool_choice, messages = body.get("n"), body.get("tool_choice"), body.get("messages")
        self.choices = choices if isinstance(choices, int) else 1
        self.calls_forced = _forces_calls(tool_choice)
        # Only references are taken here; the text is searched when a reply turns out to hold markup.
        self._prompt = [
            content if type(content := message.get("content")) is str else text_of(content)
            for message in (messages if isinstance(messages, list) else ())
            if isinstance(message, dict) and message.get("role") in _PROMPT_ROLES
        ]
        self._asked: dict[str, bool] = {}

    def asks_for(self, markup: str) -> bool:
        """Whether the prompt mentions an opening tag or other markup: the caller then parses it itself."""
        if markup not in self._asked:
            word = ORDINARY_WORDS.get(markup)
            spellings = (
                rf"(?i)\b{word}s?\b" if word else f"{re.escape(markup)}|{re.escape(CLOSING.get(markup, markup))}"
            )
            self._asked[markup] = any(map(re.compile(spellings).search, self._prompt))
        return self._asked[markup]


def _forces_calls(tool_choice: Any) -> bool:
    if not isinstance(tool_choice, dict):
        return tool_choice in ("required", "any")
    allowed = tool_choice.get("allowed_tools")
    if isinstance(allowed, dict):
        return allowed.get("mode") == "required"
    return tool_choice.get("type") != "auto"
