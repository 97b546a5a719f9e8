"""What the operator is told: rate-limited warnings, and a line for each call. None holds a message's text."""

from __future__ import annotations

import logging
import sys
from collections.abc import Hashable
from time import monotonic

from ..findings import Cause, Findings
from ..telemetry import CallTelemetry

logger = logging.getLogger("otel_reasoning")
MINUTE = 60.0
_DAY = 24 * 60 * MINUTE
_WHAT_TO_DO: dict[Cause, str] = {
    "none_sent": "The provider gave that turn no reasoning, so none was lost. If it should have, switch thinking on.",
    "other_model": "Another model wrote that turn. Switch models between the user's turns, and not inside a tool loop.",
    "history_changed": (
        "The prompt, the tools or the call were edited after that turn. Keep each turn's reasoning in your history, "
        "or keep what comes before it the same; a clock in the system prompt is enough to change it."
    ),
    "unknown_caller": "It could not be told who is asking. Send `user` with each request.",
    "not_remembered": (
        "The memory has no trace of that turn, as after a restart, on another worker or once it has expired. Keep each "
        "turn's reasoning in your history, or set OTEL_REASONING_MEMORY to a shared store with a long enough lifetime."
    ),
}
_MAX_TOPICS = 1024
_MAX_POSITIONS = 5
_quiet_until: dict[Hashable, float] = {}


def warn(text: str, *, topic: Hashable = None, every: float = MINUTE) -> None:
    """Logs a warning, unless one on that topic was logged in the last `every` seconds."""
    now, topic = monotonic(), topic or text
    if now < _quiet_until.get(topic, now):
        return
    if len(_quiet_until) >= _MAX_TOPICS:
        for expired in [other for other, until in _quiet_until.copy().items() if until <= now]:
            _quiet_until.pop(expired, None)
    # Callers choose model names, so there may be no end of topics.
    if len(_quiet_until) < _MAX_TOPICS:
        _quiet_until[topic] = now + every
        logger.warning("%s", text)


class CallLog:
    """Lines about one call, each with its host, model and trace id."""

    def __init__(self, telemetry: CallTelemetry) -> None:
        self.host, self.model, self._telemetry = telemetry.host, telemetry.model, telemetry

    def warn(self, text: str, *, topic: Hashable = None, every: float = MINUTE, appendix: str = "") -> None:
        where = f"host={self.host} model={self.model} trace_id={self._telemetry.trace_id() or 'none'}"
        warn(f"{text} [{where}]{appendix}", topic=(topic or text, self.host, self.model), every=every)

    def ended(self, findings: Findings) -> None:
        """Says what to do about a call's findings and, at the level INFO, lists them."""
        for kind, advice in findings.advice.items():
            self.warn(f"{kind.name}: {advice}")
        origin = f", from {site}" if (site := self._telemetry.site()) else ""
        for (name, _), causes in findings.causes.items():
            for cause in causes:
                self.warn(f"{name}: cause {cause}{origin}. {_WHAT_TO_DO[cause]}", topic=cause, every=_DAY)
        if logger.isEnabledFor(logging.INFO):
            listed = " ".join(f"{name}={count}{_details(findings, name)}" for name, count in findings.totals().items())
            line = f"{self.model} {listed}{origin} [host={self.host} trace_id={self._telemetry.trace_id() or 'none'}]"
            if logger.hasHandlers():
                logger.info("%s", line)
            else:  # Python's last resort prints only warnings, and a handler of ours would double a later one's lines.
                print(f"otel_reasoning: {line}", file=sys.stderr)


def _details(findings: Findings, kind: str) -> str:
    details: list[str] = [*["lossy"] * ((kind, True) in findings.counts), *findings.causes_of(kind)]
    if positions := list(map(str, findings.positions[kind])):
        details.append(f"at {','.join(positions[:_MAX_POSITIONS])}{',...' * (len(positions) > _MAX_POSITIONS)}")
    return f" ({', '.join(details)})" if details else ""
