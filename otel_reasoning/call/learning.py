"""What a call takes from earlier ones, and what its own outcome teaches.

Only an accepted request teaches, and it proves no more than that this request needed the cure. So a lesson reaches only
as far as it can do no harm: a rule that adds or respells, everybody; an adjustment, the caller's requests with the same
parameters; and any other, the conversation.
"""

from __future__ import annotations

import json
from collections.abc import Mapping

from .. import kinds
from ..jsontypes import without
from ..memory.base import Entry
from ..memory.conversation import Conversation
from ..rules.cures import Cure
from ..rules.learned import Learned, digest
from ..rules.names import Rules
from ..rules.parameters import fingerprint
from ..wire_format import REFUSED, History
from .attempts import Attempts, Version, rules_of
from .request import Request


class Learning:
    """Joins one call's attempts to what the memory has learned. Each outcome returns the entries to write."""

    def __init__(self, history: History, conversation: Conversation, rules: Rules) -> None:
        """`rules` are those of the provider table and the operator's routes."""
        scope = conversation.scope
        self.learned = Learned(scope.endpoint, scope.model, scope.caller, conversation.marks())
        self.keys = self.learned.keys
        """The keys to read, whose entries go to `plan`."""
        self._history, self._conversation, self._known = history, conversation, rules
        self._claims: dict[str, Entry] = {}
        self._is_planned = False
        self._retry_for_size: bool | None = None
        """Set if this call is the retry of one that met an error event."""

    def plan(
        self, request: Request, entries: Mapping[str, Entry], off: frozenset[kinds.Kind], *, observing: bool
    ) -> Attempts:
        """The call's attempts, starting from what has been learned."""
        self._is_planned = True
        learned, lessons, held = self.learned, Cure(), frozenset[kinds.Kind]()
        learned.recall(entries)
        if not learned.found_nothing:
            parameters = (
                digest(fingerprint(request.body, request.format.parameters)) if learned.has_adjustments() else ""
            )
            lessons = Cure(tuple(learned.rules()), adjustments=learned.adjustments(parameters))
            held = held if kinds.REPAIR_REJECTED in off else self.held_back()
        return Attempts(
            self._history,
            self._known,
            off,
            held,
            wire_format=request.format,
            body=request.body,
            observing=observing,
            lessons=lessons,
            cause_of=self._conversation.cause_of,
        )

    def rules(self) -> Rules:
        return self._known.plus(*self.learned.rules())

    def accepted(self, attempts: Attempts) -> Mapping[str, Entry]:
        """Learns the cures that got the request accepted, or blames the changes that it was accepted without."""
        latest, learned = attempts.latest, self.learned
        attempts.format.accepted(self._history, latest.history)
        if learned.found_nothing and not attempts.refusals:
            return {}
        if attempts.fell_back:
            first = attempts.refusals[0]
            self._blame(attempts, attempts.planned, is_private=first.for_size or not first.is_verdict)
        elif self._retry_for_size is not None and not latest.cures:
            self._blame(attempts, attempts.due(), is_private=self._retry_for_size)
        elif learned.last_rejected():
            learned.clear_rejections(latest.repairs())
        if names := rules_of(latest.cures):
            learned.learn(names)
        if latest.cures and latest.adjustments != attempts.planned.adjustments:
            learned.learn_adjustments(_parameters_of(attempts), latest.adjustments)
        entries = learned.take_changes(self._conversation.own_marks(), carry_on=True)
        self._claims = {key: entries[key] for key in learned.take_grown() if key in entries and self._is_planned}
        refused = {key: REFUSED for cure in latest.cures for key in cure.refused}
        # Claims go out only beside an entry.
        beside: dict[str, Entry] = {self.keys[2]: {}} if self._claims else {}
        return {**beside, **refused, **without(entries, self._claims)}

    def take_claims(self) -> Mapping[str, Entry]:
        """The shared entries that have gained a lesson. They are claimed, so as not to write over another's."""
        claims, self._claims = self._claims, {}
        return claims

    def contested(self, holders: Mapping[str, Entry]) -> Mapping[str, Entry]:
        """What to write, given the entries that held some of the claimed keys."""
        return {key: self.learned.merged(key, holder) for key, holder in holders.items() if key in self.keys}

    def failed(self, attempts: Attempts) -> Mapping[str, Entry]:
        """Ends any suspension if the history was refused without the suspended repairs too."""
        if attempts.refusals and attempts.refusals[0].of_history:
            self.learned.clear_rejections({kind.name for kind in attempts.held})
        return self.learned.take_changes(self._conversation.own_marks())

    def met_error_event(self, attempts: Attempts, *, for_size: bool) -> Mapping[str, Entry]:
        """Undoes what a 200 taught, since an error followed it. The caller's retry will then go as written."""
        self.learned.undo()
        retry = {"history": self._history_digest(), "for_size": for_size}
        self.learned.retry = retry if attempts.latest.repairs() else {}
        return self.learned.take_changes(self._conversation.own_marks())

    def held_back(self) -> frozenset[kinds.Kind]:
        """The repairs that are suspended: all of them, for the retry of a history that met an error event."""
        retry, self.learned.retry = self.learned.retry, {}
        if retry and retry["history"] == self._history_digest():
            self._retry_for_size = retry["for_size"]
            return frozenset(kind for kind in kinds.KINDS.values() if not kind.anomaly)
        return frozenset(kinds.KINDS[name] for name in self.learned.suspended() if name in kinds.KINDS)

    def _blame(self, attempts: Attempts, rejected: Version, *, is_private: bool) -> None:
        """Blames the likeliest of our changes, since the caller's own request was accepted where ours was not.

        A refusal for size, or a crash, `is_private`: it says nothing of other conversations, or of a lesson.
        """
        off = attempts.off | attempts.held if rejected is attempts.planned else attempts.off
        if rejected.adjustments:
            self.learned.learn_adjustments(_parameters_of(attempts), ())
            return
        if not is_private and (culprits := self._rules_that_changed(rejected, off)):
            self.learned.forget_rules(culprits)
            return
        made = rejected.repairs()
        everywhere = set(self._history.repair(Rules(), off).findings)
        by_host = made & {finding.kind for finding in rejected.history.findings if finding not in everywhere}
        restored = made & {kinds.RESTORED_REASONING.name}
        likeliest = (restored or by_host or made) if is_private else (by_host or restored or made)
        self.learned.reject(likeliest & self.learned.last_rejected() or likeliest, for_everybody=not is_private)

    def _rules_that_changed(self, version: Version, off: frozenset[kinds.Kind]) -> list[str]:
        """The learned rules that had a part in a version. A passing refusal must not cost everybody the others."""

        def is_changed_by(*names: str) -> bool:
            others = self._history.repair(self._known.plus(*(name for name in learned if name not in names)), off)
            return not version.is_like(Version(others, self._known))

        learned = self.learned.rules()
        return (list(filter(is_changed_by, learned)) or learned) if is_changed_by(*learned) else []

    def _history_digest(self) -> str:
        return digest(json.dumps(self._history.written, default=repr))


def _parameters_of(attempts: Attempts) -> str:
    return digest(fingerprint(attempts.body, attempts.format.parameters))
