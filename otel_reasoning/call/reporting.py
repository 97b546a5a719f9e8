"""What a call tells OpenTelemetry, with each step guarded: a failing exporter must not fail the call."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from ..jsontypes import Json
from ..telemetry import CallTelemetry, Summary
from .internal_errors import InternalErrors

Run = Callable[[Callable[[], None]], object]
"""Runs the work of ending a call, here or on another thread."""


class Reporting:
    """One call's span and metrics, which end once."""

    def __init__(self, telemetry: CallTelemetry, faults: InternalErrors) -> None:
        self._telemetry, self._faults = telemetry, faults
        self._process = os.getpid()
        self._unended = threading.Lock()
        self._span_is_open = True
        self._streamed = False

    def enter(self, body: Json) -> None:
        """Starts the span, which is current until `leave`."""
        self._streamed = bool(body.get("stream"))
        with self._faults.guard("telemetry"):
            self._telemetry.start(body)
        self._token = self._telemetry.make_current()

    def leave(self) -> None:
        self._telemetry.restore(self._token)

    def see_history(self, history: list[Any]) -> None:
        if self._telemetry.content is not None:
            with self._faults.guard("telemetry"):
                self._telemetry.content.see_history(history)

    def see_first_output(self) -> None:
        if self._streamed:
            self._telemetry.saw_first_chunk()

    def see_reply(self, events: Sequence[Any]) -> None:
        if self._telemetry.content is not None:
            with self._faults.guard("telemetry"):
                for event in events:
                    self._telemetry.content.see_reply(event)

    def see_turn_end(self, summary: Summary) -> None:
        with self._faults.guard("telemetry"):
            self._telemetry.saw_turn_end(summary)

    def claim_end(self) -> bool:
        """Whether the caller is the one to end the call. It waits for no lock.

        That is true once, and never in a forked child, whose open streams are still the parent's.
        """
        claimed = self._process == os.getpid() and self._unended.acquire(blocking=False)
        if claimed:
            self._telemetry.stop_clock()
        return claimed

    def end_span(self, summary: Summary) -> None:
        if self._span_is_open and self._process == os.getpid():
            with self._faults.guard("telemetry"):
                self._telemetry.end_span(summary)
            self._span_is_open = False

    def record(self, summary: Summary) -> None:
        """Ends the span, and records the metrics."""
        self.end_span(summary)
        with self._faults.guard("telemetry"):
            self._telemetry.record_metrics(summary)


def error_type(error: Exception) -> str:
    """The span's `error.type`: the exception's own `error_type` if it has one, or else its class."""
    if isinstance(name := getattr(error, "error_type", None), str):
        return name
    kind = type(error)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
