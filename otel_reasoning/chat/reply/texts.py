"""A choice's text: its content, and its reasoning under any name."""

from __future__ import annotations

from typing import Any, NamedTuple

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.blocks import has_unread_text, is_thinking, read_thought, text_of_part
from ...reasoning.leaks import Leaks
from ...reasoning.saved import FinishedTurn
from ...reasoning.tags import after_block
from ...reasoning.text import BATCH, AnswerDigest, digest_of_answer, is_words
from ..markup import MarkupCall
from ..messages import SIGNATURE_FIELD, TEXT_FIELDS, UNKNOWN_FIELD
from .deduplicate import ReasoningOnce
from .expectations import Expectations
from .extraction import CallExtraction
from .recorder import Recorder
from .think_tags import ThinkTags


class Texts:
    """Passes text through the rules in order: lists of blocks, think tags, repeated reasoning, call markup.

    Its methods edit the delta or message that they are given, which is the choice's own copy.
    """

    def __init__(self, position: int, expected: Expectations, findings: Findings, recorder: Recorder) -> None:
        self.answer = Answer(expected)
        self.has_reasoning = False
        self.has_unread_content = False
        """Some content was left in a shape that is not text."""
        self.may_be_empty = {"content", "refusal"}
        """The fields in which an empty string tells nothing new."""
        self._position, self._findings, self._recorder = position, findings, recorder
        self._tags = ThinkTags(position, expected, findings)
        self._reasoning = ReasoningOnce(position, findings)
        self._extraction = CallExtraction(position, expected, findings)
        self._batch: list[str] = []
        self._batch_field = ""

    def pass_along(self, field: str, text: str) -> str | None:
        """The fast path, for text that only continues the answer or the reasoning.

        Returns the field to deliver it in, or None if it needs `repair_delta`. The rules see it later, in a batch.
        """
        if self._extraction.holds:
            return None
        target = field
        if field != "content":
            if field != self._reasoning.only_source:
                return None
        elif self._tags.active:
            if field != self._reasoning.only_source or not self._tags.is_plain_thought(text):
                return None
            target = "reasoning_content"
        if field != self._batch_field or len(self._batch) >= BATCH:
            self.catch_up()
            self._batch_field = field
        self._batch.append(text)
        return target

    def catch_up(self) -> None:
        """Puts the batched text through the rules, for their state alone: it has been delivered already."""
        if self._batch:
            text, self._batch = "".join(self._batch), []
            self.repair_delta({self._batch_field: text}, last=False)

    def repair_delta(self, delta: Json, *, last: bool) -> None:
        self.catch_up()
        thought = self._read_reasoning(delta, streamed=True)
        content = delta.get("content")
        # Text that is held back must not come after the calls that followed it.
        last = last or (not content and bool(delta.get("tool_calls")))
        if self._tags.active and (content or last) and isinstance(content, str | None):
            thought += self._take_tagged(delta, *self._tags.feed(content or "", last=last))
        self._deliver(delta, thought)

    def repair_message(self, message: Json, reason: str | None, *, needs_answer: bool) -> None:
        """`needs_answer` says that the model ended the turn itself, and that nothing but its text can answer."""
        thought = self._read_reasoning(message, streamed=False)
        content = message.get("content")
        if self._extraction.active:
            self._extraction.skip_unless_opened(content, thought, *map(message.get, TEXT_FIELDS))
        if self._tags.active and isinstance(content, str) and self._tags.may_split(content):
            tagged, answer = self._tags.split_unstreamed(content, cut_short=reason == "length")
            thoughts = (tagged, *(text for field in TEXT_FIELDS if isinstance(text := message.get(field), str)))
            if needs_answer and self._tags.took_all() and not any(map(self._extraction.will_take, thoughts)):
                self._take_back()
            else:
                thought += self._take_tagged(message, tagged, answer)
        self._deliver(message, thought)

    def is_all_in_tags(self) -> bool:
        """Whether taking the tags out has left no answer so far."""
        self.catch_up()
        return self._tags.took_all()

    def give_back(self, delta: Json) -> None:
        """Adds the text that was taken for reasoning to a last delta, as content."""
        text = self._take_back()
        self.answer.add(text)
        delta["content"] = (delta.get("content") or "") + text

    def conclude(self, part: Json, *, finished: bool) -> list[MarkupCall]:
        """The calls whose markup ends the text. If there are none, the held markup is added to the part's text."""
        if not (self._extraction.active and isinstance(part.get("content"), str | None)):
            return []
        seen = len(part.get("content") or "")
        extracted = self._extraction.conclude(part, finished=finished)
        self.answer.add((part.get("content") or "")[seen:])
        if extracted is None:
            return []
        self._recorder.leave_out(extracted.markup)
        return extracted.calls

    def is_holding(self) -> bool:
        return self._tags.is_holding() or self._extraction.is_holding()

    def held(self) -> Json:
        """A delta with the text that is held back, as it came."""
        delta = self._extraction.held()
        if text := self._tags.held():
            delta["content"] = delta.get("content", "") + text
        return delta

    def is_repeated_by(self, content: str) -> bool:
        """Whether this is the whole answer so far."""
        self.catch_up()
        return self.answer.has_words() and digest_of_answer(after_block(content)) == self.answer.digest()

    def take_turn(self) -> FinishedTurn | None:
        return self._recorder.take(
            self.answer.digest(), self._tags.removed(), duplicated=self._reasoning.repeats_content
        )

    def _read_reasoning(self, part: Json, *, streamed: bool) -> str:
        """Leaves `content` a string, and returns the reasoning that was in it."""
        texts = {}
        for field in TEXT_FIELDS:
            text = part.get(field)
            if isinstance(text, str):
                self._recorder.add_text(field, text)
                self.may_be_empty.add(field)
                if text:
                    texts[field] = text
        if texts:
            self.has_reasoning = True
            self._tags.reasoning_came_apart()
            self._reasoning.from_fields(part, texts)
        content = part.get("content")
        if content is None or isinstance(content, str):
            return ""
        if isinstance(content, list):
            return self._unpack(part, content, streamed)
        if self._findings.report(kinds.UNKNOWN_CONTENT, self._position):
            part["content"], part[UNKNOWN_FIELD] = None, content
        else:
            self.has_unread_content = True
        return ""

    def _unpack(self, part: Json, content: list[Any], streamed: bool) -> str:
        kind = kinds.UNPACKED_ARRAY_DELTA if streamed else kinds.UNPACKED_ARRAY_CONTENT
        unpacked = unpack(content)
        if unpacked.blocks:
            self._tags.reasoning_came_apart()
            self._recorder.add_blocks(unpacked.blocks)
        # An unknown block that may not be set aside keeps its whole list as it is.
        must_stay = unpacked.unknown and kinds.UNKNOWN_CONTENT in self._findings.off
        if must_stay or not self._findings.report(kind, self._position, again=streamed):
            self.has_unread_content = self.has_unread_content or bool(unpacked.unknown)
            self.has_reasoning = self.has_reasoning or bool(unpacked.reasoning)
            self.answer.add(unpacked.text)
            return ""
        part["content"] = unpacked.text
        if unpacked.signature:
            part[SIGNATURE_FIELD] = unpacked.signature
        if unpacked.unknown:
            self._findings.report(kinds.UNKNOWN_CONTENT, self._position)
            part[UNKNOWN_FIELD] = unpacked.unknown
        return unpacked.reasoning

    def _take_back(self) -> str:
        """The content as it came, since to eat an answer is worse than to leave a tag in it."""
        text, is_closed = self._tags.take_back()
        self._recorder.forget_tagged()
        self._findings.report(kinds.LEAKED_MARKUP, self._position)
        if is_closed:
            self._findings.report(kinds.EMPTY_ANSWER, self._position)
        return text

    def _take_tagged(self, part: Json, thought: str, answer: str) -> str:
        self._tags.report()
        if answer or part.get("content"):
            part["content"] = answer
        if thought:
            self._recorder.add_tagged(thought)
            self.answer.leaks.follows_thought = True
        return thought

    def _deliver(self, part: Json, thought: str) -> None:
        if thought:
            self.has_reasoning = True
            self._reasoning.from_content(part, thought)
            part["content"] = part.get("content") or ""
        if self._extraction.active and isinstance(part.get("content"), str | None):
            self._extraction.feed(part)
        content = part.get("content")
        if content and isinstance(content, str):
            self.answer.add(content)


