"""The requests of one call, of which there are at most five.

1. The history goes out repaired by the rules that are known.
2. If it is refused for a fault that has a cure, it goes again with that cure too, up to three times.
3. If that fails, or the error is not recognised, it goes once as the caller wrote it.
4. If all fail, the caller gets the first error, unless the last was a passing one that is worth a retry.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from .. import kinds
from ..findings import Finding, RepairedHistory
from ..jsontypes import Json
from ..rules.fallbacks import refusal_by_fallback
from ..rules.names import Rules
from ..rules.other_errors import is_about_size, is_from_template
from ..wire_format import Cure, Diagnosis, History, WireFormat

MAX_CURES = 3
RESUMED = Cure(label="resumed_repairs")
"""Stands for making the repairs that were being held back."""
_REFUSALS = (400, 413, 422)
_KIND = attrgetter("kind")
_ANOMALIES = frozenset(name for name, kind in kinds.KINDS.items() if kind.anomaly)


class Attempt(NamedTuple):
    """One request to make."""

    changes: Json
    """The body's fields that differ from the caller's. One whose value is `ABSENT` is left out."""
    key_suffix: str = ""
    """To append to any idempotency key: under the first key, a server would repeat its first error."""


class Failure(NamedTuple):
    """A request that failed, or a stream that did."""

    error: Exception
    """What the adapter raises for it."""
    status: int | None = None
    """The HTTP status: 200 for an error event in a stream, and None if the connection failed."""
    body: str = ""
    unsent: bool = False
    """The adapter could not encode a history that we changed, so nothing went out."""
    headers: Mapping[str, str] = {}
    """The reply's headers, in a mapping that ignores case."""
    sent: Sequence[tuple[Any, Any]] = ()
    """The headers and query parameters that really went out, where they may differ from what was foreseen."""

    def is_about_size(self) -> bool:
        return self.status == 413 or is_about_size(self.body)

    def is_passing(self) -> bool:
        """Whether the same request may work later, as after a rate limit, an outage or a lost connection."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


class Version(NamedTuple):
    """The history as one attempt has it."""

    history: RepairedHistory
    rules: Rules
    """The rules that are known or learned, with those of the cures."""
    cures: tuple[Cure, ...] = ()

    def repairs(self) -> set[str]:
        """The kinds that changed it."""
        return set(map(_KIND, self.history.findings)) - _ANOMALIES

    def anomalies(self) -> list[Finding]:
        """The faults that were left in it."""
        return [finding for finding in self.history.findings if finding.kind in _ANOMALIES]


class Refusal(NamedTuple):
    """A failure that another history might not meet."""

    failure: Failure
    diagnosis: Diagnosis | None
    for_size: bool = False
    """The refusal concerns this conversation alone, as one for its size does."""


class Attempts:
    """Decides what one call sends next. It learns nothing itself."""

    def __init__(
        self,
        history: History,
        rules: Rules,
        off: frozenset[kinds.Kind],
        held: frozenset[kinds.Kind],
        *,
        observing: bool,
        wire_format: WireFormat,
    ) -> None:
        """`held` are the kinds that are suspended."""
        self.history, self.rules, self.off, self.held, self.observing = history, rules, off, held, observing
        self.planned = Version(history.repair(rules, off | held if held else off), rules)
        """The first attempt, or what it would be if we were not only observing."""
        self.latest = self._as_written() if observing else self.planned
        self.tried = [self.latest]
        self.refusals: list[Refusal] = []
        self.fell_back = False
        """The latest attempt is the history as the caller wrote it, after a refusal."""
        self._may_resend = not observing and kinds.REPAIR_REJECTED not in off
        self.may_cure = self._may_resend and kinds.CURED_REFUSAL not in off
        self._field, self._doubtful_statuses = wire_format.history_field, wire_format.doubtful_statuses
        self._useless: set[Cure] = set()

    def due(self) -> Version:
        """What the first attempt would be if nothing were suspended."""
        return self._version_with((RESUMED,))

    def attempt(self) -> Attempt:
        """The latest version, as a request to make."""
        suffix = "-unrepaired" if self.fell_back else f"-cure-{len(self.tried) - 1}" if len(self.tried) > 1 else ""
        return Attempt({self._field: self.latest.history.messages} if self.latest.repairs() else {}, suffix)

    def after(self, failure: Failure) -> Attempt | Failure:
        """The next attempt; or, when there is none, the failure that the caller is to get."""
        refusal = self._as_refusal(failure)
        if refusal is None:
            return failure if failure.is_passing() else self._first_error(failure)
        self.refusals.append(refusal)
        if self.fell_back or not (self._may_resend or failure.unsent):
            return self._first_error(failure)
        version = self._cured(refusal.diagnosis) if refusal.diagnosis and len(self.tried) <= MAX_CURES else None
        if version is None:
            version = self._as_written()
            if not self._is_new(version):
                return self._first_error(failure)
            self.fell_back = True
        self.latest = version
        self.tried.append(version)
        return self.attempt()

    def _version_with(self, cures: tuple[Cure, ...]) -> Version:
        rules, off = self.rules.plus(*rules_of(cures)), self.off if RESUMED in cures else self.off | self.held
        refused = frozenset().union(*(cure.refused for cure in cures))
        return Version(self.history.repair(rules, off, refused), rules, cures)

    def _as_refusal(self, failure: Failure) -> Refusal | None:
        """The failure as a refusal, or None. A server's error must point at the history to be one."""
        if failure.unsent:
            return Refusal(failure, None, for_size=True)
        status, body = failure.status, failure.body
        if status not in _REFUSALS and (inner := refusal_by_fallback(body)):
            status, body = 400, inner
        if status not in (*_REFUSALS, *self._doubtful_statuses):
            return None
        diagnosis = self.history.diagnose(body, self.latest.history, self.latest.rules) if status != 413 else None
        # Gateways report a full context as a 500 too, and what we restored may be what filled it.
        for_size = failure.is_about_size()
        is_refusal = status in _REFUSALS or diagnosis or for_size or is_from_template(body)
        return Refusal(failure, diagnosis, for_size) if is_refusal else None

    def _first_error(self, last: Failure) -> Failure:
        return next((refusal.failure for refusal in self.refusals if not refusal.failure.unsent), last)

    def _cured(self, diagnosis: Diagnosis) -> Version | None:
        # A cure that is asked for again did not work, so it must not be learned along with the one that does.
        self._useless.update(cure for cure in self.latest.cures if cure in diagnosis.cures)
        kept = tuple(cure for cure in self.latest.cures if cure not in self._useless)
        candidates = [RESUMED] if self.held and RESUMED not in kept else []
        if self.may_cure:
            candidates += [cure for cure in diagnosis.cures if cure not in self._useless]
        versions = (self._version_with((*kept, cure)) for cure in candidates)
        return next(filter(self._is_new, versions), None)

    def _as_written(self) -> Version:
        written = self.history.written
        return Version(RepairedHistory(written, self.planned.anomalies(), list(range(len(written)))), self.rules)

    def _is_new(self, version: Version) -> bool:
        return all(version.history.messages != earlier.history.messages for earlier in self.tried)


def rules_of(cures: tuple[Cure, ...]) -> list[str]:
    """The names of the rules that these cures add."""
    return [name for cure in cures for name in cure.rules]
