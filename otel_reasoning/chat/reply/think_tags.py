"""Takes the think block or channel that opens an answer out of it, however the text is cut.

    " <think>"  "Hm."   "</think>\\n"  "42"
    BEFORE      INSIDE  AFTER         ANSWER

AFTER goes back to INSIDE at another block. gpt-oss's final channel is an answer that may end with a token, so it has a
state of its own, FINAL, which goes back to AFTER if another message follows.
"""

from __future__ import annotations

import re
from enum import Enum, auto

from ... import kinds
from ...findings import Findings
from ...reasoning import channels
from ...reasoning.leaks import opening_for
from ...reasoning.markers import Markers
from ...reasoning.tags import CLOSING
from ...rules import names
from .code_spans import INDENTS
from .expectations import Expectations
from .limits import MAX_LEADING_SPACE

_KINDS = frozenset({kinds.EXTRACTED_THINK_TAGS, kinds.EXTRACTED_UNOPENED_THINK})
_NOT_SPACE = re.compile(r"\S")
_CLOSING = {**CLOSING, **channels.THOUGHT_HEADERS}
_ENDS_OF_BLOCK = {
    opening: Markers((closing, *(channels.NEXT_MESSAGE if channels.HARMONY in opening else ())))
    for opening, closing in _CLOSING.items()
}
_ORPHANS = (*CLOSING.values(), channels.GEMMA_CLOSING)
_LEADING = Markers((*_CLOSING, *_ORPHANS, *channels.ANSWER_HEADERS))
_NEXT_MESSAGE = Markers(channels.BETWEEN_MESSAGES)
_ENDS_OF_ANSWER = Markers((*channels.ANSWER_ENDINGS, *channels.BETWEEN_MESSAGES))
_UNOPENED = ("<think>", "<mm:think>", "[THINK]", "◁think▷")
_ENDS_OF_UNOPENED = Markers(CLOSING[opening] for opening in _UNOPENED)
_TAGS_OF_UNOPENED = Markers(tag for opening in _UNOPENED for tag in (opening, CLOSING[opening]))


class _State(Enum):
    """Where the text has got to, as the picture above has it."""

    BEFORE = auto()
    INSIDE = auto()
    AFTER = auto()
    FINAL = auto()
    ANSWER = auto()


