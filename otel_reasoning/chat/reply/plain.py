"""The fast path for an unstreamed reply: a finished answer in plain text, in which no rule would find anything.

It only recognises. Whatever it doubts goes through the rules, and a property test holds the two ways together.
"""

from __future__ import annotations

from typing import Any

from ...reasoning.saved import FinishedTurn, SavedReasoning
from ...reasoning.text import digest_of_answer
from ..messages import TEXT_FIELDS
from .mentions import MARKUP

_PLAIN_CHOICE = frozenset({"index", "message", "finish_reason", "logprobs"})


def plain_turns(completion: Any, remember_up_to: int) -> list[FinishedTurn] | None:
    """What there is to remember of a plain answer. None for any other reply."""
    try:
        (choice,) = completion["choices"]
        index, others = choice["index"], {**choice["message"]}
        role, answer = others.pop("role"), others.pop("content")
    except (KeyError, TypeError, ValueError):
        return None
    if not (
        completion.get("object") == "chat.completion"
        and "error" not in completion
        and "x_groq" not in completion
        and _PLAIN_CHOICE.issuperset(choice)
        and (type(index), index, choice.get("finish_reason"), choice.get("logprobs")) == (int, 0, "stop", None)
        and role == "assistant"
        and type(answer) is str
        and answer[:1].strip()
        and MARKUP.pattern.search(answer) is None
    ):
        return None
    turns: list[FinishedTurn] = []
    for field, value in others.items():
        if field in TEXT_FIELDS and type(value) is str and 0 < len(value) <= remember_up_to and not turns:
            turns.append(FinishedTurn(SavedReasoning({field: value}), [], digest_of_answer(answer)))
        elif value is not None and field != "annotations":
            return None
    return turns
