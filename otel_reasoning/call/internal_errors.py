"""Our own failures: stopped, counted, and logged with no text that a caller or a provider wrote."""

from __future__ import annotations

import inspect
import signal
import traceback
from itertools import pairwise
from types import FrameType

from ..findings import Finding, Findings
from ..kinds import INTERNAL_ERROR, Direction
from .log import CallLog

_WHAT_TO_DO = {
    "the memory": "Check the store that memory= or OTEL_REASONING_MEMORY names.",
    "on_finding": "Check the function given as on_finding=.",
    "telemetry": "Check the tracer and meter providers.",
    "save_refused": "Check the folder that save_refused= or OTEL_REASONING_SAVE_REFUSED names.",
}
_REPORT_IT = "This is a bug in otel_reasoning; OTEL_REASONING_MODE=off switches it off."


class InternalErrors:
    """The failures of our own code in one call. Each place counts once, however often it fails."""

    def __init__(self, findings: Findings, log: CallLog) -> None:
        self.direction: Direction = "outgoing"
        self._findings, self._log = findings, log
        self.places: dict[str, str] = {}
        """What failed in each place, and in which line."""

    def guard(self, place: str) -> _Guard:
        """A context in which an exception is recorded, and goes no further."""
        return _Guard((self, place))

    def record(self, place: str, error: Exception) -> None:
        raise_if_interrupt(error)
        if place not in self.places and INTERNAL_ERROR not in self._findings.off:
            self.places[place] = _origin(place, error)
            self._log.warn(describe_internal_error(place, error))
            self._findings.add(internal_error_in(place, self.direction))


class _Guard(tuple[InternalErrors, str]):
    """The context manager of `guard`. A call makes a dozen, so it is a tuple: `contextmanager` is slow."""

    __slots__ = ()

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if not isinstance(error, Exception):
            return False
        errors, place = self
        errors.record(place, error)
        return True


def internal_error_in(place: str, direction: Direction) -> Finding:
    explanation = f"There was a fault in {place}; the data passed through."
    return Finding(INTERNAL_ERROR.name, False, direction, None, explanation)


def describe_internal_error(place: str, error: BaseException) -> str:
    """A line for the log."""
    return f"internal_error in {_origin(place, error)}. The data passed through. {_WHAT_TO_DO.get(place, _REPORT_IT)}"


def _origin(place: str, error: BaseException) -> str:
    """The exception's message is left out, since it can quote a prompt or a Redis password."""
    frames = list(traceback.walk_tb(error.__traceback__))
    line = f"{frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else "an unknown line"
    return f"{place}: {type(error).__name__} at {line}"


def raise_if_interrupt(error: Exception) -> None:
    """Raises the error again if a signal handler raised it.

    That is how Celery and RQ enforce a job's time limit. It can surface in any line of ours, and is the caller's.
    """
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if any(_handles_a_signal(frame, interrupted) for interrupted, frame in pairwise(frames)):
        raise error
    # A lock or a library may have raised another in its place. One that was caught further out is the caller's past.
    cause = error.__context__
    if isinstance(cause, Exception) and cause.__traceback__ and cause.__traceback__.tb_frame in frames:
        raise_if_interrupt(cause)


def _handles_a_signal(frame: FrameType, interrupted: FrameType) -> bool:
    """A handler is given the frame that it interrupts. One that has deleted that argument is known by its code."""
    called_with = inspect.getargvalues(frame)
    arguments = [called_with.locals.get(name) for name in called_with.args]
    if isinstance(rest := called_with.locals.get(called_with.varargs or ""), tuple):
        arguments += rest
    if any(argument is interrupted for argument in arguments):
        return True
    return any(getattr(signal.getsignal(number), "__code__", None) is frame.f_code for number in signal.valid_signals())
