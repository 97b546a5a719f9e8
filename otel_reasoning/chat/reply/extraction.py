"""Turns call markup that ends a reply into calls. Text becomes an action here, so any doubt leaves it text."""

from __future__ import annotations

from typing import NamedTuple

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.code_spans import CodeSpans
from ...reasoning.leaks import tokens_in
from ...reasoning.text import Markers, TextBuffer, is_words
from ..markup import FIRST_OPENING, OPENINGS, MarkupCall, read_calls
from ..messages import TEXT_FIELDS
from .expectations import Expectations

MAX_HELD_MARKUP = 1_048_576
"""Characters of call markup that are held while waiting to see whether it ends the reply."""
_ALL_OPENINGS = Markers(OPENINGS)
# Looking for this one everywhere would hold back each "t" and "to" of an answer.
_OPENINGS = Markers(set(OPENINGS) - {FIRST_OPENING})
_ADVICE = 'A tool call arrived as text and was not run. With enable=["extracted_tool_call"] it would have been a call.'


class Extracted(NamedTuple):
    """The calls that ended a reply, and the markup that they were read from."""

    calls: list[MarkupCall]
    markup: str


class _Tail:
    """The end of one field's text, from the first opening of call markup that is outside code."""

    def __init__(self) -> None:
        self.has_markup = False
        self.length = 0
        self._code = CodeSpans()
        self._markup = TextBuffer()
        self._prefix = ""
        self._is_at_start = True

    def feed(self, text: str) -> str:
        """Returns the text that is certain to come before any markup."""
        if self.has_markup:
            self._markup.add(text)
            self.length += len(text)
            return ""
        text, read = self._prefix + text, 0
        self._is_at_start = self._is_at_start and FIRST_OPENING.startswith(text.lstrip()[: len(FIRST_OPENING)])
        openings = _ALL_OPENINGS if self._is_at_start else _OPENINGS
        end = openings.start_of_partial(text)
        for opening in openings.pattern.finditer(text):
            if opening.start() > end:
                break
            self._code.add(text[read : opening.start()])
            read = opening.start()
            if not self._code.is_inside():
                self.has_markup, self._prefix = True, ""
                return text[:read] + self.feed(text[read:])
        self._code.add(text[read:end])
        self._prefix = text[end:]
        self._is_at_start = self._is_at_start and not text[:end].strip()
        return text[:end]

    def is_empty(self) -> bool:
        return not (self.has_markup or self._prefix)

    def text(self) -> str:
        return self._markup.text() + self._prefix


class CallExtraction:
    """Holds back one choice's call markup until the reply ends. Unless enabled it only watches, so as to advise."""

    def __init__(self, position: int, expected: Expectations, findings: Findings) -> None:
        self.active = bool(expected.tools)
        self.holds = self.active and kinds.EXTRACTED_TOOL_CALL not in findings.off
        self._position, self._expected, self._findings = position, expected, findings
        self._tails: dict[str, _Tail] = {}
        self._has_answer = False

    def is_holding(self) -> bool:
        return self.holds and not all(tail.is_empty() for tail in self._tails.values())

    def held(self) -> Json:
        """What is held back, by field."""
        return {field: text for field, tail in self._tails.items() if self.holds and (text := tail.text())}

    def will_take(self, text: str) -> bool:
        """Whether calls are to be extracted from the end of this whole text. It advises if they only could be."""
        if not self.active:
            return False
        tail = _Tail()
        tail.feed(text)
        has_calls = self._read(tail.text()) is not None
        if has_calls and not self.holds and self._findings.report(kinds.LEAKED_MARKUP, self._position):
            self._findings.advice[kinds.LEAKED_MARKUP] = _ADVICE
        return has_calls and self.holds

    def skip_unless_opened(self, *texts: object) -> None:
        """Stands down if none of a whole message's texts has an opening, which spares reading their Markdown."""
        self.active = any(_ALL_OPENINGS.pattern.search(text) for text in texts if isinstance(text, str))

    def feed(self, part: Json) -> None:
        """Takes what may be markup out of a delta or message."""
        if part.get("tool_calls") or part.get("function_call") or part.get("refusal"):
            self._stop(part, before=True)
            return
        if not self._has_answer and is_words(part.get("content")):
            self._has_answer = True
            self._give_back(part, TEXT_FIELDS, before=True)
        for field in ("content",) if self._has_answer else (*TEXT_FIELDS, "content"):
            if (text := part.get(field)) and isinstance(text, str):
                tail = self._tails.get(field) or self._tails.setdefault(field, _Tail())
                ready = tail.feed(text)
                if self.holds:
                    part[field] = ready
        if any(tail.length > MAX_HELD_MARKUP for tail in self._tails.values()):
            if self.holds:
                self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
            self._stop(part, before=False)

    def conclude(self, part: Json, *, finished: bool) -> Extracted | None:
        """Gives the calls, if the reply is `finished` and ends with some. What else is held goes back into `part`."""
        markup = next((tail.text() for tail in self._tails.values() if tail.has_markup), "")
        calls = self._read(markup) if markup and finished else None
        if calls and self._findings.report(kinds.EXTRACTED_TOOL_CALL, self._position):
            self._tails = {field: tail for field, tail in self._tails.items() if tail.text() != markup}
            self._stop(part, before=False)
            return Extracted(calls, markup)
        # The answer is watched for leaks anyway, but the reasoning is not.
        is_leak = calls or (markup and not self._has_answer and not self._is_quoted(markup, []))
        if is_leak and self._findings.report(kinds.LEAKED_MARKUP, self._position) and calls:
            self._findings.advice[kinds.LEAKED_MARKUP] = _ADVICE
        self._stop(part, before=False)
        return None

    def _read(self, markup: str) -> list[MarkupCall] | None:
        calls = read_calls(markup, self._expected.tools, self._expected.model)
        is_allowed = calls and (len(calls) == 1 or self._expected.allows_parallel_calls)
        is_allowed = is_allowed and not self._expected.has_documents()
        return calls if calls and is_allowed and not self._is_quoted(markup, calls) else None

    def _is_quoted(self, markup: str, calls: list[MarkupCall]) -> bool:
        """Whether the request shows any token of this markup, or a call to one of these tools in any markup.

        The caller then parses it itself, or the model is repeating a document. A token in an argument is only data.
        """
        shown, data = self._expected.shown, tokens_in("".join(call.arguments for call in calls))
        tokens = (tokens_in(markup) - data).union(*(tokens_in(opening) for opening in OPENINGS if opening in markup))
        return shown.has_any(tokens) or any(shown.has_call_to(call.name) for call in calls)

    def _stop(self, part: Json, *, before: bool) -> None:
        self._give_back(part, tuple(self._tails), before=before)
        self.active = self.holds = False

    def _give_back(self, part: Json, fields: tuple[str, ...], *, before: bool) -> None:
        """Puts held text into the part: `before` its own, if that has not been fed."""
        for field in fields:
            tail = self._tails.pop(field, None)
            if tail is not None and self.holds and (held := tail.text()):
                own = part[field] if isinstance(part.get(field), str) else ""
                part[field] = held + own if before else own + held
