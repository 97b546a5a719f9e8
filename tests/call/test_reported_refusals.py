"""Cures that public reports of refusals asked for, and the harm that they must not do."""

import json

import openai
import pytest

from tests.support.wire import assistant, call, calling, completion, detail, refusal, result, user

from .hosts import DEMANDS, NO, bodies

SYSTEM = {"role": "system", "content": "Be brief."}
BAD_NAME = refusal("Invalid 'messages[1].tool_calls[0].function.name': string does not match pattern.")


@pytest.mark.parametrize(("name", "wanted"), [("", "placeholder_for_unnamed_call"), ("tide<|end|>", "tide__end__")])
def test_a_refused_name_changes_in_the_call_and_its_result_for_that_conversation(rig, name, wanted):
    def history(name, text):
        return [user(text), calling(call(name=name)), {**result(), "name": name}]

    rig.ask(client := rig.client(), history(name, "Mine."), BAD_NAME, completion())
    assert (rig.sent[-1], rig.repairs["renamed_call"]) == (history(wanted, "Mine."), 2)
    rig.ask(client, history(name, "Another's."), completion())
    assert rig.sent == [history(name, "Another's.")]


def test_renaming_can_be_disabled(rig):
    with pytest.raises(openai.BadRequestError):
        rig.ask(
            rig.client(disable=["renamed_call"]), [user(), calling(call(name="")), result()], BAD_NAME, completion()
        )


def test_a_trimmed_history_gets_a_first_user_turn_after_its_system_message(rig):
    error = refusal("Unexpected role 'assistant' after role 'system'")
    rig.ask(rig.client(), [SYSTEM, assistant("Soon."), user()], error, completion())
    assert [message["role"] for message in rig.sent[-1]] == ["system", "user", "assistant", "user"]


def test_a_first_call_gets_a_user_turn_and_nothing_is_joined(rig):
    error = refusal("Please ensure that function call turn comes immediately after a user turn.")
    rig.ask(rig.client(), history := [calling(), result(), user("One."), user("Two.")], error, completion())
    assert rig.sent[-1][1:] == history


def test_a_passing_400_does_not_get_everybodys_ids_rewritten(rig):
    def history(text):
        return [user(text), *[calling(call("functions.tide:0")), result("functions.tide:0")] * 2]

    rig.ask(client := rig.client(), history("Mine."), NO, completion())
    assert (tidied := rig.sent[-1]) != history("Mine.")
    rig.ask(client, history("Another's."), completion())
    assert rig.sent == [history("Another's.")]
    rig.ask(client, history("Mine."), completion())
    assert rig.sent == [tidied]


@pytest.mark.parametrize(
    "error",
    [
        "'top_p' is not support for vl model now",
        "`top_p` must be greater than or equal to 0.95 or unset when thinking is enabled",
    ],
)
def test_a_parameter_is_dropped_if_the_host_asks_for_that(rig, error):
    rig.ask(rig.client(), None, refusal(error), completion(), top_p=0.5, temperature=1)
    assert bodies(rig) == [{"top_p": 0.5, "temperature": 1}, {"temperature": 1}]


@pytest.mark.parametrize(("kept", "is_restored"), [("The card is", False), ("is 4111.", True)])
def test_reasoning_that_the_caller_cut_short_does_not_come_back_in_another_field(rig, kept, is_restored):
    whole = "The card is 4111."
    rig.ask(client := rig.client(), None, completion(calling(reasoning=whole, reasoning_details=[detail(whole)])))
    rig.ask(client, history := [user(), calling(reasoning=kept), result()], completion())
    assert (whole in json.dumps(rig.sent), rig.sent != [history]) == (is_restored, is_restored)


def respelled(rig, error, schema):
    tools = [{"type": "function", "function": {"name": "tide", "parameters": schema}}]
    rig.ask(rig.client(), None, refusal(f"Invalid schema for function 'tide': {error}"), completion(), tools=tools)
    return json.loads(rig.requests[-1].content)["tools"][0]["function"]["parameters"]


def test_a_property_that_says_it_is_required_stays_required(rig):
    properties = {"port": {"type": "string", "required": True}, "day": {"type": "string", "required": False}}
    assert respelled(rig, "True is not of type 'array'", {"type": "object", "properties": properties}) == {
        "type": "object",
        "properties": {"port": {"type": "string"}, "day": {"type": "string"}},
        "required": ["port"],
    }


@pytest.mark.parametrize("keyword", ["if", "then", "else", "unevaluatedProperties"])
def test_no_reference_is_left_without_its_definition(rig, keyword):
    schema = {"type": "object", keyword: {"$ref": "#/$defs/A"}, "$defs": {"A": {"minProperties": 1}}}
    assert respelled(rig, "$ref is not supported", schema) == {"type": "object", keyword: {"minProperties": 1}}


@pytest.mark.parametrize("options", [{"mode": "observe"}, {"disable": ["restored_reasoning"]}])
def test_the_provider_is_not_blamed_for_reasoning_that_we_held_back(rig, options):
    rig.ask(client := rig.client(**options), None, completion(calling(reasoning_content="Hm.")))
    with pytest.raises(openai.BadRequestError):
        rig.ask(client, [user(), calling(), result()], DEMANDS)
    assert rig.anomalies["rejected_history"] == 1
    assert not rig.counts("otel_reasoning.anomalies", "otel_reasoning.cause").keys() & {"none_sent", "other_model"}
