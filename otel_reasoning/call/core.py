"""What happens in one call, with no I/O. `driver` reads and writes for it, and an adapter translates.

    with call:                                       # the span starts, and is current
        attempt = call.start(memory.read(call.memory_keys()))
        while the provider refuses the attempt:
            attempt = call.refused(failure)          # or the failure that the caller is to get
        call.accepted()
    call.repair_body(body)                           # or, for a stream:
    call.feed(event), ..., call.finish()             # each gives the events to deliver
    call.end()                                       # the span ends and the counters are recorded

Whatever a step leaves in `call.unsaved` is written to the memory before the caller sees that step's result.

No method raises a fault of ours: a step that fails is counted, and its data passes through. Observe mode takes the same
steps, and throws their results away.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..findings import Finding, Findings
from ..memory.base import Entry, Recalled
from ..rules.providers import UNKNOWN
from ..telemetry import CallTelemetry, Summary
from .attempts import Attempt, Attempts, Failure
from .caller import scope_of
from .faults import Faults
from .request import Request, locate
from .settings import Settings


class Call:
    """One request from a caller, through all its attempts, to the end of its reply."""

    def __init__(self, settings: Settings, request: Request) -> None:
        self.memory = settings.memory
        self.unsaved: dict[str, Entry] = {}
        self.findings = Findings(settings.off, self._notify if settings.on_finding else None)
        self.faults = Faults(self.findings)
        self.changes_data = settings.mode == "repair"
        self._on_finding = settings.on_finding
        body, address = request.body, locate(request.endpoint)
        model = model if isinstance(model := body.get("model"), str) else UNKNOWN.name
        provider, rules = settings.route(address, body, is_azure=request.is_azure)
        scope = scope_of(request.endpoint, model, request.credentials(), body, settings.memory)
        self._body = body
        self._history = request.format.history(body, scope, rules)
        self._attempts = Attempts(self._history, rules, settings, self.findings, hash((request.endpoint, model)))
        room = settings.memory.max_entry_bytes if settings.memory is not None else 0
        self._reply = request.format.reply(body, rules, self.findings, room)
        self._telemetry = CallTelemetry(settings.telemetry, request.format, provider, model, address.host, address.port)
        self._is_accepted = False
        self._repairing = self._awaits_output = self._awaits_finish = True
        self._unended = threading.Lock()

    def __enter__(self) -> None:
        with self.faults.guard("telemetry"):
            self._telemetry.start(self._body)
        self._body = {}
        self._token = self._telemetry.make_current()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._telemetry.restore(self._token)
        if error is not None:
            self.end(error)

    # The request

    def memory_keys(self) -> list[str]:
        return self._history.memory_keys()

    def start(self, recalled: Recalled) -> Attempt:
        """The first attempt: the history, repaired by the rules that are known."""
        if recalled.fault is not None:
            self.faults.record("the memory", recalled.fault)
        attempt = Attempt(None)
        with self.faults.guard("a history repair"):
            self._history.recall(recalled.entries)
            attempt = self._attempts.first()
        self._capture_history()
        return attempt

    def refused(self, failure: Failure) -> Attempt | Failure:
        """The next attempt; or, when there is none, the failure that the caller is to get."""
        with self.faults.guard("reading an error"):
            return self._attempts.after(failure)
        return failure

    def accepted(self) -> None:
        """The provider took the latest attempt. Only the first time counts."""
        if self._is_accepted:
            return
        self._is_accepted = True
        with self.faults.guard("the safety net"):
            self._attempts.accepted()
        self._capture_history()
        self._history.release()
        self._attempts.release()
        self.faults.direction = "incoming"

    # The reply

    def feed(self, event: Any) -> Sequence[Any]:
        """The events to deliver for one of a stream's. One that needs no repair comes back as the same object."""
        if self._awaits_output:
            self._awaits_output = False
            self._telemetry.saw_first_chunk()
        if not self._repairing:
            return (event,)
        try:
            events = self._reply.feed(event)
        except Exception as error:
            self.faults.record("a reply repair", error)
            return self._give_up(event)
        if self._reply.settled and self._awaits_finish:
            # Now, not at the end: a caller may stop at the finish reason and send the next turn at once.
            self._awaits_finish = False
            self._remember()
        if self._telemetry.content is not None:
            self._capture_reply(events)
        return events if self.changes_data else (event,)

    def finish(self, failure: Failure | None = None) -> Sequence[Any]:
        """The stream has run to its end, or has failed. Returns the events that were held back."""
        if self._repairing:
            self._repairing = False
            with self.faults.guard("a reply repair"):
                events = self._reply.finish(complete=failure is None)
                if failure is None:
                    self._remember()
                self._capture_reply(events)
                return events if self.changes_data else ()
        return ()

    def repair_body(self, body: Any) -> Any:
        """An unstreamed reply, repaired: the same object if there is nothing to change."""
        self.accepted()
        self._repairing = False
        with self.faults.guard("a reply repair"):
            repaired = self._reply.repair_body(body)
            self._remember()
            self._capture_reply([repaired])
            if self.changes_data and repaired != body:
                return repaired
        return body

    # The end

    def end(
        self, error: BaseException | str | None = None, *, run: Callable[[Callable[[], None]], object] | None = None
    ) -> None:
        """Ends the span and records the counters. Only the first time counts.

        `error` is what reached the caller, or its name; a cancellation or an interrupt is no failure. A finalizer may
        take no lock, so it passes a `run` that does the work elsewhere.
        """
        if not self._unended.acquire(blocking=False):
            return
        self._telemetry.stop_clock()
        error_type = _error_type(error)
        if run is None:
            self._record(error_type)
        else:
            run(lambda: self._record(error_type))

    def _record(self, error_type: str | None) -> None:
        reply = self._reply
        if self._repairing:
            with self.faults.guard("a reply repair"):
                reply.report_anomalies(complete=False)
        summary = Summary(self.findings, reply.envelope, reply.usage, reply.finish_reasons(), error_type)
        with self.faults.guard("telemetry"):
            self._telemetry.end_span(summary)
        with self.faults.guard("telemetry"):
            self._telemetry.record_metrics(summary)

    def _remember(self) -> None:
        with self.faults.guard("the memory"):
            if turns := self._reply.take_turns():
                self.unsaved.update(self._history.entries_for(turns))

    def _give_up(self, event: Any) -> Sequence[Any]:
        """After a fault the state cannot be trusted, so the rest passes as it comes, behind what was held back."""
        self._repairing = False
        with suppress(Exception):
            return self._reply.give_up(event) if self.changes_data else (event,)
        return (event,)

    def _notify(self, finding: Finding) -> None:
        with self.faults.guard("on_finding"):
            if self._on_finding is not None:
                self._on_finding(finding)

    def _capture_history(self) -> None:
        if self._telemetry.content is not None:
            with self.faults.guard("telemetry"):
                self._telemetry.content.see_history(self._attempts.sent)

    def _capture_reply(self, events: Sequence[Any]) -> None:
        if self._telemetry.content is not None:
            with self.faults.guard("telemetry"):
                for event in events:
                    self._telemetry.content.see_reply(event)


def _error_type(error: BaseException | str | None) -> str | None:
    if not isinstance(error, Exception):
        return error if isinstance(error, str) else None
    kind = type(error)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
