"""What the demo prints."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from opentelemetry.sdk.trace import ReadableSpan

from ...telemetry import names
from ..terminal import safe, shortened
from .agent import Endpoint, Outcome

_WIDTH = 37


def introduction(endpoint: Endpoint) -> None:
    target = "a stand-in provider on loopback" if endpoint.local else safe(endpoint.model)
    print(f"One conversation with {target}, sent twice by the same loop.")
    print("Like many frameworks, the loop replays reasoning as a message of its own,\nand drops it on tool calls.\n")
    _row("BARE CLIENT", "WRAPPED CLIENT")


def turn(number: int, question: str, bare: Outcome, wrapped: Outcome) -> None:
    print(f"\n{number}. {question}")
    _row(*(f"assistant messages sent: {outcome.assistant_messages}" for outcome in (bare, wrapped)))
    _row(
        *(f"{'FAILED' if outcome.failed else 'answer:'} {shortened(outcome.text, 140)}" for outcome in (bare, wrapped))
    )


def telemetry(spans: Sequence[ReadableSpan], counters: Mapping[tuple[str, str], float]) -> None:
    print("\nSpans")
    for span in spans:
        attributes = span.attributes or {}
        print(f"   {span.name}: {attributes.get(names.OUTCOME)!s}")
        for name, count in attributes.items():
            if name.startswith((f"{names.REPAIRS}.", f"{names.ANOMALIES}.")):
                print(f"      {name} = {count!s}")
    print("\nCounters")
    for (name, label), value in sorted(counters.items()):
        print(f"   {name:<33}{label:<28}{value:>6.0f}")


def _row(left: str, right: str) -> None:
    for one, other in zip_longest(textwrap.wrap(left, _WIDTH), textwrap.wrap(right, _WIDTH), fillvalue=""):
        print(f"   {one:<{_WIDTH}} | {other}".rstrip())
