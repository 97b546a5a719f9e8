"""Takes the think block that opens an answer out of it, however the text is cut."""

from __future__ import annotations

import re
from enum import Enum, auto

from ... import kinds
from ...findings import Findings
from ...reasoning.tags import CLOSING, OPENINGS, opening_of
from ...rules import names
from .expectations import Expectations
from .limits import MAX_LEADING_SPACE

_LONGEST_TAG = max(map(len, CLOSING.values()))
_UNOPENED = ("<think>", "<mm:think>", "[THINK]", "◁think▷")
_KINDS = frozenset({kinds.EXTRACTED_THINK_TAGS, kinds.EXTRACTED_UNOPENED_THINK})
_TAG_START = re.compile("|".join({re.escape(closing[0]) for closing in CLOSING.values()}))
_NOT_SPACE = re.compile(r"\S")


class _State(Enum):
    BEFORE = auto()
    INSIDE = auto()
    AFTER = auto()
    ANSWER = auto()


class ThinkTags:
    """Holds back only leading white space and what may be the start of a tag."""

    def __init__(self, position: int, expected: Expectations, findings: Findings) -> None:
        self.before = ""
        self.after = ""
        """With `before`, the tags and white space that were removed, for putting the block back."""
        self.active = not (names.NEVER_TAGS_REASONING in expected.rules or findings.off >= _KINDS)
        """False once the answer has begun: a later tag is part of it."""
        self._position, self._expected, self._findings = position, expected, findings
        self._state = _State.BEFORE if self.active else _State.ANSWER
        self._space: list[str] = []
        self._space_length = 0
        self._prefix = ""
        self._closings: tuple[str, ...] = ()
        self._may_be_unopened = kinds.EXTRACTED_UNOPENED_THINK not in findings.off
        self._needs_closing = False

    def reasoning_came_apart(self) -> None:
        """The server parsed the block itself, so the text does not start inside one."""
        self._may_be_unopened = False

    def is_plain_thought(self, text: str) -> bool:
        """Whether `feed` would give the text straight back as reasoning."""
        return self._state is _State.INSIDE and not self._prefix and _TAG_START.search(text) is None

    def held(self) -> str:
        return "".join(self._space) + self._prefix

    def split_whole(self, text: str, *, needs_closing: bool, cut_short: bool) -> tuple[str, str]:
        """With the whole text in view, a block that would take the only answer can be left alone."""
        if text[:1].isalnum() and not self._may_be_unopened:
            return "", text
        self._needs_closing = needs_closing
        if self._may_be_unopened:
            tag = re.search("|".join(re.escape(tag) for key in _UNOPENED for tag in (key, CLOSING[key])), text)
            self._may_be_unopened = tag[0] not in _UNOPENED if tag else cut_short
        return self.feed(text, last=True)

    def feed(self, text: str, *, last: bool = False) -> tuple[str, str]:
        """Returns the reasoning and the answer that are now certain. `last` releases all that is held."""
        text, self._prefix = self._prefix + text, ""
        thoughts: list[str] = []
        start = 0
        while start < len(text) and self._state is not _State.ANSWER:
            if self._state is _State.INSIDE:
                start = self._read_block(text, start, thoughts, last)
            else:
                start = self._read_opening(text, start, last)
        if last and self._space:
            self._begin_answer()
        answer = self._take_space() + text[start:] if self._state is _State.ANSWER else ""
        return "".join(thoughts), answer

    def _read_opening(self, text: str, start: int, last: bool) -> int:
        found = _NOT_SPACE.search(text, start)
        end = found.start() if found else len(text)
        if not self._skip_space(text[start:end]) or not found:
            return end
        head = text[end : end + _LONGEST_TAG]
        opening = opening_of(head)
        if opening is None and not last and any(tag.startswith(head) for tag in OPENINGS):
            self._prefix = head
            return len(text)
        if opening is not None and self._opens(opening, text, end):
            self._enter(opening, (CLOSING[opening],))
            return end + len(opening)
        if opening is None and self._starts_inside():
            self._enter("", tuple(CLOSING[tag] for tag in _UNOPENED))
        else:
            self._begin_answer()
        return end

    def _read_block(self, text: str, start: int, thoughts: list[str], last: bool) -> int:
        closings = [(at, closing) for closing in self._closings if (at := text.find(closing, start)) >= 0]
        if closings:
            at, self.after = min(closings)
            thoughts.append(text[start:at])
            self._state = _State.AFTER
            return at + len(self.after)
        end = len(text) if last else self._start_of_possible_closing(text, start)
        thoughts.append(text[start:end])
        self._prefix = text[end:]
        return len(text)

    def _start_of_possible_closing(self, text: str, start: int) -> int:
        earliest = len(text)
        for closing in self._closings:
            at = text.rfind(closing[0], max(start, len(text) - len(closing) + 1))
            if 0 <= at < earliest and closing.startswith(text[at:]):
                earliest = at
        return earliest

    def _skip_space(self, space: str) -> bool:
        if self._state is _State.AFTER:
            self.after += space[: max(0, MAX_LEADING_SPACE - len(self.after))]
        elif space:
            self._space.append(space)
            self._space_length += len(space)
            if self._space_length > MAX_LEADING_SPACE:
                self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
                self._begin_answer()
        return self._state is not _State.ANSWER

    def _opens(self, opening: str, text: str, at: int) -> bool:
        if self._expected.asks_for(opening) or (self._needs_closing and text.find(CLOSING[opening], at) < 0):
            return False
        return self._findings.report(kinds.EXTRACTED_THINK_TAGS, self._position)

    def _starts_inside(self) -> bool:
        return (
            self._may_be_unopened
            and self._state is _State.BEFORE
            and not any(map(self._expected.asks_for, _UNOPENED))
            and self._findings.report(kinds.EXTRACTED_UNOPENED_THINK, self._position)
        )

    def _enter(self, opening: str, closings: tuple[str, ...]) -> None:
        # Some gateways wrap every delta in its own pair of tags. Such a run of blocks is one thought.
        if self._state is _State.BEFORE:
            self.before = self._take_space() + opening
        self._closings, self.after, self._state = closings, "", _State.INSIDE

    def _begin_answer(self) -> None:
        self._state, self.active = _State.ANSWER, False

    def _take_space(self) -> str:
        space = "".join(self._space)
        self._space.clear()
        return space
