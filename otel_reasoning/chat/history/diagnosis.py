"""From a provider's error to the cures that are worth trying on the history that it refused."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from ... import kinds
from ...findings import RepairedHistory
from ...jsontypes import Json, as_object
from ...rules import refusals
from ...rules.cures import Cure, Diagnosis, changed_positions
from ...rules.error_text import fields_in, plain_error, position_in
from ...rules.refusals import RefusalPattern
from ..messages import TEXT_FIELDS, calls_of, field_reasoning, is_assistant, name_and_arguments, text_of
from .fields import optional_fields

_Faults = dict[RefusalPattern, list[Cure]]
"""What an error finds wrong, each with its cures."""
_MEANINGFUL_FIELDS = (*TEXT_FIELDS, "name", "prefix", "partial", "extra_content", "cache_control")
"""Many strict hosts take these, so they go only when an error names them."""
_LACKING_REASONING = (refusals.MISSING_REASONING, refusals.MISSING_THINKING, refusals.MISSING_SIGNATURE)
_ADVICE = {
    refusals.REFUSED_SIGNATURE: "The provider refuses a signature in the history. It may come from another model or "
    "account: keep a conversation on one, or leave the earlier reasoning out.",
    refusals.REFUSED_FIELD: "The provider refuses a field that may hold a document, an answer or a result, and such a "
    "field is never removed. Put what it holds in a form of `content` that the provider takes, or leave it out.",
}
_NO_CHANGE = "The rules that the error asks for change nothing here. A gateway may be altering the history."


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
        faults = refusals.faults_in(text)
        found = self._confirmed(faults, text, named)
        if not any(found.values()):
            found |= self._confirmed(refusals.guesses_in(text), text, named)
        if not found:
            return None
        # The first of each fault's cures that would do something.
        effective = [cure for cures in found.values() if (cure := next(filter(self._changed_by, cures), None))]
        alternatives = [cure for cures in found.values() for cure in cures]
        ordered = [_combined(effective), *alternatives] if len(effective) > 1 else alternatives
        curable = (fault for fault, cures in found.items() if any(map(self._changed_by, cures)))
        fault = next(curable, next(iter(found)))
        return Diagnosis(
            tuple(dict.fromkeys(ordered)),
            self._culprit(fault, named, effective),
            self._advice(found, effective),
            fault.name,
            is_certain=any(map(faults.get, found)),
            lacks_reasoning=fault.name in _LACKING_REASONING,
        )

    def _confirmed(self, faults: dict[RefusalPattern, bool], text: str, named: int | None) -> _Faults:
        """The cures of each fault that is certain, or that the history has."""
        found = {}
        for fault, is_certain in faults.items():
            cures = self._cures_for(fault, text, named)
            is_present = bool(cures) if fault.name == refusals.REFUSED_FIELD else any(map(self._changed_by, cures))
            if is_certain or is_present:
                found[fault] = cures
        return found

    def _cures_for(self, fault: RefusalPattern, text: str, named: int | None) -> list[Cure]:
        if fault.name == refusals.REFUSED_FIELD:
            return self._field_cures(text)
        if fault.name == refusals.REFUSED_SIGNATURE:
            return self._signature_cures(named, "thought" in text)
        return [Cure(rules) for rules in fault.cures]

    def _field_cures(self, text: str) -> list[Cure]:
        """Only fields that the history has are named, so no text of the error becomes a rule."""
        in_paths, bare = fields_in(text)
        blamed = in_paths | bare.difference(self._body)
        present = sorted(optional_fields(self._sent.messages))
        rules = tuple(rule for field, rule in present if field.lower() in blamed)
        if not rules:
            return []
        # A host that names one field at a time would use up the attempts.
        others = tuple(rule for field, rule in present if rule not in rules and field not in _MEANINGFUL_FIELDS)
        return [Cure(rules + others), Cure(rules)] if self._is_strict and others else [Cure(rules)]

    def _changed_by(self, cure: Cure) -> list[int]:
        return changed_positions(self._cured(Cure()), self._cured(cure))

    def _culprit(self, fault: RefusalPattern, named: int | None, effective: list[Cure]) -> int | None:
        """The error's own position is believed only where it fits, since it may be the upstream's."""
        sent = list(zip(self._sent.positions, self._sent.messages, strict=True))
        turns = [position for position, message in sent if is_assistant(message)]
        if effective:
            suspects = self._changed_by(effective[0])
        elif fault.name == refusals.MISSING_THINKING:
            asked = max(
                (position for position, message in sent if as_object(message).get("role") == "user"), default=-1
            )
            suspects = [position for position in turns if position > asked][:1] or turns[::-1]
        elif fault.name == refusals.REFUSED_FIELD:
            return named
        else:
            suspects = turns[::-1]
        return named if named in suspects else next(iter(suspects), None)

    def _advice(self, found: _Faults, effective: list[Cure]) -> str:
        """What would help, were this refusal the last."""
        if any(fault.name == refusals.REFUSED_SIGNATURE for fault in found):
            return _ADVICE[refusals.REFUSED_SIGNATURE]
        # With no cure that would do more, a repair of the known rules may still have been held back.
        cure = _combined(effective or [cures[0] for cures in found.values() if cures])
        made = {finding.kind for finding in self._sent.findings}
        due = {finding.kind for finding in self._cured(cure).findings if not kinds.KINDS[finding.kind].anomaly} - made
        if effective:
            return refusals.advice_to_pin(cure.rules, due)
        if due and any(found.values()):
            return f"A repair was due and was not made. See that none of these is disabled: {', '.join(sorted(due))}."
        return next(filter(None, (fault.advice or _ADVICE.get(fault.name) for fault in found)), _NO_CHANGE)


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
