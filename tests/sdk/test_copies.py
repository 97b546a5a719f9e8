"""A client pickles and copies as it does bare. A copy is wrapped; a pickle is bare."""

import copy
import copyreg
import pickle
from unittest import mock

import openai
import pytest

from otel_reasoning import unwrap
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY

HTTP = {}
"""The rig's HTTP client, which cannot be pickled, for the subclasses to take up again."""


def settings_of(client):
    return {"api_key": client.api_key, "base_url": str(client.base_url), "max_retries": 0}


def rebuild(kind, settings):
    return kind(**settings, http_client=HTTP["client"])


class ByReduce(openai.OpenAI):
    def __reduce__(self):
        return rebuild, (type(self), settings_of(self))


class BySettings(openai.OpenAI):
    __getstate__ = settings_of

    def __setstate__(self, state):
        self.__init__(**state, http_client=HTTP["client"])


class ByAttributes(openai.OpenAI):
    def __getstate__(self):
        unpicklable = ("_client", "with_raw_response", "with_streaming_response")
        return {name: value for name, value in vars(self).items() if name not in unpicklable}

    def __setstate__(self, state):
        vars(self).update(state, _client=HTTP["client"])


class ByNestedAttributes(ByAttributes):
    def __getstate__(self):
        return 1, {"attributes": super().__getstate__()}

    def __setstate__(self, state):
        super().__setstate__(state[1]["attributes"])


class ByRegistry(ByAttributes):
    """Its `__reduce_ex__` is never asked."""


copyreg.pickle(ByRegistry, lambda client: (object.__new__, (ByRegistry,), client.__getstate__()))


class ByHand(openai.OpenAI):
    def __copy__(self):
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo):
        twin = memo[id(self)] = object.__new__(type(self))
        for name, value in vars(self).items():
            vars(twin)[name] = value if name == "_client" else copy.deepcopy(value, memo)
        return twin


PICKLABLE = [ByReduce, BySettings, ByAttributes, ByNestedAttributes]


@pytest.fixture(params=[False, True], ids=["new", "used"])
def make(request, rig):
    def client_of(kind, prepare):
        client = prepare(rig.bare(sdk=kind))
        HTTP["client"] = client._client
        for _ in range(2 * request.param):
            rig.ask(client)
        return client

    yield client_of
    HTTP.clear()


def key_and_history(rig, client):
    rig.ask(client, SPLIT_HISTORY)
    return rig.requests[0].headers["authorization"], rig.sent[0]


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
@pytest.mark.parametrize("kind", PICKLABLE)
def test_a_picklable_subclass_pickles_bare_and_can_be_wrapped_again(rig, make, kind, protocol):
    client = make(kind, rig.wrap)
    pickled = pickle.dumps(client, protocol)
    assert b"otel_reasoning" not in pickled
    restored = pickle.loads(pickled)
    restored.api_key = "another"
    assert key_and_history(rig, restored) == ("Bearer another", SPLIT_HISTORY)
    assert key_and_history(rig, rig.wrap(restored)) == ("Bearer another", MERGED_HISTORY)
    assert key_and_history(rig, client) == ("Bearer key", MERGED_HISTORY)


def test_one_that_is_pickled_through_copyreg_still_works(rig, make):
    restored = pickle.loads(pickle.dumps(make(ByRegistry, rig.wrap)))
    restored.api_key = "another"
    assert key_and_history(rig, rig.wrap(restored)) == ("Bearer another", MERGED_HISTORY)


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copied_resource_posts_through_its_own_client_though_a_mock_outlived_the_patches(rig, make, copier):
    client = make(ByReduce, rig.wrap)
    with mock.patch.object(client.chat.completions, "_post"):
        unwrap(client)
    twin = copier(client.chat.completions)
    assert twin._post.__self__ is twin._client is not client


def test_its_bound_create_pickles_too(rig, make):
    create = pickle.loads(pickle.dumps(make(ByAttributes, rig.wrap).chat.completions.create))
    assert create(model="m", messages=SPLIT_HISTORY).choices[0].message.content == "Done."


@pytest.mark.parametrize(
    ("kind", "copier"),
    [
        (openai.OpenAI, copy.copy),
        *((kind, copier) for kind in (*PICKLABLE, ByHand) for copier in (copy.copy, copy.deepcopy)),
    ],
)
def test_a_copy_is_wrapped_and_sends_its_own_key(rig, make, kind, copier):
    original = make(kind, rig.wrap)
    twin, bare_twin = copier(original), copier(make(kind, lambda client: client))
    twin.api_key = bare_twin.api_key = "another"
    # These two decide for themselves what a copy shares.
    key = key_and_history(rig, bare_twin)[0] if kind in (ByHand, ByNestedAttributes) else "Bearer another"
    assert [key_and_history(rig, twin) for _ in range(2)] == [(key, MERGED_HISTORY)] * 2
    unwrap(twin)
    assert (key_and_history(rig, original), rig.anomalies) == (("Bearer key", MERGED_HISTORY), {})


@pytest.mark.parametrize("used", [False, True])
def test_every_resource_of_a_shallow_copy_sends_the_copys_key(rig, used):
    def keys(client):
        rig.requests.clear()
        for view in (client, client.with_raw_response):
            view.chat.completions.create(model="m", messages=SPLIT_HISTORY)
            view.models.retrieve("m")
            if hasattr(client, "responses"):
                view.responses.create(model="m", input="When?")
        with client.with_streaming_response.models.retrieve("m"):
            return {request.headers["authorization"] for request in rig.requests}

    original = rig.client()
    if used:
        keys(original)
    twin = copy.copy(original)
    twin.api_key = "another"
    assert (keys(twin), keys(original)) == ({"Bearer another"}, {"Bearer key"})


def test_a_shallow_copy_keeps_what_the_caller_put_on_the_client(rig):
    client, other = rig.client(), rig.bare(api_key="other")
    client.post, client.embeddings, client.models = mock.Mock(return_value="mocked"), mock.Mock(), other.models
    assert client.chat.completions
    twin = copy.copy(client)
    assert (twin.embeddings, twin.models) == (client.embeddings, other.models)
    assert (twin.chat.completions.create(model="m", messages=[]), rig.requests) == ("mocked", [])


def test_a_deep_copy_of_create_belongs_to_the_copied_client(rig, make):
    client = make(ByReduce, rig.wrap)
    twin, create = copy.deepcopy((client, client.chat.completions.create))
    twin.api_key = "another"
    create(model="m", messages=SPLIT_HISTORY)
    assert (rig.requests[-1].headers["authorization"], rig.sent[-1]) == ("Bearer another", MERGED_HISTORY)


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_later_mock_on_the_class_reaches_a_copy_that_was_made_by_hand(rig, copier):
    twin = copier(rig.wrap(rig.bare(sdk=ByHand)))
    with mock.patch.object(ByHand, "request", return_value="mocked"):
        assert twin.post("/models", cast_to=object) == "mocked"


@pytest.mark.parametrize("attempt", [pickle.dumps, copy.deepcopy])
def test_a_plain_client_refuses_as_it_does_bare(rig, attempt):
    def refusal(client):
        with pytest.raises(TypeError) as raised:
            attempt(client)
        return str(raised.value)

    assert refusal(rig.client()) == refusal(rig.bare())
