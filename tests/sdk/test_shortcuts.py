"""Each shortcut equals the SDK's own path on the installed version, on far more inputs than its self-check tries."""

from datetime import date
from http import HTTPStatus
from types import MappingProxyType

import openai
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.chat import ChatCompletionMessage, ChatCompletionMessageToolCall

from otel_reasoning.sdk.validation import anatomy
from tests.support import strategies, wire
from tests.support.differential import assert_same_bytes, assert_same_chunk, assert_same_completion, needs_pydantic_2
from tests.support.rig import read

LOGPROBS = {"content": [{"token": "a", "logprob": 0, "bytes": [97], "top_logprobs": [], "more": 1}], "refusal": None}
CHUNKS = [
    wire.chunk({"role": "assistant", "content": None, "reasoning_content": "a"}, provider="p", system_fingerprint="f"),
    wire.chunk(
        {"tool_calls": [wire.call(index=0, extra_content={"a": 1})]}, "tool_calls", usage={**wire.USAGE, "cost": 1}
    ),
    wire.chunk(
        choices=[{"index": 0, "delta": {"function_call": {"name": "f", "x": 1}}, "logprobs": LOGPROBS, "seed": 1}]
    ),
    wire.chunk({"_fields_set": None, "_private": 1, "model_fields": 2, "cls": 3}, service_tier="default"),
]
COMPLETIONS = [
    wire.completion(
        wire.assistant("a", reasoning_content="b", annotations=[]), usage={**wire.USAGE, "cost": 1}, provider="p"
    ),
    wire.completion(
        wire.calling(wire.call(index=0), {"id": "c", "type": "custom", "custom": {"name": "n", "input": "i"}}),
        "tool_calls",
    ),
    wire.completion(
        choices=[{"index": 0, "message": wire.assistant(), "finish_reason": "length", "logprobs": LOGPROBS, "seed": 1}]
    ),
    wire.completion(wire.assistant(_fields_set=None, _private=1, cls=3), service_tier="default"),
]
scalar_parameters = st.dictionaries(
    st.sampled_from(["temperature", "seed", "user", "stream", "timeout", "no_such_parameter"]),
    st.sampled_from([None, False, 0, 0.0, -0.0, True, 1, 1.0, "1"]),
    max_size=2,
)
other_parameters = st.sampled_from([{"extra_body": {"a": 1}}, {"extra_headers": {"a": "b"}}, {"stop": ["a"]}])


@needs_pydantic_2
@given(
    st.sampled_from(CHUNKS).flatmap(lambda chunk: st.just(chunk) | strategies.mutated(chunk)) | strategies.json_values
)
def test_chunks_are_the_sdks_own(data):
    assert_same_chunk(data)


@needs_pydantic_2
@given(
    st.sampled_from(COMPLETIONS).flatmap(lambda whole: st.just(whole) | strategies.mutated(whole))
    | strategies.json_values
)
def test_completions_are_the_sdks_own(data):
    assert_same_completion(data)


@given(
    strategies.histories
    | strategies.mutated([wire.user([wire.text_part("a")]), strategies.BUSY_MESSAGE, wire.result()]),
    st.just(wire.TOOLS) | strategies.mutated(wire.TOOLS),
    scalar_parameters | other_parameters,
    st.sampled_from(["sync", "async"]),
)
def test_the_bytes_on_the_wire_are_the_sdks_own(messages, tools, parameters, way):
    assert_same_bytes({**parameters, "model": "m", "tools": tools, "messages": messages}, way)


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "tool_calls": (wire.call(),)},
        {"role": "user", "content": "a", "name": openai.NOT_GIVEN},
        {"role": "user", "content": "a", 1: float("nan")},
    ],
)
def test_a_message_that_is_not_plain_json_is_left_to_the_sdk(message):
    assert_same_bytes({"model": "m", "messages": [wire.user(), message, wire.user("And?")]})


class Excluding(ChatCompletionMessage):
    __api_exclude__ = frozenset({"refusal"})


class Theirs(pydantic.BaseModel):
    role: str = pydantic.Field(alias="who")


CALL = ChatCompletionMessageToolCall.construct(**wire.call())


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
@pytest.mark.parametrize(
    "message",
    [
        ChatCompletionMessage.construct(**wire.calling(wire.call()), reasoning_content="a"),
        ChatCompletionMessage.construct(role="assistant", content=[wire.text_part("a")]),
        ChatCompletionMessage.construct(role="assistant", day=date(2026, 1, 1), parts=("a",), number=float("nan")),
        ChatCompletionMessage.construct(role="assistant", name=openai.NOT_GIVEN),
        Excluding(role="assistant", refusal="a"),
        Theirs(who="user"),
        {"role": "assistant", "tool_calls": [CALL, wire.call()]},
        {"role": "assistant", "undeclared": [CALL]},
        [CALL],
    ],
)
def test_models_in_a_history_are_sent_as_the_sdk_sends_them(message, way):
    assert_same_bytes({"model": "m", "messages": [wire.user(), message, wire.user("And?")]}, way)


