"""What the demo prints."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from itertools import zip_longest

from ..terminal import safe, shortened
from .agent import Endpoint, Outcome

_WIDTH = 37


def introduction(endpoint: Endpoint) -> None:
    target = "a stand-in provider" if endpoint.local else safe(endpoint.model)
    print(f"One conversation with {target}, sent twice by a loop that, like many")
    print("frameworks, replays reasoning as a message of its own and drops it on tool calls.")
    _row("BARE CLIENT", "WRAPPED CLIENT")


def turn(number: int, question: str, bare: Outcome, wrapped: Outcome) -> None:
    print(f"{number}. {question}")
    _row(*(f"assistant messages sent: {outcome.assistant_messages}" for outcome in (bare, wrapped)))
    _row(_result(bare), _result(wrapped))


def counters(totals: Mapping[tuple[str, str], float]) -> None:
    print("\nCounters")
    for (name, label), value in sorted(totals.items()):
        print(f"   {name:<33}{label:<28}{value:>6.0f}")


def _result(outcome: Outcome) -> str:
    text = shortened(outcome.text, 140)
    if outcome.failed:
        return f"FAILED {text}"
    return f"answer: {text}{' (refusal cured)' if outcome.refusals else ''}"


def _row(left: str, right: str) -> None:
    for one, other in zip_longest(textwrap.wrap(left, _WIDTH), textwrap.wrap(right, _WIDTH), fillvalue=""):
        print(f"   {one:<{_WIDTH}} | {other}".rstrip())
