"""Every way to call the Responses API is one call, and gives the bare client's objects if nothing is wrong."""

import asyncio
import gc
import json

import openai
import pydantic
import pytest

from tests.responses.wire import USAGE, call, message, needs_responses, reasoning, response, stream
from tests.support.rig import dumped
from tests.support.wire import raw

pytestmark = needs_responses

ASK = {"model": "m", "input": "When is high tide?"}
# `schema` is a field that the SDK's model knows under another name.
FORMAT = {"format": {"type": "json_schema", "name": "Tide", "schema": {"type": "object"}}}
WHOLE = response(reasoning(blob="b"), message('{"port":"Brest"}'), call(), usage=USAGE, text=FORMAT, unknown={"a": 1})
EVENTS = stream(WHOLE)


class Tide(pydantic.BaseModel):
    port: str


def named(events):
    return [f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in events]


def create(responses):
    return [responses.create(**ASK)]


def parse(responses):
    return [responses.parse(**ASK, text_format=Tide)]


def raw_response(responses):
    return [responses.with_raw_response.create(**ASK).parse()]


def streaming_response(responses):
    with responses.with_streaming_response.create(**ASK) as reply:
        return [reply.parse()]


async def create_async(responses):
    return [await responses.create(**ASK)]


async def parse_async(responses):
    return [await responses.parse(**ASK, text_format=Tide)]


async def streaming_response_async(responses):
    async with responses.with_streaming_response.create(**ASK) as reply:
        return [await reply.parse()]


def loop(responses):
    return list(responses.create(**ASK, stream=True))


def raw_loop(responses):
    return list(responses.with_raw_response.create(**ASK, stream=True).parse())


def helper(responses):
    with responses.stream(**ASK, text_format=Tide) as events:
        return [*events, events.get_final_response()]


async def loop_async(responses):
    return [each async for each in await responses.create(**ASK, stream=True)]


async def helper_async(responses):
    async with responses.stream(**ASK, text_format=Tide) as events:
        return [*[each async for each in events], await events.get_final_response()]


UNSTREAMED = [create, parse, raw_response, streaming_response, create_async, parse_async, streaming_response_async]
STREAMED = [loop, raw_loop, helper, loop_async, helper_async]


def read(rig, way, reply, *, wrapped=True):
    rig.reply(reply)
    is_async = way.__name__.endswith("_async")
    client = rig.bare(way="async" if is_async else "sync")
    result = way((rig.wrap(client) if wrapped else client).responses)
    objects = asyncio.run(result) if is_async else result
    return [(type(each).__name__, dumped(each), getattr(each, "_request_id", None)) for each in objects]


def healthy(way):
    return raw(*named(EVENTS)) if way in STREAMED else WHOLE


@pytest.mark.parametrize("way", UNSTREAMED + STREAMED)
def test_a_healthy_reply_is_the_bare_clients_and_is_traced(rig, way):
    assert read(rig, way, healthy(way)) == read(rig, way, healthy(way), wrapped=False)
    assert [span.attributes["gen_ai.usage.output_tokens"] for span in rig.spans] == [7]
    assert rig.outcomes == {"clean": 1}


@pytest.mark.parametrize("way", UNSTREAMED)
@pytest.mark.parametrize("pieces", [named(EVENTS), [json.dumps(WHOLE).encode(), b"[DONE]"]], ids=["stream", "done"])
def test_a_body_that_is_not_json_is_mended(rig, way, pieces):
    assert read(rig, way, raw(*pieces)) == read(rig, way, WHOLE, wrapped=False)
    assert rig.repairs == {"normalized_framing": 1}


@pytest.mark.parametrize("way", STREAMED)
def test_keep_alives_go(rig, way):
    reply = raw(*(piece + b"event: ping\n\n" for piece in named(EVENTS)))
    assert read(rig, way, reply) == read(rig, way, healthy(way), wrapped=False)
    assert rig.repairs == {"normalized_framing": 1}


@pytest.mark.parametrize("way", STREAMED)
def test_one_event_may_become_several(rig, way):
    broken = [each for each in EVENTS if not (each["type"].endswith(".added") and each["output_index"] == 1)]
    got, wanted = read(rig, way, raw(*named(broken))), read(rig, way, healthy(way), wrapped=False)
    assert [name for name, *_ in got] == [name for name, *_ in wanted]
    assert got[-1][1].get("response", got[-1][1]) == wanted[-1][1].get("response", wanted[-1][1])


@pytest.mark.parametrize("way", [helper, helper_async])
def test_a_whole_response_reaches_the_helper(rig, way):
    assert read(rig, way, WHOLE)[-1] == read(rig, way, healthy(way), wrapped=False)[-1]


@pytest.mark.parametrize("way", STREAMED)
def test_a_bare_error_is_raised(rig, way):
    with pytest.raises(openai.APIError, match="too long"):
        read(rig, way, raw(named(EVENTS)[0], b'{"error": {"message": "too long"}}'))
    assert rig.outcomes == {"failed": 1}


def test_leaving_the_helper_ends_the_call(rig):
    rig.reply(healthy(helper))
    with rig.client().responses.stream(**ASK) as events:
        next(events)
        gc.collect()
        assert rig.spans == ()
    assert rig.outcomes == {"clean": 1}
