"""What the request says about how its reply should be read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...jsontypes import Json
from ...reasoning.leaks import PROMPT_ROLES, Shown, ordinary_tags_in
from ...reasoning.tags import after_block
from ...rules import names
from ...rules.names import Rules
from ..messages import calls_of, is_assistant, name_and_arguments, text_of


class Expectations:
    """The few facts of a request that the reply's repairs depend on."""

    def __init__(self, body: Mapping[str, Any], rules: Rules) -> None:
        self.rules = rules
        choices, tool_choice, messages = body.get("n"), body.get("tool_choice"), body.get("messages")
        self.choices = choices if isinstance(choices, int) else 1
        self.calls_forced = tool_choice is not None and _forces_calls(tool_choice)
        self.model = str(body.get("model"))
        self.declared = _functions(body["tools"]) if "tools" in body else {}
        self.tools = _callable_tools(self.declared, tool_choice)
        """The parameters' schema of each function that the request lets the model call."""
        self.allows_parallel_calls = body.get("parallel_tool_calls") is not False
        self.is_prefilled = isinstance(messages, list) and any(map(is_assistant, messages[-1:]))
        """The reply continues the caller's own last message."""
        self.shown = Shown(lambda: _texts_of(body, rules), at_once=bool(body.get("stream")))

    def takes_no_arguments(self, name: str) -> bool:
        """Whether the function is declared, and without parameters."""
        schema = self.tools.get(name)
        return schema is not None and (not schema or schema.get("properties") == {})


def _forces_calls(tool_choice: Any) -> bool:
    if not isinstance(tool_choice, dict):
        return tool_choice in ("required", "any")
    allowed = tool_choice.get("allowed_tools")
    if isinstance(allowed, dict):
        return allowed.get("mode") == "required"
    return tool_choice.get("type") != "auto"


def _callable_tools(declared: dict[str, Json], tool_choice: Any) -> dict[str, Json]:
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


def _texts_of(body: Mapping[str, Any], rules: Rules) -> tuple[list[Any], list[Any]]:
    """The prompts, and all else that the model is given.

    Of its own turns only the tags that are ordinary words count, since those are often the caller's format.
    """
    prompts, own = [], []
    others = [value for field, value in body.items() if field != "messages"]
    thinks_in_tags = names.THINKS_IN_REASONING_TAGS in rules
    messages = body.get("messages")
    for message in messages if isinstance(messages, list) else ():
        if is_assistant(message):
            text = text_of(message.get("content"))
            own.append(after_block(text) if thinks_in_tags else text)
            own += (str(name_and_arguments(call)[1]) for call in calls_of(message))
        elif isinstance(message, dict) and message.get("role") in PROMPT_ROLES:
            prompts.append(message)
        else:
            others.append(message)
    return prompts, [*others, *ordinary_tags_in("".join(own))]
