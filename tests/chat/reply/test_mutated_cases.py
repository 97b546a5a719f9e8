"""The replies in cases/ with seeded faults put in, read beside the bare client. recordings/ does so on real traffic."""

import json
from pathlib import Path

import pytest

from otel_reasoning.chat.reply import ReplyRepair
from tests.support import wire
from tests.support.mutations import Comparison

CASES = sorted(
    path
    for suite in ("core", "replies", "wire")
    for path in (Path(__file__).parents[2] / "cases" / suite).glob("*.json")
)
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")


def test_a_mutated_case_is_read_no_worse_than_bare():
    comparison = Comparison()
    steps = {path.stem: json.loads(path.read_text(encoding="utf-8"))["steps"][-1] for path in CASES}
    replies = {name: step["replies"][-1] for name, step in steps.items() if "received" in step}
    parsed = {
        name: reply for name, reply in replies.items() if "choices" in reply or (isinstance(reply, list) and all(reply))
    }
    assert len(parsed) > 40
    assert not [fault for name, reply in parsed.items() for fault in comparison.faults_in_mutations(reply, name, 3)]


@pytest.mark.parametrize(
    ("delivered", "fault"),
    [
        (wire.calling(content="So"), "lost text"),
        (wire.calling(wire.call(arguments="{}"), content="Soon."), "lost arguments"),
        (wire.calling(content="Soon. Or not."), "changed with no finding"),
        (wire.calling({"id": "a", "type": "function"}, content="Soon."), "raised"),
    ],
)
def test_the_comparison_sees_each_kind_of_harm(monkeypatch, delivered, fault):
    monkeypatch.setattr(ReplyRepair, "repair_body", lambda self, body: wire.completion(delivered))
    assert Comparison().fault(wire.completion(wire.calling(content="Soon.")), "parse").startswith(fault)


@pytest.mark.parametrize("nothing", [{}, "", 0, False])
def test_an_empty_value_in_place_of_the_calls_does_not_trip_the_helper(nothing):
    pieces = ([{"index": 0}], nothing, [wire.call(index=0)])
    reply = wire.stream(*({"tool_calls": piece} for piece in pieces), finish="tool_calls")
    assert Comparison().fault(reply, "stream") is None
