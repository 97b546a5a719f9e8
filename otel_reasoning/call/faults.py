"""Our own failures: stopped, counted, and logged once each with no text that a caller or a provider wrote."""

from __future__ import annotations

import logging
import traceback

from ..findings import Finding, Findings
from ..kinds import INTERNAL_ERROR, Direction

logger = logging.getLogger("otel_reasoning")
_MAX_DISTINCT = 256
_logged: set[tuple[str, str, str]] = set()


class Faults:
    """One call's. Each place counts once, however often it fails."""

    def __init__(self, findings: Findings) -> None:
        self.direction: Direction = "outgoing"
        self._findings = findings
        self._places: set[str] = set()

    def guard(self, place: str) -> _Guard:
        return _Guard(self, place)

    def record(self, place: str, error: Exception) -> None:
        if place not in self._places and INTERNAL_ERROR not in self._findings.off:
            self._places.add(place)
            log_once(place, error)
            explanation = f"There was a fault in {place}; the data passed through."
            self._findings.add(Finding(INTERNAL_ERROR.name, False, self.direction, None, explanation))


class _Guard:
    """A class, because this is on every call's path and `contextmanager` is slow."""

    __slots__ = ("_faults", "_place")

    def __init__(self, faults: Faults, place: str) -> None:
        self._faults, self._place = faults, place

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            self._faults.record(self._place, error)
        return isinstance(error, Exception)


def log_once(place: str, error: BaseException) -> None:
    """The exception's message is left out, since it can quote a prompt or a Redis password."""
    frames = list(traceback.walk_tb(error.__traceback__))
    origin = f"{frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else "an unknown line"
    fault = (place, type(error).__name__, origin)
    if fault not in _logged and len(_logged) < _MAX_DISTINCT:
        _logged.add(fault)
        logger.warning("internal_error in %s: %s at %s. The data passed through; repeats are only counted.", *fault)
