"""Warnings for the operator. They are rate-limited, and hold no text that a caller or a provider wrote."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable
from time import monotonic

from ..conventions.attributes import printable

logger = logging.getLogger("otel_reasoning")
MINUTE = 60.0
_MAX_TOPICS = 1024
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
    """Warnings about one call, each with its host, model and trace id."""

    def __init__(self, host: str, model: str, trace_id: Callable[[], str | None]) -> None:
        self.host, self.model, self.trace_id = printable(host), printable(model), trace_id

    def warn(self, text: str, *, topic: Hashable = None, every: float = MINUTE, appendix: str = "") -> None:
        where = f"host={self.host} model={self.model} trace_id={self.trace_id() or 'none'}"
        warn(f"{text} [{where}]{appendix}", topic=(topic or text, self.host, self.model), every=every)
