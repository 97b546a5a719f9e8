from unittest import mock

import openai
import pytest
from openai.resources.chat.completions import Completions

import otel_reasoning
from otel_reasoning import repair_messages, unwrap, wrap
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, added_up, assistant, completion, stream


def test_wrap_returns_the_same_object_and_changes_no_class_or_other_client(rig):
    classes = (openai.OpenAI, Completions, openai.Stream)
    before = [dict(vars(each)) for each in classes]
    client = rig.bare()
    other = rig.bare(http_client=client._client)
    http_before = dict(vars(client._client))

    assert rig.wrap(client) is client
    assert type(client) is openai.OpenAI
    assert [dict(vars(each)) for each in classes] == before
    assert vars(client._client) == http_before
    rig.ask(other, SPLIT_HISTORY)
    assert (rig.sent, rig.spans) == ([SPLIT_HISTORY], ())


def test_wrapping_twice_replaces_the_settings_and_never_stacks(rig):
    client = rig.wrap(rig.client(mode="observe"))
    rig.ask(client, SPLIT_HISTORY)
    assert (rig.sent, len(rig.spans), rig.repairs) == ([MERGED_HISTORY], 1, {"merged_reasoning_item": 1})


def test_unwrap_leaves_no_trace_even_for_a_method_captured_earlier(rig):
    client = rig.bare()
    untouched = set(vars(client.chat.completions)), set(vars(client))
    captured = rig.wrap(client).chat.completions.create

    assert unwrap(unwrap(client)) is client
    captured(model="m", messages=SPLIT_HISTORY)
    assert (rig.sent, rig.spans) == ([SPLIT_HISTORY], ())
    assert (set(vars(client.chat.completions)), set(vars(client)) - {"_platform"}) == (
        untouched[0],
        untouched[1] - {"_platform"},
    )


@pytest.mark.parametrize("theirs_first", [True, False])
def test_another_patch_on_the_instance_sees_the_messages_and_survives_unwrap(rig, theirs_first):
    client, seen = rig.bare(), []
    if not theirs_first:
        rig.wrap(client)
    below = client.chat.completions.create
    client.chat.completions.create = lambda **request: (seen.append(request["messages"]), below(**request))[1]
    rig.ask(rig.wrap(client), SPLIT_HISTORY)
    assert rig.sent == [MERGED_HISTORY]
    rig.ask(unwrap(client), SPLIT_HISTORY)
    assert (rig.sent, seen) == ([SPLIT_HISTORY], [SPLIT_HISTORY] * 2)


def test_a_users_mock_of_the_class_still_works(rig):
    client = rig.client()
    with mock.patch.object(Completions, "create", return_value="mocked") as create:
        assert client.chat.completions.create(model="m", messages=SPLIT_HISTORY) == "mocked"
    create.assert_called_once_with(model="m", messages=SPLIT_HISTORY)


@pytest.mark.parametrize("thing", [None, "key", openai, openai.OpenAI, object()])
@pytest.mark.parametrize("function", [wrap, unwrap])
def test_anything_but_a_client_is_refused_with_what_to_pass(function, thing):
    with pytest.raises(TypeError, match=r"takes an instance of openai\.OpenAI, AsyncOpenAI"):
        function(thing)


async def async_callback(finding):
    return finding


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"mode": "fix"}, ValueError, "repair, observe, off"),
        ({"provider": "deepsek"}, ValueError, "openai, azure, "),
        ({"enable": ["nope"]}, ValueError, "merged_reasoning_item, dropped_empty_reasoning"),
        ({"disable": [["nested"]]}, ValueError, "Unknown kind"),
        ({"disable": 3}, TypeError, "list of kind names"),
        ({"enable": ["paired_tool_calls"], "disable": ["paired_tool_calls"]}, ValueError, "Both"),
        ({"memory": {}}, TypeError, "LocalMemory"),
        ({"memory": otel_reasoning.LocalMemory}, TypeError, "LocalMemory"),
        ({"on_finding": "print"}, TypeError, "function"),
        ({"on_finding": async_callback}, TypeError, "not an async one"),
        ({"gen_ai_telemetry": "false"}, TypeError, "True or False"),
        ({"tracer_provider": object()}, TypeError, "tracer_provider"),
        ({"meter_provider": object()}, TypeError, "meter_provider"),
    ],
)
def test_bad_settings_fail_at_wrap_and_keep_the_earlier_ones(rig, options, error, message):
    client = rig.client()
    with pytest.raises(error, match=message):
        wrap(client, **options)
    rig.ask(client, SPLIT_HISTORY)
    assert (rig.sent, len(rig.spans)) == ([MERGED_HISTORY], 1)


@pytest.mark.parametrize(
    ("variable", "argument", "sent", "spans"),
    [
        ("observe", "repair", SPLIT_HISTORY, 1),
        (" Repair ", "observe", MERGED_HISTORY, 1),
        ("off", "repair", SPLIT_HISTORY, 0),
        ("", "off", SPLIT_HISTORY, 0),
    ],
)
def test_the_environment_overrides_the_mode(rig, monkeypatch, variable, argument, sent, spans):
    monkeypatch.setenv("OTEL_REASONING_MODE", variable)
    rig.ask(rig.client(mode=argument), SPLIT_HISTORY)
    assert (rig.sent, len(rig.spans)) == ([sent], spans)


def test_a_bad_mode_in_the_environment_is_named(rig, monkeypatch):
    monkeypatch.setenv("OTEL_REASONING_MODE", "of")
    with pytest.raises(ValueError, match="'of' in OTEL_REASONING_MODE"):
        rig.client()


def test_observing_counts_the_same_and_changes_nothing(rig, way):
    reply = stream("<thi", "nk>Hm.</think>Soon.")
    assert rig.ask(rig.client(way=way, mode="observe"), SPLIT_HISTORY, reply) == reply
    assert rig.sent == [SPLIT_HISTORY]
    assert rig.repairs == {"merged_reasoning_item": 1, "extracted_think_tags": 1}
    assert rig.counts("otel_reasoning.repairs", "otel_reasoning.mode") == {"observe": 2}


def test_on_finding_gets_each_finding(rig):
    found = []
    rig.ask(rig.client(on_finding=found.append), SPLIT_HISTORY, completion(assistant("<think>Hm.</think>Soon.")))
    assert [(each.kind, each.lossy, each.direction, each.position) for each in found] == [
        ("merged_reasoning_item", False, "outgoing", 1),
        ("extracted_think_tags", False, "incoming", 0),
    ]
    assert all(each.explanation.endswith(".") and "\n" not in each.explanation for each in found)


def test_repairs_work_with_no_telemetry_configured(rig):
    seen = added_up(rig.ask(wrap(rig.bare()), SPLIT_HISTORY, stream("<think>Hm.</think>Soon.")))
    assert (rig.sent, seen["content"]) == ([MERGED_HISTORY], "Soon.")


def test_repair_messages_needs_no_client():
    repaired = repair_messages(iter(SPLIT_HISTORY))
    assert (repaired.messages, repaired.positions) == (MERGED_HISTORY, [0, 2, 3])
    assert [(each.kind, each.position) for each in repaired.findings] == [("merged_reasoning_item", 1)]
    with pytest.raises(TypeError, match="list of messages"):
        repair_messages({"messages": SPLIT_HISTORY})


def test_an_anthropic_client_is_pointed_to_the_proxy():
    base = type("Anthropic", (), {"__module__": "anthropic._client"})
    for client in (base(), type("Mine", (base,), {})()):
        with pytest.raises(TypeError, match="otel-reasoning serve"):
            wrap(client)
