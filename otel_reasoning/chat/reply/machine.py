"""The whole of one reply: its envelope, and a state machine for each of its choices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.saved import FinishedTurn
from .choice import ChoiceRepair
from .expectations import Expectations
from .finish_reasons import reports_failure
from .limits import MAX_CHOICES

_CHUNK = "chat.completion.chunk"
_WATCHED_IN_CHUNK = frozenset({"error", "x_groq"})
_PLAIN_CHOICE = frozenset({"index", "delta", "finish_reason", "logprobs"})
_ENVELOPE_FIELDS = ("id", "created", "model", "system_fingerprint", "service_tier")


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

    def feed(self, chunk: Any) -> Sequence[Any]:
        self.has_output = True
        if not isinstance(chunk, dict):
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
            return (chunk,)
        if (plain := self._feed_plain(chunk)) is not None:
            return (plain,)
        repaired = self._repair(chunk, streamed=True)
        if chunk.get("object") != _CHUNK and _is_worth_reading(chunk) and self._tidy():
            repaired["object"] = _CHUNK
        return (chunk if repaired == chunk else repaired,)

    def finish(self, *, complete: bool) -> Sequence[Json]:
        """Ends a stream, which ran to its end if `complete`. Returns a last chunk with whatever was held back."""
        choices = self._release()
        self.report_anomalies(complete=complete)
        if not choices:
            return ()
        envelope = {key: self.envelope[key] for key in _ENVELOPE_FIELDS if key in self.envelope}
        return ({**envelope, "object": _CHUNK, "choices": choices},)

    def repair_body(self, completion: Any) -> Any:
        if not isinstance(completion, dict):
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
            return completion
        repaired = self._repair(completion, streamed=False)
        if completion.get("object") != "chat.completion" and self._choices and self._tidy():
            repaired["object"] = "chat.completion"
        self.report_anomalies(complete=True, streamed=False)
        return repaired

    def report_anomalies(self, *, complete: bool, streamed: bool = True) -> None:
        """Counts the anomalies of the reply as a whole. A choice that the caller left unfinished has none."""
        if complete and not self._choices and not self.failed:
            self._findings.report(kinds.MISSING_FINISH_REASON if streamed else kinds.EMPTY_ANSWER, None)
        details = (self.usage or {}).get("completion_tokens_details")
        billed = isinstance(details, dict) and bool(details.get("reasoning_tokens"))
        for choice in self._choices.values():
            if complete or choice.finish_reason:
                choice.report_anomalies(
                    streamed=streamed, failed=self.failed, accounted=self._ended_with_usage, billed_reasoning=billed
                )

    def give_up(self, chunk: Json) -> Sequence[Json]:
        """An unrepaired chunk, with whatever is held back put in front of its own content."""
        held = {index: text for index, choice in self._choices.items() if (text := choice.held_text())}
        choices = []
        for choice in chunk["choices"]:
            if text := held.pop(choice.get("index"), ""):
                delta = choice.get("delta") or {}
                choice = {**choice, "delta": {**delta, "content": text + (delta.get("content") or "")}}
            choices.append(choice)
        choices += [{"index": at, "delta": {"content": text}} for at, text in held.items()]
        return ({**chunk, "choices": choices},)

    def finish_reasons(self) -> list[str]:
        return [reason for _, choice in sorted(self._choices.items()) if (reason := choice.finish_reason)]

    def take_turns(self) -> list[FinishedTurn]:
        """What is worth remembering of the choices that finished, if it is new since the last time of asking."""
        return [turn for choice in self._choices.values() if (turn := choice.take_turn())]

    def _feed_plain(self, chunk: Json) -> Json | None:
        """The fast path: a chunk of one choice, with nothing to mend or to read outside its delta."""
        try:
            (choice,) = chunk["choices"]
            index, delta = choice["index"], choice["delta"]
            state = self._choices[index]
        except (KeyError, TypeError, ValueError):
            return None
        if not (
            chunk.get("object") == _CHUNK
            and not chunk.get("usage")
            and _WATCHED_IN_CHUNK.isdisjoint(chunk)
            and choice.get("finish_reason") is None
            and choice.get("logprobs") is None
            and (_PLAIN_CHOICE.issuperset(choice) or not reports_failure(choice))
            and type(index) is int
            and type(delta) is dict
        ):
            return None
        repaired = state.feed_delta(delta)
        return chunk if repaired is delta else {**chunk, "choices": [{**choice, "delta": repaired}]}

    def _repair(self, reply: Json, *, streamed: bool) -> Json:
        self._read_envelope(reply)
        choices = reply.get("choices")
        if isinstance(choices, list):
            return {**reply, "choices": [self._repair_choice(at, item, streamed) for at, item in enumerate(choices)]}
        if choices is not None:
            self._findings.report(kinds.UNKNOWN_CONTENT, None)
        elif self._tidy():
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
        if error:
            self.failed = True
            self._findings.report(kinds.ERROR_IN_SUCCESS, None)

    def _repair_choice(self, place: int, choice: Any, streamed: bool) -> Any:
        index = choice.get("index") if isinstance(choice, dict) else False
        if index is None:
            index = place
            choice = {**choice, "index": index} if self._tidy(index) else choice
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
        repaired = state.feed(choice) if streamed else state.repair_whole(choice)
        if state.finish_reason:
            self._finished.add(index)
            self.settled = len(self._finished) >= max(self._expected.choices, len(self._choices))
        return repaired

    def _release(self) -> list[Json]:
        released = ((index, choice.release()) for index, choice in self._choices.items())
        return [{"index": index, "delta": delta, "finish_reason": None} for index, delta in released if delta]

    def _tidy(self, position: int | None = None) -> bool:
        """Faults outside any choice count with the first, so that a reply of one choice counts once."""
        return self._findings.report(kinds.NORMALIZED_ENVELOPE, position if position and position < MAX_CHOICES else 0)


def _is_worth_reading(chunk: Json) -> bool:
    """The SDK's helper skips a chunk whose `object` is wrong.

    That is as well for Azure's filter reports, whose blank id and model it would take for the reply's.
    """
    choices = chunk.get("choices")
    if chunk.get("id") or chunk.get("usage"):
        return True
    return isinstance(choices, list) and any(
        isinstance(choice, dict) and (choice.get("delta") or choice.get("finish_reason")) for choice in choices
    )
