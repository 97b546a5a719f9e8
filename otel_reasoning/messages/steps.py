"""What a request's parts add to the prompt, as digests. Changing that loses users' entries."""

from __future__ import annotations

import re
from dataclasses import dataclass
from hashlib import sha256
from itertools import compress, count, takewhile
from operator import gt
from typing import Any

from ..jsontypes import Json
from ..memory.digests import cached_by_json, canonical_json, digest_of_json, record, texts_of_reasoning
from ..memory.turns import Turn, turn_of_call, turn_of_calls, turn_of_text
from .blocks import MARKER, THINKING, blocks_of, string_at, type_of, unmarked

# The fields that are read one by one, or give the model no text. Any other is part of the prompt.
_OF_A_MESSAGE = frozenset({"role", "content", MARKER})
_OF_TEXT = frozenset({"type", "text", "parsed_output", MARKER})
_OF_A_CALL = frozenset({"type", "id", "name", "input", "caller", MARKER})
_OF_A_RESULT = frozenset({"type", "tool_use_id", "content", MARKER})
_BILLING = "x-anthropic-billing-header:"
_NONCE = re.compile(r"\b(?:cc_version=[0-9a-f.]{1,24}|cch=[0-9a-f]{1,16})\b")
"""Claude Code opens its system prompt with that line, and changes these each time (anthropics/claude-code#68900)."""


@dataclass(frozen=True, slots=True)
class Step:
    """A turn of the model's, and the messages that follow it until the next. It holds nobody's text."""

    turn: Turn
    text: Turn | None
    """The text beside its calls."""
    thinking: tuple[tuple[int, int], ...]
    """Where each thinking block is: the index of its message in the step, and its own."""
    thought: bytes
    """What `digest_of_thought` makes of its thinking."""
    rest: str
    """A digest of all else."""
    is_paired: bool
    """Its calls are answered first thing in the next message, in order, and it has no other result."""


def starts_of_steps(messages: list[Any]) -> list[int]:
    """The position of each turn. Neighbouring assistant messages are one."""
    is_assistant = [isinstance(message, dict) and message.get("role") == "assistant" for message in messages]
    return list(compress(count(), map(gt, is_assistant, [False, *is_assistant])))


def _read_step(messages: list[Any]) -> Step:
    own = list(takewhile(lambda message: string_at(message, "role") == "assistant", messages))
    answer, rest, calls, thinking = [], [], [], {}
    for offset, message in enumerate(own):
        rest += _rest(message, _OF_A_MESSAGE)
        for index, block in enumerate(blocks_of(message)):
            if (kind := type_of(block)) in THINKING:
                thinking[offset, index] = block
            elif kind == "tool_use":
                calls.append(block)
                rest += _rest(block, _OF_A_CALL)
            elif kind == "text":
                answer.append(string_at(block, "text"))
                rest += _rest(block, _OF_TEXT)
            else:
                rest.append(unmarked(block))
    words = "".join(answer)
    others, is_paired = read_others(messages[len(own) :], [call.get("id") for call in calls])
    return Step(
        turn_of_blocks(calls) if calls else turn_of_text(words),
        turn_of_text(words) if calls and words.strip() else None,
        tuple(thinking),
        digest_of_thought(texts_of_reasoning(list(thinking.values()))),
        digest_of_json(rest) + others if rest else others,
        is_paired,
    )


read_step = cached_by_json(_read_step, lambda step: max(len(step.turn.said), len(step.thinking)))
"""A history is resent with every turn, so each of its steps is read only once."""


def read_others(messages: list[Any], called: list[Any]) -> tuple[str, bool]:
    """A digest of messages that are not the model's, and whether they answer these calls as they should."""
    whole, is_paired = sha256(), True
    for message in messages:
        answered: list[Any] = []
        whole.update(_message(message, answered))
        is_paired &= answered == called and (not called or message["role"] == "user")
        called = []
    return whole.hexdigest()[:32], is_paired and not called


def digest_of_instructions(body: Json) -> str:
    """Stands for the system prompt and the tools."""
    return _digest_of_instructions([_system_prompt(body), blocks_of(body, "tools")])


def digest_of_thought(texts: bytes) -> bytes:
    """Stands for what `texts_of_reasoning` gave, unless that is nothing."""
    return texts and sha256(texts).digest()


def turn_of_blocks(calls: list[Json]) -> Turn:
    """The turn that these `tool_use` blocks make."""
    return turn_of_calls([turn_of_call(call.get("id"), call.get("name"), call.get("input") or "{}") for call in calls])


@cached_by_json
def _digest_of_instructions(instructions: list[list[Any]]) -> str:
    system, tools = instructions[0], list(map(unmarked, instructions[1]))
    return sha256(_said("system", system, [], []) + canonical_json(tools).encode()).hexdigest()[:32]


def _system_prompt(body: Json) -> list[Any]:
    blocks = blocks_of(body, "system")
    if blocks and (text := string_at(blocks[0], "text")).startswith(_BILLING):
        line, newline, rest = text.partition("\n")
        return [{**blocks[0], "text": _NONCE.sub("", line) + newline + rest}, *blocks[1:]]
    return blocks


def _message(message: Any, answered: list[Any]) -> bytes:
    role = string_at(message, "role")
    if not role or not isinstance(content := message.get("content"), str | list):
        return record("unknown", digest_of_json(message))
    return _said(role, content, _rest(message, _OF_A_MESSAGE), answered)


def _said(speaker: str, content: str | list[Any], rest: list[Any], answered: list[Any]) -> bytes:
    """A string and its text blocks mean the same. `answered` gains each result's id, or None for one after text."""
    if isinstance(content, str):
        return record(speaker, content.strip(), digest_of_json(rest) if rest else "")
    texts, results, is_leading = [], [], True
    for block in content:
        if (kind := type_of(block)) == "tool_result":
            call_id, output = block.get("tool_use_id"), block.get("content", "")
            answered.append(call_id if is_leading else None)
            if isinstance(output, str | list):
                results.append(_said(f"{speaker} result {call_id}", output, _rest(block, _OF_A_RESULT), []))
                continue
        is_leading = False
        if kind == "text":
            texts.append(string_at(block, "text"))
            rest += _rest(block, _OF_TEXT)
        else:
            rest.append(unmarked(block))
    if texts or rest or not results:
        results.append(_said(speaker, "".join(texts), rest, []))
    return b"".join(results)


def _rest(holder: Json, known: frozenset[str]) -> list[Any]:
    """The other fields that have a value, each with its name."""
    if known.issuperset(holder):
        return []
    return [(name, holder[name]) for name in sorted(holder.keys() - known) if holder[name]]
