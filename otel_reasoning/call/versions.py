"""The versions of one request: as planned, with cures, in the tidy form, and as the caller wrote it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from .. import kinds
from ..findings import Finding, RepairedHistory, finding_of
from ..jsontypes import ABSENT, Json
from ..rules import names, parameters, schemas
from ..rules.cures import Adjustment, Cure
from ..rules.names import Rules
from ..wire_format import History, WireFormat

RESUMED = Cure(label="resumed_repairs")
"""Stands for making the repairs that were being held back."""
NO_LESSONS = Cure()
_TIDY_FORM = Cure(label="tidy_form", adjustments=(Adjustment("tools", "respell", schemas.TIDY),))
_KIND = attrgetter("kind")
_ANOMALIES = frozenset(name for name, kind in kinds.KINDS.items() if kind.anomaly)


class Version(NamedTuple):
    """The request as one attempt has it."""

    history: RepairedHistory
    """Its findings and `fields` include the adjustments."""
    rules: Rules
    """The rules that are known or learned, with those of the cures."""
    cures: tuple[Cure, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    """Those that changed it, whether learned or part of a cure."""

    def repairs(self) -> set[str]:
        """The kinds that changed it."""
        return set(map(_KIND, self.history.findings)) - _ANOMALIES

    def anomalies(self) -> list[Finding]:
        """The faults that were left in it."""
        return [finding for finding in self.history.findings if finding.kind in _ANOMALIES]

    def is_like(self, other: Version) -> bool:
        return (self.history.messages, self.history.fields) == (other.history.messages, other.history.fields)


class Versions:
    """Makes the versions of one request. None of its methods has a side effect."""

    def __init__(
        self,
        wire_format: WireFormat,
        body: Json,
        history: History,
        rules: Rules,
        off: frozenset[kinds.Kind],
        held: frozenset[kinds.Kind] = frozenset(),
        lessons: Cure = NO_LESSONS,
    ) -> None:
        """`held` are the kinds that are suspended, and `lessons` the rules and adjustments that are learned."""
        self.format, self.body, self.history = wire_format, body, history
        self.off, self.held, self.lessons = off, held, lessons
        self._rules = rules.plus(*lessons.rules)
        self.planned = self.with_cures()
        """The first attempt, or what it would be if we were not only observing."""

    def with_cures(self, *cures: Cure) -> Version:
        rules = self._rules.plus(*rules_of(cures))
        off = self.off | self.held if self.held and RESUMED not in cures else self.off
        history = self.history.repair(rules, off, frozenset().union(*(cure.refused for cure in cures)))
        asked = [each for cure in (self.lessons, *cures) for each in cure.adjustments]
        if not asked:
            return Version(history, rules, cures)
        allowed = (each for each in _net(asked) if kind_of(each) not in off)
        body, made = parameters.adjusted({**self.body, **history.fields}, allowed, self.format.parameters)
        fields = {name: body.get(name, ABSENT) for name in (*self.body, *body)}
        fields = {name: value for name, value in fields.items() if value != self.body.get(name, ABSENT)}
        found = [finding_of(kind_of(each), None, parameters.is_lossy(each)) for each in made]
        return Version(replace(history, findings=[*history.findings, *found], fields=fields), rules, cures, made)

    def tidied(self, version: Version) -> Version:
        """A version in the tidy form. Its cure has only the rules that do something, since it is learned."""

        def under(rules: Iterable[str]) -> Version:
            return self.with_cures(*version.cures, _TIDY_FORM._replace(rules=tuple(rules)))

        whole = under(names.TIDY)
        if whole.is_like(version):
            return whole
        needed = under(rule for rule in names.TIDY if not under(set(names.TIDY) - {rule}).is_like(whole))
        return needed if needed.is_like(whole) else whole

    def as_written(self) -> Version:
        written = self.history.written
        return Version(RepairedHistory(written, self.planned.anomalies(), list(range(len(written)))), self._rules)

    def changes_of(self, version: Version) -> Json:
        """The body's fields in which a version differs from the caller's."""
        history = version.history
        is_changed = history.findings and history.messages != self.history.written
        return {**history.fields, self.format.history_field: history.messages} if is_changed else history.fields

    def is_callers_fault(self, cure: Cure) -> bool:
        """Whether the caller's own request has the fault that a cure is for, so that no repair of ours made it."""
        if parameters.adjusted(self.body, cure.adjustments, self.format.parameters)[1]:
            return True
        off = self.off | {kinds.RESTORED_REASONING}
        cured = self.history.repair(Rules().plus(*cure.rules), off, cure.refused)
        return cured.messages != self.history.repair(Rules(), off).messages


def costs_nothing(version: Version, before: Version) -> bool:
    """Whether a version's last cure loses nothing that the version before it had."""
    cure = version.cures[-1]
    if cure.refused or any(each.action not in ("move", "respell") for each in cure.adjustments):
        return False
    losses = {each for each in version.history.findings if each.lossy}.difference(before.history.findings)
    # A placeholder counts as lossy, though it takes nothing away.
    return not losses or all(names.is_harmless(rule) or rule in names.TIDY for rule in cure.rules)


def rules_of(cures: Iterable[Cure]) -> list[str]:
    """The names of the rules that these cures add."""
    return [name for cure in cures for name in cure.rules]


def shared_rules(cures: Iterable[Cure]) -> list[str]:
    """Those of their rules that are learned for everybody.

    The tidy form may have passed by luck, and a model can depend on its own ids, so it rewrites nobody else's.
    """
    return [
        name
        for cure in cures
        for name in filter(names.is_harmless, cure.rules)
        if (cure.label, name) != (_TIDY_FORM.label, names.DEMANDS_UNIQUE_IDS)
    ]


def kind_of(adjustment: Adjustment) -> kinds.Kind:
    return kinds.NORMALIZED_TOOL_SCHEMA if adjustment.action == "respell" else kinds.ADJUSTED_PARAMETER


def _net(adjustments: Iterable[Adjustment]) -> list[Adjustment]:
    """The adjustments, less any move that a later one takes back, as when a gateway changes its provider."""
    net: list[Adjustment] = []
    for each in adjustments:
        if each.action == "move" and (back := Adjustment(str(each.to), "move", each.parameter)) in net:
            net.remove(back)
        else:
            net.append(each)
    return net
