"""One choice of a reply. A whole message goes through the same rules as a single, last delta."""

from __future__ import annotations

from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.saved import FinishedTurn
from ...reasoning.text import BATCH
from ..messages import LIST_FIELDS, SIGNATURE_FIELD, TEXT_FIELDS, UNKNOWN_FIELD
from .answer import Answer
from .arrays import unpack
from .deduplicate import ReasoningOnce
from .expectations import Expectations
from .finish_reasons import in_openai_words, names_failure, reports_failure
from .lists import DeltaLists
from .recorder import OPAQUE_FIELDS, Recorder
from .think_tags import ThinkTags
from .tool_calls import ToolCalls, with_late_ids

_TEXT_ONLY = frozenset(("content", *TEXT_FIELDS))
_OTHER_ANSWERS = ("tool_calls", "function_call", "refusal", "audio", "images", UNKNOWN_FIELD)


class ChoiceRepair:
    def __init__(self, index: int, expected: Expectations, findings: Findings, remember_up_to: int) -> None:
        self.finish_reason: str | None = None
        self._index, self._expected, self._findings = index, expected, findings
        self._tags = ThinkTags(index, expected, findings)
        self._reasoning = ReasoningOnce(index, findings)
        self._calls: ToolCalls | None = None
        self._lists: DeltaLists | None = None
        self._answer = Answer(expected)
        self._recorder = Recorder(remember_up_to, expected.rules)
        self._batched: list[str] = []
        self._may_be_empty = {"content", "refusal"}
        self._has_role = self._has_reasoning = self._has_other_answer = False
        self._failed = self._ended_whole = False

    def feed(self, choice: Json) -> Json:
        repaired = dict(choice)
        delta = self._open(repaired, "delta")
        if delta is not None:
            self._repair_delta(delta, last=bool(choice.get("finish_reason")))
        self._repair_ending(repaired)
        return repaired

    def feed_delta(self, delta: Json) -> Json:
        """For a choice that has nothing but its delta. Returns the same object if that needs no change.

        Nearly all only continue the answer or the reasoning; that text is batched and takes the rules later.
        """
        text = field = None
        for key, value in delta.items():
            if value is None or (value == "" and key in self._may_be_empty):
                continue
            if text is not None or type(value) is not str:
                return self._repair_delta(dict(delta), last=False)
            text, field = value, key
        if text and self._has_role:
            if field == "content" and not self._tags.active:
                self._answer.add(text)
                return delta
            if field == self._reasoning.only_source and (field != "content" or self._tags.is_plain_thought(text)):
                self._batched.append(text)
                if len(self._batched) >= BATCH:
                    self._catch_up()
                return {**delta, "content": "", "reasoning_content": text} if field == "content" else delta
        return self._repair_delta(dict(delta), last=False)

    def repair_whole(self, choice: Json) -> Json:
        repaired = dict(choice)
        message = self._open(repaired, "message")
        if message is not None:
            thought = self._repair_reasoning(message, streamed=False)
            self._repair_role(message)
            self._repair_other_fields(message, streamed=False)
            content, reason = message.get("content"), in_openai_words(str(choice.get("finish_reason")))
            if self._tags.active and isinstance(content, str):
                only_answer = reason == "stop" and not message.get("tool_calls")
                split = self._tags.split_whole(content, needs_closing=only_answer, cut_short=reason == "length")
                thought += self._take_tagged(message, split)
            self._deliver(message, thought)
        self._repair_ending(repaired)
        return repaired

    def release(self) -> Json:
        """A delta with what is still held back; empty if nothing is."""
        self._catch_up()
        delta: Json = {}
        self._deliver(delta, self._take_tagged(delta, self._tags.feed("", last=True)))
        self._release_ids(delta)
        return delta

    def held_text(self) -> str:
        return self._tags.held()

    def report_anomalies(self, *, streamed: bool, failed: bool, accounted: bool, billed_reasoning: bool) -> None:
        """Counts what is wrong with the choice as a whole.

        `accounted`: the stream closed with its usage. `billed_reasoning`: that is the only sign of hidden reasoning.
        """
        if self._answer.leaks_markup():
            self._report(kinds.LEAKED_MARKUP)
        if failed or self._failed:
            return
        if self.finish_reason is None:
            # Snowflake and others finish whole turns without a reason.
            self._ended_whole = not streamed or (accounted and self._has_complete_calls())
            if streamed:
                self._report(kinds.MISSING_FINISH_REASON)
        elif self._is_answered():
            return
        elif self.finish_reason == "length" and (self._has_reasoning or billed_reasoning):
            self._report(kinds.REASONING_EXHAUSTED_BUDGET)
        elif self.finish_reason in ("stop", "tool_calls", "function_call"):
            self._report(kinds.EMPTY_ANSWER)

    def take_turn(self) -> FinishedTurn | None:
        finished = self._ended_whole or (self.finish_reason is not None and not names_failure(self.finish_reason))
        if not (self._recorder.active and finished and self._is_answered()):
            return None
        self._catch_up()
        mirrored = self._reasoning.repeats_content
        return self._recorder.take(self._answer.digest(), self._tags.before, self._tags.after, mirrored=mirrored)

    def _repair_delta(self, delta: Json, *, last: bool) -> Json:
        if self._batched:
            self._catch_up()
        thought = self._repair_reasoning(delta, streamed=True)
        if not self._has_role or not _TEXT_ONLY.issuperset(delta):
            self._repair_role(delta)
            self._repair_other_fields(delta, streamed=True)
        content = delta.get("content")
        if self._tags.active and (content or last) and isinstance(content, str | None):
            thought += self._take_tagged(delta, self._tags.feed(content or "", last=last))
        self._deliver(delta, thought)
        if last:
            self._release_ids(delta)
        return delta

    def _catch_up(self) -> None:
        """Batched reasoning has been delivered already, and goes through the rules for their state alone."""
        text, self._batched = "".join(self._batched), []
        if text and (field := self._reasoning.only_source):
            self._repair_delta({field: text}, last=False)

    def _open(self, choice: Json, field: str) -> Json | None:
        """Puts a copy of the delta or message in the choice, for the rules to edit."""
        part = choice.get(field)
        if isinstance(part, dict):
            part = choice[field] = dict(part)
            return part
        if part is not None:
            self._report(kinds.UNKNOWN_CONTENT)
        elif field == "delta" and self._report(kinds.NORMALIZED_ENVELOPE):
            part = choice[field] = {}
            return part
        return None

    def _repair_reasoning(self, part: Json, *, streamed: bool) -> str:
        """Leaves `content` a string, and returns the reasoning that was in it."""
        texts = {}
        for field in TEXT_FIELDS:
            text = part.get(field)
            if isinstance(text, str):
                self._recorder.add_text(field, text)
                self._may_be_empty.add(field)
                if text:
                    texts[field] = text
        if texts:
            self._has_reasoning = True
            self._tags.reasoning_came_apart()
            self._reasoning.from_fields(part, texts)
        content = part.get("content")
        if content is None or isinstance(content, str):
            return ""
        if isinstance(content, list):
            return self._unpack(part, content, streamed)
        self._report(kinds.UNKNOWN_CONTENT)
        part["content"], part[UNKNOWN_FIELD] = None, content
        return ""

    def _unpack(self, part: Json, content: list[Any], streamed: bool) -> str:
        kind = kinds.UNPACKED_ARRAY_DELTA if streamed else kinds.UNPACKED_ARRAY_CONTENT
        if not self._findings.report(kind, self._index, again=streamed):
            self._has_other_answer = True
            return ""
        unpacked = unpack(content)
        part["content"] = unpacked.text
        if unpacked.signature:
            part[SIGNATURE_FIELD] = unpacked.signature
        if unpacked.unknown:
            self._report(kinds.UNKNOWN_CONTENT)
            part[UNKNOWN_FIELD] = unpacked.unknown
        if unpacked.blocks:
            self._tags.reasoning_came_apart()
            self._recorder.add_blocks(unpacked.blocks)
        return unpacked.reasoning

    def _repair_role(self, part: Json) -> None:
        """The SDK's helper concatenates a repeated role."""
        role = part.get("role")
        if self._has_role:
            if role is not None and self._report(kinds.NORMALIZED_ENVELOPE):
                del part["role"]
        elif role != "assistant" and self._report(kinds.NORMALIZED_ENVELOPE):
            part["role"] = "assistant"
        self._has_role = True

    def _repair_other_fields(self, part: Json, *, streamed: bool) -> None:
        for field, value in part.items():
            if field in _OTHER_ANSWERS and (any(value.values()) if isinstance(value, dict) else value):
                self._has_other_answer = True
            if field in OPAQUE_FIELDS and value:
                self._recorder.add_opaque(field, value)
            elif isinstance(value, list) and field != "content":
                part[field] = self._repair_list(field, value, streamed)

    def _repair_list(self, field: str, items: list[Any], streamed: bool) -> list[Any]:
        if field in LIST_FIELDS:
            self._has_reasoning = self._has_reasoning or bool(items)
            self._recorder.add_list(field, items, streamed=streamed)
        if not items:
            return items
        if field == "tool_calls":
            self._calls = self._calls or ToolCalls(self._index, self._findings)
            items = self._calls.feed(items) if streamed else self._calls.repair_whole(items)
            self._recorder.add_calls(items, streamed=streamed)
            return items
        if not streamed:
            return items
        self._lists = self._lists or DeltaLists(self._index, self._findings, self._recorder.details)
        return self._lists.details(items) if field == "reasoning_details" else self._lists.numbered(field, items)

    def _take_tagged(self, part: Json, split: tuple[str, str]) -> str:
        thought, answer = split
        if answer or part.get("content"):
            part["content"] = answer
        if thought:
            self._recorder.add_tagged(thought)
        return thought

    def _deliver(self, part: Json, extracted: str) -> None:
        if extracted:
            self._has_reasoning = True
            self._reasoning.from_content(part, extracted)
            part["content"] = part.get("content") or ""
        content = part.get("content")
        if content and isinstance(content, str):
            self._answer.add(content)

    def _release_ids(self, delta: Json) -> None:
        if self._calls and isinstance(delta.get("tool_calls"), list | None) and (late := self._calls.release()):
            delta["tool_calls"] = with_late_ids(delta.get("tool_calls") or [], late)
            self._recorder.add_calls(late, streamed=True)

    def _repair_ending(self, choice: Json) -> None:
        logprobs, reason = choice.get("logprobs"), choice.get("finish_reason")
        if logprobs is not None and not isinstance(logprobs, dict) and self._report(kinds.NORMALIZED_ENVELOPE):
            choice["logprobs"] = None
        if reason is None and "error" not in choice and not choice.get("native_finish_reason"):
            return
        if reports_failure(choice):
            self._failed = True
            self._report(kinds.ERROR_IN_SUCCESS)
        if reason == "" and self._report(kinds.NORMALIZED_ENVELOPE):
            choice["finish_reason"] = None
        elif reason and isinstance(reason, str):
            corrected = self._corrected(reason)
            if corrected != reason and self._report(kinds.CORRECTED_FINISH_REASON):
                choice["finish_reason"] = corrected
            self.finish_reason = "length" if self.finish_reason == "length" else corrected

    def _corrected(self, reason: str) -> str:
        """An agent loop quits on `stop`, calls or not. OpenAI itself ends a forced call with it."""
        reason = in_openai_words(reason)
        if reason != "stop" or self._expected.calls_forced or self._failed or self.finish_reason == "length":
            return reason
        return "tool_calls" if self._has_complete_calls() else reason

    def _has_complete_calls(self) -> bool:
        return self._calls is not None and self._calls.are_complete()

    def _is_answered(self) -> bool:
        return self._has_other_answer or self._answer.has_words()

    def _report(self, kind: kinds.Kind) -> bool:
        return self._findings.report(kind, self._index)
