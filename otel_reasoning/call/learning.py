"""What a call takes from earlier ones, and what its own outcome teaches. Only an accepted request teaches a rule."""

from __future__ import annotations

import json
from collections.abc import Mapping

from .. import kinds
from ..memory.base import Entry
from ..memory.conversation import Conversation
from ..rules.learned import Learned, digest
from ..rules.names import Rules
from ..wire_format import REFUSED, History
from .attempts import Attempts, Version, rules_of


class Learning:
    """Joins one call's attempts to what the memory has learned. Each outcome returns the entries to write."""

    def __init__(self, history: History, conversation: Conversation, rules: Rules) -> None:
        """`rules` are those of the provider table and the operator's routes."""
        scope = conversation.scope
        self.learned = Learned(scope.endpoint, scope.model, conversation.marks()[0])
        self._history, self._known = history, rules
        self._retry_for_size: bool | None = None
        """Set if this call is the retry of one that met an error event."""

    def rules(self) -> Rules:
        return self._known if self.learned.found_nothing else self._known.plus(*self.learned.rules())

    def held_back(self) -> frozenset[kinds.Kind]:
        """The repairs that are suspended: all of them, for the retry of a history that met an error event."""
        if self.learned.found_nothing:
            return frozenset()
        if (retry := self.learned.retry) and retry["history"] == self._history_digest():
            self._retry_for_size, self.learned.retry = retry["for_size"], {}
            return frozenset(kind for kind in kinds.KINDS.values() if not kind.anomaly)
        return frozenset(kinds.KINDS[name] for name in self.learned.suspended() if name in kinds.KINDS)

    def accepted(self, attempts: Attempts) -> Mapping[str, Entry]:
        """Learns the cures that got the request accepted, or blames the repairs that it was accepted without."""
        if self.learned.found_nothing and not attempts.refusals:
            return {}
        cures = attempts.latest.cures
        if attempts.fell_back:
            self._blame(attempts.planned, attempts.off | attempts.held, for_size=attempts.refusals[0].for_size)
        elif self._retry_for_size is not None and not cures:
            self._blame(attempts.due(), attempts.off, for_size=self._retry_for_size)
        elif self.learned.last_rejected():
            self.learned.clear_rejections(attempts.latest.repairs())
        if names := rules_of(cures):
            self.learned.learn(names)
        return {**{key: REFUSED for cure in cures for key in cure.refused}, **self.learned.take_changes()}

    def failed(self, attempts: Attempts) -> Mapping[str, Entry]:
        """Ends any suspension if the history was refused without the suspended repairs too."""
        if attempts.refusals and attempts.refusals[0].diagnosis:
            self.learned.clear_rejections({kind.name for kind in attempts.held})
        return self.learned.take_changes()

    def met_error_event(self, attempts: Attempts, *, for_size: bool) -> Mapping[str, Entry]:
        """Undoes what a 200 taught, since an error followed it. The caller's retry will then go as written."""
        self.learned.undo()
        retry = {"history": self._history_digest(), "for_size": for_size}
        self.learned.retry = retry if attempts.latest.repairs() else {}
        return self.learned.take_changes()

    def _blame(self, rejected: Version, off: frozenset[kinds.Kind], *, for_size: bool) -> None:
        """Blames the likeliest of our changes, since the caller's own history was accepted where ours was not."""
        made = rejected.repairs()
        if not for_size and self._history.repair(self._known, off).messages != rejected.history.messages:
            self.learned.forget_rules()
            return
        everywhere = set(self._history.repair(Rules(), off).findings)
        by_host = made & {finding.kind for finding in rejected.history.findings if finding not in everywhere}
        restored = made & {kinds.RESTORED_REASONING.name}
        likeliest = (restored or by_host or made) if for_size else (by_host or restored or made)
        self.learned.reject(likeliest & self.learned.last_rejected() or likeliest, for_everybody=not for_size)

    def _history_digest(self) -> str:
        return digest(json.dumps(self._history.written, default=repr))
