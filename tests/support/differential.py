"""Comparing each shortcut with the SDK's own path."""

import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from otel_reasoning.models import IS_PYDANTIC_2
from otel_reasoning.sdk.validation import anatomy, chunk_builder

from .rig import Rig, read

_BARE, _WRAPPED = Rig().bare(), Rig().client()
needs_pydantic_2 = pytest.mark.skipif(not IS_PYDANTIC_2, reason="this shortcut is off with pydantic 1")


def outcome(function):
    try:
        return function()
    except Exception as error:
        return type(error)


def assert_same_chunk(data):
    ours = outcome(lambda: chunk_builder(_WRAPPED, ChatCompletionChunk, None)(data))
    _assert_is_the_sdks(ours, data, ChatCompletionChunk)


def assert_same_completion(data):
    ours = outcome(lambda: _WRAPPED._process_response_data(data=data, cast_to=ChatCompletion, response=None))
    _assert_is_the_sdks(ours, data, ChatCompletion)


def _assert_is_the_sdks(ours, data, model):
    theirs = outcome(lambda: _BARE._process_response_data(data=data, cast_to=model, response=None))
    assert anatomy(ours) == anatomy(theirs)
    if isinstance(ours, model):
        assert ours == theirs
        assert outcome(lambda: ours.model_dump(warnings=False)) == outcome(lambda: theirs.model_dump(warnings=False))


def assert_same_bytes(request, way="sync"):
    def sent(client):
        rig.requests.clear()
        failure = outcome(lambda: read(client, **request) and None)
        return failure, [(each.url, each.headers, each.content) for each in rig.requests]

    rig = Rig()
    assert sent(rig.client(way=way, mode="observe")) == sent(rig.bare(way=way))
