"""One call's history: repairing it, and what follows from the provider's verdict on it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .. import kinds
from ..chat.history import has_turns, repair_history
from ..chat.history.refusals import explain_refusal
from ..findings import Findings, RepairedHistory
from ..jsontypes import Json
from ..reasoning.saved import SavedReasoning
from ..rules.providers import Provider
from .faults import logger
from .safety_net import suspensions_for
from .settings import Settings

_REFUSED_STATUSES = (400, 422)


class Outgoing:
    def __init__(self, settings: Settings, findings: Findings, body: Json, target: int) -> None:
        """`target` stands for the endpoint and the model."""
        messages = body.get("messages")
        self.original: list[Any] = messages if isinstance(messages, list) else []
        self.repaired: RepairedHistory | None = None
        """Set while the history that is sent differs from the original."""
        self._settings, self._findings, self._body, self._target = settings, findings, body, target
        self._has_net = kinds.REPAIR_REJECTED not in settings.off
        self._made: set[kinds.Kind] = set()
        self._suspended: set[kinds.Kind] = set()

    @property
    def sent(self) -> list[Any]:
        return self.repaired.messages if self.repaired else self.original

    def repair(self, provider: Provider, recalled: Mapping[int, SavedReasoning]) -> None:
        if not has_turns(self.original):
            return
        if self._has_net:
            self._suspended = suspensions_for(self._settings.memory).suspended(self._target)
        repaired = repair_history(self.original, provider, self._settings.off | self._suspended, recalled)
        self._findings.add(*repaired.findings)
        if self._settings.mode == "repair":
            found = (kinds.KINDS[name] for name in {finding.kind for finding in repaired.findings})
            self._made = {kind for kind in found if not kind.anomaly}
            self.repaired = repaired if self._made else None

    def should_resend(self, status: int) -> bool:
        return self.repaired is not None and self._has_net and status in _REFUSED_STATUSES

    def accepted(self, *, resent: bool) -> None:
        if resent:
            self.repaired = None
            self._findings.report(kinds.REPAIR_REJECTED, None)
            suspensions_for(self._settings.memory).rejected(self._target, self._made)
        elif self._made:
            suspensions_for(self._settings.memory).clear(self._target, self._made)

    def refused(self, status: int, error_text: str, provider: Provider) -> None:
        sent = self.repaired or RepairedHistory(self.original, [], list(range(len(self.original))))
        refusal = explain_refusal(error_text, self._body, sent) if status in _REFUSED_STATUSES else None
        if refusal is None:
            return
        suspensions_for(self._settings.memory).clear(self._target, self._suspended)
        if self._findings.report(kinds.REJECTED_HISTORY, refusal.position):
            advice = refusal.advice(provider.name, repairing=self._settings.mode == "repair")
            logger.warning(
                "rejected_history: status %d, probably for messages[%d]. %s", status, refusal.position, advice
            )

    def let_go(self) -> None:
        """A stream can live long, and must not keep a large request alive."""
        self._body, self.original, self.repaired = {}, [], None
