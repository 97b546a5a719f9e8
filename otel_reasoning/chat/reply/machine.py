"""The whole of one reply: its envelope, and a state machine for each of its choices."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json, as_object, without
from ...reasoning.failures import is_error, says_anything
from ...reasoning.saved import FinishedTurn
from ..messages import REASONING_FIELDS
from .choice import ChoiceRepair
from .ending import reports_failure
from .expectations import Expectations
from .fields import COPILOT_TEXT, OTHER_ANSWERS

MAX_CHOICES = 1024
"""Choice indexes run below this."""
_PLAIN_CHOICE = frozenset({"index", "delta", "finish_reason", "logprobs"})
_ENVELOPE_FIELDS = ("id", "created", "model", "system_fingerprint", "service_tier")
CHUNK = "chat.completion.chunk"
_OUTPUT_FIELDS = ("content", *REASONING_FIELDS, COPILOT_TEXT, *OTHER_ANSWERS)


class ReplyRepair:
    """One reply's state machine: `feed` each chunk and then `finish`, or give `repair_body` an unstreamed reply."""

    def __init__(self, expected: Expectations, findings: Findings, *, remember_up_to: int = 0) -> None:
        self.usage: Json | None = None
        self.envelope: Json = {}
        """The latest chunk that had an id, or the whole reply."""
        self.has_output = False
        self.settled = False
        """Every choice that was asked for has its finish reason."""
        self._expected = expected
        self._findings = findings
        self._remember_up_to = remember_up_to
        self._choices: dict[int, ChoiceRepair] = {}
        self._finished: set[int] = set()
        self.failed = False
        self._ended_with_usage = False
        self._ends_in_error = False
        """The latest event is an error in an envelope that the SDK does not know, unless more follows it."""
        self._labels = Labels(self._choices)
        self._closing = Closing(self._choices)

    def feed(self, chunk: Any) -> Sequence[Any]:
        if (plain := self._feed_plain(chunk)) is not None:
            return (plain,)
        if not isinstance(chunk, dict):
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
            return (chunk,)
        if chunk.get("error"):
            held = self._release(complete=False)
            self._read_envelope(chunk)
            self._fail()
            return (*held, chunk)
        self._ends_in_error = not chunk.get("choices") and is_error(chunk)
        if not self._labels.is_chunk(chunk, has_usage=self.usage is not None):
            return (self._pass_other_event(chunk),)
        self.has_output = self.has_output or has_output(chunk)
        repaired = self._repair(chunk, streamed=True)
        if chunk.get("object") != CHUNK and self._report_envelope():
            repaired["object"] = CHUNK
        if chunk.get("usage") and self._closing.takes_usage_of(repaired):
            return ({**repaired, "usage": None},) if repaired.get("choices") else ()
        if repaired == chunk:
            return (chunk,)
        had_calls = any(part_of(choice).get("tool_calls") for choice in choices_of(chunk))
        return (repaired,) if had_calls else with_calls_first(repaired)

    def finish(self, *, complete: bool) -> Sequence[Json]:
        """Ends a stream, which ran to its end if `complete`. Returns last chunks with whatever was held back."""
        if self._ends_in_error and not self.settled:
            self._fail()
        released = self._release(complete=complete and not self.failed)
        self.report_anomalies(complete=complete)
        return released

    def repair_body(self, completion: Any) -> Any:
        if not as_object(completion).get("choices") and is_error(completion):
            self._read_envelope(as_object(completion))
            self._fail()
            return completion
        if not isinstance(completion, dict):
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
            return completion
        self.has_output = has_output(completion, "message")
        if not self.has_output and is_error(without(completion, ("choices",))):
            self._fail()
        repaired = self._repair(completion, streamed=False)
        if completion.get("object") != "chat.completion" and self._choices and self._report_envelope():
            repaired["object"] = "chat.completion"
        self.report_anomalies(complete=True, streamed=False)
        return completion if repaired == completion else repaired

    def report_anomalies(self, *, complete: bool, streamed: bool = True) -> None:
        """Counts the anomalies of the reply as a whole. A choice that the caller left unfinished has none."""
        if complete and not self._choices and not self.failed:
            self._findings.report(kinds.MISSING_FINISH_REASON if streamed else kinds.EMPTY_ANSWER, None)
        details = (self.usage or {}).get("completion_tokens_details")
        billed = isinstance(details, dict) and bool(details.get("reasoning_tokens"))
        for choice in self._choices.values():
            if complete or choice.ending.reason:
                choice.report_anomalies(
                    streamed=streamed, failed=self.failed, accounted=self._ended_with_usage, billed_reasoning=billed
                )

    def give_up(self, chunk: Any) -> Sequence[Any]:
        """An unrepaired chunk, behind whatever is held back."""
        held = [choice for state in self._choices.values() if (choice := state.held())]
        return (*self._closing.chunks(self.envelope, held), chunk)

    def finish_reasons(self) -> list[str]:
        return [reason for _, choice in sorted(self._choices.items()) if (reason := choice.ending.reason)]

    def take_turns(self) -> list[FinishedTurn]:
        """The turn of each choice that finished, with or without reasoning, if it is new since the last time."""
        return [turn for choice in self._choices.values() if (turn := choice.take_turn())]

    def _feed_plain(self, chunk: Any) -> Json | None:
        """The fast path: a chunk of one choice, with nothing to mend or to read outside its delta."""
        try:
            (choice,) = chunk["choices"]
            index, delta = choice["index"], choice["delta"]
            state = self._choices[index]
        except (KeyError, TypeError, ValueError):
            return None
        if not (
            self.has_output
            and not self._ends_in_error
            and chunk.get("object") == CHUNK
            and not chunk.get("usage")
            and "error" not in chunk
            and "x_groq" not in chunk
            and choice.get("finish_reason") is None
            and choice.get("logprobs") is None
            and (_PLAIN_CHOICE.issuperset(choice) or not reports_failure(choice))
            and type(index) is int
            and type(delta) is dict
        ):
            return None
        repaired = state.feed_delta(delta)
        plain: Json = chunk if repaired is delta else {**chunk, "choices": [{**choice, "delta": repaired}]}
        return plain

    def _pass_other_event(self, event: Json) -> Json:
        """An event that names another `object` is untouched. One that names none is made safe for a loop to read."""
        if self.usage is None and isinstance(usage := event.get("usage"), dict):
            self.usage = usage
        mended = event if event.get("object") else with_empty_parts(event)
        return mended if mended != event and self._report_envelope() else event

    def _repair(self, reply: Json, *, streamed: bool) -> Json:
        self._read_envelope(reply)
        choices = reply.get("choices")
        if isinstance(choices, list):
            return {**reply, "choices": [self._repair_choice(at, item, streamed) for at, item in enumerate(choices)]}
        if choices is not None:
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
        elif self._report_envelope():
            return {**reply, "choices": []}
        return dict(reply)

    def _read_envelope(self, reply: Json) -> None:
        if reply.get("id") or not self.envelope:
            self.envelope = reply
        usage, error = reply.get("usage"), reply.get("error")
        if isinstance(groq := reply.get("x_groq"), dict):
            usage, error = usage or groq.get("usage"), error or groq.get("error")
        if usage and isinstance(usage, dict):
            # Some servers repeat a running count on every chunk, which says nothing about the end.
            self._ended_with_usage = self.usage is None
            self.usage = usage
        if error and (says_anything(error) or not reply.get("choices")):
            self._fail()

    def _fail(self) -> None:
        self.failed = True
        self._findings.report(kinds.ERROR_IN_SUCCESS, None)

    def _repair_choice(self, place: int, choice: Any, streamed: bool) -> Any:
        index = choice.get("index") if isinstance(choice, dict) else False
        if index is None:
            index = place
            choice = {**choice, "index": index} if self._report_envelope(index) else choice
        if type(index) is not int:
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
            return choice
        state = self._choices.get(index)
        if state is None:
            if not 0 <= index < MAX_CHOICES:
                self._findings.report(kinds.EXCEEDED_LIMIT, None)
                return choice
            state = self._choices[index] = ChoiceRepair(index, self._expected, self._findings, self._remember_up_to)
        elif not streamed:
            # Two whole choices under one index are still two replies.
            state = ChoiceRepair(index, self._expected, self._findings, 0)
        state.ending.failed |= self.failed
        repaired = state.feed(choice) if streamed else state.repair_unstreamed(choice)
        if state.ending.reason:
            self._finished.add(index)
            self.settled = len(self._finished) >= max(self._expected.choices, len(self._choices))
        return repaired

    def _release(self, *, complete: bool) -> Sequence[Json]:
        held = [choice for state in self._choices.values() if (choice := state.release(complete=complete))]
        return self._closing.chunks(self.envelope, held)

    def _report_envelope(self, position: int | None = None) -> bool:
        """Counts `normalized_envelope`. A fault outside any choice counts with the first, so one choice counts once."""
        return self._findings.report(kinds.NORMALIZED_ENVELOPE, position if position and position < MAX_CHOICES else 0)