class Answer:
    """The text that one choice has delivered so far, which is read in batches."""

    def __init__(self, expected: Expectations) -> None:
        self._unread: list[str] = []
        self._digest = AnswerDigest()
        self._has_words = False
        self.leaks = Leaks(expected.shown, expected.declared)

    def add(self, text: str) -> None:
        self._unread.append(text)
        if len(self._unread) >= BATCH:
            self._read()

    def has_words(self) -> bool:
        self._read()
        return self._has_words

    def leaks_markup(self) -> bool:
        self._read()
        return self.leaks.found()

    def digest(self) -> bytes:
        self._read()
        return self._digest.value()

    def _read(self) -> None:
        if not self._unread:
            return
        fresh = "".join(self._unread)
        self._unread.clear()
        self._digest.add(fresh)
        self._has_words = self._has_words or is_words(fresh)
        self.leaks.add(fresh)


class Unpacked(NamedTuple):
    """What a list of blocks holds, sorted by where each part is delivered."""

    text: str
    reasoning: str
    signature: str
    blocks: list[Json]
    unknown: list[Any]


def unpack(content: list[Any]) -> Unpacked:
    """Sorts the blocks that Mistral and Databricks send. One of an unknown type is set aside, never made text."""
    texts, thoughts, blocks, unknown = [], [], [], []
    for block in content:
        if (text := text_of_part(block)) is not None:
            texts.append(text)
        elif is_thinking(block) and not has_unread_text(block):
            thoughts.append(read_thought(block))
            blocks.append(block)
            unknown += thoughts[-1].unknown
        else:
            unknown.append(block)
    return Unpacked(
        "".join(texts),
        "".join(thought.text for thought in thoughts),
        "".join(thought.signature for thought in thoughts),
        blocks,
        unknown,
    )
