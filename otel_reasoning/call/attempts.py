"""The requests of one call, of which there are at most five, and no two alike.

1. The request goes out repaired by the rules that are known or learned.
2. If it is refused for a fault that has a cure, it goes again with that cure too, while requests remain.
3. If there is no cure, it goes once as the caller wrote it; and, if the error is not recognised, once in the tidy form.
4. If all fail, the caller gets the first error, unless the last was a passing one that is worth a retry.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import kinds
from ..findings import Cause, RepairedHistory
from ..jsontypes import Json, changed
from ..rules import other_errors, parameters
from ..rules.cures import Cure, Diagnosis
from ..rules.names import Rules
from ..wire_format import History, WireFormat
from .versions import RESUMED, Version, Versions, costs_nothing, rules_of

MAX_REQUESTS = 5
_REFUSALS = (400, 413, 422)
_UNRECOGNISED = Diagnosis(
    (), None, "One fault was cured, and the provider then gave an error that is not recognised.", "unrecognised_error"
)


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
        return self.status == 413 or other_errors.is_about_size(self.body)

    def is_passing(self) -> bool:
        """Whether the same request may work later, as after a rate limit, an outage or a lost connection."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


class Refusal(NamedTuple):
    """A failure that another version of the request might not meet."""

    failure: Failure
    of_history: Diagnosis | None = None
    of_parameters: Diagnosis | None = None
    for_size: bool = False
    """The refusal concerns this conversation alone, as one for its size does."""
    is_verdict: bool = True
    """The host judged the request. A crash's words prove nothing, so they must cost the request nothing."""
    as_written: bool = False
    """It met the caller's own request, sent after one of ours was refused."""

    def cures(self) -> list[Cure]:
        return [cure for each in (self.of_parameters, self.of_history) if each for cure in each.cures]

    def diagnosis(self) -> Diagnosis | None:
        """The better reading. An error about a history often mentions a parameter in passing."""
        history, named = self.of_history, self.of_parameters
        return named if named and (named.cures or not history or not history.is_certain) else history


class Blocker(NamedTuple):
    """The fault that blocked a call's last cure. It holds no text of the caller's or the host's."""

    fault: str
    position: int | None
    cause: Cause | None
    advice: str
    parameter: str = ""
    """The parameter at fault, if it is not the history."""