class Labels:
    """Tells a chunk with the wrong `object` from an event that is no part of the reply: a ping, a bill, a closing copy.

    The SDK's helper skips both. The first must be relabelled or its text is lost; the second must not be, or the helper
    takes its id and usage for the reply's, and adds its text again.
    """

    def __init__(self, choices: Mapping[int, ChoiceRepair]) -> None:
        self._choices = choices
        self._usual: Any = CHUNK
        """The `object` of the first chunk, which some servers get wrong throughout."""

    def is_chunk(self, event: Json, *, has_usage: bool) -> bool:
        """Whether the event is part of the reply. `has_usage` says that the reply's usage has come."""
        label = event.get("object")
        is_chunk = label == CHUNK or self._is_mislabelled(event, label, has_usage)
        if is_chunk and not self._choices:
            self._usual = label
        return is_chunk

    def _is_mislabelled(self, event: Json, label: Any, has_usage: bool) -> bool:
        is_usual = label == self._usual
        if choices := choices_of(event):
            return any(_continues_a_reply(choice) and (is_usual or not self._is_copy(choice)) for choice in choices)
        return bool(self._choices and event.get("usage")) and (is_usual or not (label or has_usage))

    def _is_copy(self, choice: Json) -> bool:
        index, content = choice.get("index") or 0, part_of(choice).get("content")
        state = self._choices.get(index) if type(index) is int else None
        if state is None:
            return False
        return state.ending.reason is not None or (isinstance(content, str) and state.texts.is_repeated_by(content))


