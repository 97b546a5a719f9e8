"""What the request says about how its reply should be read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...jsontypes import Json
from ...reasoning.leaks import is_among
from ...rules.names import Rules
from ..messages import is_assistant
from .mentions import mentioned_in


class Expectations:
    """The few facts of a request that the reply's repairs depend on."""

    def __init__(self, body: Mapping[str, Any], rules: Rules) -> None:
        self.rules = rules
        choices, tool_choice, messages = body.get("n"), body.get("tool_choice"), body.get("messages")
        self.choices = choices if isinstance(choices, int) else 1
        self.calls_forced = tool_choice is not None and _forces_calls(tool_choice)
        self.tools = _callable_tools(body["tools"], tool_choice) if "tools" in body else {}
        """The parameters' schema of each function that the request lets the model call."""
        self.allows_parallel_calls = body.get("parallel_tool_calls") is not False
        self.is_prefilled = isinstance(messages, list) and any(map(is_assistant, messages[-1:]))
        """The reply continues the caller's own last message."""
        self._unread: Mapping[str, Any] | None = body
        self._mentioned: set[str] = set()
        # Few replies hold markup, so the search can wait; but a long stream must not keep a large request alive.
        if body.get("stream"):
            self._read()

    def asks_for(self, markup: str) -> bool:
        """Whether the request shows an opening tag or other markup: the caller then parses it itself."""
        self._read()
        return is_among(markup, self._mentioned)

    def takes_no_arguments(self, name: str) -> bool:
        """Whether the function is declared, and without parameters."""
        schema = self.tools.get(name)
        return schema is not None and (not schema or schema.get("properties") == {})

    def _read(self) -> None:
        if self._unread is not None:
            self._mentioned, self._unread = mentioned_in(self._unread, self.rules), None


def _forces_calls(tool_choice: Any) -> bool:
    if not isinstance(tool_choice, dict):
        return tool_choice in ("required", "any")
    allowed = tool_choice.get("allowed_tools")
    if isinstance(allowed, dict):
        return allowed.get("mode") == "required"
    return tool_choice.get("type") != "auto"


def _callable_tools(tools: Any, tool_choice: Any) -> dict[str, Json]:
    declared = _functions(tools)
    if not isinstance(tool_choice, dict):
        return {} if tool_choice == "none" else declared
    if tool_choice.get("type") in ("auto", "any", "required"):
        return declared
    allowed = tool_choice.get("allowed_tools", tool_choice)
    chosen = _functions(allowed.get("tools", [tool_choice]) if isinstance(allowed, dict) else None)
    return {name: schema for name, schema in declared.items() if name in chosen}


def _functions(tools: Any) -> dict[str, Json]:
    listed = tools if isinstance(tools, list | tuple) else ()
    return {
        function["name"]: schema if isinstance(schema := function.get("parameters"), dict) else {}
        for function in (tool.get("function") for tool in listed if isinstance(tool, dict))
        if isinstance(function, dict) and isinstance(function.get("name"), str)
    }
