"""The requests of one call: the repaired history first, and the caller's own if that is refused."""

from __future__ import annotations

from typing import Any, NamedTuple

from .. import kinds
from ..findings import Findings, RepairedHistory
from ..rules.names import Rules
from ..wire_format import History
from .faults import logger
from .safety_net import suspensions_for
from .settings import Settings

_REFUSED_STATUSES = (400, 422)


class Attempt(NamedTuple):
    """One request to make."""

    history: list[Any] | None
    """What to send in the format's `history_field`; None for the caller's own."""
    key_suffix: str = ""
    """To append to any idempotency key: under the first key, a server would repeat its first error."""


class Failure(NamedTuple):
    """A request that failed, or a stream that did."""

    error: Exception
    """What the adapter raises for it."""
    status: int | None = None
    """The HTTP status: 200 for an error event in a stream, and None if the connection failed."""
    body: str = ""


class Attempts:
    """Decides what one call sends next."""

    def __init__(self, history: History, rules: Rules, settings: Settings, findings: Findings, target: int) -> None:
        self._history, self._rules, self._settings, self._findings = history, rules, settings, findings
        self._target, self._suspensions = target, suspensions_for(settings.memory)
        self._has_net = kinds.REPAIR_REJECTED not in settings.off
        self._repaired: RepairedHistory | None = None
        self._first_failure: Failure | None = None
        self._made: set[kinds.Kind] = set()
        self._suspended: set[kinds.Kind] = set()

    @property
    def sent(self) -> list[Any]:
        return self._repaired.messages if self._repaired else self._history.written

    def first(self) -> Attempt:
        if self._has_net:
            self._suspended = self._suspensions.suspended(self._target)
        repaired = self._history.repair(self._rules, self._settings.off | self._suspended)
        self._findings.add(*repaired.findings)
        if self._settings.mode == "repair":
            found = (kinds.KINDS[name] for name in {finding.kind for finding in repaired.findings})
            self._made = {kind for kind in found if not kind.anomaly}
            self._repaired = repaired if self._made else None
        return Attempt(self._repaired.messages if self._repaired else None)

    def after(self, failure: Failure) -> Attempt | Failure:
        if self._first_failure is None:
            self._first_failure = failure
            if self._repaired and self._has_net and failure.status in _REFUSED_STATUSES:
                return Attempt(None, "-unrepaired")
        if self._first_failure.status in _REFUSED_STATUSES:
            self._explain(self._first_failure)
        return self._first_failure

    def accepted(self) -> None:
        if self._first_failure is not None:
            self._repaired = None
            self._findings.report(kinds.REPAIR_REJECTED, None)
            self._suspensions.rejected(self._target, self._made)
        elif self._made:
            self._suspensions.clear(self._target, self._made)

    def release(self) -> None:
        self._repaired = self._first_failure = None

    def _explain(self, failure: Failure) -> None:
        written = self._history.written
        sent = self._repaired or RepairedHistory(written, [], list(range(len(written))))
        if (found := self._history.diagnose(failure.body, sent, self._rules)) is not None:
            self._suspensions.clear(self._target, self._suspended)
            if self._findings.report(kinds.REJECTED_HISTORY, found.position):
                line = "rejected_history: status %d, probably for messages[%d]. %s"
                logger.warning(line, failure.status, found.position, found.advice)