class Attempts:
    """Decides what one call sends next. It learns nothing itself."""

    def __init__(
        self,
        versions: Versions,
        *,
        observing: bool = False,
        falls_back: bool = True,
        cause_of: Callable[[int], Cause] | None = None,
    ) -> None:
        self.versions, self.observing, self._falls_back, self._cause_of = versions, observing, falls_back, cause_of
        self.latest = self._ours = versions.as_written() if observing else versions.planned
        self.tried = [self.latest]
        self.refusals: list[Refusal] = []
        self.fell_back = False
        """The latest attempt is the request as the caller wrote it, after a refusal."""
        self._may_resend = not observing and kinds.REPAIR_REJECTED not in versions.off
        self.may_cure = self._may_resend and kinds.CURED_REFUSAL not in versions.off
        self._useless: set[Cure] = set()
        self._needs_own_try = falls_back
        """The caller's own request may yet pass: no refusal has named a fault that it has too."""
        self._tidied: Refusal | None = None
        """The refusal that the tidy form answered."""

    def attempt(self) -> Attempt:
        """The latest version, as a request to make."""
        suffix = "-unrepaired" if self.fell_back else f"-cure-{len(self.tried) - 1}" if len(self.tried) > 1 else ""
        return Attempt(self.versions.changes_of(self.latest), suffix)

    def after(self, failure: Failure) -> Attempt | Failure:
        """The next attempt; or, when there is none, the failure that the caller is to get."""
        refusal = self._as_refusal(failure)
        if refusal is None:
            return failure if failure.is_passing() else self._first_error(failure)
        self.refusals.append(refusal)
        may_go_on = (self._may_resend or failure.unsent) and len(self.tried) < MAX_REQUESTS
        version = next(filter(self._is_new, self._candidates()), None) if may_go_on else None
        if version is None:
            return failure if failure.is_passing() and not refusal.is_verdict else self._first_error(failure)
        self._take(version)
        return self.attempt()

    def blocker(self) -> Blocker | None:
        """The fault that the last of our versions was refused for. Earlier ones were cured, so they are not blamed."""
        refusals = self._own_refusals()
        if not refusals or not refusals[-1].is_verdict:
            return None
        last = refusals[-1]
        if last.diagnosis() is None and self._tidied in refusals[-2:]:
            last = self._tidied
        diagnosis = last.diagnosis()
        if diagnosis is None and not other_errors.is_beyond_tidying(last.failure.body):
            diagnosis = _UNRECOGNISED if any(each.of_history for each in refusals) else None
        if diagnosis is None:
            return None
        if diagnosis is last.of_parameters:
            return Blocker("refused_parameter", None, None, diagnosis.advice, diagnosis.fault)
        position, cause = diagnosis.position, None
        if diagnosis.lacks_reasoning and position is not None and self._cause_of:
            cause = self._cause_of(position)
            # Where nothing is restored, a refusal says nothing of what the provider sent.
            if cause in ("none_sent", "other_model") and (
                self.observing or kinds.RESTORED_REASONING in self.versions.off
            ):
                cause = None
        return Blocker(diagnosis.fault, position, cause, diagnosis.advice)

    # Choosing

    def _candidates(self) -> Iterator[Version]:
        """What might be sent next, the best first."""
        refusal = self._own_refusals()[-1]
        is_last = len(self.tried) == MAX_REQUESTS - 1
        if is_last and self._needs_own_try:
            yield self.versions.as_written()
        if not self.fell_back:
            yield from self._cured(refusal)
        if self._needs_own_try:
            yield self.versions.as_written()
        if self.may_cure and self._tidied is None and _wants_tidying(refusal):
            self._tidied = refusal
            yield self.versions.tidied(self._ours)
        if self._falls_back:
            yield self.versions.as_written()

    def _take(self, version: Version) -> None:
        self.latest, self.fell_back = version, not version.cures
        self._ours = version if version.cures else self._ours
        self.tried.append(version)

    def _cured(self, refusal: Refusal) -> Iterator[Version]:
        cures = refusal.cures()
        # A cure that is asked for again did not work, so it must not be learned along with the one that does.
        self._useless.update(cure for cure in self._ours.cures if cure in cures)
        kept = tuple(cure for cure in self._ours.cures if cure not in self._useless)
        cures = [cure for cure in cures if cure not in self._useless] if self.may_cure else []
        if self.versions.held and RESUMED not in kept and (refusal.of_history or cures):
            cures.insert(sum(bool(cure.adjustments) for cure in cures), RESUMED)
        for cure in cures:
            version = self.versions.with_cures(*kept, cure)
            if refusal.is_verdict or costs_nothing(version, self._ours):
                yield version

    def _is_new(self, version: Version) -> bool:
        return not any(map(version.is_like, self.tried))

    # Reading errors

    def _as_refusal(self, failure: Failure) -> Refusal | None:
        """The failure as a refusal, or None. A server's error must point at the request to be one."""
        if failure.unsent:
            return Refusal(failure, for_size=True, as_written=self.fell_back)
        status, error, versions = failure.status or 0, failure.body, self.versions
        if status not in _REFUSALS and (inner := other_errors.refusal_by_fallback(error)):
            status, error = 400, inner
        if status not in (*_REFUSALS, *versions.format.doubtful_statuses):
            return None
        # Gateways report a full context as a 500 too, and what we restored may be what filled it.
        for_size, is_verdict = failure.is_about_size(), other_errors.is_verdict(status, error)
        of_history = of_parameters = None
        if status != 413:
            sent = self.latest.history
            of_history = versions.history.diagnose(error, sent, self.latest.rules)
            body = changed(versions.body, sent.fields)
            of_parameters = parameters.diagnose(error, body, versions.format.history_field, versions.format.parameters)
        refusal = Refusal(failure, of_history, of_parameters, for_size, is_verdict, self.fell_back)
        if not (
            status in _REFUSALS or of_history or refusal.cures() or for_size or other_errors.is_from_template(error)
        ):
            return None
        if self._needs_own_try and is_verdict and (diagnosis := refusal.diagnosis()) and diagnosis.is_certain:
            self._needs_own_try = not any(map(versions.is_callers_fault, diagnosis.cures[:1]))
        return refusal

    def _own_refusals(self) -> list[Refusal]:
        return [refusal for refusal in self.refusals if not refusal.as_written]

    def _first_error(self, last: Failure) -> Failure:
        return next((refusal.failure for refusal in self.refusals if not refusal.failure.unsent), last)


class Replay(NamedTuple):
    """What a call would have made of a request and its errors."""

    changes: Json
    """The fields that would differ from the caller's in the end, as in an `Attempt`."""
    history: RepairedHistory
    rules: list[str]
    """Those that the cures added."""
    adjustments: list[str]
    """What was done to the parameters, each as part of a sentence."""
    blocker: Blocker | None
    """None if the last error has a cure that is yet to be tried, or is not recognised."""


def replay(
    wire_format: WireFormat,
    body: Json,
    history: History,
    rules: Rules,
    off: frozenset[kinds.Kind],
    failures: Sequence[Failure],
    *,
    tidy: bool = False,
) -> Replay:
    """Puts a request through the errors that our versions of it met, in order, and then perhaps into the tidy form."""
    versions = Versions(wire_format, body, history, rules, off - {kinds.REPAIR_REJECTED, kinds.CURED_REFUSAL})
    attempts, blocker = Attempts(versions, falls_back=False), None
    for failure in failures:
        blocker = None if isinstance(attempts.after(failure), Attempt) else attempts.blocker()
    last = versions.tidied(attempts.latest) if tidy else attempts.latest
    adjustments = list(map(parameters.described, last.adjustments))
    return Replay(versions.changes_of(last), last.history, rules_of(last.cures), adjustments, blocker)


def _wants_tidying(refusal: Refusal) -> bool:
    """Whether an error leaves open what is wrong with the request."""
    failure, diagnosis = refusal.failure, refusal.diagnosis()
    is_named = diagnosis is not None and diagnosis.is_certain
    is_outage = failure.is_passing() and not (refusal.is_verdict or other_errors.is_from_template(failure.body))
    return not (is_named or is_outage or refusal.for_size or other_errors.is_beyond_tidying(failure.body))
