"""What a call takes from earlier ones, and what its own outcome teaches.

Only an accepted request teaches, and it proves no more than that this request needed the cure. So a lesson reaches only
as far as it can do no harm: a rule that adds or respells, everybody; an adjustment, the caller's requests with the same
parameters; and any other, the conversation.
"""

from __future__ import annotations

import json
from collections.abc import Mapping

from .. import kinds
from ..jsontypes import Json, without
from ..memory.base import Entry
from ..memory.conversation import Conversation
from ..rules.cures import Cure
from ..rules.learned import Learned, digest
from ..rules.names import Rules
from ..rules.parameters import fingerprint
from ..wire_format import History, WireFormat
from .attempts import Attempts
from .request import Request
from .versions import NO_LESSONS, RESUMED, Version, Versions, rules_of, shared_rules

_REFUSED: Json = {"refused": True}
"""The entry that is kept under each of a cure's `refused` keys, once that cure has worked."""


class Learning:
    """Joins one call's attempts to what the memory has learned. Each outcome returns the entries to write."""

    def __init__(self, history: History, conversation: Conversation, rules: Rules) -> None:
        """`rules` are those of the provider table and the operator's routes."""
        scope = conversation.scope
        self._learned = Learned(scope.endpoint, scope.model, scope.caller, conversation.marks())
        self.keys = self._learned.keys
        """The keys to read, whose entries go to `plan`."""
        self.refusals_key = f"refusals:{self._learned.caller_key}"
        """Is taken if a part of any of this caller's histories is marked as refused, so others need not look."""
        self._history, self._conversation, self._known = history, conversation, rules
        self._claims: dict[str, Entry] = {}
        self._retry_for_size: bool | None = None
        """Set if this call is the retry of one that met an error event."""

    def plan(
        self, request: Request, entries: Mapping[str, Entry], off: frozenset[kinds.Kind], *, observing: bool
    ) -> Attempts:
        """The call's attempts, starting from what has been learned."""
        learned, lessons, held = self._learned, NO_LESSONS, frozenset[kinds.Kind]()
        learned.recall(entries)
        if not learned.found_nothing:
            parameters = _parameters_of(request.body, request.format) if learned.has_adjustments() else ""
            lessons = Cure(tuple(learned.rules()), adjustments=learned.adjustments(parameters))
            held = held if kinds.REPAIR_REJECTED in off else self._held_back()
        versions = Versions(request.format, request.body, self._history, self._known, off, held, lessons)
        return Attempts(versions, observing=observing, cause_of=self._conversation.cause_of)

    def accepted(self, attempts: Attempts) -> Mapping[str, Entry]:
        """Learns the cures that got the request accepted, or blames the changes that it was accepted without."""
        latest, versions, learned = attempts.latest, attempts.versions, self._learned
        versions.format.accepted(self._history, latest.history)
        if learned.found_nothing and not attempts.refusals:
            return {}
        if attempts.fell_back:
            first = attempts.refusals[0]
            self._blame(versions, versions.planned, is_private=first.for_size or not first.is_verdict)
        elif self._retry_for_size is not None and not latest.cures:
            self._blame(versions, versions.with_cures(RESUMED), is_private=self._retry_for_size)
        elif learned.last_rejected():
            learned.clear_rejections(latest.repairs())
        if names := rules_of(latest.cures):
            learned.learn(names, shared_rules(latest.cures))
        if latest.cures and latest.adjustments != versions.planned.adjustments:
            learned.learn_adjustments(_parameters_of(versions.body, versions.format), latest.adjustments)
        entries = learned.take_changes(self._conversation.own_marks(), carry_on=True)
        self._claims = {key: entries[key] for key in learned.take_grown() if key in entries}
        refused = [key for cure in latest.cures for key in cure.refused]
        marks = dict.fromkeys([*refused, self.refusals_key] if refused else (), _REFUSED)
        return {**marks, **without(entries, self._claims)}

    def take_claims(self) -> Mapping[str, Entry]:
        """The shared entries that have gained a lesson. They are claimed, so as not to write over another's."""
        claims, self._claims = self._claims, {}
        return claims

    def contested(self, holders: Mapping[str, Entry]) -> Mapping[str, Entry]:
        """What to write, given the entries that held some of the claimed keys."""
        return {key: self._learned.merged(key, holder) for key, holder in holders.items() if key in self.keys}

    def failed(self, attempts: Attempts) -> Mapping[str, Entry]:
        """Ends any suspension if the history was refused without the suspended repairs too."""
        if attempts.refusals and attempts.refusals[0].of_history:
            self._learned.clear_rejections({kind.name for kind in attempts.versions.held})
        return self._learned.take_changes(self._conversation.own_marks())

    def met_error_event(self, attempts: Attempts, *, for_size: bool) -> Mapping[str, Entry]:
        """Undoes what a 200 taught, since an error followed it. The caller's retry will then go as written."""
        self._learned.undo()
        retry = {"history": self._history_digest(), "for_size": for_size}
        self._learned.retry = retry if attempts.latest.repairs() else {}
        return self._learned.take_changes(self._conversation.own_marks())

    def _held_back(self) -> frozenset[kinds.Kind]:
        """The repairs that are suspended: all of them, for the retry of a history that met an error event."""
        retry, self._learned.retry = self._learned.retry, {}
        if retry and retry["history"] == self._history_digest():
            self._retry_for_size = retry["for_size"]
            return frozenset(kind for kind in kinds.KINDS.values() if not kind.anomaly)
        return frozenset(kinds.KINDS[name] for name in self._learned.suspended() if name in kinds.KINDS)

    def _blame(self, versions: Versions, rejected: Version, *, is_private: bool) -> None:
        """Blames the likeliest of our changes, since the caller's own request was accepted where ours was not.

        A refusal for size, or a crash, `is_private`: it says nothing of other conversations, or of a lesson.
        """
        off = versions.off | versions.held if rejected is versions.planned else versions.off
        if rejected.adjustments:
            self._learned.learn_adjustments(_parameters_of(versions.body, versions.format), ())
            return
        if not is_private and (culprits := self._rules_that_changed(rejected, off)):
            self._learned.forget_rules(culprits)
            return
        made = rejected.repairs()
        everywhere = set(self._history.repair(Rules(), off).findings)
        by_host = made & {finding.kind for finding in rejected.history.findings if finding not in everywhere}
        restored = made & {kinds.RESTORED_REASONING.name}
        likeliest = (restored or by_host or made) if is_private else (by_host or restored or made)
        self._learned.reject(likeliest & self._learned.last_rejected() or likeliest, for_everybody=not is_private)

    def _rules_that_changed(self, version: Version, off: frozenset[kinds.Kind]) -> list[str]:
        """The learned rules that had a part in a version. A passing refusal must not cost everybody the others."""

        def is_changed_by(*names: str) -> bool:
            others = self._history.repair(self._known.plus(*(name for name in learned if name not in names)), off)
            return not version.is_like(Version(others, self._known))

        learned = self._learned.rules()
        return (list(filter(is_changed_by, learned)) or learned) if is_changed_by(*learned) else []

    def _history_digest(self) -> str:
        return digest(json.dumps(self._history.written, default=repr))


def _parameters_of(body: Json, wire_format: WireFormat) -> str:
    return digest(fingerprint(body, wire_format.parameters))
