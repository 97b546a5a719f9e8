"""What a stand-in provider refuses under each rule, and in which words. It shares no code with the repairs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ..jsontypes import Json, value_at
from ..rules import names
from ..rules.names import Rules

_PASS_IT_BACK = "The `reasoning_content` in the thinking mode must be passed back to the API."
_NO_CONTENT = "Invalid assistant message: content or tool_calls must be set"
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def _calls(message: Json) -> list[Any]:
    return message.get("tool_calls") or []


def _parts(message: Json) -> list[Any]:
    return content if isinstance(content := message.get("content"), list) else []


def _has_id_unlike(pattern: str) -> Callable[[Json], bool]:
    return lambda message: not all(re.fullmatch(pattern, call["id"]) for call in _calls(message))


# For each rule, what is wrong with an assistant's message, and the complaint.
_IN_A_TURN: dict[str, tuple[Callable[[Json], object], str]] = {
    names.REFUSES_BLANK_MESSAGES: (lambda turn: not (turn.get("content") or _calls(turn)), _NO_CONTENT),
    names.REFUSES_NULL_MESSAGES: (
        lambda turn: turn.get("content") is None and not _calls(turn),
        "invalid message content type: <nil>",
    ),
    names.REFUSES_NULL_CONTENT: (lambda turn: turn.get("content") is None, "content cannot be null"),
    names.DEMANDS_CONTENT_OR_CALLS: (
        lambda turn: "content" not in turn and "tool_calls" not in turn,
        "Expected 'content' or 'tool_calls'",
    ),
    names.REFUSES_EMPTY_CALL_LIST: (lambda turn: turn.get("tool_calls") == [], "Invalid 'tool_calls': empty array"),
    names.REFUSES_EMPTY_TEXT_PARTS: (
        lambda turn: any(part.get("text") == "" for part in _parts(turn)),
        "text content is empty",
    ),
    names.REFUSES_BLOCKS: (
        lambda turn: any(part.get("type") == "thinking" for part in _parts(turn)),
        "unknown variant `thinking`, expected `text`",
    ),
    names.REFUSES_NULL_REASONING: (
        lambda turn: turn.get("reasoning_content", "") is None,
        "reasoning_content: type must be string, but is null",
    ),
    names.REFUSES_UNSIGNED_DETAILS: (
        lambda turn: any("text" in each and not each.get("signature") for each in turn.get("reasoning_details") or ()),
        "thinking.signature: Field required",
    ),
    names.DEMANDS_REASONING_ON_CALLS: (
        lambda turn: _calls(turn) and turn.get("reasoning_content") is None,
        _PASS_IT_BACK,
    ),
    names.DEMANDS_REASONING_ON_TEXT: (lambda turn: turn.get("reasoning_content") is None, _PASS_IT_BACK),
    names.REFUSES_EMPTY_REASONING: (
        lambda turn: _calls(turn) and turn.get("reasoning_content") == "",
        "reasoning_content is missing in assistant tool call message",
    ),
    names.DEMANDS_NINE_CHARACTER_IDS: (
        _has_id_unlike("[A-Za-z0-9]{9}"),
        "Tool call id must be a-z, A-Z, 0-9, with a length of 9.",
    ),
    names.DEMANDS_SHORT_IDS: (
        _has_id_unlike(".{1,40}"),
        "tool_calls[0].id: string too long. The maximum length is 40.",
    ),
    names.DEMANDS_PLAIN_IDS: (_has_id_unlike(r"[A-Za-z0-9_-]+"), "tool_use.id: String should match pattern"),
}
# These concern only the calls since the user last spoke.
_IN_A_CURRENT_STEP: dict[str, tuple[Callable[[Json], object], str]] = {
    names.DEMANDS_CALL_SIGNATURE: (
        lambda turn: not value_at(turn, "tool_calls", 0, "extra_content", "google", "thought_signature"),
        "Function call is missing a thought_signature in functionCall parts.",
    ),
    names.DEMANDS_SIGNATURE_DETAIL: (
        lambda turn: not any(each.get("data") for each in turn.get("reasoning_details") or ()),
        "Gemini models require OpenRouter reasoning details to be preserved in each request.",
    ),
}


def complaints(messages: list[Json], rules: Rules) -> Iterator[str]:
    """What a host with these rules says of a history. It raises on one that is not shaped like a history at all."""
    yield from _unpaired(messages)
    asked_at = max((index for index, message in enumerate(messages) if message["role"] == "user"), default=0)
    for index, message in enumerate(messages):
        role = message["role"]
        if role not in _ROLES or (role == "developer" and names.REFUSES_DEVELOPER_ROLE in rules):
            yield f"messages[{index}].role: unknown variant `{role}`"
        for field in sorted(rules.refused_fields.intersection(message)):
            yield f"messages.{index}.{field}: Extra inputs are not permitted"
        if role == "assistant" and not (message.get("prefix") or message.get("partial")):
            checks = {**_IN_A_TURN, **(_IN_A_CURRENT_STEP if index > asked_at and _calls(message) else {})}
            for rule, (is_wrong, complaint) in checks.items():
                if rule in rules and is_wrong(message):
                    yield f"messages[{index}]: {complaint}"
    ids = Counter(call["id"] for message in messages for call in _calls(message))
    if names.DEMANDS_UNIQUE_IDS in rules and max(ids.values(), default=0) > 1:
        yield "Duplicate tool call id in the messages."


def _unpaired(messages: list[Json]) -> Iterator[str]:
    waiting: list[str] = []
    for message in (*messages, {"role": "user"}):
        if message["role"] != "tool":
            if waiting:
                yield "An assistant message with 'tool_calls' must be followed by tool messages responding to each id."
            waiting = [call["id"] for call in _calls(message)]
        elif message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            yield "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'."