def _continues_a_reply(choice: Json) -> bool:
    """Whether a choice says something as a chunk's would. A whole `message` in place of a delta is a copy."""
    if "message" in choice and not isinstance(choice.get("delta"), dict):
        return False
    return bool(any(part_of(choice).values()) or choice.get("finish_reason"))


class Closing:
    """Makes a stream's last chunks. The usage goes with them, since the SDK's helper keeps only the last chunk's."""

    def __init__(self, choices: Mapping[int, ChoiceRepair]) -> None:
        self._choices = choices
        self._usage: Json = {}
        """The latest usage, with the other fields of its chunk if that had no choices."""
        self._owes_usage = False

    def takes_usage_of(self, chunk: Json) -> bool:
        """Whether the chunk's usage is to wait for the last chunk, since more must be delivered before it."""
        has_choices = bool(chunk.get("choices"))
        self._usage = {"usage": chunk["usage"]} if has_choices else chunk
        states = self._choices.values()
        self._owes_usage = any(state.ending.postponed if has_choices else state.is_holding() for state in states)
        return self._owes_usage

    def chunks(self, envelope: Json, held: list[Json]) -> tuple[Json, ...]:
        """The chunks that deliver these choices, and any usage that is owed."""
        owes_usage, self._owes_usage = self._owes_usage, False
        return with_calls_first({**self._usage, **_chunk_like(envelope, held)}) if held or owes_usage else ()


def with_calls_first(chunk: Json) -> tuple[Json, ...]:
    """Splits calls from a finish reason beside them, since a consumer may stop reading where it sees one."""
    choices = choices_of(chunk)
    if not any(choice.get("finish_reason") and part_of(choice).get("tool_calls") for choice in choices):
        return (chunk,)
    deltas = [{"index": choice.get("index"), "delta": part_of(choice), "finish_reason": None} for choice in choices]
    return _chunk_like(chunk, deltas), {**chunk, "choices": [{**choice, "delta": {}} for choice in choices]}


def _chunk_like(envelope: Json, choices: list[Json]) -> Json:
    """A chunk of our own, with the reply's id and model."""
    return {**{key: envelope[key] for key in _ENVELOPE_FIELDS if key in envelope}, "object": CHUNK, "choices": choices}


def choices_of(event: Json) -> list[Json]:
    choices = event.get("choices")
    return [choice for choice in choices if isinstance(choice, dict)] if isinstance(choices, list) else []


def part_of(choice: Json, field: str = "delta") -> Json:
    return part if isinstance(part := choice.get(field), dict) else {}


def has_output(event: Json, field: str = "delta") -> bool:
    """Whether it holds text, reasoning or a call, and not only a role."""
    return any(part_of(choice, field).get(name) for choice in choices_of(event) for name in _OUTPUT_FIELDS)


def with_empty_parts(event: Json) -> Json:
    """The event with the `choices` and `delta` that a caller's loop takes for granted."""
    choices = event.get("choices")
    if not isinstance(choices, list | None):
        return event
    return {**event, "choices": [_with_delta(choice) for choice in choices or ()]}


def _with_delta(choice: Any) -> Any:
    return {**choice, "delta": {}} if isinstance(choice, dict) and choice.get("delta") is None else choice
