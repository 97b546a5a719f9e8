"""A request's turns, and what the memory keeps of one.

A signature may cover all that was sent before it. So beside a turn's thinking, its record says how the request that
produced it went out, and later requests send that part in the same way:

    thinking  the reply's thinking blocks, whole
    outline   all its blocks, if it has thinking: a type and an id for each
    prefix    a digest of the system prompt, the tools and the messages, as the caller wrote them
    follows   the fingerprint of the last thinking that was sent, if any
    mended    each rule that changed the request, with the first position at which it did
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from ..findings import Cause
from ..jsontypes import ABSENT, Json, as_object, changed, without
from ..memory.conversation import Conversation, Scope
from ..memory.turns import Turn, turn_of_answer
from ..rules.names import Rules
from .blocks import THINKING, blocks_of, fingerprint, is_blank, is_thinking, string_at, type_of
from .steps import (
    digest_of_instructions,
    digest_of_thought,
    read_others,
    read_step,
    starts_of_steps,
    turn_of_blocks,
)

_IS_PAIRED = attrgetter("is_paired")


class Record(NamedTuple):
    """What the memory has of one of the history's turns."""

    outline: list[list[str]]
    thinking: list[Json]
    is_edited: bool
    """Something before the turn is not as it was when the turn was produced."""
    follows: str
    mended: Mapping[str, int]


class FinishedTurn(NamedTuple):
    """A reply's blocks, whose text may be cut, and a digest of all that text."""

    blocks: list[Json]
    answer_digest: bytes


class MessagesConversation(Conversation):
    """The turns of a request's `messages`. Neighbouring assistant messages are one, at the position of the first."""

    def __init__(self, body: Json, scope: Scope, rules: Rules) -> None:
        super().__init__(scope, scope.fields and _beside_instructions(scope.fields))
        self._written = messages = given if isinstance(given := body.get("messages"), list) else []
        self._instructions = digest_of_instructions(body)
        starts = starts_of_steps(messages)
        opening, has_no_result = read_others(messages[: starts[0]] if starts else messages, [])
        self.steps = {start: read_step(messages[start:end]) for start, end in pairwise([*starts, len(messages)])}
        """By each turn's position."""
        self.is_paired = has_no_result and all(map(_IS_PAIRED, self.steps.values()))
        """Each turn's calls are answered first thing in the next message, in order, and no other result is anywhere."""
        self.add(self._instructions.encode(), is_instruction=True)
        self.add(opening.encode())
        for start, step in self.steps.items():
            self.add_turn(start, step.turn, (), step.text, step.rest)
        with_thinking = (start for start, step in reversed(self.steps.items()) if step.thinking)
        follows = next((fingerprint(self.reasoning_at(start)[-1]) for start in with_thinking), "")
        self._request: Json = {"prefix": self._instructions + self.so_far(), "follows": follows, "mended": {}}

    def prefix_of(self, position: int) -> str:
        """A digest of what the signatures of a turn may cover."""
        return self._instructions + self.before(position) if position in self.steps else ""

    def note_sent(self, messages: Sequence[Any], mended: Mapping[str, int]) -> None:
        """Takes the history as the host accepted it, for the record of the reply."""
        blocks = (block for message in reversed(messages) for block in reversed(blocks_of(message)))
        self._request.update(follows=next(map(fingerprint, filter(is_thinking, blocks)), ""), mended=dict(mended))

    def records(self) -> dict[int, Record]:
        """The remembered turns, by position and in order."""
        return {
            at: Record(
                kept["outline"], kept["thinking"], kept["prefix"] != self.prefix_of(at), kept["follows"], kept["mended"]
            )
            for at, (kept, *_) in self.recalled.items()
            if "thinking" in as_object(kept)
        }

    def identify(self, finished: FinishedTurn) -> tuple[Turn, Json]:
        thinking, calls, outline = [], [], []
        for block in finished.blocks:
            if (kind := type_of(block)) in THINKING:
                thinking.append(block)
            elif kind == "tool_use":
                calls.append(block)
            elif is_blank(block):
                continue
            outline.append([kind, string_at(block, "id")])
        turn = turn_of_blocks(calls) if calls else turn_of_answer(finished.answer_digest)
        return turn, {"thinking": thinking, "outline": outline if thinking else [], **self._request}

    def reasoning_at(self, position: int) -> Sequence[Any]:
        return [self._written[position + offset]["content"][index] for offset, index in self.steps[position].thinking]

    def foreign_at(self, position: int, found: Sequence[Any]) -> bytes:
        thought = self.steps[position].thought
        return digest_of_thought(super().foreign_at(position, found)) if thought and found else thought

    def pieces_of(self, kept: Json) -> Sequence[Any]:
        return blocks_of(kept, "thinking")

    def cause_of(self, position: int) -> Cause:
        start = position
        while start > 0 and start not in self.steps:
            start -= 1
        kept = as_object(self.recalled.get(start, [None])[0])
        return "history_changed" if kept.get("thinking") else super().cause_of(start)

    def release(self) -> None:
        super().release()
        self.steps, self._written = {}, []


def _beside_instructions(fields: Json) -> Json:
    """The other fields of the prompt. Effort gives the model no text."""
    output = without(as_object(fields.get("output_config")), ["effort"])
    return changed(fields, {"system": ABSENT, "tools": ABSENT, "output_config": output or ABSENT})
