"""What happens in one call, with no I/O. `driver` reads and writes for it, and an adapter translates.

    with call:                                       # the span starts, and is current
        missed = call.recall(memory.read(call.memory_keys()))
        if call.has_refusals:
            call.recall_refusals(memory.read(call.refusal_keys()))
        attempt = call.start(memory.read(missed))    # only for turns that were missed
        while the provider refuses the attempt:
            attempt = call.refused(failure)          # or the failure that the caller is to get
        call.accepted()
    call.repair_body(body)                           # or, for a stream:
    call.feed(event), ..., call.finish()             # each gives the events to deliver
    call.end()                                       # the span ends and the counters are recorded

What a step leaves in `call.unsaved` and `call.claims` is written before the caller sees that step's result.

No method raises a fault of ours: a step that fails is counted, and its data passes through. Observe mode takes the same
steps, and throws their results away.
"""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any

from ..findings import Finding, Findings
from ..jsontypes import without
from ..memory.base import Entry, Memory, Recalled
from ..memory.local import LocalMemory
from ..rules.names import Rules
from ..rules.providers import PROVIDERS, UNKNOWN
from ..telemetry import CallTelemetry, Summary, error_type, failure_attributes
from ..wire_format import Cure, Reply
from . import outcome
from .attempts import Attempt, Attempts, Failure
from .caller import Credentials, names_user, scope_of
from .internal_errors import InternalErrors
from .learning import Learning
from .log import CallLog
from .refused_requests import document_of
from .request import Request, locate
from .settings import Settings, listeners, saw_a_call

_LEARNED_ONLY = LocalMemory(max_bytes=8 * 1024 * 1024)
"""Holds what refusals have taught, for the clients that keep no reasoning."""
_NOBODY = Credentials()
Run = Callable[[Callable[[], None]], object]
"""Runs the work of ending a call, here or on another thread."""


class State(Enum):
    """How far a call has come. It only moves forward, and may end in any state."""

    SENDING = auto()
    """No attempt has been accepted."""
    READING = auto()
    SETTLED = auto()
    """The turn is over and remembered, though more events may follow."""
    PASSING = auto()
    """The reply is over, or its repair has failed. Anything more passes through."""


# A member is slow to look up, and each event of a stream asks.
_SENDING, _READING, _SETTLED, _PASSING = State


