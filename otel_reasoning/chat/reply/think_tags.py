"""Takes the think block or channel that opens an answer out of it, however the text is cut.

    " <think>"  "Hm."   "</think>\\n"  "42"
    BEFORE      INSIDE  AFTER         ANSWER

AFTER goes back to INSIDE at another block. An answer in a channel may end with a token, so it has a
state of its own, FINAL, which goes back to AFTER if another message follows.
"""

from __future__ import annotations

import re
from enum import Enum, auto

from ... import kinds
from ...findings import Findings
from ...reasoning import channels
from ...reasoning.code_spans import INDENTS
from ...reasoning.leaks import tokens_in
from ...reasoning.tags import CLOSING
from ...reasoning.text import Markers, TextBuffer, is_words
from ...rules import names
from .expectations import Expectations

MAX_LEADING_SPACE = 65_536
"""Characters of white space that are held while waiting for a think tag."""
MAX_KEPT_TEXT = 16_777_216
"""Characters of content that are kept while there is no answer, in case they turn out to be the answer."""
_KINDS = frozenset({kinds.EXTRACTED_THINK_TAGS, kinds.EXTRACTED_UNOPENED_THINK})
_NOT_SPACE = re.compile(r"\S")
_CLOSING = {**CLOSING, **channels.THOUGHT_HEADERS}
_ENDS_OF_BLOCK = {
    opening: Markers((closing, *channels.NEXT_MESSAGE.get(closing, ()))) for opening, closing in _CLOSING.items()
}
_ORPHANS = (*CLOSING.values(), *channels.CLOSINGS)
_LEADING = Markers((*_CLOSING, *_ORPHANS, *channels.ANSWER_HEADERS))
_TOKENS = {marker: tokens_in(marker) for marker in _LEADING.all}
_NEXT_MESSAGE = Markers(channels.BETWEEN_MESSAGES)
_ENDS_OF_ANSWER = Markers((*channels.ANSWER_ENDINGS, *channels.BETWEEN_MESSAGES))
_UNOPENED = ("<think>", "<mm:think>", "[THINK]", "◁think▷", channels.KIMI_THOUGHT)
_ENDS_OF_UNOPENED = Markers(end for opening in _UNOPENED for end in _ENDS_OF_BLOCK[opening].all)
_TAGS_OF_UNOPENED = Markers((*_UNOPENED, *_ENDS_OF_UNOPENED.all))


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
        self._has_marker = self._has_block = self._is_channel = self._has_answer = False
        self._made: list[kinds.Kind] = []
        """The repairs that `report` has yet to count."""
        self._kept: TextBuffer | None = None
        self._kept_length = 0
        self._last_said = self._separator = ""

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

    def took_all(self) -> bool:
        """Whether tags were taken out and left no answer, and `take_back` can give the text as it came."""
        return self._kept is not None and self._state is not _State.BEFORE

    def take_back(self) -> tuple[str, bool]:
        """The content as it came, and whether its tags were closed. Whatever follows is left alone."""
        text, is_closed = self._kept.text() if self._kept else "", self._state is not _State.INSIDE
        self._state, self.active, self._kept = _State.ANSWER, False, None
        self._before = self._after = ""
        self._made.clear()
        return text, is_closed

    def report(self) -> None:
        """Counts the repairs made so far. It is apart from `feed`, so that a whole message can be taken back first."""
        while self._made:
            self._findings.report(self._made.pop(), self._position)

    def may_split(self, text: str) -> bool:
        """Whether a whole text could open with a tag, or inside a block."""
        return self._may_be_unopened or not text[:1].isalnum()

    def split_unstreamed(self, text: str, *, cut_short: bool) -> tuple[str, str]:
        """With the whole text in view, it can be seen whether the text starts inside a block."""
        if self._may_be_unopened:
            tag = _TAGS_OF_UNOPENED.pattern.search(text)
            self._may_be_unopened = tag[0] not in _UNOPENED if tag else cut_short
        # The message holds this text anyway, so no limit applies.
        self._kept_length = -len(text)
        return self.feed(text, last=True)

    def feed(self, text: str, *, last: bool = False) -> tuple[str, str]:
        """Returns the reasoning and the answer that are now certain. `last` releases all that is held."""
        thought, answer = self._split(text, last)
        self._kept_length += len(text)
        self._has_answer = self._has_answer or is_words(answer)
        if self._has_answer or not self._is_tagged():
            self._kept = None
        elif self._kept_length > MAX_KEPT_TEXT:
            self._kept = None
            self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
        else:
            self._kept = self._kept or TextBuffer()
            self._kept.add(text)
        return thought, answer

    def _is_tagged(self) -> bool:
        """Whether the text has opened with a tag, or still may."""
        return self._has_marker or self._state is _State.BEFORE

    def _split(self, text: str, last: bool) -> tuple[str, str]:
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
        if marker and self._take_marker(marker[0]):
            return marker.end()
        if (not marker or marker[0] in _ORPHANS) and self._starts_inside():
            self._note(kinds.EXTRACTED_UNOPENED_THINK)
            self._enter("", _ENDS_OF_UNOPENED)
        else:
            self._begin_answer()
        return at

    def _take_marker(self, marker: str) -> bool:
        """Acts on a tag or header that comes before any answer. False if it is part of the answer."""
        if kinds.EXTRACTED_THINK_TAGS in self._findings.off or self._expected.shown.has_any(_TOKENS[marker]):
            return False
        # A closing tag after a prefill closes the caller's own block.
        if marker in _ORPHANS and self._expected.is_prefilled:
            return False
        self._note(kinds.EXTRACTED_THINK_TAGS)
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
            self._is_channel = self._is_channel or closing[0] not in CLOSING.values()
            return closing.end() if closing[0] in _CLOSING.values() else closing.start()
        end = len(text) if last else self._ends.start_of_partial(text, start)
        thoughts.append(text[start:end])
        self._prefix = text[end:]
        return len(text)

    def _read_final(self, text: str, start: int, answers: list[str], last: bool) -> int:
        """The token that ends the channel goes, if nothing but another message follows it."""
        if between := _NEXT_MESSAGE.pattern.search(text, start):
            self._say(text[start : between.start()], answers)
            self._state, self._separator = _State.AFTER, "\n" if self._last_said.strip() else ""
            return between.start() + len(channels.BETWEEN_MESSAGES[between[0]])
        end = next((len(text) - len(token) for token in channels.ANSWER_ENDINGS if text.endswith(token)), len(text))
        if not last:
            end = min(end, _ENDS_OF_ANSWER.start_of_partial(text, start))
            self._prefix = text[end:]
        self._say(text[start:end], answers)
        return len(text)

    def _say(self, text: str, answers: list[str]) -> None:
        """Adds to the answer. A line end keeps two messages apart, where no white space does."""
        if text:
            answers.append(text if text[0].isspace() else self._separator + text)
            self._last_said, self._separator = text[-1], ""

    def _note(self, kind: kinds.Kind) -> None:
        self._has_marker = True
        if kind not in self._made:
            self._made.append(kind)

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
            and not any(self._expected.shown.has_any(_TOKENS[opening]) for opening in _UNOPENED)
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
