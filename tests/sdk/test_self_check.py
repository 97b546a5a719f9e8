"""When the shortcuts are taken: after a self-check, on the SDK's own methods, unless the variable says otherwise."""

import logging
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated
from unittest import mock

import openai
import pytest
import wrapt
from openai import _base_client
from openai._utils import PropertyInfo, _transform
from openai.resources.chat.completions import Completions
from openai.types.chat import ChatCompletionMessage, ChatCompletionMessageToolCall, ChatCompletionUserMessageParam

from otel_reasoning.models import IS_PYDANTIC_2
from otel_reasoning.sdk import internals
from tests.support import wire
from tests.support.differential import needs_pydantic_2
from tests.support.rig import read

RESOURCE = sys.modules[Completions.__module__]
REQUEST = {"model": "m", "messages": [wire.user()]}
ALL = {"parameters", *(("completions", "chunks") if IS_PYDANTIC_2 else ())}


@pytest.fixture(autouse=True)
def unchecked(monkeypatch):
    monkeypatch.setattr(internals, "_verdicts", {})


def taken(rig, client, request=REQUEST):
    """The shortcuts that a client takes on its next calls, told by the work that the SDK is spared."""
    left, way = set(), "async" if isinstance(client, openai.AsyncOpenAI) else "sync"

    def watch(frame, event, _):
        name, arguments = frame.f_code.co_name, frame.f_locals
        if event != "call" or not frame.f_globals["__name__"].startswith("openai."):
            return
        if name.endswith("transform_typeddict") and arguments["data"].get("role") == "user":
            left.add("parameters")
        elif name == "_process_response_data":
            left.add("chunks" if "delta" in arguments["data"]["choices"][0] else "completions")

    # Another client has the self-checks run first.
    for caller, profiler in ((rig.client(way=way), None), (client, watch)):
        rig.reply(wire.completion(), wire.stream("Done."))
        sys.setprofile(profiler)
        try:
            read(caller, **request)
            read(caller, **request, stream=True)
        finally:
            sys.setprofile(None)
    return {"parameters", "completions", "chunks"} - left


def test_all_pass_on_the_installed_release_and_send_nothing(rig, way):
    assert taken(rig, rig.bare(way=way)) == set()
    assert taken(rig, rig.client(way=way)) == ALL
    assert (len(rig.spans), rig.anomalies) == (6, {})


def test_the_sdks_own_objects_in_a_history_cost_no_shortcut(rig, way):
    call = ChatCompletionMessageToolCall.construct(**wire.call())
    turns = [ChatCompletionMessage(role="assistant", content="a"), wire.user(), wire.calling(call), wire.result()]
    assert taken(rig, rig.client(way=way), {"model": "m", "messages": [wire.user(), *turns]}) == ALL


def test_the_variable_turns_all_off_for_copies_too(rig, monkeypatch):
    client = rig.client()
    assert taken(rig, client) == ALL
    monkeypatch.setenv("OTEL_REASONING_SHORTCUTS", " Off ")
    assert taken(rig, rig.wrap(client)) == taken(rig, client.copy()) == set()
    rig.ask(client, wire.SPLIT_HISTORY)
    assert rig.sent == [wire.MERGED_HISTORY]


def test_a_bad_value_of_the_variable_fails_at_wrap(rig, monkeypatch):
    monkeypatch.setenv("OTEL_REASONING_SHORTCUTS", "no")
    client = rig.bare()
    before = dict(vars(client))
    with pytest.raises(ValueError, match=r"'no' in OTEL_REASONING_SHORTCUTS.*on, off"):
        rig.wrap(client)
    assert vars(client) == before


@pytest.mark.skipif(not hasattr(_transform, "is_given"), reason="this release has no such step to change")
def test_a_transform_that_changes_messages_turns_its_shortcut_off(rig, monkeypatch, caplog):
    monkeypatch.setattr(_transform, "is_given", lambda value, was=_transform.is_given: value is not None and was(value))
    client = rig.client()
    with caplog.at_level(logging.INFO):
        assert taken(rig, client) == ALL - {"parameters"}
    assert caplog.text.count("The shortcut for messages is off") == 1
    rig.ask(client, [{**wire.user(), "name": None}])
    assert (rig.sent, rig.anomalies) == ([[wire.user()]], {})


def test_a_renamed_field_that_no_probe_has_turns_it_off_too(rig, monkeypatch):
    renamed = Annotated[str, PropertyInfo(alias="async")]
    monkeypatch.setitem(ChatCompletionUserMessageParam.__annotations__, "async_", renamed)
    assert taken(rig, rig.client()) == ALL - {"parameters"}


