"""How a call's attempts went, as findings and as warnings that say what to set."""

from __future__ import annotations

from .. import kinds
from ..findings import Findings
from ..rules.learned import RULE_SECONDS, Learned
from ..rules.routes import pinning
from .attempts import RESUMED, Attempts, Failure, rules_of
from .log import CallLog

_NO_CURE = "If a gateway hides the model's provider, name it with provider= or OTEL_REASONING_PROVIDER."


def report_accepted(attempts: Attempts, findings: Findings, log: CallLog, learned: Learned) -> None:
    """Counts the accepted attempt's repairs, and no other's."""
    findings.add(*(attempts.planned if attempts.observing else attempts.latest).history.findings)
    if attempts.fell_back and findings.report(kinds.REPAIR_REJECTED, None):
        made = ",".join(sorted(attempts.planned.repairs()))
        status = attempts.refusals[0].failure.status
        fate = f"got status {status}" if status else "could not be encoded"
        log.warn(
            f"repair_rejected: the repaired history {fate}, and the original was accepted. If that goes on, name the "
            f"right provider, or put the culprit in OTEL_REASONING_DISABLE={made}."
        )
    if attempts.latest.cures:
        _report_cured(rules_of(attempts.latest.cures), findings, log, learned)
    _report_suspended(attempts, findings, log)


def report_failed(attempts: Attempts, failure: Failure, findings: Findings, log: CallLog, *, saving: bool) -> bool:
    """Counts what a failed call found, and returns whether it ends in `rejected_history`.

    It does not after a passing failure, since a cure may yet work.
    """
    findings.add(*(attempts.planned.history.findings if attempts.observing else attempts.planned.anomalies()))
    _report_suspended(attempts, findings, log)
    refusal = next((refusal for refusal in attempts.refusals if refusal.diagnosis), None)
    if refusal is None or refusal.diagnosis is None or all(failure is not each.failure for each in attempts.refusals):
        return False
    diagnosis = refusal.diagnosis
    if not findings.report(kinds.REJECTED_HISTORY, diagnosis.position):
        return False
    asked = ", ".join(rules_of(diagnosis.cures[:1]))
    if diagnosis.cures and not attempts.may_cure:
        advice = (
            f"A cure is known ({asked or diagnosis.cures[0].label}), and the mode or a disabled kind holds it back."
        )
    else:
        advice = diagnosis.advice or _NO_CURE
    where = "" if diagnosis.position is None else f", probably for the message at index {diagnosis.position}"
    saved = "" if saving else " Set OTEL_REASONING_SAVE_REFUSED to a folder to keep such requests."
    log.warn(f"rejected_history: status {refusal.failure.status}{where}. {advice}{saved}", topic=advice)
    return True


def _report_cured(names: list[str], findings: Findings, log: CallLog, learned: Learned) -> None:
    findings.report(kinds.CURED_REFUSAL, None)
    if names:
        log.warn(
            f"cured_refusal: learned {', '.join(names)} for a day. "
            "To spare the refusal, add this route to the file that OTEL_REASONING_CONFIG names. If a route there "
            "matches already, add the rules to that one, since only the first match counts.",
            every=RULE_SECONDS,
            appendix="\n" + pinning(log.host, log.model, learned.rules()),
        )


def _report_suspended(attempts: Attempts, findings: Findings, log: CallLog) -> None:
    if not attempts.held or RESUMED in attempts.latest.cures:
        return
    held = {kind.name for kind in attempts.held}
    due = [each for each in attempts.due().history.findings if each.kind in held]
    for finding in due:
        findings.report(kinds.SUSPENDED_REPAIR, finding.position)
    if due and kinds.SUSPENDED_REPAIR not in findings.off:
        names = ",".join(sorted({finding.kind for finding in due}))
        log.warn(
            f"suspended_repair: {names} is held back, since the host rejected it. "
            f"Name the right provider, or set OTEL_REASONING_DISABLE={names}."
        )
