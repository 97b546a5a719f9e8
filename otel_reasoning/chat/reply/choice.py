"""One choice of a reply. A whole message goes through the same rules as a single, last delta."""

from __future__ import annotations

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.saved import FinishedTurn
from .ending import Ending
from .expectations import Expectations
from .fields import Fields, has_other_answer
from .recorder import Recorder
from .texts import Texts


class ChoiceRepair:
    """Takes one choice through its three parts in order: the text, the other fields, and the ending."""

    def __init__(self, index: int, expected: Expectations, findings: Findings, remember_up_to: int) -> None:
        self._index, self._findings = index, findings
        self._recorder = Recorder(remember_up_to, expected.rules)
        self.texts = Texts(index, expected, findings, self._recorder)
        self._fields = Fields(index, expected, findings, self._recorder)
        self.ending = Ending(index, expected, findings)

    def feed(self, choice: Json) -> Json:
        """A repaired copy of one chunk's choice."""
        repaired, delta = self._open(choice, "delta")
        reason = self.ending.read(repaired)
        if delta is not None:
            self._repair_delta(delta, last=reason is not None)
        if reason is not None and not self.ending.postpone(repaired, reason, self._may_go_on(reason)):
            if delta is not None:
                self._extract_calls(delta, streamed=True, finished=self.ending.is_normal(reason))
                self._fields.release_calls(delta, finished=False)
                self._keep_the_answer(delta, reason)
            self.ending.deliver(repaired, reason, has_complete_calls=self._has_complete_calls())
        return repaired

    def feed_delta(self, delta: Json) -> Json:
        """The fast path, for a choice that has nothing but its delta. Returns the same object if that needs no change.

        Nearly every delta has one piece of text, and perhaps a repeated role and the same text as a detail.
        """
        fields, may_be_empty = self._fields, self.texts.may_be_empty
        text, field, details, has_role = "", "", None, False
        for key, value in delta.items():
            if value is None or (value == "" and key in may_be_empty):
                continue
            if key == "role" and fields.drops_roles:
                has_role = True
            elif key == "reasoning_details" and type(value) is list:
                details = value
            elif field or type(value) is not str:
                return self._repair_copy(delta)
            else:
                text, field = value, key
        target = self.texts.pass_along(field, text) if text and fields.has_role and not self.ending.postponed else None
        if target is None:
            return self._repair_copy(delta)
        repaired = delta if target == field else {**delta, field: "", target: text}
        if details is not None and (mended := fields.repair_details(details)) is not details:
            repaired = {**repaired, "reasoning_details": mended}
        if has_role:
            repaired = dict(delta) if repaired is delta else repaired
            del repaired["role"]
        return repaired

    def repair_unstreamed(self, choice: Json) -> Json:
        """A repaired copy of an unstreamed reply's choice."""
        repaired, message = self._open(choice, "message")
        reason = self.ending.read(repaired)
        if message is not None:
            # A whole body was not cut off on its way, so it needs no finish reason to show that.
            finished = self.ending.is_normal(reason or "stop")
            needs_answer = finished and reason in ("stop", None) and not has_other_answer(message)
            self.texts.repair_message(message, reason, needs_answer=needs_answer)
            self._fields.repair(message, streamed=False, finished=finished)
            self._extract_calls(message, streamed=False, finished=finished)
        if reason is not None:
            self.ending.deliver(repaired, reason, has_complete_calls=self._has_complete_calls())
        return repaired

    def is_holding(self) -> bool:
        calls = self._fields.calls
        return bool(self.ending.postponed or self.texts.is_holding() or (calls and calls.is_holding()))

    def release(self, *, complete: bool) -> Json | None:
        """A last choice with all that is held back, for a stream that has ended: at its end, if `complete`."""
        delta: Json = {}
        choice = {"index": self._index, "delta": delta, "finish_reason": self.ending.postponed}
        reason = self.ending.read(choice)
        finished = complete and self.ending.is_normal(reason or self.ending.reason)
        self.texts.repair_delta(delta, last=True)
        self._extract_calls(delta, streamed=True, finished=finished)
        self._fields.release_calls(delta, finished=finished)
        self._keep_the_answer(delta, reason)
        if reason is not None:
            self.ending.deliver(choice, reason, has_complete_calls=finished and self._has_complete_calls())
        return choice if delta or reason else None

    def held(self) -> Json | None:
        """A choice with all that is held back, as it came. It runs no rule on the text, since one has failed."""
        delta = self.texts.held()
        self._fields.release_calls(delta, finished=False)
        reason = self.ending.postponed
        return {"index": self._index, "delta": delta, "finish_reason": reason} if delta or reason else None

    def report_anomalies(self, *, streamed: bool, failed: bool, accounted: bool, billed_reasoning: bool) -> None:
        """Counts what is wrong with the choice as a whole.

        `accounted`: the stream closed with its usage. `billed_reasoning`: that is the only sign of hidden reasoning.
        """
        self.texts.catch_up()
        if self.texts.answer.leaks_markup():
            self._report(kinds.LEAKED_MARKUP)
        if failed:
            return
        calls = self._fields.calls
        if (
            calls
            and self.ending.is_normal(self.ending.reason or (None if streamed else "stop"))
            and calls.any_malformed()
        ):
            self._report(kinds.MALFORMED_TOOL_CALL)
        if self.ending.reason is None:
            is_whole = not streamed or (accounted and self._has_complete_calls())
            self.ending.report_missing(streamed=streamed, is_whole=is_whole)
        elif not self._is_answered() or (self.ending.promises_calls() and not self._fields.has_calls):
            has_reasoning = self.texts.has_reasoning or self._fields.has_reasoning or billed_reasoning
            self.ending.report_unanswered(has_reasoning=has_reasoning)

    def take_turn(self) -> FinishedTurn | None:
        self.texts.catch_up()
        is_worth_it = self._recorder.active and self.ending.is_worth_remembering() and self._is_answered()
        return self.texts.take_turn() if is_worth_it else None

    def _open(self, choice: Json, field: str) -> tuple[Json, Json | None]:
        """Copies of the choice and of its delta or message, for the rules to edit."""
        choice, part = dict(choice), choice.get(field)
        if not isinstance(choice.get("logprobs"), dict | None) and self._report(kinds.NORMALIZED_ENVELOPE):
            choice["logprobs"] = None
        if isinstance(part, dict) or (part is None and field == "delta" and self._report(kinds.NORMALIZED_ENVELOPE)):
            choice[field] = dict(part or {})
            return choice, choice[field]
        if part is not None:
            self._report(kinds.UNKNOWN_CONTENT)
        return choice, None

    def _repair_copy(self, delta: Json) -> Json:
        repaired = dict(delta)
        self._repair_delta(repaired, last=False)
        return delta if repaired == delta else repaired

    def _repair_delta(self, delta: Json, *, last: bool) -> None:
        if self.ending.postponed and any(delta.values()):
            self.ending.goes_on()
        self.texts.repair_delta(delta, last=last)
        self._fields.repair(delta, streamed=True)

    def _extract_calls(self, part: Json, *, streamed: bool, finished: bool) -> None:
        if found := self.texts.conclude(part, finished=finished and self._fields.calls is None):
            self._fields.add_extracted(part, found, streamed=streamed)

    def _may_go_on(self, reason: str) -> bool:
        """Whether this finish reason would cut off a call's arguments, or the thought before an answer."""
        if (calls := self._fields.calls) is not None:
            return calls.may_continue() if reason == "stop" else calls.lack_arguments()
        return self._is_answer_in_tags(reason)

    def _keep_the_answer(self, delta: Json, reason: str | None) -> None:
        if self._is_answer_in_tags(reason) and isinstance(delta.get("content"), str | None):
            self.texts.give_back(delta)

    def _is_answer_in_tags(self, reason: str | None) -> bool:
        is_unanswered = not (self._fields.has_answer or self.texts.has_unread_content)
        return reason == "stop" and self.ending.is_normal(reason) and is_unanswered and self.texts.is_all_in_tags()

    def _has_complete_calls(self) -> bool:
        return self._fields.calls is not None and self._fields.calls.are_complete()

    def _is_answered(self) -> bool:
        return self._fields.has_answer or self.texts.has_unread_content or self.texts.answer.has_words()

    def _report(self, kind: kinds.Kind) -> bool:
        return self._findings.report(kind, self._index)
