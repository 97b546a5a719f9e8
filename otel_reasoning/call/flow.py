"""The steps of one call. No method here raises: a step that fails is counted, and its data passes through."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..chat.reply import Expectations, ReplyRepair
from ..findings import Finding, Findings
from ..jsontypes import Json
from ..memory.base import Recalled
from ..reasoning.saved import SavedReasoning
from ..rules.providers import PROVIDERS, UNKNOWN, provider_at
from ..telemetry import CallTelemetry, Summary
from .faults import Faults
from .outgoing import Outgoing
from .recollection import Recollection
from .settings import Settings


class Request(NamedTuple):
    body: Json
    endpoint: str
    host: str
    port: int | None
    path: str
    is_azure: bool
    credential: Callable[[], str]


class Call:
    def __init__(self, settings: Settings, request: Request) -> None:
        self.has_turns_to_remember = False
        self._settings = settings
        self._changes_data = settings.mode == "repair"
        self._findings = Findings(settings.off, self._notify if settings.on_finding else None)
        self.faults = Faults(self._findings)
        provider = settings.provider or provider_at(request.host)
        if provider is UNKNOWN and request.is_azure:
            provider = PROVIDERS["azure"]
        self._provider = provider.for_request(request.body, request.path)
        model = request.body.get("model")
        model = model if isinstance(model, str) else UNKNOWN.name
        self._outgoing = Outgoing(settings, self._findings, request.body, hash((request.endpoint, model)))
        limit = settings.memory.max_entry_bytes if settings.memory is not None else 0
        self._reply = ReplyRepair(Expectations(request.body, self._provider), self._findings, remember_up_to=limit)
        self._recollection: Recollection | None = None
        self._stored: Mapping[str, SavedReasoning] = {}
        self._repairing = self._awaits_first_chunk = self._awaits_finish = True
        self._unended = threading.Lock()
        self._telemetry = CallTelemetry(settings.telemetry, provider, model, request.host, request.port)
        with self.faults.guard("telemetry"):
            self._telemetry.start(request.body)
        if settings.memory is not None:
            with self.faults.guard("the memory's keys"):
                credential = request.credential()
                self._recollection = Recollection(
                    self._provider, request.endpoint, model, credential, self._outgoing.original
                )

    # The request

    def recall(self) -> None:
        with self.faults.guard("the memory"):
            if self._settings.memory is not None and self._recollection and (keys := self._recollection.keys()):
                self._recalled(self._settings.memory.read(keys))

    async def recall_async(self) -> None:
        with self.faults.guard("the memory"):
            if self._settings.memory is not None and self._recollection and (keys := self._recollection.keys()):
                self._recalled(await self._settings.memory.read_async(keys))

    def repaired_messages(self) -> list[Any] | None:
        """None if the caller's own are to be sent."""
        with self.faults.guard("a history repair"):
            rules, turns = self._recollection.apply(self._stored) if self._recollection else (self._provider, {})
            self._outgoing.repair(rules, turns)
        self._stored = {}
        self._capture_history()
        return self._outgoing.sent if self._outgoing.repaired else None

    def make_current(self) -> object:
        return self._telemetry.make_current()

    def restore_context(self, token: object) -> None:
        self._telemetry.restore(token)

    def should_resend(self, status: int) -> bool:
        return self._outgoing.should_resend(status)

    def accepted(self, *, resent: bool) -> None:
        """The provider took the request: the first one, or the one `resent` as the caller wrote it."""
        with self.faults.guard("the safety net"):
            self._outgoing.accepted(resent=resent)
        if resent:
            self._capture_history()
        self._outgoing.let_go()
        self.faults.direction = "incoming"

    def refused(self, status: int, error_body: object) -> None:
        with self.faults.guard("reading an error"):
            self._outgoing.refused(status, str(error_body), self._provider)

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
            self.faults.record("a reply repair", error)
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
            with self.faults.guard("a reply repair"):
                last = self._reply.finish(complete=complete)
                self.has_turns_to_remember = complete
                self._capture_reply(last)
                return last if self._changes_data else None
        return None

    def whole(self, completion: Any) -> Any:
        """Returns the same object if there is nothing to change."""
        self._repairing, self.faults.direction = False, "incoming"
        with self.faults.guard("a reply repair"):
            repaired = self._reply.repair_body(completion)
            self.has_turns_to_remember = True
            self._capture_reply(repaired)
            if self._changes_data and repaired != completion:
                return repaired
        return completion

    def remember(self) -> None:
        with self.faults.guard("the memory"):
            if self._settings.memory is not None and (entries := self._take_entries()):
                self._settings.memory.write(entries)

    async def remember_async(self) -> None:
        with self.faults.guard("the memory"):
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
            with self.faults.guard("a reply repair"):
                reply.report_anomalies(complete=False)
        summary = Summary(self._findings, reply.envelope, reply.usage, reply.finish_reasons(), error_type)
        with self.faults.guard("telemetry"):
            self._telemetry.end_span(summary)
        with self.faults.guard("telemetry"):
            self._telemetry.record_metrics(summary)

    def _notify(self, finding: Finding) -> None:
        with self.faults.guard("on_finding"):
            if self._settings.on_finding is not None:
                self._settings.on_finding(finding)

    def _recalled(self, recalled: Recalled) -> None:
        self._stored = recalled.turns
        if recalled.fault is not None:
            self.faults.record("the memory", recalled.fault)

    def _take_entries(self) -> dict[str, SavedReasoning]:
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
            with self.faults.guard("telemetry"):
                self._telemetry.content.see_history(self._outgoing.sent)

    def _capture_reply(self, reply: Any) -> None:
        if self._telemetry.content is not None:
            with self.faults.guard("telemetry"):
                self._telemetry.content.see_reply(reply)


def _qualified_name(kind: type) -> str:
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"
