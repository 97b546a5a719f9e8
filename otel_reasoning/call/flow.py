"""The steps of one call. No method here raises: a step that fails is counted, and its data passes through."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .. import kinds
from ..findings import Finding, Findings, RepairedHistory
from ..history import has_turns, repair_history
from ..history.refusals import explain_refusal
from ..memory.base import Recalled
from ..providers import PROVIDERS, UNKNOWN, provider_at
from ..reply import Expectations, ReplyRepair
from ..shapes import Json
from ..shapes.turn import Turn
from ..telemetry import CallTelemetry, Summary
from .faults import log_once, logger
from .recollection import Recollection
from .safety_net import REFUSED_STATUSES, suspensions_for
from .settings import Settings


class Request(NamedTuple):
    body: Json
    endpoint: str
    host: str
    port: int | None
    path: str
    is_azure: bool
    credential: Callable[[], str]


class _Guard:
    """Stops an exception and counts it. A class, because this is on every call's path and a generator is slow."""

    __slots__ = ("_call", "_place")

    def __init__(self, call: Call, place: str) -> None:
        self._call, self._place = call, place

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Exception):
            self._call.fault(self._place, error)
        return isinstance(error, Exception)


class Call:
    def __init__(self, settings: Settings, request: Request) -> None:
        self.has_turns_to_remember = False
        self._settings, self._body = settings, request.body
        self._changes_data = settings.mode == "repair"
        self._findings = Findings(settings.off, self._notify if settings.on_finding else None)
        self._faulted: set[str] = set()
        provider = settings.provider or provider_at(request.host)
        if provider is UNKNOWN and request.is_azure:
            provider = PROVIDERS["azure"]
        self._provider = provider.for_request(request.body, request.path)
        model = request.body.get("model")
        model = model if isinstance(model, str) else UNKNOWN.name
        self._target = hash((request.endpoint, model))
        messages = request.body.get("messages")
        self._messages: list[Any] = messages if isinstance(messages, list) else []
        limit = settings.memory.max_entry_bytes if settings.memory is not None else 0
        self._reply = ReplyRepair(Expectations(request.body, self._provider), self._findings, remember_up_to=limit)
        self._recollection: Recollection | None = None
        self._stored: Mapping[str, Turn] = {}
        self._sent: RepairedHistory | None = None
        self._made: set[kinds.Kind] = set()
        self._suspended: set[kinds.Kind] = set()
        self._repairing = self._awaits_first_chunk = self._awaits_finish = True
        self._unended = threading.Lock()
        self._telemetry = CallTelemetry(settings.telemetry, provider, model, request.host, request.port)
        with self.guard("telemetry"):
            self._telemetry.start(request.body)
        if settings.memory is not None:
            with self.guard("the memory's keys"):
                credential = request.credential()
                self._recollection = Recollection(self._provider, request.endpoint, model, credential, self._messages)

    # The request

    def recall(self) -> None:
        with self.guard("the memory"):
            if self._settings.memory is not None and self._recollection and (keys := self._recollection.keys()):
                self._recalled(self._settings.memory.read(keys))

    async def recall_async(self) -> None:
        with self.guard("the memory"):
            if self._settings.memory is not None and self._recollection and (keys := self._recollection.keys()):
                self._recalled(await self._settings.memory.read_async(keys))

    def repaired_messages(self) -> list[Any] | None:
        """None if the caller's own are to be sent."""
        if has_turns(self._messages):
            with self.guard("a history repair"):
                self._repair_history()
        self._capture_history()
        return self._sent.messages if self._sent else None

    def make_current(self) -> object:
        return self._telemetry.make_current()

    def restore_context(self, token: object) -> None:
        self._telemetry.restore(token)

    def should_resend(self, status: int) -> bool:
        return bool(self._made) and self._has_net and status in REFUSED_STATUSES

    def accepted(self, *, resent: bool) -> None:
        """The provider took the request: the first one, or the one `resent` as the caller wrote it."""
        with self.guard("the safety net"):
            if resent:
                self._findings.report(kinds.REPAIR_REJECTED, None)
                suspensions_for(self._settings.memory).rejected(self._target, self._made)
                self._sent = None
                self._capture_history()
            elif self._made:
                suspensions_for(self._settings.memory).clear(self._target, self._made)
        # A stream can live long, and must not keep a large request alive.
        self._body, self._messages, self._stored, self._sent = {}, [], {}, None

    def refused(self, status: int, error_text: str) -> None:
        with self.guard("reading an error"):
            sent = self._sent or RepairedHistory(self._messages, [], list(range(len(self._messages))))
            refusal = explain_refusal(error_text, self._body, sent) if status in REFUSED_STATUSES else None
            if refusal is None:
                return
            suspensions_for(self._settings.memory).clear(self._target, self._suspended)
            if self._findings.report(kinds.REJECTED_HISTORY, refusal.position):
                advice = refusal.advice(self._provider.name, repairing=self._changes_data)
                logger.warning(
                    "rejected_history: status %d, probably for messages[%d]. %s", status, refusal.position, advice
                )

    # The reply

    def feed(self, chunk: Any) -> Any:
        if self._awaits_first_chunk:
            self._awaits_first_chunk = False
            self._telemetry.saw_first_chunk()
        if not self._repairing:
            return chunk
        try:
            repaired = self._reply.feed(chunk)
        except Exception as error:
            self.fault("a reply repair", error)
            return self._give_up(chunk)
        if self._reply.settled and self._awaits_finish:
            # Now, not at the end: a caller may stop at the finish reason and send the next turn at once.
            self._awaits_finish, self.has_turns_to_remember = False, True
        if self._telemetry.content is not None:
            self._capture_reply(repaired)
        return repaired if self._changes_data else chunk

    def finish_stream(self, *, complete: bool) -> Json | None:
        """Returns a last chunk if text was being held back."""
        if self._repairing:
            self._repairing = False
            with self.guard("a reply repair"):
                last = self._reply.finish(complete=complete)
                self.has_turns_to_remember = complete
                self._capture_reply(last)
                return last if self._changes_data else None
        return None

    def whole(self, completion: Any) -> Any:
        """Returns the same object if there is nothing to change."""
        self._repairing = False
        with self.guard("a reply repair"):
            repaired = self._reply.whole(completion)
            self.has_turns_to_remember = True
            self._capture_reply(repaired)
            if self._changes_data and repaired != completion:
                return repaired
        return completion

    def remember(self) -> None:
        with self.guard("the memory"):
            if self._settings.memory is not None and (entries := self._take_entries()):
                self._settings.memory.write(entries)

    async def remember_async(self) -> None:
        with self.guard("the memory"):
            if self._settings.memory is not None and (entries := self._take_entries()):
                await self._settings.memory.write_async(entries)

    # The end

    def end(self, error: BaseException | None = None) -> None:
        """Only the first ending counts. A cancellation or an interrupt is no failure."""
        if self.claim_end():
            self.report(_qualified_name(type(error)) if isinstance(error, Exception) else None)

    def claim_end(self) -> bool:
        """Takes no lock that it could wait for, so a finalizer may call it. Whoever gets True must `report`."""
        claimed = self._unended.acquire(blocking=False)
        if claimed:
            self._telemetry.stop_clock()
        return claimed

    def report(self, error_type: str | None = None) -> None:
        reply = self._reply
        if self._repairing:
            with self.guard("a reply repair"):
                reply.judge(complete=False)
        summary = Summary(self._findings, reply.envelope, reply.usage, reply.finish_reasons(), error_type)
        with self.guard("telemetry"):
            self._telemetry.end_span(summary)
        with self.guard("telemetry"):
            self._telemetry.record_metrics(summary)

    def guard(self, place: str) -> _Guard:
        return _Guard(self, place)

    def fault(self, place: str, error: Exception) -> None:
        if place not in self._faulted and kinds.INTERNAL_ERROR not in self._settings.off:
            self._faulted.add(place)
            log_once(place, error)
            kind = kinds.INTERNAL_ERROR
            direction = kind.direction if self._messages else "incoming"
            self._findings.add(Finding(kind.name, False, direction, None, f"{kind.explanation[:-1]} ({place})."))

    @property
    def _has_net(self) -> bool:
        return kinds.REPAIR_REJECTED not in self._settings.off

    def _repair_history(self) -> None:
        provider, turns = self._recollection.apply(self._stored) if self._recollection else (self._provider, {})
        self._suspended = suspensions_for(self._settings.memory).suspended(self._target) if self._has_net else set()
        repaired = repair_history(self._messages, provider, self._settings.off | self._suspended, turns)
        for finding in repaired.findings:
            self._findings.add(finding)
        if self._changes_data:
            found = (kinds.KINDS[name] for name in {finding.kind for finding in repaired.findings})
            self._made = {kind for kind in found if not kind.anomaly}
            self._sent = repaired if self._made else None

    def _notify(self, finding: Finding) -> None:
        with self.guard("on_finding"):
            if self._settings.on_finding is not None:
                self._settings.on_finding(finding)

    def _recalled(self, recalled: Recalled) -> None:
        self._stored = recalled.turns
        if recalled.fault is not None:
            self.fault("the memory", recalled.fault)

    def _take_entries(self) -> dict[str, Turn]:
        due, self.has_turns_to_remember = self.has_turns_to_remember, False
        return self._recollection.entries(self._reply.turns()) if due and self._recollection else {}

    def _give_up(self, chunk: Any) -> Any:
        """After a fault the state cannot be trusted, so the rest passes as it comes, behind what was held back."""
        self._repairing = False
        with suppress(Exception):
            return self._reply.behind_held_text(chunk) if self._changes_data else chunk
        return chunk

    def _capture_history(self) -> None:
        if self._telemetry.content is not None:
            with self.guard("telemetry"):
                self._telemetry.content.see_history(self._sent.messages if self._sent else self._messages)

    def _capture_reply(self, reply: Any) -> None:
        if self._telemetry.content is not None:
            with self.guard("telemetry"):
                self._telemetry.content.see_reply(reply)


def _qualified_name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
