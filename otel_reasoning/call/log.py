"""What the operator is told: rate-limited warnings, and a line for each call. None holds a message's text."""

from __future__ import annotations

import logging
import sys
from collections.abc import Hashable
from contextlib import suppress
from time import monotonic

from ..findings import Cause, Findings
from ..telemetry import CallTelemetry

logger = logging.getLogger("otel_reasoning")
MINUTE = 60.0
_DAY = 24 * 60 * MINUTE
_WHAT_TO_DO: dict[Cause, str] = {
    "none_sent": "The provider gave that turn no reasoning, so none was lost. If it should have, switch thinking on.",
    "other_model": (
        "Another model wrote that turn, perhaps before a gateway's fallback. Switch models between the user's turns, "
        "and not inside a tool loop."
    ),
    "history_changed": (
        "The prompt, the tools or the call were edited after that turn. Keep each turn's reasoning in your history, "
        "or keep what comes before it the same; a clock in the system prompt can be enough to change it."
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
_is_asked_for = False


def ask_for(level: str) -> None:
    """Has the lines of this level and above printed, whatever the application's own logging takes."""
    global _is_asked_for
    _is_asked_for = True
    logger.setLevel(level.upper())


def _say(level: int, text: str) -> None:
    """Logs a line, or prints it if it would be lost. A handler of ours would double the lines of a later one."""
    if level < logger.getEffectiveLevel() or level <= logger.manager.disable:
        return
    is_lost = (
        not _is_handled(level) if _is_asked_for and logger.level else not (logger.hasHandlers() or logger.disabled)
    )
    if not is_lost:
        logger.log(level, "%s", text)
    elif sys.stderr is not None:
        with suppress(OSError, ValueError):  # As logging does, when the stream is closed.
            sys.stderr.write(f"otel_reasoning: {text}\n")


def _is_handled(level: int) -> bool:
    each = None if logger.disabled else logger
    while each is not None:
        if any(level >= handler.level and not isinstance(handler, logging.NullHandler) for handler in each.handlers):
            return True
        each = each.parent if each.propagate else None
    return False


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
        _say(logging.WARNING, text)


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
        if logger.getEffectiveLevel() <= logging.INFO:
            listed = " ".join(f"{name}={count}{_details(findings, name)}" for name, count in findings.totals().items())
            line = f"{self.model} {listed}{origin} [host={self.host} trace_id={self._telemetry.trace_id() or 'none'}]"
            _say(logging.INFO, line)


def _details(findings: Findings, kind: str) -> str:
    details: list[str] = [*["lossy"] * ((kind, True) in findings.counts), *findings.causes_of(kind)]
    if positions := list(map(str, findings.positions[kind])):
        details.append(f"at {','.join(positions[:_MAX_POSITIONS])}{',...' * (len(positions) > _MAX_POSITIONS)}")
    return f" ({', '.join(details)})" if details else ""