class ThinkTags:
    """Splits one choice's content into reasoning and answer. It holds back only leading space and a possible tag."""

    def __init__(self, position: int, expected: Expectations, findings: Findings) -> None:
        self.active = not (names.NEVER_TAGS_REASONING in expected.rules or findings.off >= _KINDS)
        """False once the answer has begun: a later tag is part of it."""
        self._position, self._expected, self._findings = position, expected, findings
        self._state = _State.BEFORE if self.active else _State.ANSWER
        self._space: list[str] = []
        self._space_length = 0
        self._prefix = self._before = self._after = ""
        self._ends = _ENDS_OF_UNOPENED
        self._may_be_unopened = kinds.EXTRACTED_UNOPENED_THINK not in findings.off
        self._needs_closing = self._has_block = self._is_channel = False

    def removed(self) -> tuple[str, str] | None:
        """The tags and white space from before and after the block, for putting it back. None for a channel."""
        if self._is_channel:
            return None
        return self._before, self._after

    def reasoning_came_apart(self) -> None:
        """The server parsed the block itself, so the text does not start inside one."""
        self._may_be_unopened = False

    def is_plain_thought(self, text: str) -> bool:
        """Whether `feed` would give the text straight back as reasoning."""
        return self._state is _State.INSIDE and not self._prefix and self._ends.first_character.search(text) is None

    def is_holding(self) -> bool:
        return bool(self._space or self._prefix)

    def held(self) -> str:
        return "".join(self._space) + self._prefix

    def split_unstreamed(self, text: str, *, needs_closing: bool, cut_short: bool) -> tuple[str, str]:
        """With the whole text in view, a block that would take the only answer can be left alone."""
        if text[:1].isalnum() and not self._may_be_unopened:
            return "", text
        self._needs_closing = needs_closing
        if self._may_be_unopened:
            tag = _TAGS_OF_UNOPENED.pattern.search(text)
            self._may_be_unopened = tag[0] not in _UNOPENED if tag else cut_short
        return self.feed(text, last=True)

    def feed(self, text: str, *, last: bool = False) -> tuple[str, str]:
        """Returns the reasoning and the answer that are now certain. `last` releases all that is held."""
        text, self._prefix = self._prefix + text, ""
        thoughts: list[str] = []
        answers: list[str] = []
        start = 0
        while start < len(text) and self._state is not _State.ANSWER:
            if self._state is _State.INSIDE:
                start = self._read_block(text, start, thoughts, last)
            elif self._state is _State.FINAL:
                start = self._read_final(text, start, answers, last)
            else:
                start = self._read_opening(text, start, last)
        if last and self._space:
            self._begin_answer()
        if self._state is _State.ANSWER:
            answers += self._take_space(), text[start:]
        return "".join(thoughts), "".join(answers)

    def _read_opening(self, text: str, start: int, last: bool) -> int:
        found = _NOT_SPACE.search(text, start)
        at = found.start() if found else len(text)
        if not self._skip_space(text[start:at]) or not found:
            return at
        if not last and _LEADING.start_of_partial(text, at) == at:
            self._prefix = text[at:]
            return len(text)
        marker = _LEADING.pattern.match(text, at)
        if marker and self._take_marker(marker[0], text, marker.end()):
            return marker.end()
        if (not marker or marker[0] in _ORPHANS) and self._starts_inside():
            self._enter("", _ENDS_OF_UNOPENED)
        else:
            self._begin_answer()
        return at

    def _take_marker(self, marker: str, text: str, end: int) -> bool:
        """Acts on a tag or header that comes before any answer. False if it is part of the answer."""
        if self._expected.asks_for(_as_shown(marker)):
            return False
        # A closing tag after a prefill closes the caller's own block.
        if marker in _ORPHANS and self._expected.is_prefilled:
            return False
        if marker in _CLOSING and self._needs_closing and not _ENDS_OF_BLOCK[marker].pattern.search(text, end):
            return False
        if not self._findings.report(kinds.EXTRACTED_THINK_TAGS, self._position):
            return False
        if marker in _CLOSING:
            self._is_channel = self._is_channel or marker in channels.THOUGHT_HEADERS
            self._enter(marker, _ENDS_OF_BLOCK[marker])
        else:
            self._space.clear()
            self._state = _State.AFTER if marker in _ORPHANS else _State.FINAL
        return True

    def _read_block(self, text: str, start: int, thoughts: list[str], last: bool) -> int:
        if closing := self._ends.pattern.search(text, start):
            thoughts.append(text[start : closing.start()])
            self._after, self._state = closing[0], _State.AFTER
            return closing.start() if closing[0] in channels.NEXT_MESSAGE else closing.end()
        end = len(text) if last else self._ends.start_of_partial(text, start)
        thoughts.append(text[start:end])
        self._prefix = text[end:]
        return len(text)

    def _read_final(self, text: str, start: int, answers: list[str], last: bool) -> int:
        """The token that ends the channel goes, if nothing but another message follows it."""
        if between := _NEXT_MESSAGE.pattern.search(text, start):
            answers.append(text[start : between.start()])
            self._state = _State.AFTER
            return between.start() + len(channels.END)
        end = next((len(text) - len(token) for token in channels.ANSWER_ENDINGS if text.endswith(token)), len(text))
        if not last:
            end = min(end, _ENDS_OF_ANSWER.start_of_partial(text, start))
            self._prefix = text[end:]
        answers.append(text[start:end])
        return len(text)

    def _skip_space(self, space: str) -> bool:
        if self._state is _State.AFTER:
            self._after += space[: max(0, MAX_LEADING_SPACE - len(self._after))]
        elif space:
            self._space.append(space)
            self._space_length += len(space)
            if self._space_length > MAX_LEADING_SPACE:
                self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
                self._begin_answer()
        return self._state is not _State.ANSWER

    def _starts_inside(self) -> bool:
        return (
            self._may_be_unopened
            and self._state is _State.BEFORE
            and not any(map(self._expected.asks_for, _UNOPENED))
            and self._findings.report(kinds.EXTRACTED_UNOPENED_THINK, self._position)
        )

    def _enter(self, opening: str, ends: Markers) -> None:
        # Some gateways wrap every delta in its own pair of tags. Such a run of blocks is one thought.
        if not self._has_block:
            self._before, self._has_block = self._take_space() + opening, True
        self._ends, self._after, self._state = ends, "", _State.INSIDE

    def _begin_answer(self) -> None:
        # An answer that opens with indented code keeps its indentation.
        gap, newline, indentation = self._after.rpartition("\n")
        if newline and indentation.startswith(INDENTS):
            self._after, self._space = gap + newline, [indentation]
        self._state, self.active = _State.ANSWER, False

    def _take_space(self) -> str:
        space = "".join(self._space)
        self._space.clear()
        return space


def _as_shown(marker: str) -> str:
    """The opening by which a request would show this tag or header."""
    return next((token for token in (channels.HARMONY, channels.GEMMA) if token in marker), opening_for(marker))
