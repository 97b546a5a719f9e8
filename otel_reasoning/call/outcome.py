"""How a call's attempts went, as findings and as warnings that say what to set."""

from __future__ import annotations

from .. import kinds
from ..findings import Findings, finding_of
from ..rules.learned import LESSON_SECONDS
from ..rules.names import Rules
from ..rules.parameters import described, is_lossy
from ..rules.routes import pinning
from .attempts import Attempts, Blocker, Failure
from .log import CallLog
from .versions import RESUMED, kind_of, rules_of, shared_rules

_NO_CURE = "If a gateway hides the model's provider, name it with provider= or OTEL_REASONING_PROVIDER."


def report_accepted(attempts: Attempts, findings: Findings, log: CallLog) -> None:
    """Counts the accepted attempt's repairs, and no other's."""
    findings.add(*(attempts.versions.planned if attempts.observing else attempts.latest).history.findings)
    if attempts.fell_back and findings.report(kinds.REPAIR_REJECTED, None):
        made = ",".join(sorted(attempts.versions.planned.repairs()))
        status = attempts.refusals[0].failure.status
        fate = f"got status {status}" if status else "could not be encoded"
        log.warn(
            f"repair_rejected: the repaired history {fate}, and the original was accepted. If that goes on, name the "
            f"right provider, or put the culprit in OTEL_REASONING_DISABLE={made}."
        )
    if attempts.latest.cures:
        findings.report(kinds.CURED_REFUSAL, None)
        _log_rules(attempts, log)
    for adjustment in attempts.latest.adjustments:
        kind, loss = kind_of(adjustment).name, " That may change the answer." if is_lossy(adjustment) else ""
        log.warn(
            f"{kind}: {described(adjustment)}, since the model refused the request as it was.{loss} Send it so to "
            f"spare the refusal, or set OTEL_REASONING_DISABLE={kind} to get the error.",
            every=LESSON_SECONDS,
        )
    _report_suspended(attempts, findings, log)


def report_failed(attempts: Attempts, failure: Failure, findings: Findings, log: CallLog, *, saving: bool) -> bool:
    """Counts what a failed call found, and returns whether it ends in `rejected_history`.

    It does not after a passing failure, since a cure may yet work.
    """
    findings.add(
        *(attempts.versions.planned.history.findings if attempts.observing else attempts.versions.planned.anomalies())
    )
    _report_suspended(attempts, findings, log)
    if all(failure is not each.failure for each in attempts.refusals) or (blocker := attempts.blocker()) is None:
        return False
    advice, status = _advice(attempts, blocker), f"status {failure.status}"
    if blocker.parameter:
        log.warn(f"The model refuses the parameter {blocker.parameter}: {status}. {advice}")
        return False
    if kinds.REJECTED_HISTORY in findings.off:
        return False
    findings.add(finding_of(kinds.REJECTED_HISTORY, blocker.position, False, blocker.cause))
    fault = f", for the fault {blocker.fault}" if blocker.fault else ""
    where = "" if blocker.position is None else f", probably in the message at index {blocker.position}"
    cause = f", with the cause {blocker.cause}" if blocker.cause else ""
    saved = "" if saving else " Set OTEL_REASONING_SAVE_REFUSED to a folder to keep such requests."
    log.warn(f"rejected_history: {status}{fault}{where}{cause}. {advice}{saved}", topic=(fault, cause, advice))
    return True


def _advice(attempts: Attempts, blocker: Blocker) -> str:
    cures = next(each for each in reversed(attempts.refusals) if not each.as_written).cures()
    if cures and (
        not attempts.may_cure or any(kind_of(each) in attempts.versions.off for each in cures[0].adjustments)
    ):
        asked = ", ".join((*cures[0].rules, *map(described, cures[0].adjustments))) or cures[0].label
        return f"A cure is known ({asked}), and the mode or a disabled kind holds it back."
    return blocker.advice or _NO_CURE


def _log_rules(attempts: Attempts, log: CallLog) -> None:
    names = list(dict.fromkeys(rules_of(attempts.latest.cures)))
    shared = shared_rules(attempts.latest.cures)
    reaches = {
        "for this model": [name for name in names if name in shared],
        "for this conversation only": [name for name in names if name not in shared],
    }
    if learned := [f"{', '.join(rules)} {reach}" for reach, rules in reaches.items() if rules]:
        log.warn(
            f"cured_refusal: learned for a day: {'; '.join(learned)}. "
            "To spare everybody the refusal, add this route to the file that OTEL_REASONING_CONFIG names. If a route "
            "there matches already, add the rules to that one, since only the first match counts.",
            every=LESSON_SECONDS,
            appendix="\n"
            + pinning(log.host, log.model, sorted(Rules().plus(*attempts.versions.lessons.rules, *names))),
        )


def _report_suspended(attempts: Attempts, findings: Findings, log: CallLog) -> None:
    if not attempts.versions.held or RESUMED in attempts.latest.cures:
        return
    held = {kind.name for kind in attempts.versions.held}
    due = [each for each in attempts.versions.with_cures(RESUMED).history.findings if each.kind in held]
    for finding in due:
        findings.report(kinds.SUSPENDED_REPAIR, finding.position)
    if due and kinds.SUSPENDED_REPAIR not in findings.off:
        names = ",".join(sorted({finding.kind for finding in due}))
        log.warn(
            f"suspended_repair: {names} is held back, since the host rejected it. "
            f"Name the right provider, or set OTEL_REASONING_DISABLE={names}."
        )
