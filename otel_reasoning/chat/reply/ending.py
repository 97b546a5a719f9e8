"""How a choice ends: its finish reason, and what is wrong with it as a whole."""

from __future__ import annotations

import re

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.failures import says_anything
from .expectations import Expectations

_NORMAL = ("stop", "tool_calls", "function_call")
_SPELLINGS = {
    "stop": ("eos", "eos_token", "end_turn", "stop_sequence", "complete", "completed"),
    "length": ("max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    "tool_calls": ("tool_call", "tool_use"),
    "content_filter": ("content_filtered", "safety", "sensitive", "recitation", "prohibited_content", "blocklist"),
    "function_call": (),
}
_OPENAI_WORD = {spelling: word for word, spellings in _SPELLINGS.items() for spelling in (word, *spellings)}
_FAILURE = re.compile("error|malformed|fail|abort|insufficient_system_resource", re.IGNORECASE)


class Ending:
    """One choice's finish reason. One that comes while the turn may go on waits for the stream's end."""

    def __init__(self, position: int, expected: Expectations, findings: Findings) -> None:
        self.reason: str | None = None
        """The latest that was delivered, in OpenAI's words."""
        self.postponed: str | None = None
        """The one that is waiting, as the provider wrote it."""
        self._position, self._expected, self._findings = position, expected, findings
        self.failed = False
        """The choice, or the reply as a whole, has reported an error."""
        self._ended_whole = False

    def read(self, choice: Json) -> str | None:
        """Notes a failure, and returns the choice's finish reason in OpenAI's words. It mends a blank one."""
        reason = choice.get("finish_reason")
        if reports_failure(choice):
            self.failed = True
            self._report(kinds.ERROR_IN_SUCCESS)
        if reason == "" and self._report(kinds.NORMALIZED_ENVELOPE):
            choice["finish_reason"] = None
        return in_openai_words(reason) if reason and isinstance(reason, str) else None

    def is_normal(self, reason: str | None) -> bool:
        """Whether the model ended the turn itself, so that nothing in it is cut off."""
        return reason in _NORMAL and not self.failed and self.reason != "length"

    def promises_calls(self) -> bool:
        return self.reason in ("tool_calls", "function_call")

    def goes_on(self) -> None:
        """Notes that more of the turn has come, so that a finish reason which is waiting was indeed early."""
        if self.postponed is not None:
            self._report(kinds.CORRECTED_FINISH_REASON)

    def postpone(self, choice: Json, reason: str, may_go_on: bool) -> bool:
        """Takes the finish reason out of the choice if it may be early: some proxies put one after every chunk."""
        self.goes_on()
        self.postponed = None
        if may_go_on and self.is_normal(reason) and kinds.CORRECTED_FINISH_REASON not in self._findings.off:
            self.postponed, choice["finish_reason"] = choice["finish_reason"], None
        return self.postponed is not None

    def deliver(self, choice: Json, reason: str, *, has_complete_calls: bool) -> None:
        """Corrects the choice's finish reason. An agent loop quits on `stop`, calls or not."""
        # OpenAI itself ends a forced call with `stop`.
        if reason == "stop" and has_complete_calls and self.is_normal(reason) and not self._expected.calls_forced:
            reason = "tool_calls"
        if reason != choice["finish_reason"] and self._report(kinds.CORRECTED_FINISH_REASON):
            choice["finish_reason"] = reason
        self.reason, self.postponed = "length" if self.reason == "length" else reason, None

    def report_missing(self, *, streamed: bool, is_whole: bool) -> None:
        """The reply had no finish reason. Snowflake and others end whole turns so."""
        if not self.failed:
            self._ended_whole = is_whole
            if streamed:
                self._report(kinds.MISSING_FINISH_REASON)

    def report_unanswered(self, *, has_reasoning: bool) -> None:
        """The reply finished with no text, call or other answer."""
        if self.failed:
            return
        if self.reason == "length" and has_reasoning:
            self._report(kinds.REASONING_EXHAUSTED_BUDGET)
        elif self.reason in _NORMAL:
            self._report(kinds.EMPTY_ANSWER)

    def is_worth_remembering(self) -> bool:
        return self._ended_whole or (self.reason is not None and not names_failure(self.reason))

    def _report(self, kind: kinds.Kind) -> bool:
        return self._findings.report(kind, self._position)


def in_openai_words(reason: str) -> str:
    return _OPENAI_WORD.get(reason.lower(), reason)


def names_failure(reason: str) -> bool:
    return reason not in _OPENAI_WORD and _FAILURE.search(reason) is not None


def reports_failure(choice: Json) -> bool:
    if says_anything(choice.get("error")):
        return True
    for field in ("finish_reason", "native_finish_reason"):
        reason = choice.get(field)
        if isinstance(reason, str) and names_failure(reason):
            return True
    return False
