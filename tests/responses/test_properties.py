"""What holds for any input and any stream."""

import copy
from contextlib import suppress
from random import Random

import openai
from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning import kinds
from otel_reasoning.findings import Findings
from otel_reasoning.responses.format import RESPONSES
from otel_reasoning.rules.names import Rules
from tests.support.rig import Rig

from . import wire

pytestmark = wire.needs_responses
NUMBERS = st.integers(0, 3)
RANDOM = st.integers().map(Random)
JUNK = [None, True, -1, 0, 1.5, "", "x", [], [None], [{}], {}, {"type": []}]
OUTPUT = st.one_of(
    st.builds(wire.reasoning, NUMBERS, st.sampled_from([None, "blob"])),
    st.builds(wire.thought, n=NUMBERS),
    st.builds(wire.message, n=NUMBERS),
    st.builds(wire.call, NUMBERS),
)
ITEMS = st.one_of(
    OUTPUT,
    OUTPUT.map(wire.no_id),
    st.builds(wire.user),
    st.builds(wire.result, NUMBERS),
    st.just({"type": "compaction", "id": "cmp_1", "encrypted_content": "earlier"}),
)
RESPONSE = st.lists(OUTPUT, max_size=4).map(lambda output: wire.response(*output))
HOSTS = st.sampled_from([wire.OPENAI, wire.AZURE, wire.DEEPSEEK, wire.XAI, wire.GATEWAY])
ERRORS = st.sampled_from(["invalid_encrypted_content at input[1]", "Items are not persisted", "No.", "summary"])


def damaged(value, random):
    """The value, with some of what it holds replaced by junk."""
    if random.random() < 0.08:
        return random.choice(JUNK)
    if isinstance(value, dict):
        return {field: damaged(inner, random) for field, inner in value.items()}
    return [damaged(inner, random) for inner in value] if isinstance(value, list) else value


def deltas(events):
    return [event["delta"] for event in events if isinstance(event, dict) and "delta" in event]


def attempts(rig, url, items, *replies, **request):
    with suppress(openai.BadRequestError):
        wire.ask(rig, rig.client(url), [], *replies, extra_body={"input": items}, **request)
    assert not rig.anomalies["internal_error"]
    return wire.sent(rig)


def said(items):
    """All but reasoning and ids, in any order and without repeats."""
    return {repr(wire.no_id(item)) for item in items if item.get("type") != "reasoning"}


@given(st.lists(ITEMS, max_size=10), HOSTS, st.booleans())
def test_a_repair_loses_only_reasoning_and_ids_is_counted_and_is_final(items, url, store):
    original = copy.deepcopy(items)
    (repaired,) = attempts(rig := Rig(), url, items, store=store)
    assert (items, said(repaired), repaired != items) == (original, said(items), bool(rig.repairs))
    assert attempts(Rig(), url, repaired, store=store) == [repaired]


@given(st.lists(ITEMS, max_size=10), ERRORS)
def test_no_cure_loses_text_a_call_or_a_compaction(items, error):
    for cured in attempts(Rig(), wire.GATEWAY, items, wire.refusal(error)):
        assert said(cured) >= said([item for item in items if item.get("type") != "function_call_output"])
        assert repr(cured).count("06:10") >= ("06:10" in repr(items))
        assert all("id" in item for item in cured if item.get("type") == "compaction")


@given(st.lists(ITEMS, max_size=6), RESPONSE, HOSTS, ERRORS, RANDOM)
def test_no_shape_of_input_or_response_is_a_fault(items, whole, url, error, random):
    rig, output = Rig(), [damaged(item, random) for item in whole["output"]]
    attempts(rig, url, [wire.user()], {**whole, "output": output})
    items = [wire.user(), *output, *(damaged(item, random) for item in items)]
    original = copy.deepcopy(items)
    attempts(rig, url, items, wire.refusal(error))
    assert items == original


@given(RESPONSE)
def test_a_well_formed_stream_comes_back_as_the_same_objects(whole):
    findings = Findings(frozenset({kinds.EMPTY_ANSWER}))
    reply = RESPONSES.reply({}, Rules(), findings, 0)
    for event in wire.stream(whole):
        (delivered,) = reply.feed(event)
        assert delivered is event
    assert not findings.counts


@given(RESPONSE, RANDOM)
def test_no_delta_is_lost_and_no_event_is_edited_in_place(whole, random):
    events = [damaged(event, random) for event in wire.stream(whole)]
    original, reply = copy.deepcopy(events), RESPONSES.reply({}, Rules(), Findings(frozenset()), 10_000)
    delivered = [*(each for event in events for each in reply.feed(event)), *reply.finish(complete=True)]
    remaining = iter(deltas(delivered))
    assert all(delta in remaining for delta in deltas(events))
    assert events == original
