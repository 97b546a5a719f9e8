"""Past a limit the data passes through and is counted. bench/ measures that time and memory stay linear."""

import pytest

from otel_reasoning import kinds, repair_messages
from otel_reasoning.chat.reply import Expectations, ReplyRepair
from otel_reasoning.findings import Findings
from otel_reasoning.rules.names import Rules
from otel_reasoning.telemetry import instruments
from tests.support import wire
from tests.support.wire import added_up, assistant, call, chunk, completion, stream, text_part


def nested(depth):
    block = text_part("x")
    for _ in range(depth):
        block = {"type": "thinking", "thinking": [block]}
    return block


def test_a_block_nested_100_000_deep_is_set_aside_unread():
    findings, block = Findings(kinds.switched_off()), nested(100_000)
    machine = ReplyRepair(Expectations({}, Rules()), findings, remember_up_to=1000)
    message = machine.repair_body(completion(assistant([block, text_part("Soon.")])))["choices"][0]["message"]
    assert (message["content"], findings.counts["unknown_content", False]) == ("Soon.", 1)
    assert message["unknown_content"][0] is block["thinking"][0]
    assert len(machine.take_turns()) == 1


def test_such_a_block_in_a_history_is_not_walked():
    history = [assistant(reasoning="Hm."), assistant([nested(100_000)]), wire.user()]
    assert len(repair_messages(history, provider="groq").messages) == 2


def test_json_too_deep_for_the_sdk_raises_as_it_does_bare(rig):
    for client in (rig.bare(), rig.client()):
        with pytest.raises(RecursionError):
            rig.ask(client, None, [b"data: " + b"[" * 500_000 + b"\n\n"])
    assert rig.outcomes == {"failed": 1}


@pytest.mark.parametrize("pieces", [1, 1000])
def test_a_million_leading_spaces_pass_through(rig, pieces):
    seen = added_up(rig.ask(rig.client(), None, stream(*[" " * (1_000_000 // pieces)] * pieces, "<think>a</think>b")))
    assert (seen["content"], rig.anomalies) == (" " * 1_000_000 + "<think>a</think>b", {"exceeded_limit": 1})


def test_ten_thousand_calls_are_repaired(rig):
    reply = stream({"tool_calls": [call(f"call_{number}", index=0) for number in range(10_000)]})
    seen = added_up(rig.ask(rig.client(), None, reply))
    assert (len(seen["tool_calls"]), seen["finish_reason"], rig.anomalies) == (10_000, "tool_calls", {})


@pytest.mark.parametrize(
    "item",
    [
        lambda n: {"tool_calls": [call(f"call_{n}", index=7)]},
        lambda n: {"reasoning_details": [wire.encrypted(str(n), 7)]},
    ],
)
def test_items_past_the_limit_pass_through(rig, monkeypatch, item):
    for module in ("tool_calls", "fields"):
        monkeypatch.setattr(f"otel_reasoning.chat.reply.{module}.MAX_ITEMS", 3)
    reply = stream("a", *map(item, range(6)))
    assert rig.ask(rig.client(), None, reply)[-2] == reply[-2]
    assert rig.anomalies == {"exceeded_limit": 1}


@pytest.mark.parametrize("index", [-1, 1024, 10**18])
def test_a_choice_index_out_of_range_passes_through(rig, index):
    odd = chunk({"content": "<think>"}, index=index)
    assert rig.ask(rig.client(), None, [odd, *stream("a")])[0] == odd
    assert rig.anomalies == {"exceeded_limit": 1}


def test_endless_names_do_not_grow_the_labels(rig, monkeypatch):
    monkeypatch.setattr(instruments, "MAX_LABEL_VALUES", 5)
    for number in range(30):
        rig.ask(
            rig.client(f"http://127.0.0.1:{1000 + number}"), None, completion(model=f"r{number}"), model=f"m{number}"
        )
    models = rig.counts("otel_reasoning.calls", "gen_ai.request.model")
    assert (len(models), models["_OTHER"], len(rig.points("gen_ai.client.operation.duration"))) == (6, 25, 6)
    assert rig.spans[-1].attributes["gen_ai.request.model"] == "m29"


def test_a_name_cannot_forge_a_line_or_break_an_exporter(rig, caplog):
    name = "m\nERROR forged\x1b[2J" + "x" * 10_000
    rig.ask(rig.client(), None, completion(assistant("a"), "\ud83d\n", model=name, id="\ud83d"), model=name)
    values = [
        rig.spans[0].name,
        *rig.spans[0].attributes.values(),
        *rig.points("otel_reasoning.calls")[0].attributes.values(),
    ]
    texts = [
        text for value in values for text in (value if isinstance(value, tuple) else [value]) if isinstance(text, str)
    ]
    assert all(text.isprintable() and len(text) < 140 for text in texts)
    assert not caplog.records
