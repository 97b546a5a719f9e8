"""One reply, from its first event to its last."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from .. import kinds
from ..findings import Findings
from ..jsontypes import Json, as_object, without
from ..reasoning.failures import is_error
from ..reasoning.leaks import Leaks, Shown
from ..reasoning.text import AnswerDigest, is_words
from ..rules.names import Rules
from .blocks import THINKING, blocks_of, string_at, text_of, type_of
from .conversation import FinishedTurn
from .streamed_blocks import StreamedBlocks
from .whole import DELTA, DELTA_FIELDS, START, STOP, Accumulator

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_REPEATED = ("text_delta", "thinking_delta", "input_json_delta")
_WORDS = frozenset({"text", *THINKING})
_LEAST_ROOM = 1024 * 1024
_TEXT_OPENING = 64
"""So much of a text block is kept, to tell a blank one."""


class MessagesReply:
    """The `Reply` of the Messages API. Events about the whole message are read here, the rest in `StreamedBlocks`."""

    def __init__(self, body: Json, rules: Rules, findings: Findings, remember_up_to: int) -> None:
        self.envelope: Json = {}
        self.usage: Json | None = None
        self.has_output = self.failed = self.settled = False
        self._findings, self._model, self._remember_up_to = findings, string_at(body, "model"), remember_up_to
        self._answer, self._has_answer = AnswerDigest(), False
        tools = {string_at(tool, "name") for tool in blocks_of(body, "tools")} - {""}
        self._leaks = Leaks(Shown(lambda: _texts_of(body), at_once=bool(body.get("stream"))), tools)
        self._sound_address: tuple[object, str] | None = None
        """The last event's index and type, if it was a delta that needed no repair. Most of a stream repeats them."""
        self._field = ""
        self._has_started = False
        self._stop_reason = ""
        self._turns: list[FinishedTurn] = []

    @cached_property
    def _blocks(self) -> StreamedBlocks:
        return StreamedBlocks(self._findings)

    @cached_property
    def _content(self) -> Accumulator:
        longest = {"text": _TEXT_OPENING} if self._remember_up_to else {"text": _TEXT_OPENING, "thinking": 0}
        return Accumulator(max(self._remember_up_to, _LEAST_ROOM), longest)

    def feed(self, event: Any) -> Sequence[Any]:
        name = type_of(event)
        if name == DELTA:
            kind = type_of(delta := event.get("delta"))
            if (index := event.get("index"), kind) == self._sound_address and type(index) is int:
                self._content.extend(index, self._field, piece := string_at(delta, self._field))
                if kind == "text_delta":
                    self._read_text(piece)
                return (event,)
        self._sound_address = None
        if name == "message_start":
            return (self._first_event(event),)
        if name in (DELTA, START, STOP):
            events = self._blocks.feed(name, event)
            if name == DELTA and kind in _REPEATED and len(events) == 1 and events[0] is event:
                self._sound_address, self._field = (event.get("index"), kind), DELTA_FIELDS[kind]
        elif name == "message_delta":
            is_ending = as_object(event.get("delta")).get("stop_reason")
            events = [*(self._blocks.close() if is_ending else ()), self._counted(event, "output_tokens")]
        else:
            if name in ("", "error") and is_error(event):
                self._fail(event)
            return (event,)
        for each in events:
            self._read(each)
        if self._has_started or not self._findings.report(kinds.ADDED_MISSING_EVENT, None):
            return events
        message = {"id": "", "type": "message", "role": "assistant", "model": self._model, "content": []}
        self._has_started = True
        return [{"type": "message_start", "message": self._counted(message, "input_tokens", "output_tokens")}, *events]

    def finish(self, *, complete: bool) -> Sequence[Any]:
        self.report_anomalies(complete=complete)
        return self._blocks.held()

    def repair_body(self, body: Any) -> Any:
        if type_of(body) != "message" and is_error(body):
            self._fail(body)
        elif isinstance(body, dict):
            self._end(string_at(body, "stop_reason"), list(map(as_object, self._read_message(body))))
        return body

    def give_up(self, event: Any) -> Sequence[Any]:
        return (*self._blocks.held(), event)

    def report_anomalies(self, *, complete: bool) -> None:
        if complete and not (self.settled or self.failed):
            self._findings.report(kinds.MISSING_FINISH_REASON, None)

    def finish_reasons(self) -> list[str]:
        reason = "error" if self.failed else _FINISH_REASONS.get(self._stop_reason, self._stop_reason)
        return [reason] if reason else []

    def take_turns(self) -> Sequence[FinishedTurn]:
        turns, self._turns = self._turns, []
        return turns

    def _first_event(self, event: Json) -> Json:
        message = given = as_object(event.get("message"))
        if not self._has_started:
            self._has_started, self._blocks.count = True, len(blocks_of(message))
            self._content.add(event)
            self._read_message(message)
        if message.get("content") is None and self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
            message = {**message, "content": []}
        message = self._counted(message, "input_tokens", "output_tokens")
        return event if message is given else {**event, "message": message}

    def _counted(self, holder: Json, *needed: str) -> Json:
        """Clients crash without these counts. One that is supplied repeats the last real one, and is not reported."""
        given = as_object(holder.get("usage"))
        missing = {name: (self.usage or {}).get(name, 0) for name in needed if given.get(name) is None}
        if missing and self._findings.report(kinds.PADDED_USAGE, None):
            holder = {**holder, "usage": {**given, **missing}}
        self._read_usage(given)
        return holder

    def _read_usage(self, usage: Json) -> None:
        if counts := {name: count for name, count in usage.items() if count is not None}:
            self.usage = {**(self.usage or {}), **counts}

    def _read_message(self, message: Json) -> list[Any]:
        """Returns its blocks."""
        self.envelope = {"id": message.get("id"), "model": message.get("model"), **self.envelope}
        self._read_usage(as_object(message.get("usage")))
        if blocks := blocks_of(message):
            self.has_output = True
            self._read_text(text_of(blocks))
        return blocks

    def _read(self, event: Json) -> None:
        """Takes an event as the caller gets it."""
        self._content.add(event)
        if event["type"] == DELTA:
            self.has_output = True
            self._read_text(string_at(event.get("delta"), "text"))
        elif event["type"] == START:
            self.has_output |= type_of(block := event.get("content_block")) not in ("text", "thinking")
            self._read_text(text_of([block]))
        elif not self.settled and (reason := string_at(event.get("delta"), "stop_reason")):
            self._end(reason, self._content.blocks() if self._content.room >= 0 else None)
            self._content = Accumulator(room=-1)

    def _read_text(self, text: str) -> None:
        if text:
            self._answer.add(text)
            self._leaks.add(text)
            self._has_answer = self._has_answer or is_words(text)

    def _end(self, stop_reason: str, blocks: list[Json] | None) -> None:
        """`blocks` is None if they were too many to keep."""
        self.settled, self._stop_reason = True, stop_reason
        for anomaly in [kinds.EXCEEDED_LIMIT] if blocks is None else self._anomalies(blocks):
            self._findings.report(anomaly, None)
        if self._remember_up_to and blocks and not self.failed:
            self._turns = [FinishedTurn(blocks, self._answer.value())]

    def _anomalies(self, blocks: list[Json]) -> Iterator[kinds.Kind]:
        reason, types = _FINISH_REASONS.get(self._stop_reason), set(map(type_of, blocks))
        has_answer = self._has_answer or not types <= _WORDS
        if (reason == "stop" and not has_answer) or (reason == "tool_calls" and types <= _WORDS):
            yield kinds.EMPTY_ANSWER
        if reason == "length" and not has_answer and not types.isdisjoint(THINKING):
            yield kinds.REASONING_EXHAUSTED_BUDGET
        if "tool_use" in types and reason != "length" and any(map(_is_malformed_call, blocks)):
            yield kinds.MALFORMED_TOOL_CALL
        if self._leaks.found():
            yield kinds.LEAKED_MARKUP

    def _fail(self, body: Any) -> None:
        self.failed = True
        self.envelope.update(status="failed", error_code=type_of(as_object(body).get("error")) or None)
        self._findings.report(kinds.ERROR_IN_SUCCESS, None)


def _is_malformed_call(block: Json) -> bool:
    return type_of(block) == "tool_use" and not (block.get("name") and isinstance(block.get("input"), dict))


def _texts_of(body: Json) -> tuple[list[Any], list[Any]]:
    """A request's prompts, and all else that the model is given but for its own turns."""
    prompts, others = [body.get("system")], list(without(body, ["system", "messages"]).values())
    for message in blocks_of(body, "messages"):
        for block in blocks_of(message) if string_at(message, "role") != "assistant" else ():
            if type_of(block) == "text":
                prompts.append(block.get("text"))
            elif type_of(block) != "image" and type_of(as_object(block).get("source")) != "base64":
                others.append(block)
    return prompts, others
