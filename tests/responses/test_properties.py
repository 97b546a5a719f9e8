"""What holds for any input and any stream. These go through the wire format, as the call engine does."""

import copy
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning import kinds
from otel_reasoning.findings import Findings
from otel_reasoning.responses.format import RESPONSES
from otel_reasoning.rules.names import Rules
from otel_reasoning.rules.providers import PROVIDERS
from otel_reasoning.wire_format import Scope

from . import wire

SCOPE = Scope("https://llm.example.com/v1/", "m", "caller", True)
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
RULES = st.sampled_from([PROVIDERS[name].rules_for({}) for name in ("openai", "azure", "deepseek", "xai")])


def damaged(value, random):
    """The value, with some of what it holds replaced by junk."""
    if random.random() < 0.08:
        return random.choice(JUNK)
    if isinstance(value, dict):
        return {field: damaged(inner, random) for field, inner in value.items()}
    return [damaged(inner, random) for inner in value] if isinstance(value, list) else value


def deltas(events):
    return [event["delta"] for event in events if isinstance(event, dict) and "delta" in event]


def history_of(items, rules, store=True):
    return RESPONSES.history({"input": items, "store": store}, SCOPE, rules)


def said(items):
    """All but reasoning and ids, in any order and without repeats."""
    return {repr(wire.no_id(item)) for item in items if item.get("type") != "reasoning"}


@given(st.lists(ITEMS, max_size=10), RULES, st.booleans())
def test_a_repair_loses_only_reasoning_and_ids_is_counted_and_is_final(items, rules, store):
    original, off = copy.deepcopy(items), kinds.switched_off()
    repaired = history_of(items, rules, store).repair(rules, off)
    assert items == original
    assert said(repaired.messages) == said(items)
    assert (repaired.messages != items) == any(not kinds.KINDS[each.kind].anomaly for each in repaired.findings)
    assert history_of(repaired.messages, rules, store).repair(rules, off).messages == repaired.messages


@given(st.lists(ITEMS, max_size=10), st.sampled_from(["invalid_encrypted_content", "Items are not persisted"]))
def test_no_cure_loses_text_a_call_or_a_compaction(items, error):
    history, off = history_of(items, Rules()), kinds.switched_off()
    diagnosis = history.diagnose(error, history.repair(Rules(), off), Rules())
    for cure in diagnosis.cures if diagnosis else ():
        cured = history.repair(Rules(), off, cure.refused).messages
        assert said(cured) == said(items)
        assert all("id" in item for item in cured if item.get("type") == "compaction")


@given(st.lists(ITEMS, max_size=6), RESPONSE, RULES, RANDOM)
def test_no_shape_of_input_or_response_is_a_fault(items, whole, rules, random):
    items, whole = damaged(items, random), damaged(whole, random)
    reply = RESPONSES.reply({}, rules, Findings(frozenset()), 10_000)
    assert reply.repair_body(whole) is whole
    turns, original = reply.take_turns(), copy.deepcopy(items)
    history = history_of([*turns[0], *items] if turns and isinstance(items, list) else items, rules)
    history.recall(history_of([], rules).entries_for(turns) if turns else {})
    history.diagnose("invalid_encrypted_content at input[1]", history.repair(rules, frozenset()), rules)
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
def test_no_delta_is_held_back_or_lost_and_no_event_is_edited_in_place(whole, random):
    events = [damaged(event, random) for event in wire.stream(whole)]
    original, reply = copy.deepcopy(events), RESPONSES.reply({}, Rules(), Findings(frozenset()), 10_000)
    for event in events:
        assert deltas(reply.feed(event)) == deltas([event])
    assert (reply.finish(complete=True), events) == ((), original)