def test_a_model_that_cannot_be_dumped_is_the_callers_error_and_not_ours(rig, way):
    history = [wire.user(), ChatCompletionMessage.construct(role="assistant", content="a", odd=object())]
    errors = []
    for client in (rig.bare(way=way), rig.client(way=way)):
        with pytest.raises(Exception, match=r"(?i)serializ") as raised:
            read(client, model="m", messages=history)
        errors.append(repr(raised.value))
    assert (errors[1], rig.anomalies) == (errors[0], {})


class Unset(openai.NotGiven):
    pass


@given(
    st.dictionaries(
        st.sampled_from(["response_format", "stop", "metadata", "tool_choice", "prediction", "user", "extra_body"]),
        strategies.json_values
        | st.sampled_from([openai.NOT_GIVEN, Unset(), ("a",), ["a", HTTPStatus.OK], {"a": openai.NOT_GIVEN}]),
    ),
    st.sampled_from(["sync", "async"]),
)
def test_so_is_any_other_parameter(parameters, way):
    assert_same_bytes({"model": "m", "messages": [wire.user()], **parameters}, way)


def test_a_missing_argument_gets_the_sdks_own_error(rig, way):
    def error_from(client):
        rig.ask(client)
        with pytest.raises(TypeError) as caught:
            read(client, model="m")
        return str(caught.value)

    assert error_from(rig.client(way=way)) == error_from(rig.bare(way=way))


@pytest.mark.parametrize("per_call", [False, True])
def test_a_history_that_is_sent_as_a_form_is_the_same(rig, per_call):
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    settings, arguments = ({}, {"extra_headers": headers}) if per_call else ({"default_headers": headers}, {})
    for client in (rig.bare(**settings), rig.wrap(rig.bare(**settings))):
        read(client, model="m", messages=[wire.user()], **arguments)
    theirs, ours = (request.content for request in rig.requests)
    assert ours == theirs
    assert ours.startswith(b"--b")


@given(st.dictionaries(st.sampled_from(["model", "top_k", "messages", "tools"]), strategies.json_values))
def test_the_callers_extra_body_wins_and_is_not_changed(extra):
    before = repr(extra)
    assert_same_bytes({"model": "m", "messages": [wire.user()], "tools": wire.TOOLS, "extra_body": extra})
    assert repr(extra) == before


@pytest.mark.parametrize(
    "extra", [{"tools": openai.Omit()}, {"messages": openai.NOT_GIVEN}, MappingProxyType({"a": 1})]
)
def test_so_does_an_odd_one(extra):
    assert_same_bytes({"model": "m", "messages": [wire.user()], "tools": wire.TOOLS, "extra_body": extra})


@pytest.mark.parametrize("sequence", [iter, tuple])
def test_a_history_or_a_part_that_is_no_list_is_read_once(rig, way, sequence):
    client, parts = rig.client(way=way), [wire.text_part("a")]
    read(client, model="m", messages=sequence([wire.user(parts)]))
    read(client, model="m", messages=[wire.user(sequence(parts))])
    assert rig.sent == [[wire.user(parts)]] * 2


def test_an_edit_during_the_call_does_not_reach_its_retry(rig):
    history = [wire.user([wire.text_part("a")])]
    client = rig.wrap(rig.bare(max_retries=1))
    client._client.event_hooks["response"].append(lambda _: history[0]["content"][0].update(text="b"))
    client._calculate_retry_timeout = lambda *_, **__: 0
    rig.ask(client, history, {"status": 500, "body": {}}, wire.completion())
    assert rig.sent == [[wire.user([wire.text_part("a")])]] * 2


@pytest.mark.parametrize(
    "value",
    [1e-5, float("nan"), "\ud83d", 10**30, b"a", {1: "a"}, {"a"}, date(2026, 1, 1), HTTPStatus.OK, openai.NOT_GIVEN],
    ids=repr,
)
def test_an_odd_value_in_the_history_or_beside_it_is_encoded_by_the_sdk(value):
    history = [wire.user()]
    for extra in ({"messages": [*history, wire.user(value)]}, {"other": value}):
        assert_same_bytes({"model": "m", "messages": history, "extra_body": extra})
    assert_same_bytes({"model": "m", "messages": [wire.user(value)]})


@pytest.mark.parametrize("extra", [None, {"a": 1}])
def test_what_lies_below_request_sees_the_options_of_a_bare_client(rig, extra):
    seen = []

    class Watching(openai.OpenAI):
        def request(self, cast_to, options, **arguments):
            seen.append(anatomy([options.json_data, options.extra_json]))
            return super().request(cast_to, options, **arguments)

    for client in (rig.bare(sdk=Watching), rig.wrap(rig.bare(sdk=Watching))):
        read(client, model="m", messages=[wire.user()], tools=wire.TOOLS, extra_body=extra)
    assert seen[1] == seen[0]


def test_a_subclass_that_overrides_post_sees_every_call(rig):
    seen = []

    class Watching(openai.OpenAI):
        def post(self, path, **arguments):
            seen.append(arguments["body"]["messages"])
            return super().post(path, **arguments)

    for client in (rig.client(), rig.wrap(rig.bare(sdk=Watching))):
        read(client, model="m", messages=[wire.user()])
    assert seen == [[wire.user()]]