@needs_pydantic_2
def test_models_that_are_built_otherwise_turn_their_shortcut_off(rig, monkeypatch):
    def stamping(*, construct=_base_client.construct_type, **arguments):
        model = construct(**arguments)
        model.stamp = 1
        return model

    monkeypatch.setattr(_base_client, "construct_type", stamping)
    client = rig.client()
    assert [read(client, **REQUEST)[0].stamp for _ in range(2)] == [1, 1]
    assert "completions" not in taken(rig, client)


def test_strict_validation_is_left_to_the_sdk(rig):
    assert taken(rig, rig.wrap(rig.bare(_strict_response_validation=True))) == ALL - {"completions", "chunks"}


@pytest.mark.parametrize("on_the_class", [False, True])
@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(("method", "calls"), [("_process_response_data", 2), ("post", 1)])
def test_a_spy_sees_each_real_call_and_no_probe(rig, method, calls, warm, on_the_class):
    def seen(client):
        if warm:
            rig.ask(client, None, wire.stream("Done."))
        owner = openai.OpenAI if on_the_class else client
        with mock.patch.object(owner, method, autospec=True, side_effect=getattr(owner, method)) as spy:
            rig.ask(client, None, wire.stream("Done."))
        return spy.call_count

    # A warm client's resources are already bound to the real `post`.
    assert seen(rig.client()) == seen(rig.bare()) == (0 if warm and method == "post" else calls)


def test_an_instrumentor_added_later_sees_the_messages(rig, monkeypatch):
    client, seen = rig.client(), []
    assert "parameters" in taken(rig, client)

    def spy(wrapped, instance, args, kwargs):
        seen.append(kwargs["messages"])
        return wrapped(*args, **kwargs)

    monkeypatch.setattr(Completions, "create", wrapt.FunctionWrapper(Completions.create, spy))
    read(client, **REQUEST)
    assert seen == [[wire.user()]]


def test_threads_may_all_come_first(rig):
    client = rig.client()
    read(rig.bare(), **REQUEST)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: read(client, **REQUEST)[0].choices[0].message.content, range(32)))
    assert (set(replies), rig.anomalies, taken(rig, client)) == ({"Done."}, {}, ALL)


def test_a_fault_in_a_shortcut_is_counted_and_the_sdk_does_the_work(rig, way, monkeypatch):
    client = rig.client(way=way)
    taken(rig, client)
    monkeypatch.setattr("otel_reasoning.sdk.handover._transformed", None)
    rig.ask(client, wire.SPLIT_HISTORY)
    assert (rig.sent, rig.anomalies) == ([wire.MERGED_HISTORY], {"internal_error": 1})


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (RESOURCE, "maybe_transform"),
        (_transform, "transform"),
        (_transform, "_transform_typeddict"),
        (_base_client.FinalRequestOptions, "construct"),
    ],
)
def test_a_patch_inside_the_sdk_sees_the_history_for_as_long_as_it_is_there(rig, owner, name, warm):
    client = rig.client()
    if warm:
        assert taken(rig, client) == ALL
    with mock.patch.object(owner, name, side_effect=getattr(owner, name)) as spy:
        read(client, **REQUEST)
    args, kwargs = spy.call_args_list[0]
    assert ((args[0] if args else kwargs["json_data"])["messages"], taken(rig, client)) == ([wire.user()], ALL)


@pytest.mark.skipif(not hasattr(_base_client, "openapi_dumps"), reason="this release leaves the encoding to httpx")
def test_a_patch_of_the_encoder_sees_a_long_history(rig):
    encode = _base_client.openapi_dumps
    with mock.patch.object(_base_client, "openapi_dumps", lambda body: encode(body).replace(b"4111", b"****")):
        rig.ask(rig.client(), [wire.user("4111"), wire.assistant("a")] * 50)
    assert rig.sent == [[wire.user("****"), wire.assistant("a")] * 50]


def test_a_time_limit_during_a_check_reaches_the_caller_and_decides_nothing(rig, monkeypatch):
    def time_is_up(number, frame):
        raise TimeoutError

    client = rig.client()
    earlier = signal.signal(signal.SIGUSR1, time_is_up)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(_transform, "strip_annotated_type", lambda *_, **__: signal.raise_signal(signal.SIGUSR1))
            with pytest.raises(TimeoutError):
                read(client, **REQUEST)
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert (taken(rig, client), rig.anomalies) == (ALL, {})
