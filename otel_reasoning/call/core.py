"""What happens in one call, with no I/O. `driver` reads and writes for it, and an adapter translates.

    with call:                                       # the span starts, and is current
        more = call.recall(memory.read(call.memory_keys()))
        attempt = call.start(memory.read(more))      # only for turns that were missed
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

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from .. import kinds
from ..findings import Finding, Findings
from ..memory.base import Entry, Memory, Recalled
from ..memory.local import LocalMemory
from ..rules.names import Rules
from ..rules.providers import PROVIDERS, UNKNOWN
from ..telemetry import CallTelemetry, Summary
from ..wire_format import Cure, Reply
from . import outcome
from .attempts import Attempt, Attempts, Failure
from .caller import Credentials, names_user, scope_of
from .internal_errors import InternalErrors
from .learning import Learning
from .log import CallLog
from .refused_requests import document_of
from .reporting import Reporting, Run, error_type
from .request import Request, locate
from .settings import Settings

_LEARNED_ONLY = LocalMemory(max_bytes=8 * 1024 * 1024)
"""Holds what refusals have taught, for the clients that keep no reasoning."""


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
        body, (host, port, path) = request.body, locate(request.endpoint)
        model = request.model
        provider, rules = settings.config.route(host, path, body, PROVIDERS["azure"] if request.is_azure else UNKNOWN)
        scope = scope_of(request.endpoint, request.format.history_field, request.credentials(), body, settings.memory)
        telemetry = CallTelemetry(settings.telemetry, request.format, provider, model, host, port)
        self._log = CallLog(host, model, telemetry.trace_id)
        self.findings = Findings(settings.off, self._notify if settings.on_finding else None)
        self.internal_errors = InternalErrors(self.findings, self._log)
        self.guard = self.internal_errors.guard
        self._reporting = Reporting(telemetry, self.internal_errors)
        self._request, self._provider = request, provider
        self._conversation = request.format.conversation(body, scope, rules)
        self._history = request.format.history(body, self._conversation, rules)
        self._learning = Learning(self._history, self._conversation, rules)
        self._recalled: dict[str, Entry] = {}
        self._attempts: Attempts | None = None
        self._reply = self._reply_under(rules)
        self._known_rules = rules
        self._cures: tuple[Cure, ...] = ()
        self._extra_requests = 0
        self._awaits_acceptance = self._awaits_output = self._awaits_finish = self._repairing = True

    def __enter__(self) -> None:
        self._reporting.enter(self._request.body)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._reporting.leave()
        if error is not None:
            self.end(error)

    # The request

    def memory_keys(self) -> list[str]:
        """The keys to read from the memory, whose entries go to `recall`."""
        return [*self._learning.learned.keys, *self._conversation.keys(), *self._history.memory_keys()]

    def recall(self, recalled: Recalled) -> list[str]:
        """Takes what the memory had. Returns more keys to read, without renewing them, whose entries go to `start`."""
        self._recalled = self._entries_of(recalled)
        with self.guard("a history repair"):
            return self._conversation.recall(self._recalled)
        return []

    def start(self, more: Recalled) -> Attempt:
        """The first attempt: the history, repaired by the rules that are known or learned."""
        entries, self._recalled = self._recalled, {}
        with self.guard("a history repair"):
            self._conversation.recall_more(self._entries_of(more))
            self._history.recall(entries)
            self._learning.learned.recall(entries)
            self._attempts = Attempts(
                self._history,
                self._learning.rules(),
                self.settings.off,
                self._learning.held_back() if kinds.REPAIR_REJECTED not in self.settings.off else frozenset(),
                observing=not self.changes_data,
                wire_format=self._request.format,
            )
        return self._sending(self._attempts.attempt() if self._attempts else Attempt({}))

    def refused(self, failure: Failure) -> Attempt | Failure:
        """The next attempt; or, when there is none, the failure that the caller is to get."""
        step: Attempt | Failure = failure
        if (attempts := self._attempts) is None:
            return step
        with self.guard("reading an error"):
            step = attempts.after(failure)
            if isinstance(step, Attempt):
                self._extra_requests += not failure.unsent
                self._sending(step)
            else:
                self._fail(attempts, step)
        return step

    def accepted(self) -> None:
        """Notes that the provider took the latest attempt, and learns from that. Only the first time counts."""
        if self._awaits_acceptance and (attempts := self._attempts) is not None:
            with self.guard("learning"):
                if self.changes_data:
                    self.unsaved.update(self._learning.accepted(attempts))
                outcome.report_accepted(attempts, self.findings, self._log, self._learning.learned)
                self._cures = attempts.latest.cures
                if attempts.latest.rules is not self._known_rules:
                    self._reply = self._reply_under(attempts.latest.rules)
        self._awaits_acceptance, self.internal_errors.direction = False, "incoming"

    def sent_unforeseen(self) -> None:
        """Notes that the accepted request went out with more than its `Credentials` said."""
        if not names_user(self._request.body):
            self._conversation.forget_caller()

    def contested(self, holders: Mapping[str, Entry]) -> None:
        """Takes the entries that held some of the keys in `claims`."""
        self.unsaved.update(self._conversation.contested(holders))

    def _entries_of(self, recalled: Recalled) -> dict[str, Entry]:
        if recalled.fault is not None:
            self.internal_errors.record("the memory", recalled.fault)
        return recalled.entries

    def _sending(self, attempt: Attempt) -> Attempt:
        self._reporting.see_history(attempt.changes.get(self._request.format.history_field, self._history.written))
        return attempt

    def _fail(self, attempts: Attempts, failure: Failure) -> None:
        if self.changes_data:
            self.unsaved.update(self._learning.failed(attempts))
        saving = self.settings.refused_requests is not None
        if outcome.report_failed(attempts, failure, self.findings, self._log, saving=saving) and saving:
            self.refused_request = document_of(self._request, failure, self._provider.name, self._log.trace_id())

    # The reply

    def feed(self, event: Any) -> Sequence[Any]:
        """The events to deliver for one of a stream's. One that needs no repair comes back as the same object."""
        if not self._repairing:
            return (event,)
        try:
            events = self._reply.feed(event)
        except Exception as error:
            self.internal_errors.record("a reply repair", error)
            return self._give_up(event)
        if self._awaits_output and self._reply.has_output:
            self._reporting.see_first_output()
            self._release_request()
        if self._reply.settled and self._awaits_finish:
            # Now, not at the end: a caller may stop at the finish reason and send the next turn at once.
            self._awaits_finish = False
            self._remember()
            self._reporting.see_turn_end(self._summary(None))
        self._reporting.see_reply(events)
        return events if self.changes_data else (event,)

    def finish(self, failure: Failure | None = None) -> Sequence[Any]:
        """Ends a stream that has run to its end, or has failed. Returns the events that were held back."""
        if self._repairing:
            self._repairing = False
            with self.guard("a reply repair"):
                events = self._reply.finish(complete=failure is None)
                if failure is None:
                    self._remember()
                self._note_early_error(failure)
                self._reporting.see_reply(events)
                return events if self.changes_data else ()
        return ()

    def repair_body(self, body: Any) -> Any:
        """An unstreamed reply, repaired: the same object if there is nothing to change."""
        self.accepted()
        self._repairing = False
        with self.guard("a reply repair"):
            repaired = self._reply.repair_body(body)
            self._remember()
            self._note_early_error(None)
            self._reporting.see_reply([repaired])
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
            if not self._reporting.claim_end():
                return
            if run is None:
                self._record(error)
            else:
                run(partial(self._record, error))
        except BaseException:
            # An interrupt has come after the one ending was claimed.
            if run is None:
                self._reporting.end_span(Summary(self.findings, {}, None, (), None))
            raise

    def _record(self, error: BaseException | None) -> None:
        if self._repairing:
            with self.guard("a reply repair"):
                self._reply.report_anomalies(complete=False)
        self._reporting.record(self._summary(error))
        for kind, advice in self.findings.advice.items():
            self._log.warn(f"{kind.name}: {advice}")

    def _summary(self, error: BaseException | None) -> Summary:
        reply, failed_with = self._reply, error_type(error) if isinstance(error, Exception) else None
        ending = (reply.envelope, reply.usage, reply.finish_reasons(), failed_with)
        return Summary(self.findings, *ending, self._extra_requests, self._cures)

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
        self._awaits_output, self._attempts = False, None
        self._request = Request(self._request.format, {}, "", Credentials)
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
        self._repairing = False
        with self.guard("a reply repair"):
            return self._reply.give_up(event) if self.changes_data else (event,)
        return (event,)

    def _notify(self, finding: Finding) -> None:
        with self.guard("on_finding"):
            if self.settings.on_finding is not None:
                self.settings.on_finding(finding)
