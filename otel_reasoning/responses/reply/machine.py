"""One response, from its first event to its last. No event is ever held back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...rules.names import Rules
from ..items import output_of
from .ending import anomaly_of, finish_reason_of, leaks_markup, prompts_of
from .events import FIRST_EVENTS, LAST_EVENTS
from .streamed_items import StreamedItems


class ResponsesReply:
    """The `Reply` of the Responses API. Events about the whole response are read here, the rest in `StreamedItems`."""

    def __init__(self, body: Json, rules: Rules, findings: Findings, remember_up_to: int) -> None:
        self.envelope: Json = {}
        self.usage: Json | None = None
        self.has_output = self.failed = self.settled = False
        self._findings = findings
        self._prompts = prompts_of(body)
        self._remembers = remember_up_to > 0
        self._items = StreamedItems(findings)
        self._sound_address: tuple[object, ...] | None = None
        """Where the last event went, if it was a delta that needed no repair. Most of a stream repeats it."""
        self._finish_reason = ""
        self._turns: list[list[Json]] = []

    def feed(self, event: Any) -> Sequence[Any]:
        if not isinstance(event, dict):
            return (event,)
        name = event.get("type")
        address = (name, event.get("item_id"), event.get("output_index"), event.get("content_index"))
        if address == self._sound_address:
            return (event,)
        self._sound_address = None
        if name == "error" or event.get("error"):
            self._fail(event.get("error") or event)
        elif not isinstance(name, str) or self.settled:
            pass
        elif name in LAST_EVENTS:
            return (self._last_event(event, name.removeprefix("response.")),)
        elif name in FIRST_EVENTS:
            return (self._first_event(event),)
        else:
            self.has_output = self.has_output or name.endswith((".delta", ".done"))
            delivered = self._items.feed(name, event)
            if name.endswith(".delta") and delivered[-1] is event:
                self._sound_address = address
            return delivered
        return (event,)

    def finish(self, *, complete: bool) -> Sequence[Any]:
        self.report_anomalies(complete=complete)
        return ()

    def repair_body(self, body: Any) -> Any:
        if isinstance(body, dict):
            self._end(body, body.get("status") or ("failed" if body.get("error") else "completed"))
        return body

    def give_up(self, event: Any) -> Sequence[Any]:
        return (event,)

    def report_anomalies(self, *, complete: bool) -> None:
        if complete and not (self.settled or self.failed):
            self._findings.report(kinds.MISSING_FINISH_REASON, None)

    def finish_reasons(self) -> list[str]:
        return [self._finish_reason] if self._finish_reason else []

    def take_turns(self) -> Sequence[list[Json]]:
        turns, self._turns = self._turns, []
        return turns

    def _first_event(self, event: Json) -> Json:
        response = event.get("response")
        if not isinstance(response, dict):
            return event
        self._read_envelope(response)
        if response.get("output") is None and self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
            return {**event, "response": {**response, "output": []}}
        return event

    def _last_event(self, event: Json, status: str) -> Json:
        response = event.get("response")
        response = seen = response if isinstance(response, dict) else {}
        # The SDK's helper fills a null output itself, and there includes the item that was cut off.
        is_left_to_client = response.get("output") is None and self._items.has_unfinished()
        finished = self._items.take_finished()
        if finished and not response.get("output") and not is_left_to_client:
            seen = {**response, "output": finished}
            if response and self._findings.report(kinds.FILLED_FINAL_OUTPUT, None):
                event = {**event, "response": seen}
        # Some servers end every stream with `response.completed`, and give the real status inside it.
        self._end(seen, inner if (inner := seen.get("status")) in ("incomplete", "failed") else status)
        return event

    def _end(self, response: Json, status: Any) -> None:
        self._read_envelope(response)
        self.settled = True
        if isinstance(usage := response.get("usage"), dict):
            self.usage = usage
        output = output_of(response)
        self.has_output = self.has_output or bool(output)
        self._finish_reason = finish_reason_of(status, response.get("incomplete_details"), output)
        if status == "failed":
            self._fail(response.get("error"))
        elif anomaly := anomaly_of(self._finish_reason, output):
            self._findings.report(anomaly, None)
        elif leaks_markup(output, self._prompts):
            self._findings.report(kinds.LEAKED_MARKUP, None)
        if self._remembers and status in ("completed", "incomplete"):
            self._turns = [output]

    def _read_envelope(self, response: Json) -> None:
        for field in ("id", "model", "service_tier"):
            if value := response.get(field):
                self.envelope[field] = value

    def _fail(self, error: Any) -> None:
        self.failed, self._finish_reason = True, "error"
        code = error.get("code") if isinstance(error, dict) else None
        self.envelope.update(status="failed", error_code=code or self.envelope.get("error_code"))
        self._findings.report(kinds.ERROR_IN_SUCCESS, None)
