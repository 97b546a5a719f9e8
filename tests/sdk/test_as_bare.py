"""To a mock, to `inspect` and in its timing, a wrapped client is the bare one. Each scenario runs on both."""

import asyncio
import inspect
import weakref
from unittest import mock

import openai
import pytest
import wrapt
from openai.types.chat import ChatCompletionMessage

from otel_reasoning import unwrap
from tests.support import wire
from tests.support.processes import python
from tests.support.rig import read

REQUEST = {"model": "m", "messages": [wire.user()], "tools": wire.TOOLS}


@pytest.fixture(params=[0, 2], ids=["new", "used"])
def as_bare(request, rig, way):
    """Runs a scenario on a bare and on a wrapped client, and returns what both gave."""

    def run(scenario):
        outcomes = []
        for client in (rig.bare(way=way), rig.client(way=way)):
            for _ in range(request.param):
                read(client, **REQUEST)
            rig.requests.clear()
            outcomes.append((scenario(client), rig.sent))
        assert (outcomes[1], rig.anomalies) == (outcomes[0], {})
        return outcomes[0]

    return run


def stand_in(client):
    return (mock.AsyncMock if isinstance(client, openai.AsyncOpenAI) else mock.Mock)(return_value="mocked")


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (lambda client: client, "post"),
        (type, "post"),
        (lambda client: client, "request"),
        (type, "request"),
        (lambda client: client.chat.completions, "_post"),
        (lambda client: client.chat.completions, "create"),
        (lambda client: type(client.chat.completions), "create"),
    ],
)
def test_a_mock_that_is_set_after_wrap_gets_the_same_calls(as_bare, owner, name):
    def scenario(client):
        with mock.patch.object(owner(client), name, stand_in(client)) as mocked:
            replies = [read(client, **REQUEST) for _ in range(2)]
        bodies = [
            call.args[1].json_data if name == "request" else call.kwargs.get("body", call.kwargs)
            for call in mocked.call_args_list
        ]
        return replies, bodies, read(client, **REQUEST)

    as_bare(scenario)


@pytest.fixture(params=["chat", "responses"])
def resource_of(request, rig):
    if not hasattr(rig.bare(), request.param):
        pytest.skip("this release has no Responses API")
    return lambda client: client.chat.completions if request.param == "chat" else client.responses


@pytest.mark.parametrize("shortcuts", ["on", "off"])
@pytest.mark.parametrize("made_before", [False, True])
def test_create_is_patched_on_the_instance_from_wrap_until_unwrap(
    rig, way, monkeypatch, resource_of, shortcuts, made_before
):
    monkeypatch.setenv("OTEL_REASONING_SHORTCUTS", shortcuts)
    client = rig.bare(way=way)
    if made_before:
        resource_of(client)
    for wrapped in (rig.wrap(client), client.with_options(timeout=1)):
        assert type(resource_of(wrapped)) is type(resource_of(rig.bare(way=way)))
        assert isinstance(vars(resource_of(wrapped))["create"], wrapt.FunctionWrapper)
        assert vars(resource_of(unwrap(wrapped))).keys() == vars(resource_of(rig.bare(way=way))).keys()
        assert type(vars(wrapped)) is dict
    assert "create" not in vars(resource_of(unwrap(rig.client(way=way))))


def test_a_mock_on_the_class_can_be_asserted_on_through_the_instance(rig, resource_of):
    client = rig.client()
    with mock.patch.object(type(resource_of(client)), "create") as mocked:
        assert resource_of(client).create(model="m") is mocked.return_value
        resource_of(client).create.assert_called_once_with(model="m")


def test_a_mock_on_post_stops_the_request(rig, way):
    client = rig.client(way=way)
    client.post = stand_in(client)
    assert (read(client, **REQUEST), rig.requests) == (["mocked"], [])


def test_a_mock_of_a_whole_resource_on_the_class_is_seen(as_bare):
    def scenario(client):
        chat = mock.Mock(**{"completions.create": stand_in(client)})
        with mock.patch.object(type(client), "chat", chat, create=True):
            return read(client, **REQUEST)

    as_bare(scenario)


def test_mock_picks_the_same_kind_of_stand_in(as_bare):
    def scenario(client):
        kinds = []
        for owner, name in ((client, "request"), (client, "copy"), (client.chat.completions, "create")):
            with mock.patch.object(owner, name) as mocked:
                kinds.append(type(mocked).__name__)
        return kinds

    as_bare(scenario)


def test_a_weak_reference_to_a_method_can_be_called(rig):
    client = rig.client()
    rig.ask(client)
    rig.ask(client)
    weakref.WeakMethod(client.chat.completions.create)()(model="m", messages=wire.SPLIT_HISTORY)
    weakref.WeakMethod(client.copy)()().chat.completions.create(model="m", messages=wire.SPLIT_HISTORY)
    assert rig.sent[-2:] == [wire.MERGED_HISTORY] * 2


def test_methods_look_the_same_to_inspect(as_bare):
    tests = (inspect.iscoroutinefunction, inspect.ismethod, inspect.signature, inspect.getdoc)

    def scenario(client):
        assert client.request.__self__ is client
        return [test(method) for test in tests for method in (client.chat.completions.create, client.request)]

    as_bare(scenario)


@pytest.mark.parametrize("arguments", [{"messages": []}, {**REQUEST, "no_such_parameter": 1}])
def test_wrong_arguments_raise_at_the_call(as_bare, arguments):
    def scenario(client):
        with pytest.raises(TypeError) as raised:
            client.chat.completions.create(**arguments)
        return str(raised.value)

    as_bare(scenario)


@pytest.mark.parametrize("way", ["async"])
@pytest.mark.parametrize("late", [wire.assistant("a"), ChatCompletionMessage(role="assistant", content="a")])
def test_the_async_client_reads_its_lists_at_the_await(as_bare, late):
    def scenario(client):
        messages = [wire.user("early")]
        pending = client.chat.completions.create(model="m", messages=messages)
        messages[0]["content"] = "late"
        messages.append(late)
        asyncio.run(pending)
        return inspect.iscoroutine(pending), pending.__qualname__

    assert as_bare(scenario)[1] == [[wire.user("late"), wire.assistant("a")]]


def test_a_mock_that_was_undone_after_wrap_is_mended_by_wrapping_again(rig):
    client = rig.bare()
    with mock.patch.object(client, "request"):
        rig.wrap(client)
    rig.ask(rig.wrap(client), wire.SPLIT_HISTORY)
    assert rig.sent == [wire.MERGED_HISTORY]


def test_a_subclass_that_forbids_new_attributes_is_wrapped(rig):
    class Frozen(openai.OpenAI):
        def __setattr__(self, name, value):
            if "frozen" in vars(self) and name not in vars(self):
                raise AttributeError(name)
            super().__setattr__(name, value)

    client = rig.bare(sdk=Frozen)
    client.frozen = True
    rig.ask(rig.wrap(client), wire.SPLIT_HISTORY)
    assert rig.sent == [wire.MERGED_HISTORY]


def test_wrap_loads_none_of_the_sdks_resources():
    program = """
import sys, openai, otel_reasoning
client = openai.OpenAI(api_key="unused", base_url="http://127.0.0.1:9")
before = set(sys.modules)
otel_reasoning.wrap(client)
print([name for name in set(sys.modules) - before if name.startswith("openai.resources")])
"""
    assert python("-c", program).stdout == "[]\n"
