"""Keeping calls and their results together, and mending their arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ... import kinds, pairing
from ...jsontypes import Json, object_text
from ...rules.call_ids import ID_RULES, CallIds
from ...rules.names import Rules
from ..items import CALLS, REASONING_PREFIX, Step, id_of, span_of, turns_of, type_of
from .draft import Draft, Edits

_BLANK_REASONING = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": " "}]}
_NO_OUTPUT = [{"stdout": "", "stderr": pairing.NO_RESULT, "outcome": {"type": "timeout"}}]
_NO_PATCH = {"type": "update_file", "path": pairing.STAND_IN_NAME, "diff": ""}
_PLACEHOLDERS: dict[str, tuple[Json, Json]] = {
    "function_call": ({"name": pairing.STAND_IN_NAME, "arguments": "{}"}, {"output": pairing.NO_RESULT}),
    "custom_tool_call": ({"name": pairing.STAND_IN_NAME, "input": ""}, {"output": pairing.NO_RESULT}),
    "shell_call": ({"action": {"commands": [f"# {pairing.STAND_IN_NAME}"]}}, {"output": _NO_OUTPUT}),
    "apply_patch_call": (
        {"status": "completed", "operation": _NO_PATCH},
        {"status": "failed", "output": pairing.NO_RESULT},
    ),
}
"""For each type of call that is paired, the fields of a stand-in call and of a missing result."""
_LONGEST_ID = 64


def pair_calls(draft: Draft, *, demands_reasoning: bool) -> None:
    """An interrupt leaves a call with no result, and trimming the reverse. Placeholders fill the gaps."""
    items = draft.items
    partners, strays = _match(items, draft.turns)
    before: defaultdict[int, list[tuple[int, Any]]] = defaultdict(list)
    """By index, the items to put before that one, each with the index that it comes from."""
    moved: set[int] = set()
    for turn in draft.turns:
        results = _results_from(items, span_of(turn).stop)
        for step in turn:
            calls = [index for index in step.followers if type_of(items[index]) in _PLACEHOLDERS]
            for index in calls:
                place, result = results.stop if results and step is turn[-1] else calls[-1] + 1, partners.get(index)
                if index in strays:
                    before[place].append((index, _no_result(items[index])))
                elif result is not None and result not in results and not items[index].get("async"):
                    before[place].append((result, items[result]))
                    moved.add(result)
                else:
                    continue
                draft.report(kinds.PAIRED_TOOL_CALLS, index)
    edited = _add_stand_ins(draft, strays, before, demands_reasoning=demands_reasoning)
    if before:
        own = [[] if at in moved else [(at, edited.get(at, item))] for at, item in enumerate(items)]
        draft.rearrange([each for at, kept in enumerate([*own, []]) for each in (*before.get(at, ()), *kept)])


def report_unpaired_calls(draft: Draft) -> None:
    """A result that is only late is not counted, since OpenAI takes it anywhere after its call."""
    for index in sorted(_match(draft.items, draft.turns)[1]):
        draft.report(kinds.UNPAIRED_TOOL_CALL, index)


def unpaired(items: Sequence[Any]) -> list[int]:
    """The indexes of the calls that no result answers, and of the results that answer no call."""
    return sorted(_match(items, turns_of(items))[1])


def repair_arguments(draft: Draft, *, demands_json: bool) -> None:
    """Blank arguments become `{}`. Where JSON is demanded, so do any that are no object, which loses them."""
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        if type_of(item) == "function_call":
            text = object_text(own := item.get("arguments"))
            is_due = demands_json if text is None else text != own
            if is_due and draft.report(kinds.REPAIRED_ARGUMENTS, index, lossy=text is None):
                edits[index] = ({**item, "arguments": text or "{}"},)
    draft.edit(edits)


def rename_calls(draft: Draft) -> None:
    """A model can call a name that no tool could have, and the host then refuses its own turn."""
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        is_due = type_of(item) in CALLS and (name := pairing.plain_name(item.get("name"))) != item.get("name")
        if is_due and draft.report(kinds.RENAMED_CALL, index):
            edits[index] = ({**item, "name": name},)
    draft.edit(edits)


def rewrite_call_ids(draft: Draft, rules: Rules) -> None:
    """Some hosts refuse ids that were minted elsewhere. What a reference stands for could not follow the change."""
    if rules.isdisjoint(ID_RULES) or kinds.REWRITTEN_TOOL_CALL_ID in draft.off:
        return
    ids, starts = CallIds(rules, _LONGEST_ID), {span_of(turn).start for turn in draft.turns}
    edits: Edits = {}
    for index, item in enumerate(draft.items):
        if (kind := type_of(item)) == "item_reference":
            return
        if index in starts:
            ids.start_message()
        if kind.removesuffix("_output") in _PLACEHOLDERS and isinstance(old := item.get("call_id"), str):
            new = ids.for_call(old) if kind in _PLACEHOLDERS else ids.for_result(old)
            if new != old:
                edits[index] = ({**item, "call_id": new},)
    for index in edits:
        draft.report(kinds.REWRITTEN_TOOL_CALL_ID, index)
    draft.edit(edits)


def move_text_before_calls(draft: Draft) -> None:
    """DeepSeek starts a new turn at each message, and then finds the calls before it unanswered."""
    places: dict[int, float] = {}
    for turn in draft.turns:
        followers = [index for step in turn for index in step.followers]
        first_call = next((at for at in followers if type_of(draft.items[at]) in CALLS), len(draft.items))
        for index in followers:
            is_late = index > first_call and type_of(draft.items[index]) == "message"
            if is_late and draft.report(kinds.MOVED_TEXT_BEFORE_CALLS, index):
                places[index] = first_call - 0.5
    if places:
        draft.rearrange(sorted(enumerate(draft.items), key=lambda placed: places.get(placed[0], placed[0])))


def _match(items: Sequence[Any], turns: list[list[Step]]) -> tuple[dict[int, int], set[int]]:
    """Each call's and result's partner, by index, and the strays among those that have none."""
    starts = {index: span.start for span in map(span_of, turns) for index in span}
    indexes, halves, references = [], [], []
    for index, item in enumerate(items):
        kind = type_of(item)
        if kind.removesuffix("_output") in _PLACEHOLDERS and isinstance(call_id := item.get("call_id"), str):
            indexes.append(index)
            halves.append(pairing.Half(call_id, kind in _PLACEHOLDERS, starts.get(index, index)))
        elif kind == "item_reference" and not id_of(item).startswith((REASONING_PREFIX, "msg")):
            references.append(index)
    partners = {indexes[one]: indexes[other] for one, other in pairing.match(halves).items()}
    strays = set()
    for index, half in zip(indexes, halves, strict=True):
        # The server holds what a reference stands for, which may be the other half.
        is_held = references and (index < references[-1] if half.is_call else references[0] < index)
        if index not in partners and not is_held and not items[index].get("async"):
            strays.add(index)
    return partners, strays


def _results_from(items: Sequence[Any], start: int) -> range:
    """The indexes of the run of results that starts here, to tools of any type."""
    stop = start
    while stop < len(items) and type_of(items[stop]).endswith("_output"):
        stop += 1
    return range(start, stop)


def _no_result(call: Json) -> Json:
    caller = {"caller": call["caller"]} if call.get("caller") else {}
    return {"type": f"{call['type']}_output", "call_id": call["call_id"], **_PLACEHOLDERS[call["type"]][1], **caller}


def _add_stand_ins(
    draft: Draft, strays: set[int], before: defaultdict[int, list[tuple[int, Any]]], *, demands_reasoning: bool
) -> dict[int, Json]:
    """Puts a call before each run of results for each stray in it. Returns the results that need another id."""
    with_reasoning = {span_of(turn).stop for turn in draft.turns if any(step.reasoning for step in turn)}
    edited, used, start = {}, {""}, 0
    for index, item in enumerate(draft.items):
        kind = type_of(item)
        if not kind.endswith("_output"):
            start = index + 1
        elif index in strays:
            draft.report(kinds.PAIRED_TOOL_CALLS, index)
            call_id = item["call_id"] if item["call_id"] not in used else pairing.spare_id("", draft.positions[index])
            if demands_reasoning and start not in with_reasoning and draft.report(kinds.PADDED_REASONING, index):
                before[start].append((index, dict(_BLANK_REASONING)))
                with_reasoning.add(start)
            called = kind.removesuffix("_output")
            before[start].append((index, {"type": called, "call_id": call_id, **_PLACEHOLDERS[called][0]}))
            edited[index] = {**item, "call_id": call_id}
        if kind:
            used.add(str(item.get("call_id")))
    return edited
