"""Each shortcut equals the SDK's own path on the installed version, whether or not that is on the proven list yet."""

import re
import typing

import openai
import pytest
import wrapt
from hypothesis import given
from hypothesis import strategies as st
from openai._utils import PropertyInfo
from openai.resources.chat import completions
from openai.types.chat import (
    ChatCompletionChunk,
    ChatCompletionMessage,
    ChatCompletionMessageParam,
    completion_create_params,
)
from typing_extensions import get_type_hints, is_typeddict

from otel_reasoning.sdk.models import IS_PYDANTIC_2
from otel_reasoning.sdk.shortcuts import self_check
from otel_reasoning.sdk.shortcuts.replies import chunk_builder
from tests.support import strategies, wire
from tests.support.differential import assert_same_bytes, assert_same_chunk, assert_same_completion, needs_pydantic_2
from tests.support.processes import ROOT
from tests.support.rig import read

PROVEN = self_check.PROVEN_VERSIONS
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


@pytest.fixture(autouse=True, scope="module")
def switched_on():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(self_check, "PROVEN_VERSIONS", {openai.__version__})
        yield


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
        ChatCompletionMessage(role="assistant", content="a"),
        {"role": "assistant", "tool_calls": (wire.call(),)},
        {"role": "user", "content": "a", "name": openai.NOT_GIVEN},
        {"role": "user", "content": "a", 1: float("nan")},
    ],
)
def test_a_history_that_is_not_plain_json_is_left_to_the_sdk(message):
    assert_same_bytes({"model": "m", "messages": [message]})


def test_the_sdk_renames_and_formats_no_field_of_a_message_or_a_tool():
    """Generated inputs cannot find a field that they do not know of; the SDK's types can."""
    pending = [
        ChatCompletionMessageParam,
        get_type_hints(completion_create_params.CompletionCreateParamsBase, include_extras=True)["tools"],
    ]
    seen = []
    while pending:
        if (annotation := pending.pop()) not in seen:
            seen.append(annotation)
            pending += (
                get_type_hints(annotation, include_extras=True).values()
                if is_typeddict(annotation)
                else typing.get_args(annotation)
            )
    assert len(seen) > 30
    assert not [each for each in seen if isinstance(each, PropertyInfo) and (each.alias or each.format)]


def test_what_is_kept_between_calls_belongs_to_no_client(rig):
    class Tenant(openai.OpenAI):
        def _prepare_options(self, options):
            options.params["tenant"] = "a"
            return super()._prepare_options(options)

    moved = rig.client()
    for client in (rig.wrap(rig.bare(sdk=Tenant)), moved, moved):
        read(client, model="m", messages=[wire.user()])
    moved.base_url = "http://127.0.0.1:8/v2"
    read(moved, model="m", messages=[wire.user()])
    assert [str(request.url).removeprefix("http://127.0.0.1") for request in rig.requests] == [
        ":9/v1/chat/completions?tenant=a",
        ":9/v1/chat/completions",
        ":9/v1/chat/completions",
        ":8/v2/chat/completions",
    ]


def test_a_subclass_that_overrides_post_sees_every_call(rig):
    seen = []

    class Watching(openai.OpenAI):
        def post(self, path, **arguments):
            seen.append(arguments["body"]["messages"])
            return super().post(path, **arguments)

    for client in (rig.client(), rig.wrap(rig.bare(sdk=Watching))):
        read(client, model="m", messages=[wire.user()])
    assert seen == [[wire.user()]]


def takes_chunk_shortcut(client):
    return chunk_builder(client, ChatCompletionChunk, None).__name__ == "build"


def transformed_messages(rig, monkeypatch):
    module, seen = getattr(completions, "completions", completions), []
    transform = module.maybe_transform
    monkeypatch.setattr("otel_reasoning.sdk.shortcuts.parameters._prepared", {})
    monkeypatch.setattr(
        module, "maybe_transform", lambda body, kind: (seen.extend(body["messages"]), transform(body, kind))[1]
    )
    read(rig.client(), model="m", messages=[wire.user()])
    assert rig.sent == [[wire.user()]]
    return seen


def test_they_are_taken_on_a_proven_version(rig, monkeypatch):
    assert (takes_chunk_shortcut(rig.bare()), transformed_messages(rig, monkeypatch)) == (IS_PYDANTIC_2, [])


def test_they_are_off_on_any_other(rig, monkeypatch):
    monkeypatch.setattr(openai, "__version__", "99.0.0")
    assert not {"_prepare_url", "_process_response_data"} & set(vars(rig.client()))
    assert (takes_chunk_shortcut(rig.bare()), transformed_messages(rig, monkeypatch)) == (False, [wire.user()])


def test_strict_validation_is_left_to_the_sdk(rig):
    assert not takes_chunk_shortcut(rig.bare(_strict_response_validation=True))


def test_an_instrumentor_added_later_sees_the_messages(rig, monkeypatch):
    client, seen = rig.client(), []

    def spy(wrapped, instance, args, kwargs):
        seen.append(kwargs["messages"])
        return wrapped(*args, **kwargs)

    monkeypatch.setattr(completions.Completions, "create", wrapt.FunctionWrapper(completions.Completions.create, spy))
    read(client, model="m", messages=[wire.user()])
    assert seen == [[wire.user()]]


def test_ci_runs_these_tests_on_every_proven_version():
    oldest = re.search(r'"openai>=([\d.]+)"', (ROOT / "pyproject.toml").read_text())[1]
    assert {oldest, *re.findall(r"openai==([\d.]+)", (ROOT / ".ci/matrix").read_text())} >= PROVEN
