"""A request's turns, and what the memory keeps of one. Changing what a block adds to the prompt loses users' entries.

A signature may cover all that was sent before it. So beside a turn's thinking, its record says how the request that
produced it went out, and later requests send that part in the same way:

    outline   the reply's blocks: thinking whole, and of the others a type and an id
    prefix    a digest of the system prompt, the tools and the messages, as the caller wrote them
    follows   the fingerprint of the last thinking that was sent, if any
    mended    each rule that changed the request, with the first position at which it did
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from ..findings import Cause
from ..jsontypes import Json, as_object, without
from ..memory.conversation import Conversation, Scope, Turn, turn_of_calls, turn_of_text
from ..memory.digests import canonical_json, digest, digest_of_json, record
from ..rules.names import Rules
from .blocks import (
    MARKER,
    THINKING,
    blocks_of,
    fingerprint,
    is_blank,
    is_thinking,
    string_at,
    text_of,
    type_of,
    unmarked,
)

_READ_APART = ("type", "tool_use_id", "content", MARKER)


class Record(NamedTuple):
    """What the memory has of one of the history's turns."""

    outline: list[Json]
    is_edited: bool
    """Something before the turn is not as it was when the turn was produced."""
    follows: str
    mended: Mapping[str, int]

    def thinking(self) -> list[Json]:
        return list(filter(is_thinking, self.outline))


class FinishedTurn(NamedTuple):
    """A reply's blocks, whose text may be cut, and a digest of all that text."""

    blocks: list[Json]
    answer_digest: bytes


class MessagesConversation(Conversation):
    """The turns of a request's `messages`. Neighbouring assistant messages are one, at the position of the first."""

    def __init__(self, body: Json, scope: Scope, rules: Rules) -> None:
        fields, tools = without(scope.fields, ["system", "tools", "output_config"]), blocks_of(body, "tools")
        if output := without(as_object(body.get("output_config")), ["effort"]):
            fields["output_config"] = output
        super().__init__(scope._replace(fields=fields))
        system = _said("system", blocks_of(body, "system"))
        self._instructions = digest(system.hex(), canonical_json(list(map(unmarked, tools))))
        self.add(self._instructions.encode(), is_instruction=True)
        self.prefixes: dict[int, str] = {}
        """By each turn's position, a digest of what its signatures may cover."""
        messages = messages if isinstance(messages := body.get("messages"), list) else []
        position = 0
        for role, group in groupby(messages, partial(string_at, field="role")):
            run = list(group)
            if role == "assistant":
                self._add_turn(position, [block for message in run for block in blocks_of(message)])
            else:
                self.add(b"".join([_message(role, message) for message in run]))
            position += len(run)
        self._request: Json = {"prefix": self._prefix()}
        self.note_sent(messages, {})

    def note_sent(self, messages: Sequence[Any], mended: Mapping[str, int]) -> None:
        """Takes the history as the host accepted it, for the record of the reply."""
        blocks = (block for message in reversed(messages) for block in reversed(blocks_of(message)))
        self._request.update(follows=next(map(fingerprint, filter(is_thinking, blocks)), ""), mended=dict(mended))

    def records(self) -> dict[int, Record]:
        """The remembered turns, by position and in order."""
        return {
            position: Record(kept["outline"], kept["prefix"] != prefix, kept["follows"], kept["mended"])
            for position, prefix in self.prefixes.items()
            if "follows" in (kept := as_object(self.recalled.get(position, [None])[0]))
        }

    def identify(self, finished: FinishedTurn) -> tuple[Turn, Json]:
        blocks = [block for block in finished.blocks if not is_blank(block)]
        outline = list(map(_outline, blocks)) if any(map(is_thinking, blocks)) else []
        turn = _calls_turn(blocks) or Turn((finished.answer_digest.hex()[:32],))
        return turn, {"outline": outline, **self._request}

    def cause_of(self, position: int) -> Cause:
        start = position
        while start > 0 and start not in self.prefixes:
            start -= 1
        kept = as_object(self.recalled.get(start, [None])[0])
        return "history_changed" if kept.get("outline") else super().cause_of(start)

    def release(self) -> None:
        super().release()
        self.prefixes = {}

    def _prefix(self) -> str:
        return self._instructions + self._now()

    def _add_turn(self, position: int, blocks: list[Any]) -> None:
        self.prefixes[position] = self._prefix()
        answer, calls = text_of(blocks), _calls_turn(blocks)
        text = turn_of_text(answer)
        others = [unmarked(block) for block in blocks if type_of(block) not in ("text", "tool_use", *THINKING)]
        rest = digest_of_json(others).encode() if others else b""
        self.add_turn(position, calls or text, text=text if calls and answer.strip() else None, rest=rest)


def _calls_turn(blocks: Iterable[Any]) -> Turn | None:
    calls = [(each.get("id"), each.get("name"), each.get("input")) for each in blocks if type_of(each) == "tool_use"]
    return turn_of_calls(calls) if calls else None


def _outline(block: Json) -> Json:
    return block if is_thinking(block) else {"type": type_of(block), "id": string_at(block, "id")}


def _message(role: str, message: Any) -> bytes:
    """What a message that is not the model's adds to the prompt."""
    if not role or not isinstance(message.get("content"), str | list):
        return record("unknown", digest_of_json(message))
    blocks = blocks_of(message)
    parts = [_said(role, [block for block in blocks if type_of(block) != "tool_result"])]
    for result in (block for block in blocks if type_of(block) == "tool_result"):
        is_plain = isinstance(result.get("content"), str | list)
        rest = _rest(result, _READ_APART if is_plain else ["type", MARKER])
        parts += record("result", string_at(result, "tool_use_id"), rest), _said("tool", blocks_of(result))
    return b"".join(parts) + _rest(message, ["role", "content", MARKER]).encode()


def _said(speaker: str, blocks: list[Any]) -> bytes:
    others = [unmarked(block) for block in blocks if type_of(block) != "text"]
    return record(speaker, text_of(blocks).strip(), digest_of_json(others) if others else "")


def _rest(holder: Json, known: Sequence[str]) -> str:
    rest = {field: value for field, value in holder.items() if value and field not in known}
    return digest_of_json(rest) if rest else ""
