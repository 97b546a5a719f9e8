"""A request's turns, and what the memory keeps of one. Changing what a block adds to the prompt loses users' entries.

A signature may cover all that was sent before it. So beside a turn's thinking, its record says how the request that
produced it went out, and later requests send that part in the same way:

    outline   the reply's blocks: thinking whole, and of the others a type and an id
    prefix    a digest of the system prompt, the tools and the messages, as the caller wrote them
    follows   the fingerprint of the last thinking that was sent, if any
    mended    each rule that changed the request, with the first position at which it did
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from ..findings import Cause
from ..jsontypes import Json, as_object, without
from ..memory.conversation import Conversation, Scope, Turn, turn_of_calls, turn_of_text
from ..memory.digests import canonical_json, digest_of_json, record
from ..rules.names import Rules
from .blocks import (
    MARKER,
    THINKING,
    blocks_of,
    fingerprint,
    is_blank,
    is_thinking,
    string_at,
    type_of,
    unmarked,
)

_OF_A_MESSAGE = frozenset({"role", "content", MARKER})
_OF_A_RESULT = frozenset({"type", "tool_use_id", "content", MARKER})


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
        fields = without(scope.fields, ["system", "tools", "output_config"])
        if output := without(as_object(body.get("output_config")), ["effort"]):
            fields["output_config"] = output
        super().__init__(scope._replace(fields=fields))
        tools = list(map(unmarked, blocks_of(body, "tools")))
        instructions = _said("system", blocks_of(body, "system"), []) + canonical_json(tools).encode()
        self._instructions = sha256(instructions).hexdigest()[:32]
        self.add(self._instructions.encode(), is_instruction=True)
        self.prefixes: dict[int, str] = {}
        """By each turn's position, a digest of what its signatures may cover."""
        self.thinking: list[tuple[int, str]] = []
        """Each thinking block's fingerprint, after its turn's position."""
        self.is_paired = True
        """Each turn's calls are answered first thing in the next message, in order, and no other result is anywhere."""
        self._walk(messages if isinstance(messages := body.get("messages"), list) else [])
        follows = self.thinking[-1][1] if self.thinking else ""
        self._request: Json = {"prefix": self._instructions + self._now(), "follows": follows, "mended": {}}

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
        calls = [_call(block) for block in blocks if type_of(block) == "tool_use"]
        turn = turn_of_calls(calls) if calls else Turn((finished.answer_digest.hex()[:32],))
        return turn, {"outline": outline, **self._request}

    def cause_of(self, position: int) -> Cause:
        start = position
        while start > 0 and start not in self.prefixes:
            start -= 1
        kept = as_object(self.recalled.get(start, [None])[0])
        return "history_changed" if kept.get("outline") else super().cause_of(start)

    def release(self) -> None:
        super().release()
        self.prefixes, self.thinking = {}, []

    def _walk(self, messages: list[Any]) -> None:
        turn: list[Any] = []
        start: int | None = None
        for position, message in enumerate(messages):
            role = message.get("role") if isinstance(message, dict) else None
            if role == "assistant":
                start = position if start is None else start
                turn += blocks_of(message)
                continue
            called = [] if start is None else self._add_turn(start, turn)
            answered: list[Any] = []
            self.add(_message(role, message, answered))
            self.is_paired &= answered == called and (role == "user" or not called)
            turn, start = [], None
        if start is not None and self._add_turn(start, turn):
            self.is_paired = False

    def _add_turn(self, position: int, blocks: list[Any]) -> list[Any]:
        """Returns the ids of its calls."""
        self.prefixes[position] = self._instructions + self._now()
        answer, calls, others = [], [], []
        for block in blocks:
            kind = block.get("type") if isinstance(block, dict) else None
            if kind == "tool_use":
                calls.append(_call(block))
            elif kind == "text":
                answer.append(string_at(block, "text"))
            elif kind in THINKING:
                self.thinking.append((position, fingerprint(block)))
            else:
                others.append(unmarked(block))
        rest = digest_of_json(others).encode() if others else b""
        if not calls:
            self.add_turn(position, turn_of_text("".join(answer)), rest=rest)
            return []
        text = turn_of_text(words) if (words := "".join(answer)).strip() else None
        self.add_turn(position, turn_of_calls(calls), text=text, rest=rest)
        return [call[0] for call in calls]


def _call(block: Json) -> tuple[Any, Any, Any]:
    return block.get("id"), block.get("name"), block.get("input") or "{}"


def _outline(block: Json) -> Json:
    return block if is_thinking(block) else {"type": type_of(block), "id": string_at(block, "id")}


def _message(role: Any, message: Any, answered: list[Any]) -> bytes:
    """What a message that is not the model's adds to the prompt."""
    if not isinstance(role, str) or not isinstance(message.get("content"), (str, list)):
        return record("unknown", digest_of_json(message))
    said = _said(role, blocks_of(message), answered)
    return said if len(message) == 2 else said + _rest(message, _OF_A_MESSAGE).encode()


def _said(speaker: str, blocks: list[Any], answered: list[Any]) -> bytes:
    """A string and its text blocks mean the same. `answered` gains each result's id, or None for one after text."""
    texts: list[str] = []
    others: list[Any] = []
    results = []
    for block in blocks:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "text":
            texts.append(string_at(block, "text"))
        elif kind == "tool_result" and isinstance(content := block.get("content", ""), (str, list)):
            answered.append(None if texts or others else block.get("tool_use_id"))
            label = f"result {block.get('tool_use_id')} {_rest(block, _OF_A_RESULT)}"
            results.append(record(label, content.strip()) if isinstance(content, str) else _said(label, content, []))
        else:
            answered += [None] * (kind == "tool_result")
            others.append(unmarked(block))
    results.append(record(speaker, "".join(texts).strip(), digest_of_json(others) if others else ""))
    return b"".join(results)


def _rest(holder: Json, known: frozenset[str]) -> str:
    """A digest of the other fields, if any has a value."""
    if known.issuperset(holder):
        return ""
    rest = {name: value for name, value in holder.items() if value and name not in known}
    return digest_of_json(rest) if rest else ""
