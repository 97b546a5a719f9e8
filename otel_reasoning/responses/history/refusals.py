"""Reading an error: which step is at fault, and how much to leave out of the next attempt.

An error names one bad step, and a conversation that has changed accounts has many. A call has five requests, so each
refusal widens the cure, and from the third on it is the widest:

1. the step that the error names;
2. that step, and the later ones that may have the same fault;
3. those, and every other step that is sure to be accepted without its ids.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...findings import RepairedHistory
from ...jsontypes import Json
from ...rules import names, refusals
from ...rules.cures import Cure, Diagnosis
from ...rules.error_text import fields_in, plain_error
from ..items import Step, blob_of, id_of, is_hosted_call, is_reasoning, steps_of, text_of, turns_of, type_of
from .draft import HOSTED_CALLS_NEED_IDS
from .pairs import can_lose_id, is_hollow, is_stranded, lacks_reasoning
from .shapes import spare_fields
from .tool_calls import unpaired
from .wordings import Wording, wording_of

_WORD = re.compile(r"[\w+/=-]+")
_SHORTENED_BLOB = re.compile(r"\s([\w+/=-]{2,64})(?:\.\.\.|…)([\w+/=-]{2,64})")
_INDEX = re.compile(r"input\.(\d{1,9})")
_LABELS = ("detached_step", "detached_similar_steps", "detached_all_steps")


def diagnose(
    error: str,
    body: Json,
    sent: RepairedHistory,
    changed_by: Callable[[Cure], list[int]],
    keys: Mapping[int | str, str],
    earlier_refusals: int,
) -> Diagnosis | None:
    """None if the error is not about the input.

    `changed_by` gives the positions that a cure would change. `keys` are the memory's: a step's by position, a lesson's
    by name.
    """
    if not (items := sent.messages):
        return None
    error = plain_error(error, (text_of(body.get("instructions")), *_texts(items)))
    as_on_chat = _as_on_chat(error, body, items, changed_by)
    if (wording := wording_of(error, items)) is None:
        return as_on_chat
    named = _named_items(error, items)
    cures = [Cure(rules) for rules in dict.fromkeys([*((rule,) for rule in wording.rules), wording.rules]) if rules]
    lesson = frozenset([keys[wording.lesson]] if wording.lesson in keys else [])
    if lesson and wording.suspects is None:
        cures.append(Cure(refused=lesson, label=wording.lesson))
    elif earlier_refusals >= len(_LABELS) - 1 and HOSTED_CALLS_NEED_IDS in keys and any(map(is_hosted_call, items)):
        # No cure is left for a host that turns out to demand the ids that this one removes.
        lesson |= {keys[HOSTED_CALLS_NEED_IDS]}
    widening = _widening(wording, items, named)
    for label, steps in list(zip(_LABELS, widening, strict=False))[min(earlier_refusals, len(_LABELS) - 1) :]:
        positions = (sent.positions[index] for step in steps for index in step.indexes)
        if refused := frozenset(keys[position] for position in positions if position in keys):
            cures.append(Cure(refused=refused | lesson, label=label))
    cures += as_on_chat.cures if as_on_chat else ()
    blamed = named or [step.indexes[0] for steps in widening[:2] for step in steps] or _visibly_faulty(wording, items)
    return Diagnosis(
        tuple(dict.fromkeys(cures)),
        sent.positions[blamed[0]] if blamed else None,
        wording.advice,
        wording.name,
        is_certain=wording.needs is None,
        lacks_reasoning=wording.name == "missing_reasoning",
    )


def rules_shown_by(items: Sequence[Any], refused: Iterable[Step]) -> set[str]:
    """The rules that one conversation's refused steps show to hold for it.

    A framework that broke one turn will break the next in the same way, which is then mended without a refusal.
    """
    shown = set()
    for step in refused:
        if is_stranded(items, step) or lacks_reasoning(items, step):
            shown.add(names.DEMANDS_ITEM_PAIRS)
        elif any(is_hollow(items[index]) for index in step.reasoning):
            shown.add(names.DEMANDS_STORED_REASONING)
    return shown


def _as_on_chat(
    error: str, body: Json, items: Sequence[Any], changed_by: Callable[[Cure], list[int]]
) -> Diagnosis | None:
    """The error read by chat's table, whose words a relay passes on. A fault counts only if the input has it."""
    text = _INDEX.sub(r"messages.\1", error)
    for faults in (refusals.faults_in(text), refusals.guesses_in(text)):
        for fault, is_certain in faults.items():
            listed = [_refused_fields(text, body, items)] if fault.name == refusals.REFUSED_FIELD else fault.cures
            if changes := {cure: places for cure in map(Cure, listed) if (places := changed_by(cure))}:
                first = next(iter(changes))
                advice = refusals.advice_to_pin(first.rules, ())
                return Diagnosis(tuple(changes), changes[first][0], advice, fault.name, is_certain)
    return None


