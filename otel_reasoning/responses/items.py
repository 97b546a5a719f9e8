"""Reading the items of a request's `input` or a response's `output`, which may be of any shape.

A turn is a run of items that the model wrote. A step is a part of a turn: some reasoning, and its followers, which are
the items up to the next reasoning. OpenAI ties a step together by its item ids.

    user   reasoning web_search_call   reasoning message function_call   function_call_output
           '---------step----------'   '------------step-------------'
           '--------------------------turn---------------------------'
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..jsontypes import Json

CALLS = frozenset({"function_call", "custom_tool_call"})
"""The calls to the caller's own tools."""
RESULTS = frozenset({"function_call_output", "custom_tool_call_output"})
REASONING_PREFIX = "rs"
"""How OpenAI's reasoning ids begin."""
_FROM_CALLER = frozenset({"mcp_approval_response", "additional_tools", "compaction_trigger", "configuration_update"})


class Step(NamedTuple):
    """The indexes of one step's items. Either list may be empty."""

    reasoning: list[int]
    followers: list[int]

    @property
    def indexes(self) -> list[int]:
        return self.reasoning + self.followers


def type_of(item: Any) -> str:
    """An item's type, which a message and a reference may leave out. It is empty for what is no item."""
    if not isinstance(item, dict):
        return ""
    if kind := item.get("type"):
        return kind if isinstance(kind, str) else ""
    return "message" if "role" in item else "item_reference" if "id" in item else ""


def id_of(item: Json) -> str:
    return item_id if isinstance(item_id := item.get("id"), str) else ""


def blob_of(item: Json) -> str:
    """The item's encrypted content."""
    return blob if isinstance(blob := item.get("encrypted_content"), str) else ""


def text_of(parts: Any) -> str:
    """The text of a `content`, a `summary` or a tool's `output`."""
    if not isinstance(parts, list):
        return parts if isinstance(parts, str) else ""
    texts = []
    for part in parts:
        if isinstance(part, dict) and isinstance(text := part.get("text") or part.get("refusal"), str):
            texts.append(text)
    return "".join(texts)


def output_of(response: Any) -> list[Json]:
    output = response.get("output") if isinstance(response, dict) else None
    return [item for item in output if isinstance(item, dict)] if isinstance(output, list) else []


def is_reasoning(item: Any) -> bool:
    """Whether it is a reasoning item, or a reference to one."""
    kind = type_of(item)
    return kind == "reasoning" or (kind == "item_reference" and id_of(item).startswith(REASONING_PREFIX))


def is_hosted_call(item: Any) -> bool:
    """Whether it records a tool that the server ran, such as a web search. No result of the caller's answers it."""
    return type_of(item).endswith("_call") and not item.get("call_id")


def is_continuation(body: Json) -> bool:
    """Whether the server holds the earlier items, so that half of a pair in the request is no fault."""
    return bool(body.get("previous_response_id") or body.get("conversation"))


def turns_of(items: Sequence[Any]) -> list[list[Step]]:
    """Each turn's steps. An item of an unknown type is taken for the model's."""
    turns: list[list[Step]] = []
    step = None
    for index, item in enumerate(items):
        kind = type_of(item)
        if _is_from_caller(item, kind):
            step = None
            continue
        if step is None:
            turns.append([])
        leads = kind == "reasoning" or (kind == "item_reference" and is_reasoning(item))
        if step is None or (leads and step.followers):
            step = Step([], [])
            turns[-1].append(step)
        (step.reasoning if leads else step.followers).append(index)
    return turns


def span_of(turn: Sequence[Step]) -> range:
    """The indexes of a turn's items."""
    first, last = turn[0], turn[-1]
    return range((first.reasoning or first.followers)[0], (last.followers or last.reasoning)[-1] + 1)


def steps_of(items: Sequence[Any]) -> list[Step]:
    return [step for turn in turns_of(items) for step in turn]


def _is_from_caller(item: Any, kind: str) -> bool:
    if kind == "message":
        return bool(item.get("role") != "assistant")
    if kind.endswith("_output"):
        return bool(item.get("execution") != "server")
    return not kind or kind in _FROM_CALLER
