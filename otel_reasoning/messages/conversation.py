"""A request's turns, and what the memory keeps of one. Changing what a block adds to the prompt loses users' entries.

A signature may cover all that was sent before it. So beside a turn's thinking, its record says how the request that
produced it went out, and later requests send that part in the same way:

    thinking  the reply's thinking blocks, whole
    outline   all its blocks, if it has thinking: a type and an id for each
    prefix    a digest of the system prompt, the tools and the messages, as the caller wrote them
    follows   the fingerprint of the last thinking that was sent, if any
    mended    each rule that changed the request, with the first position at which it did
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from ..findings import Cause
from ..jsontypes import Json, as_object, without
from ..memory.conversation import Conversation, Scope, Turn, turn_of_answer, turn_of_calls, turn_of_text
from ..memory.digests import canonical_json, digest_of_json, record
from ..rules.names import Rules
from .blocks import MARKER, THINKING, blocks_of, fingerprint, is_blank, is_thinking, string_at, type_of, unmarked

# The fields that are read one by one, or give the model no text. Any other is part of the prompt.
_OF_A_MESSAGE = frozenset({"role", "content", MARKER})
_OF_TEXT = frozenset({"type", "text", "parsed_output", MARKER})
_OF_A_CALL = frozenset({"type", "id", "name", "input", "caller", MARKER})
_OF_A_RESULT = frozenset({"type", "tool_use_id", "content", MARKER})
_BILLING = "x-anthropic-billing-header:"
_NONCE = re.compile(r"\b(?:cc_version=[0-9a-f.]{1,24}|cch=[0-9a-f]{1,16})\b")
"""Claude Code opens its system prompt with that line, and changes these each time (anthropics/claude-code#68900)."""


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
        fields = without(scope.fields, ["system", "tools", "output_config"])
        if output := without(as_object(body.get("output_config")), ["effort"]):
            fields["output_config"] = output
        super().__init__(scope._replace(fields=fields))
        tools = list(map(unmarked, blocks_of(body, "tools")))
        instructions = _said("system", _system_prompt(body), [], []) + canonical_json(tools).encode()
        self._instructions = sha256(instructions).hexdigest()[:32]
        self.add(self._instructions.encode(), is_instruction=True)
        self.prefixes: dict[int, str] = {}
        """By each turn's position, a digest of what its signatures may cover."""
        self.is_paired = True
        """Each turn's calls are answered first thing in the next message, in order, and no other result is anywhere."""
        self._walk(messages if isinstance(messages := body.get("messages"), list) else [])
        earlier = (block for at in reversed(self.prefixes) for block in reversed(self.reasoning_at(at)))
        follows = next(map(fingerprint, earlier), "")
        self._request: Json = {"prefix": self._instructions + self.so_far(), "follows": follows, "mended": {}}

    def note_sent(self, messages: Sequence[Any], mended: Mapping[str, int]) -> None:
        """Takes the history as the host accepted it, for the record of the reply."""
        blocks = (block for message in reversed(messages) for block in reversed(blocks_of(message)))
        self._request.update(follows=next(map(fingerprint, filter(is_thinking, blocks)), ""), mended=dict(mended))

    def records(self) -> dict[int, Record]:
        """The remembered turns, by position and in order."""
        return {
            at: Record(
                kept["outline"], kept["thinking"], kept["prefix"] != self.prefixes[at], kept["follows"], kept["mended"]
            )
            for at, (kept, *_) in self.recalled.items()
            if "thinking" in as_object(kept)
        }

    def identify(self, finished: FinishedTurn) -> tuple[Turn, Json]:
        blocks = [block for block in finished.blocks if not is_blank(block)]
        thinking = list(filter(is_thinking, blocks))
        outline = [[type_of(block), string_at(block, "id")] for block in blocks if thinking]
        calls = [_call(block) for block in blocks if type_of(block) == "tool_use"]
        turn = turn_of_calls(calls) if calls else turn_of_answer(finished.answer_digest)
        return turn, {"thinking": thinking, "outline": outline, **self._request}

    def pieces_of(self, kept: Json) -> Sequence[Any]:
        return blocks_of(kept, "thinking")

    def cause_of(self, position: int) -> Cause:
        start = position
        while start > 0 and start not in self.prefixes:
            start -= 1
        kept = as_object(self.recalled.get(start, [None])[0])
        return "history_changed" if kept.get("thinking") else super().cause_of(start)

    def release(self) -> None:
        super().release()
        self.prefixes = {}

    def _walk(self, messages: list[Any]) -> None:
        start = 0
        for position, message in enumerate(messages):
            role = message.get("role") if isinstance(message, dict) else None
            if role != "assistant":
                called = self._add_turn(start, messages[start:position]) if start < position else []
                answered: list[Any] = []
                self.add(_message(role, message, answered))
                if answered != called or (called and role != "user"):
                    self.is_paired = False
                start = position + 1
        if start < len(messages) and self._add_turn(start, messages[start:]):
            self.is_paired = False

    def _add_turn(self, position: int, messages: list[Json]) -> list[Any]:
        """Returns the ids of its calls."""
        answer, rest = [], []
        calls, called, thinking = [], [], []
        for message in messages:
            if not _OF_A_MESSAGE.issuperset(message):
                rest += _rest(message, _OF_A_MESSAGE)
            for block in blocks_of(message):
                kind = block.get("type") if isinstance(block, dict) else None
                if kind in THINKING:
                    thinking.append(block)
                elif kind == "tool_use":
                    calls.append(_call(block))
                    called.append(block.get("id"))
                    rest += () if _OF_A_CALL.issuperset(block) else _rest(block, _OF_A_CALL)
                elif kind == "text":
                    answer.append(string_at(block, "text"))
                    rest += () if _OF_TEXT.issuperset(block) else _rest(block, _OF_TEXT)
                else:
                    rest.append(unmarked(block))
        words = "".join(answer)
        self.prefixes[position] = self._instructions + self.add_turn(
            position,
            turn_of_calls(calls) if calls else turn_of_text(words),
            text=turn_of_text(words) if calls and words.strip() else None,
            rest=digest_of_json(rest).encode() if rest else b"",
            reasoning=thinking,
        )
        return called


def _system_prompt(body: Json) -> list[Any]:
    blocks = blocks_of(body, "system")
    if blocks and (text := string_at(blocks[0], "text")).startswith(_BILLING):
        line, newline, rest = text.partition("\n")
        return [{**blocks[0], "text": _NONCE.sub("", line) + newline + rest}, *blocks[1:]]
    return blocks


def _call(block: Json) -> tuple[Any, Any, Any]:
    return block.get("id"), block.get("name"), block.get("input") or "{}"


def _message(role: Any, message: Any, answered: list[Any]) -> bytes:
    """What a message that is not the model's adds to the prompt."""
    if not isinstance(role, str) or not isinstance(content := message.get("content"), (str, list)):
        return record("unknown", digest_of_json(message))
    return _said(role, content, [] if len(message) == 2 else _rest(message, _OF_A_MESSAGE), answered)


def _said(speaker: str, content: str | list[Any], rest: list[Any], answered: list[Any]) -> bytes:
    """A string and its text blocks mean the same. `answered` gains each result's id, or None for one after text."""
    if isinstance(content, str):
        return record(speaker, content.strip(), digest_of_json(rest) if rest else "")
    texts, results, is_leading = [], [], True
    for block in content:
        kind = block.get("type") if isinstance(block, dict) else None
        if kind == "tool_result":
            answered.append(block.get("tool_use_id") if is_leading else None)
            if isinstance(output := block.get("content", ""), (str, list)):
                fields = [] if _OF_A_RESULT.issuperset(block) else _rest(block, _OF_A_RESULT)
                results.append(_said(f"{speaker} result {block.get('tool_use_id')}", output, fields, []))
                continue
        is_leading = False
        if kind == "text":
            texts.append(string_at(block, "text"))
            rest += () if _OF_TEXT.issuperset(block) else _rest(block, _OF_TEXT)
        else:
            rest.append(unmarked(block))
    if texts or rest or not results:
        results.append(_said(speaker, "".join(texts), rest, []))
    return b"".join(results)


def _rest(holder: Json, known: frozenset[str]) -> list[Any]:
    """The other fields that have a value, each with its name."""
    return [(name, holder[name]) for name in sorted(holder.keys() - known) if holder[name]]
