"""Reasoning that arrives twice: under both field names, or in a field and in the content."""

from __future__ import annotations

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.text import utf8

MAX_LEAD_OF_COPY = 131_072
"""Bytes by which one copy of the reasoning may lead the other and still be recognised."""
_SHORT = 1024


class TwoCopies:
    """Two sources that may carry one text, cut differently. Whichever is ahead is delivered, so nothing waits."""

    def __init__(self, *, padded: bool) -> None:
        """With `padded`, side 1 may have white space around the text that side 0 does not, as tags do."""
        self._padded = padded
        self.matching = False
        self._watching = True
        self._leader = 0
        self._lead = bytearray()
        self._spoke = [False, False]
        self._started = [not padded, not padded]
        self._skipped = ["", ""]
        self._trailing = ["", ""]

    def fresh(self, side: int, text: str) -> str:
        """The part of the text that the other side has not already delivered."""
        if not self._watching:
            return text
        self._spoke[side] = True
        body, self._trailing[side] = self._trailing[side] + text, ""
        if not self._started[side]:
            body = text.lstrip()
            self._started[side] = bool(body)
            if not self._spoke[1 - side] or (body and not self._lead):
                return self._advance(side, body, text) if body else text
            self._skip(side, text[: len(text) - len(body)])
            if not body:
                return ""
        if self._lead and self._leader != side:
            return self._follow(side, body)
        return self._advance(side, body, body)

    def _advance(self, side: int, body: str, delivered: str) -> str:
        if self._padded and self.matching and side == 1 and not self._lead and body.isspace() and len(body) < _SHORT:
            self._trailing[side] = body
            return ""
        if len(self._lead) > MAX_LEAD_OF_COPY:
            self._stop()
        else:
            self._leader = side
            self._lead += utf8(body)
        return delivered

    def _follow(self, side: int, body: str) -> str:
        data = utf8(body)
        shared = min(len(data), len(self._lead))
        if data[:shared] != self._lead[:shared]:
            if self._padded and self.matching and not self._lead.strip() and not data.strip():
                return ""
            # Two different texts after all. A short start in common was chance, and is delivered too.
            self._stop()
            return (self._skipped[side] if len(self._skipped[side]) < _SHORT else "") + body
        self.matching = True
        del self._lead[:shared]
        rest = data[shared:].decode("utf-8", "surrogatepass")
        self._skip(side, body[: len(body) - len(rest)])
        return self._advance(side, rest, rest) if rest else ""

    def _skip(self, side: int, text: str) -> None:
        if len(self._skipped[side]) < _SHORT:
            self._skipped[side] += text[:_SHORT]

    def _stop(self) -> None:
        self._watching = self.matching = False
        self._lead = bytearray()


class ReasoningOnce:
    """Writes a delta's reasoning so that no text is delivered twice. Consumers add the two fields together."""

    def __init__(self, position: int, findings: Findings) -> None:
        self.only_source: str | None = None
        """Set while all the reasoning has come in this one field, so that none can be a repeat."""
        self._position, self._findings = position, findings
        self._enabled = kinds.DEDUPLICATED_REASONING not in findings.off
        self._between_fields, self._with_content = TwoCopies(padded=False), TwoCopies(padded=True)
        self._first_field = ""

    @property
    def repeats_content(self) -> bool:
        return self._with_content.matching

    def from_fields(self, part: Json, texts: dict[str, str]) -> None:
        """Takes repeats out of the part's own reasoning fields. `texts` are those that are not empty."""
        delivered: Json = {}
        for field, text in texts.items():
            self._note_source(field)
            fresh = text
            if self._enabled and (fresh := self._between_fields.fresh(field == "reasoning", text)):
                fresh = self._with_content.fresh(0, fresh)
            _append(delivered, self._target(field, self._between_fields.matching or self._with_content.matching), fresh)
        if delivered != texts:
            self._findings.report(kinds.DEDUPLICATED_REASONING, self._position)
            for field in texts:
                del part[field]
            part.update(delivered)

    def from_content(self, part: Json, text: str) -> None:
        self._note_source("content")
        fresh = self._with_content.fresh(1, text) if self._enabled else text
        if fresh != text:
            self._findings.report(kinds.DEDUPLICATED_REASONING, self._position)
        _append(part, self._target("reasoning_content", self._with_content.matching), fresh)

    def _note_source(self, field: str) -> None:
        self.only_source = field if not self._first_field or self.only_source == field else None

    def _target(self, field: str, duplicated: bool) -> str:
        self._first_field = self._first_field or field
        return self._first_field if duplicated else field


def _append(part: Json, field: str, text: str) -> None:
    if text:
        own = part.get(field)
        part[field] = own + text if isinstance(own, str) else text
