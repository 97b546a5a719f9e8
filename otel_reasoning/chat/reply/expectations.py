"""What the request says about how its reply should be read."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...jsontypes import Json
from ...reasoning.leaks import PROMPT_ROLES, Shown, ordinary_tags_in
from ...reasoning.tags import after_block
from ...rules import names
from ...rules.names import Rules
from ..messages import calls_of, is_assistant, name_and_arguments, text_of

_USERS_MEDIA = ("image_url", "input_audio", "video_url")
_OPENS_WITH_TAG = re.compile(r"\s*<\w+>")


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
        is_stream = bool(body.get("stream"))
        given = messages if self.tools and isinstance(messages, list) else []
        # As in `Shown`, the search waits for some markup, unless a stream would keep the history alive for it.
        self._documents: Iterable[bool] = [any(map(_has_document, given))] if is_stream else map(_has_document, given)
        self.shown = Shown(lambda: _texts_of(body, rules), at_once=is_stream)

    def has_documents(self) -> bool:
        """Whether the model is given text that cannot be searched here, so any markup may be a quotation from it."""
        self._documents = [any(self._documents)]
        return self._documents[0]

    def takes_no_arguments(self, name: str) -> bool:
        """Whether the function is declared, and without parameters."""
        schema = self.tools.get(name)
        return schema is not None and (not schema or schema.get("properties") == {})


def _has_document(message: Any) -> bool:
    """Whether a message brings in anything but text and the user's own pictures and sound."""
    if not isinstance(message, dict) or not isinstance(parts := message.get("content"), list) or is_assistant(message):
        return False
    harmless = ("text", *(_USERS_MEDIA if message.get("role") in PROMPT_ROLES else ()))
    return any(isinstance(part, dict) and part.get("type", "text") not in harmless for part in parts)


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

    Its own turns show nothing, but for tags that are ordinary words and look like the caller's examples.
    """
    prompts, own = [], []
    others = [value for field, value in body.items() if field != "messages"]
    messages = body.get("messages")
    for message in messages if isinstance(messages, list) else ():
        if is_assistant(message):
            own.append(_without_own_thought(text_of(message.get("content")), rules))
            own += (str(name_and_arguments(call)[1]) for call in calls_of(message))
        elif isinstance(message, dict) and message.get("role") in PROMPT_ROLES:
            prompts.append(message)
        else:
            others.append(message)
    return prompts, [*others, *ordinary_tags_in("".join(own))]


def _without_own_thought(text: str, rules: Rules) -> str:
    """A block before a plain answer is the model thinking. Before a tagged one, or in `<reasoning>`, a format."""
    answer = after_block(text)
    if answer is text or names.THINKS_IN_REASONING_TAGS in rules:
        return answer
    return text if _OPENS_WITH_TAG.match(answer) or text.lstrip().startswith("<reasoning>") else answer
