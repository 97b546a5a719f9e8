"""One response, from its first event to its last."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json, as_object, value_at, without
from ...reasoning.failures import is_error
from ...reasoning.leaks import Shown
from ...rules.names import Rules
from ..items import output_of
from .ending import anomalies_of, finish_reason_of, texts_of, with_escaped_arguments
from .events import CREATED, FIRST_EVENTS, LAST_EVENTS, event_before
from .streamed_items import StreamedItems

_OF_THE_END = ("usage", "error", "incomplete_details")
MAX_EARLY = 16
"""Events that wait for `response.created`. Past this, they pass as they came."""


class ResponsesReply:
    """The `Reply` of the Responses API. Events about the whole response are read here, the rest in `StreamedItems`."""

    def __init__(self, body: Json, rules: Rules, findings: Findings, remember_up_to: int) -> None:
        self.envelope: Json = {}
        self.usage: Json | None = None
        self.has_output = self.failed = self.settled = False
        self._findings = findings
        self._shown = Shown(lambda: texts_of(body), at_once=bool(body.get("stream")))
        tools = body["tools"] if isinstance(body.get("tools"), list) else ()
        self._tools = {name for tool in tools if isinstance(name := as_object(tool).get("name"), str)}
        self._early: list[Json] | None = []
        """The events that have come before `response.created`; None once that has been delivered."""
        self._unknown_error: Json | None = None
        """The latest event, if it is an error in an envelope that the SDK does not know."""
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
        if address == self._sound_address and self._items.goes_on(event.get("delta")):
            return (event,)
        self._sound_address = None
        if self._early is not None:
            return self._before_the_start(event, self._early)
        self._unknown_error = None
        if name == "error" or event.get("error"):
            self._fail(event.get("error") or event)
        elif self.settled:
            pass
        elif not (isinstance(name, str) and name.startswith("response.")):
            self._unknown_error = event if is_error(event) else None
        elif name in LAST_EVENTS:
            return self._last_event(event, name.removeprefix("response."))
        elif name in FIRST_EVENTS:
            return self._first_event(event)
        else:
            self.has_output = self.has_output or name.endswith((".delta", ".done"))
            delivered = self._items.feed(name, event)
            if name.endswith(".delta") and delivered and delivered[-1] is event and event.get("delta"):
                self._sound_address = address
            return delivered
        return (event,)

    def finish(self, *, complete: bool) -> Sequence[Any]:
        held = self._start([], [])
        if self._unknown_error is not None:
            self._fail(self._unknown_error)
        self.report_anomalies(complete=complete)
        return held

    def repair_body(self, body: Any) -> Any:
        response = as_object(body)
        if not (response.get("object") == "response" or response.keys() & {"output", "error"}) and is_error(body):
            self._fail(response)
        elif isinstance(body, dict):
            body = self._with_escaped_calls(body)
            self._end(body, body.get("status") or ("failed" if body.get("error") else "completed"))
        else:
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
        return body

    def give_up(self, event: Any) -> Sequence[Any]:
        return (*(self._early or ()), event)

    def report_anomalies(self, *, complete: bool) -> None:
        if complete and not (self.settled or self.failed):
            self._findings.report(kinds.MISSING_FINISH_REASON, None)

    def finish_reasons(self) -> list[str]:
        return [self._finish_reason] if self._finish_reason else []

    def take_turns(self) -> Sequence[list[Json]]:
        turns, self._turns = self._turns, []
        return turns

    def _before_the_start(self, event: Json, early: list[Json]) -> Sequence[Any]:
        """Makes `response.created` the first event, since the SDK's helper raises on any other."""
        name, response = event.get("type"), as_object(event.get("response"))
        if name == CREATED and response:
            if early and self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
                # A keep-alive may be dressed as the progress of some other response.
                self._early = [each for each in early if value_at(each, "response", "id") in (None, response.get("id"))]
            return self._start([event], [])
        if name == "error" or event.get("error"):
            return self._start([], [event])
        is_output = isinstance(name, str) and name.startswith("response.") and name not in FIRST_EVENTS
        if not is_output and kinds.NORMALIZED_ENVELOPE not in self._findings.off and len(early) < MAX_EARLY:
            if _is_empty(event):
                self._findings.report(kinds.NORMALIZED_ENVELOPE, None)
            else:
                early.append(event)
            return ()
        if not is_output or not self._findings.report(kinds.ADDED_MISSING_EVENT, None):
            return self._start([], [event])
        known = next((each["response"] for each in early if as_object(each.get("response"))), response)
        started = {"object": "response", **without(known, _OF_THE_END), "status": "in_progress", "output": []}
        return self._start([event_before((*early, event)[0], CREATED, response=started)], [event])

    def _start(self, before: list[Json], after: list[Json]) -> list[Any]:
        """Delivers the events that have waited, between these."""
        early, self._early = self._early or [], None
        return [delivered for event in (*before, *early, *after) for delivered in self.feed(event)]

    def _first_event(self, event: Json) -> Sequence[Json]:
        """The SDK's helper raises on such an event unless it has the response's id."""
        if _is_empty(event) and self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
            return ()
        response = as_object(event.get("response"))
        self._read_envelope(response)
        needed: Json = {"id": self.envelope.get("id"), "output": []}
        lacking = {field: value for field, value in needed.items() if value is not None and response.get(field) is None}
        if lacking and self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
            return ({**event, "response": {**response, **lacking}},)
        return (event,)

    def _last_event(self, event: Json, status: str) -> Sequence[Json]:
        given = as_object(event.get("response"))
        response = seen = self._with_escaped_calls(given)
        if response is not given:
            event = {**event, "response": response}
        # The SDK's helper fills a null output itself, and there includes the item that was cut off.
        is_left_to_client = response.get("output") is None and self._items.has_unfinished()
        unsaid = self._items.never_streamed(event, output_of(response))
        finished = self._items.take_finished()
        if finished and not response.get("output") and not is_left_to_client:
            seen = {**response, "output": finished}
            if response and self._findings.report(kinds.FILLED_FINAL_OUTPUT, None):
                event = {**event, "response": seen}
        # Some servers end every stream with `response.completed`, and give the real status inside it.
        self._end(seen, inner if (inner := seen.get("status")) in ("incomplete", "failed") else status)
        return (*unsaid, event)

    def _with_escaped_calls(self, response: Json) -> Json:
        output = response.get("output")
        items = (
            [with_escaped_arguments(item, self._findings) for item in output] if isinstance(output, list) else output
        )
        return response if items == output else {**response, "output": items}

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
        else:
            for anomaly in anomalies_of(self._finish_reason, output, self._shown, self._tools):
                self._findings.report(anomaly, None)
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


def _is_empty(event: Json) -> bool:
    """Whether an event only keeps the connection open."""
    return not any(without(event, ("type", "sequence_number")).values())