def _refused_fields(text: str, body: Json, items: Sequence[Any]) -> tuple[str, ...]:
    """Only fields that the input has are named, so no text of the error becomes a rule."""
    in_paths, bare = fields_in(text)
    blamed = in_paths | bare.difference(body)
    present = {str(field) for item in items for field in spare_fields(item)}
    return tuple(names.refuses_field(field) for field in sorted(present) if field.lower() in blamed)


def _texts(items: Sequence[Any]) -> Iterator[str]:
    fields = ("content", "summary", "output", "arguments", "input")
    return (text_of(item.get(field)) for item in items if isinstance(item, dict) for field in fields)


def _widening(wording: Wording, items: Sequence[Any], named: list[int]) -> list[list[Step]]:
    """The steps of each of the three cures; or no cures, where none could help."""
    if wording.suspects is None or (named and all(_is_irreplaceable(items[index]) for index in named)):
        return []
    steps, blamed = steps_of(items), set(named)
    culprits = [step for step in steps if not blamed.isdisjoint(step.indexes)]
    # Hosts check an input in order, so the steps before the culprit have passed.
    start = culprits[0].indexes[0] if culprits else 0
    # A reference keeps its id, so a sound step that has one would be refused without its reasoning.
    steps = [step for step in steps if not any(type_of(items[at]) == "item_reference" for at in step.followers)]
    suspects = culprits + [step for step in steps if step.indexes[0] >= start and wording.suspects(items, step)]
    others = [step for step in steps if not any(_may_need_id(items[at]) for at in step.followers)]
    return [culprits, suspects, suspects + others if suspects else []]


def _visibly_faulty(wording: Wording, items: Sequence[Any]) -> list[int]:
    """The likeliest culprits, for an error that names no item."""
    if wording.name == "missing_reasoning":
        return [turn[0].indexes[0] for turn in reversed(turns_of(items)) if not turn[0].reasoning]
    if wording.needs:
        return [index for index, item in enumerate(items) if wording.needs(item)]
    return unpaired(items) if wording.name == "unpaired_call" else []


def _may_need_id(item: Any) -> bool:
    return is_hosted_call(item) or bool(id_of(item) and not can_lose_id(item))


def _is_irreplaceable(item: Any) -> bool:
    """A compaction is the earlier conversation, and a reference to a message or a call is all that is left of it."""
    kind = type_of(item)
    return kind == "compaction" or (kind == "item_reference" and not is_reasoning(item))


def _named_items(error: str, items: Sequence[Any]) -> list[int]:
    """By id, by a blob's two ends, or else by index, which a gateway may have shifted."""
    words, ends = set(_WORD.findall(error)), _SHORTENED_BLOB.search(error)

    def is_named(item: Any) -> bool:
        blob = blob_of(item).lower()
        has_ends = ends is not None and blob.startswith(ends[1]) and blob.endswith(ends[2])
        return has_ends or id_of(item).lower() in words or blob in words

    named = [index for index, item in enumerate(items) if isinstance(item, dict) and is_named(item)]
    if not named and (given := _INDEX.search(error)) and int(given[1]) < len(items):
        return [int(given[1])]
    return named
