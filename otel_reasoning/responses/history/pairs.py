"""Leaving out reasoning that OpenAI would refuse. Half of a pair is refused too, so its followers' ids go with it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ..items import REASONING_PREFIX, Step, blob_of, id_of, text_of, type_of
from .draft import HOSTED_CALLS_NEED_IDS, Draft, Edits

_ID_PREFIXES = {"message": "msg", "function_call": "fc", "function_call_output": "fc", "custom_tool_call": "ctc"}
_WITH_SPARE_ID = frozenset(
    {
        *("message", "function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call"),
        *("computer_call", "tool_search_call", "tool_search_output", "shell_call_output", "mcp_call"),
        *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    }
)
"""The model's items that are known to keep their meaning without an id. Any other may need it: a reference is nothing
else, an approval is answered by it, a compaction's blob is bound to it, and a `clock_call` must have it."""
_RESEARCH = frozenset({"web_search_call", "file_search_call", "code_interpreter_call"})
"""The hosted tools that are part of the model's reasoning. Another's item, such as an image, may be the answer."""


def detach(draft: Draft, steps: Iterable[Step]) -> None:
    """Removes each step's reasoning and its followers' ids: both, or neither if one of the two kinds is off.

    What is left reads as text and calls that the caller wrote, which any host takes. A search that the host would
    refuse without its id goes with the reasoning.
    """
    needs_ids = HOSTED_CALLS_NEED_IDS in draft.lessons and kinds.REMOVED_REASONING not in draft.off
    edits: Edits = {}
    for step in steps:
        tied = [at for at in step.followers if id_of(draft.items[at]) and can_lose_id(draft.items[at])]
        if (step.reasoning and kinds.REMOVED_REASONING in draft.off) or (tied and kinds.REMOVED_ITEM_ID in draft.off):
            continue
        if len(step.reasoning) == len(draft.items):
            continue  # An empty input is refused too, with an error that explains less.
        for index in step.reasoning + tied:
            item = draft.items[index]
            if index in step.reasoning or (needs_ids and type_of(item) in _RESEARCH):
                draft.report(kinds.REMOVED_REASONING, index)
                edits[index] = ()
            else:
                draft.report(kinds.REMOVED_ITEM_ID, index)
                edits[index] = (without(item, ["id"]),)
    draft.edit(edits)


def remove_stranded_reasoning(draft: Draft, *, is_stored: bool) -> None:
    """A cancelled turn leaves reasoning with no follower, and a framework may rebuild the follower without its id.

    Nobody has shown that the second is refused with `store=false`, so there it waits for a refusal.
    """
    stranded = (step for step in draft.steps if is_stranded(draft.items, step))
    detach(draft, [step for step in stranded if is_stored or not step.followers])


def remove_unstored_reasoning(draft: Draft) -> None:
    """With `store=false` the server cannot look reasoning up by its id, so the item must carry it."""
    detach(draft, _steps_with(draft, is_hollow))


def remove_foreign_items(draft: Draft) -> None:
    """A conversation that began elsewhere has plain-text reasoning, and ids of other forms."""
    detach(draft, _steps_with(draft, _is_foreign))
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        if _has_foreign_id(item) and draft.report(kinds.REMOVED_ITEM_ID, index):
            edits[index] = (without(item, ["id"]),)
    draft.edit(edits)


def is_stranded(items: Sequence[Any], step: Step) -> bool:
    """Whether OpenAI's reasoning has its id, and no follower that has one."""
    if step.followers and (id_of(follower := items[step.followers[0]]) or not can_lose_id(follower)):
        return False
    return any(id_of(items[index]).startswith(REASONING_PREFIX) for index in step.reasoning)


def lacks_reasoning(items: Sequence[Any], step: Step) -> bool:
    """Whether a step has ids and no reasoning. Only the server knows if it ever had any."""
    return not step.reasoning and any(id_of(items[index]) for index in step.followers)


def is_hollow(reasoning: Json) -> bool:
    """Whether a reasoning item only points to what the server has stored."""
    return not (blob_of(reasoning) or text_of(reasoning.get("content")))


def can_lose_id(item: Json) -> bool:
    return type_of(item) in _WITH_SPARE_ID


def _steps_with(draft: Draft, is_faulty: Callable[[Json], bool]) -> list[Step]:
    """The steps in which some reasoning has a fault."""
    faulty = {step.reasoning[0]: step for step in draft.steps for at in step.reasoning if is_faulty(draft.items[at])}
    return list(faulty.values())


def _is_foreign(reasoning: Json) -> bool:
    item_id = id_of(reasoning)
    return bool(reasoning.get("content") or (item_id and not item_id.startswith(REASONING_PREFIX)))


def _has_foreign_id(item: Any) -> bool:
    prefix = _ID_PREFIXES.get(type_of(item))
    return prefix is not None and isinstance(item.get("id"), str) and not item["id"].startswith(prefix)
