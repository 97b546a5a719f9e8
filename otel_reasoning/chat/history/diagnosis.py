"""From a provider's error to the cures that are worth trying on the history that it refused."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from ... import kinds
from ...findings import RepairedHistory
from ...jsontypes import Json
from ...rules import refusals
from ...rules.error_text import fields_in, plain_error, position_in
from ...rules.refusals import RefusalPattern
from ...wire_format import Cure, Diagnosis
from ..messages import TEXT_FIELDS, calls_of, field_reasoning, is_assistant, name_and_arguments, text_of
from .fields import removable_fields

_MEANINGFUL_FIELDS = (*TEXT_FIELDS, "name", "prefix", "partial", "extra_content", "cache_control")
"""Many strict hosts take these, so they go only when an error names them."""
_UNPAIRED_ADVICE = (
    'A tool call and its result are not next to each other. To drop the strays, set enable=["paired_tool_calls"] '
    "or OTEL_REASONING_ENABLE=paired_tool_calls."
)
_INCURABLE_ADVICE = (
    "No repair fits: the provider wants a turn, an order or reasoning that the history does not have. If calls were "
    'cut off from their results, set enable=["paired_tool_calls"] or OTEL_REASONING_ENABLE=paired_tool_calls.'
)
_SIGNATURE_ADVICE = "The provider refuses a signature in the history. It may come from another model or account."


class Diagnoser:
    """A history as it was sent, and the means to try out cures on it."""

    def __init__(
        self,
        body: Json,
        sent: RepairedHistory,
        cured: Callable[[Cure], RepairedHistory],
        signature_cures: Callable[[int | None, bool], list[Cure]],
        *,
        is_strict: bool,
    ) -> None:
        """`is_strict` says that the host has been found to refuse a field before."""
        self._body, self._sent, self._is_strict = body, sent, is_strict
        self._cured, self._signature_cures = cache(cured), signature_cures

    def diagnose(self, error: str) -> Diagnosis | None:
        """What the error says is wrong with the history, and the cures. None if it is about something else."""
        text = plain_error(error, _texts(self._sent.messages))
        index = position_in(text)
        named = self._sent.positions[index] if index is not None and index < len(self._sent.positions) else None
        found = self._confirmed(refusals.faults_in(text), text, named)
        if not any(found.values()) and refusals.UNPAIRED_CALL not in found:
            found |= self._confirmed(refusals.guesses_in(text), text, named)
        if not found:
            return None
        # The first of each fault's cures that would do something.
        effective = [cure for cures in found.values() if (cure := next(filter(self._changed_by, cures), None))]
        alternatives = [cure for cures in found.values() for cure in cures]
        ordered = [_combined(effective), *alternatives] if len(effective) > 1 else alternatives
        return Diagnosis(tuple(dict.fromkeys(ordered)), self._culprit(named, effective), _advice(found, effective))

    def _confirmed(self, faults: dict[RefusalPattern, bool], text: str, named: int | None) -> dict[str, list[Cure]]:
        """The cures of each fault that is certain, or that the history has."""
        found = {}
        for fault, is_certain in faults.items():
            cures = self._cures_for(fault, text, named)
            if is_certain or self._has(fault, cures):
                found[fault.name] = cures
        return found

    def _cures_for(self, fault: RefusalPattern, text: str, named: int | None) -> list[Cure]:
        if fault.name == refusals.REFUSED_FIELD:
            return self._field_cures(text)
        if fault.name == refusals.REFUSED_SIGNATURE:
            return self._signature_cures(named, "thought" in text)
        if fault.name == refusals.UNPAIRED_CALL and self._unpaired():
            return []
        return [Cure(rules) for rules in fault.cures]

    def _has(self, fault: RefusalPattern, cures: list[Cure]) -> bool:
        return bool(self._unpaired()) if fault.name == refusals.UNPAIRED_CALL else any(map(self._changed_by, cures))

    def _field_cures(self, text: str) -> list[Cure]:
        """Only fields that the history has are named, so no text of the error becomes a rule."""
        in_paths, bare = fields_in(text)
        blamed = in_paths | bare.difference(self._body)
        present = sorted(removable_fields(self._sent.messages))
        rules = tuple(rule for field, rule in present if field.lower() in blamed)
        if not rules:
            return []
        # A host that names one field at a time would use up the attempts.
        others = tuple(rule for field, rule in present if rule not in rules and field not in _MEANINGFUL_FIELDS)
        return [Cure(rules + others), Cure(rules)] if self._is_strict and others else [Cure(rules)]

    def _changed_by(self, cure: Cure) -> list[int]:
        """The positions of the messages that a cure would change or drop."""
        before, after = (
            dict(zip(each.positions, each.messages, strict=True)) for each in map(self._cured, (Cure(), cure))
        )
        return sorted(position for position in before | after if before.get(position) != after.get(position))

    def _unpaired(self) -> list[int]:
        found = self._cured(Cure()).findings
        return [each.position or 0 for each in found if each.kind == kinds.UNPAIRED_TOOL_CALL.name]

    def _culprit(self, named: int | None, effective: list[Cure]) -> int | None:
        """The error's own position is believed only where it fits, since it may be the upstream's."""
        sent = zip(self._sent.positions, self._sent.messages, strict=True)
        turns = [position for position, message in sent if is_assistant(message)]
        suspects = self._changed_by(effective[0]) if effective else self._unpaired() or turns[::-1]
        return named if named in suspects else next(iter(suspects), None)


def _texts(messages: list[Any]) -> Iterator[str]:
    for message in messages:
        if isinstance(message, dict):
            yield from (text_of(message.get("content")), field_reasoning(message))
            yield from (text_of(name_and_arguments(call)[1]) for call in calls_of(message))


def _combined(cures: list[Cure]) -> Cure:
    """One cure for an error that names several faults."""
    rules = dict.fromkeys(rule for cure in reversed(cures) for rule in cure.rules)
    label = next((cure.label for cure in cures if cure.label), "")
    return Cure(tuple(rules), frozenset().union(*(cure.refused for cure in cures)), label)


def _advice(found: dict[str, list[Cure]], effective: list[Cure]) -> str:
    if refusals.UNPAIRED_CALL in found:
        return _UNPAIRED_ADVICE
    if refusals.REFUSED_SIGNATURE in found:
        return _SIGNATURE_ADVICE
    if effective:
        rules = ", ".join(f'"{rule}"' for rule in _combined(effective).rules)
        return f"The error asks for rules = [{rules}], which a route in the configuration file can pin."
    if any(found.values()):
        return "The rules that the error asks for change nothing here. A gateway may be altering the history."
    return _INCURABLE_ADVICE