class Call:
    """One request from a caller, through all its attempts, to the end of its reply."""

    def __init__(self, settings: Settings, request: Request) -> None:
        self.settings = settings
        self.changes_data = settings.mode == "repair"
        self.memory: Memory = _LEARNED_ONLY if settings.memory is None else settings.memory
        self.unsaved: dict[str, Entry] = {}
        """The entries that the driver is to write to the memory."""
        self.claims: dict[str, Entry] = {}
        """Those that it is to write only if their key is free. What holds the others goes to `contested`."""
        self.refused_request: bytes | None = None
        """The file for `save_refused`, once the call has failed in that way."""
        self.has_refusals = False
        """The host has refused some part of this caller's histories, perhaps of this one."""
        self.holds_request = True
        """False once a reply's first output, or its end, has let the request go."""
        body, (host, port, path) = request.body, locate(request.endpoint)
        model = request.model
        provider, rules = settings.config.route(host, path, body, PROVIDERS["azure"] if request.is_azure else UNKNOWN)
        scope = scope_of(request.endpoint, request.format.history_field, request.credentials, body, settings.memory)
        telemetry = CallTelemetry(settings.telemetry, request.format, provider, model, host, port, request.remote)
        self._telemetry, self._log = telemetry, CallLog(telemetry)
        # A bound method makes a cycle, and then only the collector frees the call.
        self.findings = Findings(settings.off, self._notify if settings.on_finding else partial(_announce, telemetry))
        self.internal_errors = InternalErrors(self.findings, self._log)
        self.guard = self.internal_errors.guard
        self._request, self._provider = request, provider
        self._conversation = request.format.conversation(body, scope, rules)
        self._history = request.format.history(body, self._conversation, rules)
        self._learning = Learning(self._history, self._conversation, rules)
        self._recalled: dict[str, Entry] = {}
        self._refused: frozenset[str] = frozenset()
        self._attempts: Attempts | None = None
        self._reply = self._reply_under(rules)
        self._known_rules = rules
        self._cures: tuple[Cure, ...] = ()
        self._extra_requests = 0
        self._error_attributes: Mapping[str, Any] | None = None
        self._state = _SENDING
        self._process, self._unended = os.getpid(), threading.Lock()

    def __enter__(self) -> None:
        if listeners:
            saw_a_call.update(listeners.copy())
        if self._telemetry.is_recorded:
            with self.guard("telemetry"):
                self._telemetry.start(self._request.body, self._request.next_module)
            self._telemetry.make_current()

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._telemetry.is_recorded:
            self._telemetry.restore()
        # The caller's frames are here for the last time, and a reply that is still unread may yet have findings.
        if self.findings.counts or self._state is not _PASSING or error is not None:
            with self.guard("telemetry"):
                self._telemetry.site()
        if error is not None:
            self.end(error)

    # The request

    def memory_keys(self) -> list[str]:
        """The keys to read from the memory, whose entries go to `recall`."""
        return [*self._learning.keys, self._learning.refusals_key, *self._conversation.keys()]

    def recall(self, recalled: Recalled) -> list[str]:
        """Takes what the memory had. Returns more keys to read, without renewing them, whose entries go to `start`."""
        self._recalled = self._entries_of(recalled)
        self.has_refusals = self._learning.refusals_key in self._recalled
        with self.guard("a history repair"):
            return self._conversation.recall(self._recalled)
        return []

    def refusal_keys(self) -> list[str]:
        """The keys to read if the call `has_refusals`, whose entries go to `recall_refusals`."""
        return self._history.refusal_keys()

    def recall_refusals(self, recalled: Recalled) -> None:
        self._refused = frozenset(self._entries_of(recalled))

    def start(self, more: Recalled) -> Attempt:
        """The first attempt: the history, repaired by the rules that are known or learned."""
        entries, self._recalled = self._recalled, {}
        with self.guard("a history repair"):
            self._conversation.recall_more(self._entries_of(more))
            self._history.recall(self._refused)
            self._attempts = self._learning.plan(
                self._request, entries, self.settings.off, observing=not self.changes_data
            )
        return self._sending(self._attempts.attempt() if self._attempts else Attempt({}))

    def refused(self, failure: Failure) -> Attempt | Failure:
        """The next attempt; or, when there is none, the failure that the caller is to get."""
        step: Attempt | Failure = failure
        with self.guard("reading an error"):
            if self._attempts is not None:
                step = self._attempts.after(failure)
        if isinstance(step, Failure):
            self._fail(step)
            return step
        self._extra_requests += not failure.unsent
        return self._sending(step)

    def accepted(self) -> None:
        """Notes that the provider took the latest attempt, and learns from that. Only the first time counts."""
        if self._state is not _SENDING:
            return
        if (attempts := self._attempts) is not None:
            with self.guard("learning"):
                if self.changes_data:
                    self.unsaved.update(self._learning.accepted(attempts))
                    self.claims.update(self._learning.take_claims())
                outcome.report_accepted(attempts, self.findings, self._log)
                self._cures = attempts.latest.cures
                if attempts.latest.rules is not self._known_rules:
                    self._reply = self._reply_under(attempts.latest.rules)
        self._state, self.internal_errors.direction = _READING, "incoming"

    def sent_unforeseen(self) -> None:
        """Notes that the accepted request went out with more than its `Credentials` said."""
        if not names_user(self._request.body):
            self._conversation.forget_caller()

    def contested(self, holders: Mapping[str, Entry]) -> None:
        """Takes the entries that held some of the keys in `claims`."""
        self.unsaved.update(self._learning.contested(holders))
        self.unsaved.update(self._conversation.contested(without(dict(holders), self._learning.keys)))

    def _entries_of(self, recalled: Recalled) -> dict[str, Entry]:
        if recalled.fault is not None:
            self.internal_errors.record("the memory", recalled.fault)
        return recalled.entries

    def _sending(self, attempt: Attempt) -> Attempt:
        if self._telemetry.is_recorded:
            with self.guard("telemetry"):
                self._telemetry.sending(self._request.body, attempt.changes, self._history.written)
        return attempt

    def _fail(self, failure: Failure) -> None:
        self._describe(failure.status, failure.headers, failure.body)
        attempts, saving, is_rejected = self._attempts, self.settings.refused_requests is not None, False
        with self.guard("reading an error"):
            if attempts is not None:
                if self.changes_data:
                    self.unsaved.update(self._learning.failed(attempts))
                is_rejected = outcome.report_failed(attempts, failure, self.findings, self._log, saving=saving)
        if saving and (is_rejected or failure.status in (400, 422)):
            with self.guard("save_refused"):
                trace_id = self._telemetry.trace_id()
                self.refused_request = document_of(self._request, failure, attempts, self._provider.name, trace_id)

    def _describe(self, status: int | None, headers: Mapping[str, str], error: str) -> None:
        if self._telemetry.is_recorded:
            with self.guard("telemetry"):
                sent = self._request.private_text() if self.holds_request else None
                self._error_attributes = failure_attributes(status, headers, error, sent)

    def _describe_failed_reply(self) -> None:
        if self._error_attributes is None and self._reply.envelope.get("status") == "failed":
            self._describe(None, {}, json.dumps({"code": self._reply.envelope.get("error_code")}, default=repr))

    # The reply

    def feed(self, event: Any) -> Sequence[Any]:
        """The events to deliver for one of a stream's. One that needs no repair comes back as the same object."""
        if self._state is _PASSING:
            return (event,)
        try:
            events = self._reply.feed(event)
        except Exception as error:
            self.internal_errors.record("a reply repair", error)
            return self._give_up(event)
        if self.holds_request and self._reply.has_output:
            if self._request.body.get("stream"):
                self._telemetry.saw_first_chunk()
            self._release_request()
        if self._reply.settled and self._state is not _SETTLED:
            # Now, not at the end: a caller may stop at the finish reason and send the next turn at once.
            self._state = _SETTLED
            self._remember()
            with self.guard("telemetry"):
                self._telemetry.saw_turn_end(self._summary(None))
        if self._telemetry.content is not None:
            self._capture(events)
        return events if self.changes_data else (event,)

    def finish(self, failure: Failure | None = None) -> Sequence[Any]:
        """Ends a stream that has run to its end, or has failed. Returns the events that were held back."""
        if failure is not None:
            self._describe(failure.status, failure.headers, failure.body)
        if self._state is not _PASSING:
            self._state = _PASSING
            with self.guard("a reply repair"):
                events = self._reply.finish(complete=failure is None)
                if failure is None:
                    self._remember()
                self._note_early_error(failure)
                self._capture(events)
                return events if self.changes_data else ()
        return ()

    def repair_body(self, body: Any) -> Any:
        """An unstreamed reply, repaired: the same object if there is nothing to change."""
        self.accepted()
        self._state = _PASSING
        with self.guard("a reply repair"):
            repaired = self._reply.repair_body(body)
            self._remember()
            self._note_early_error(None)
            self._capture([repaired])
            if self.changes_data and repaired != body:
                return repaired
        return body

    # The end

    def end(self, error: BaseException | None = None, *, run: Run | None = None) -> None:
        """Ends the span and records the counters. Only the first time counts.

        `error` is what reached the caller; a cancellation or an interrupt is no failure. A finalizer may
        take no lock, so it passes a `run` that does the work elsewhere.
        """
        try:
            # This waits for no lock. A forked child's open streams are still its parent's.
            if self._process != os.getpid() or not self._unended.acquire(blocking=False):
                return
            self._telemetry.stop_clock()
            if run is None:
                self._record(error)
            else:
                run(partial(self._record, error))
        except BaseException:
            # An interrupt has come after the one ending was claimed.
            if run is None and self._process == os.getpid():
                with self.guard("telemetry"):
                    self._telemetry.end_span(Summary(self.findings, {}, None, (), None))
            raise

    def _record(self, error: BaseException | None) -> None:
        if self._state is not _PASSING:
            with self.guard("a reply repair"):
                self._reply.report_anomalies(complete=False)
        if self._telemetry.is_recorded:
            summary = self._summary(error)
            with self.guard("telemetry"):
                self._telemetry.end_span(summary)
            with self.guard("telemetry"):
                self._telemetry.record_metrics(summary)
        if self.findings.counts:
            with self.guard("the log"):
                self._log.ended(self.findings)

    def _summary(self, error: BaseException | None) -> Summary:
        self._describe_failed_reply()
        reply, failed_with = self._reply, error_type(error) if isinstance(error, Exception) else None
        ending = (reply.envelope, reply.usage, reply.finish_reasons(), failed_with)
        errors = (self._error_attributes or {}, tuple(self.internal_errors.places.values()))
        return Summary(self.findings, *ending, self._extra_requests, self._cures, *errors)

    def _reply_under(self, rules: Rules) -> Reply:
        remember_up_to = 0 if self.settings.memory is None else self.settings.memory.max_entry_bytes
        return self._request.format.reply(self._request.body, rules, self.findings, remember_up_to)

    def _note_early_error(self, failure: Failure | None) -> None:
        """Notes an error in a 200 reply before any output. It may be a refusal, too late for another attempt."""
        is_error = self._reply.failed or (failure is not None and failure.status == 200)
        if is_error and not self._reply.has_output and self._attempts and self.changes_data:
            for_size = failure is not None and failure.is_about_size()
            self.unsaved.update(self._learning.met_error_event(self._attempts, for_size=for_size))
        self._release_request()

    def _release_request(self) -> None:
        """Drops the request, since a stream can live long and must not keep a large one alive."""
        self._describe_failed_reply()
        self.holds_request, self._attempts = False, None
        self._request = Request(self._request.format, {}, "", _NOBODY)
        self._conversation.release()
        self._history.release()

    def _remember(self) -> None:
        with self.guard("the memory"):
            if self.settings.memory is not None and (turns := self._reply.take_turns()):
                entries, claims = self._conversation.entries_for(turns)
                self.unsaved.update(entries)
                self.claims.update(claims)

    def _give_up(self, event: Any) -> Sequence[Any]:
        """Stops repairing, since after a fault the state cannot be trusted. What was held back goes out first."""
        self._state = _PASSING
        with self.guard("a reply repair"):
            return self._reply.give_up(event) if self.changes_data else (event,)
        return (event,)

    def _capture(self, events: Sequence[Any]) -> None:
        if (content := self._telemetry.content) is not None:
            with self.guard("telemetry"):
                for event in events:
                    content.see_reply(event)

    def _notify(self, finding: Finding) -> None:
        _announce(self._telemetry, finding)
        with self.guard("on_finding"):
            if self.settings.on_finding is not None:
                self.settings.on_finding(finding)


def _announce(telemetry: CallTelemetry, finding: Finding) -> None:
    if listeners:
        for hear in listeners.copy().values():
            hear(finding, telemetry.site())
