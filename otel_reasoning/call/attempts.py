"""The requests of one call, of which there are at most five, and no two alike.

1. The request goes out repaired by the rules that are known or learned.
2. If it is refused for a fault that has a cure, it goes again with that cure too, while requests remain.
3. If there is no cure, it goes once as the caller wrote it; and, if the error is not recognised, once in the tidy form.
4. If all fail, the caller gets the first error, unless the last was a passing one that is worth a retry.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any, NamedTuple

from .. import kinds
from ..findings import Cause, Finding, RepairedHistory, finding_of
from ..jsontypes import ABSENT, Json
from ..rules import names, other_errors, parameters, schemas
from ..rules.cures import Adjustment, Cure, Diagnosis
from ..rules.names import Rules
from ..wire_format import History, WireFormat

MAX_REQUESTS = 5
RESUMED = Cure(label="resumed_repairs")
"""Stands for making the repairs that were being held back."""
TIDY_FORM = "tidy_form"
_NO_LESSONS = Cure()
_REFUSALS = (400, 413, 422)
_KIND = attrgetter("kind")
_ANOMALIES = frozenset(name for name, kind in kinds.KINDS.items() if kind.anomaly)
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
        history: History,
        rules: Rules,
        off: frozenset[kinds.Kind],
        held: frozenset[kinds.Kind] = frozenset(),
        *,
        wire_format: WireFormat,
        body: Json | None = None,
        observing: bool = False,
        lessons: Cure = _NO_LESSONS,
        cause_of: Callable[[int], Cause] | None = None,
    ) -> None:
        """`held` are the kinds that are suspended, and `lessons` the rules and adjustments that are learned."""
        rules = rules.plus(*lessons.rules)
        self.history, self.rules, self.off, self.held, self.observing = history, rules, off, held, observing
        self.format, self.body, self.lessons, self._cause_of = wire_format, body or {}, lessons, cause_of
        self.planned = self._adjusted(history.repair(rules, off | held if held else off), rules, ())
        """The first attempt, or what it would be if we were not only observing."""
        self.latest = self._ours = self._as_written() if observing else self.planned
        self.tried = [self.latest]
        self.refusals: list[Refusal] = []
        self.fell_back = False
        """The latest attempt is the request as the caller wrote it, after a refusal."""
        self._may_resend = not observing and kinds.REPAIR_REJECTED not in off
        self.may_cure = self._may_resend and kinds.CURED_REFUSAL not in off
        self._useless: set[Cure] = set()
        self._needs_own_try = True
        """The caller's own request may yet pass: no refusal has named a fault that it has too."""
        self._tidied: Refusal | None = None
        """The refusal that the tidy form answered."""

    def due(self) -> Version:
        """What the first attempt would be if nothing were suspended."""
        return self._version_with((RESUMED,))

    def attempt(self) -> Attempt:
        """The latest version, as a request to make."""
        suffix = "-unrepaired" if self.fell_back else f"-cure-{len(self.tried) - 1}" if len(self.tried) > 1 else ""
        history, field = self.latest.history, self.format.history_field
        is_changed = self.latest.repairs() and history.messages != self.history.written
        return Attempt({**history.fields, field: history.messages} if is_changed else history.fields, suffix)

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
        return Blocker(diagnosis.fault, position, cause, diagnosis.advice)

    # Choosing

    def _candidates(self) -> Iterator[Version]:
        """What might be sent next, the best first."""
        refusal = self._own_refusals()[-1]
        is_last = len(self.tried) == MAX_REQUESTS - 1
        if is_last and self._needs_own_try:
            yield self._as_written()
        if not self.fell_back:
            yield from self._cured(refusal)
        if self._needs_own_try:
            yield self._as_written()
        if self.may_cure and self._tidied is None and _wants_tidying(refusal):
            self._tidied = refusal
            yield self._tidy()
        yield self._as_written()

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
        if self.held and RESUMED not in kept and (refusal.of_history or cures):
            cures.insert(sum(bool(cure.adjustments) for cure in cures), RESUMED)
        for cure in cures:
            version = self._version_with((*kept, cure))
            if refusal.is_verdict or self._costs_nothing(cure, version):
                yield version

    def _tidy(self) -> Version:
        """Our last version in the tidy form. Its cure has only the parts that do something, since it is learned."""

        def version(rules: Iterable[str]) -> Version:
            respelling = (Adjustment("tools", "respell", schemas.TIDY),)
            return self._version_with((*self._ours.cures, Cure(tuple(rules), frozenset(), TIDY_FORM, respelling)))

        whole = version(names.TIDY)
        needed = version(rule for rule in names.TIDY if not version(set(names.TIDY) - {rule}).is_like(whole))
        return needed if needed.is_like(whole) else whole

    def _costs_nothing(self, cure: Cure, version: Version) -> bool:
        if cure.refused or any(each.action not in ("move", "respell") for each in cure.adjustments):
            return False
        losses = {each for each in version.history.findings if each.lossy}.difference(self._ours.history.findings)
        return not losses or all(names.is_harmless(rule) or rule in names.TIDY for rule in cure.rules)

    def _is_callers_fault(self, refusal: Refusal) -> bool:
        """Whether a refusal is sure to meet the caller's own request too, since its cure would change that."""
        diagnosis = refusal.diagnosis()
        if not (diagnosis and diagnosis.is_certain and refusal.is_verdict):
            return False
        off = self.off | {kinds.RESTORED_REASONING}
        own = self.history.repair(Rules(), off).messages
        return any(
            parameters.adjusted(self.body, cure.adjustments, self.format.parameters)[1]
            or self.history.repair(Rules().plus(*cure.rules), off, cure.refused).messages != own
            for cure in diagnosis.cures[:1]
        )

    def _is_new(self, version: Version) -> bool:
        return not any(map(version.is_like, self.tried))

    # Reading errors

    def _as_refusal(self, failure: Failure) -> Refusal | None:
        """The failure as a refusal, or None. A server's error must point at the request to be one."""
        if failure.unsent:
            return Refusal(failure, for_size=True, as_written=self.fell_back)
        status, error = failure.status or 0, failure.body
        if status not in _REFUSALS and (inner := other_errors.refusal_by_fallback(error)):
            status, error = 400, inner
        if status not in (*_REFUSALS, *self.format.doubtful_statuses):
            return None
        # Gateways report a full context as a 500 too, and what we restored may be what filled it.
        for_size, is_verdict = failure.is_about_size(), other_errors.is_verdict(status, error)
        of_history = of_parameters = None
        if status != 413:
            sent, field = self.latest.history, self.format.history_field
            of_history = self.history.diagnose(error, sent, self.latest.rules)
            body = {name: value for name, value in {**self.body, **sent.fields}.items() if value is not ABSENT}
            of_parameters = parameters.diagnose(error, body, field, self.format.parameters)
        refusal = Refusal(failure, of_history, of_parameters, for_size, is_verdict, self.fell_back)
        if not (
            status in _REFUSALS or of_history or refusal.cures() or for_size or other_errors.is_from_template(error)
        ):
            return None
        self._needs_own_try = self._needs_own_try and not self._is_callers_fault(refusal)
        return refusal

    def _own_refusals(self) -> list[Refusal]:
        return [refusal for refusal in self.refusals if not refusal.as_written]

    def _first_error(self, last: Failure) -> Failure:
        return next((refusal.failure for refusal in self.refusals if not refusal.failure.unsent), last)

    # Making versions

    def _version_with(self, cures: tuple[Cure, ...]) -> Version:
        rules, off = self.rules.plus(*rules_of(cures)), self.off if RESUMED in cures else self.off | self.held
        refused = frozenset().union(*(cure.refused for cure in cures))
        return self._adjusted(self.history.repair(rules, off, refused), rules, cures)

    def _adjusted(self, history: RepairedHistory, rules: Rules, cures: tuple[Cure, ...]) -> Version:
        if not (self.lessons.adjustments or cures):
            return Version(history, rules)
        off = self.off if RESUMED in cures else self.off | self.held
        asked = _net((*self.lessons.adjustments, *(each for cure in cures for each in cure.adjustments)))
        allowed = (each for each in asked if kind_of(each) not in off)
        body, made = parameters.adjusted({**self.body, **history.fields}, allowed, self.format.parameters)
        fields = {name: body.get(name, ABSENT) for name in (*self.body, *body) if name != self.format.history_field}
        fields = {name: value for name, value in fields.items() if value != self.body.get(name, ABSENT)}
        found = [finding_of(kind_of(each), None, parameters.is_lossy(each)) for each in made]
        return Version(replace(history, findings=[*history.findings, *found], fields=fields), rules, cures, made)

    def _as_written(self) -> Version:
        written = self.history.written
        return Version(RepairedHistory(written, self.planned.anomalies(), list(range(len(written)))), self.rules)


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
    off -= {kinds.REPAIR_REJECTED, kinds.CURED_REFUSAL}
    attempts = Attempts(history, rules, off, wire_format=wire_format, body=body)
    attempts._needs_own_try, blocker = False, None
    for failure in failures:
        is_cured = isinstance(attempts.after(failure), Attempt) and not attempts.fell_back
        if attempts.fell_back:
            attempts.tried.pop()
            attempts.latest, attempts.fell_back = attempts._ours, False
        blocker = None if is_cured else attempts.blocker()
    if tidy:
        attempts.latest = attempts._tidy()
    last = attempts.latest
    adjustments = list(map(parameters.described, last.adjustments))
    return Replay(attempts.attempt().changes, last.history, rules_of(last.cures), adjustments, blocker)


def rules_of(cures: Iterable[Cure]) -> list[str]:
    """The names of the rules that these cures add."""
    return [name for cure in cures for name in cure.rules]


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


def _wants_tidying(refusal: Refusal) -> bool:
    """Whether an error leaves open what is wrong with the request."""
    failure, diagnosis = refusal.failure, refusal.diagnosis()
    is_named = diagnosis is not None and diagnosis.is_certain
    is_outage = failure.is_passing() and not (refusal.is_verdict or other_errors.is_from_template(failure.body))
    return not (is_named or is_outage or refusal.for_size or other_errors.is_beyond_tidying(failure.body))
