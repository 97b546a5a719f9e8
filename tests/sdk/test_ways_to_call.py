"""Every way to make a chat completion is repaired both ways, keeps the SDK's types, and makes one span."""

import asyncio
import copy
import inspect
import json

import openai
import pydantic
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage

from tests.support import wire
from tests.support.rig import chat_helpers, httpx, read
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, assistant, completion, stream, text_part, thinking

BLOCKS = [thinking("Hm."), text_part("144")]
WHOLE = completion(assistant(BLOCKS))
STREAMED = stream({"content": [thinking("Hm."), text_part("1")]}, "44")
REQUEST = {"model": "m", "messages": SPLIT_HISTORY}


async def done(value):
    """Lets one test drive a sync or an async client."""
    return await value if inspect.isawaitable(value) else value


async def items(iterable):
    return [item async for item in iterable] if hasattr(iterable, "__aiter__") else list(iterable)


async def within(manager, use):
    if hasattr(manager, "__aenter__"):
        async with manager as value:
            return await done(use(value))
    with manager as value:
        return await done(use(value))


async def answer_of(reply):
    if isinstance(reply, ChatCompletion):
        assert reply._request_id == "r1"
        return reply.choices[0].message.content
    assert type(reply) in (openai.Stream, openai.AsyncStream)
    chunks = await items(reply)
    assert {type(chunk) for chunk in chunks} == {ChatCompletionChunk}
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


async def parsed_answer(raw):
    return await answer_of(await done(raw.parse()))


async def create(client, **request):
    return await answer_of(await done(client.chat.completions.create(**request)))


async def raw(client, **request):
    return await parsed_answer(await done(client.chat.completions.with_raw_response.create(**request)))


async def raw_from_the_root(client, **request):
    return await parsed_answer(await done(client.with_raw_response.chat.completions.create(**request)))


async def streaming(client, **request):
    return await within(client.chat.completions.with_streaming_response.create(**request), parsed_answer)


async def with_options(client, **request):
    return await create(client.with_options(timeout=5).copy(max_retries=1), **request)


async def post(client, **request):
    streams = openai.AsyncStream if isinstance(client, openai.AsyncOpenAI) else openai.Stream
    options = {"cast_to": ChatCompletion, "stream": request["stream"], "stream_cls": streams[ChatCompletionChunk]}
    return await answer_of(await done(client.post("chat/completions", body=request, **options)))


async def generator(client, messages, **request):
    return await create(client, messages=iter(messages), **request)


async def extra_body(client, messages, **request):
    return await create(client, messages=[], extra_body={"messages": messages}, **request)


def as_objects(messages):
    return [ChatCompletionMessage.construct(**each) if each["role"] == "assistant" else each for each in messages]


async def objects(client, messages, **request):
    return await create(client, messages=as_objects(messages), **request)


async def objects_in_extra_body(client, messages, **request):
    return await extra_body(client, tuple(as_objects(messages)), **request)


WAYS = [
    create,
    raw,
    raw_from_the_root,
    streaming,
    with_options,
    post,
    generator,
    extra_body,
    objects,
    objects_in_extra_body,
]


@pytest.mark.parametrize("azure", [False, True], ids=["openai", "azure"])
@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("call", WAYS)
def test_repaired(rig, way, call, streamed, azure):
    sdk = openai.AsyncAzureOpenAI if way == "async" else openai.AzureOpenAI
    client = (
        rig.bare(None, way, sdk, azure_endpoint="https://example.test", api_version="1") if azure else rig.bare(way=way)
    )
    # These are cached, with the methods that they found when they were first touched.
    assert client.with_raw_response.chat.completions
    assert client.chat.completions.with_raw_response
    assert client.chat.completions.with_streaming_response
    rig.reply(STREAMED if streamed else WHOLE)
    request = copy.deepcopy(REQUEST)

    assert asyncio.run(call(rig.wrap(client), **request, stream=streamed)) == "144"
    assert (rig.sent, request) == ([MERGED_HISTORY], REQUEST)
    assert rig.repairs == {
        "merged_reasoning_item": 1,
        "unpacked_array_delta" if streamed else "unpacked_array_content": 1,
    }
    assert [span.attributes["gen_ai.provider.name"] for span in rig.spans] == [
        "azure.ai.openai" if azure else "unknown"
    ]
    assert not rig.anomalies


@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
def test_the_stream_helper_gets_the_whole_answer(rig, way):
    def answer(client):
        rig.reply(STREAMED)
        final = within(chat_helpers(client).stream(**REQUEST), lambda stream: stream.get_final_completion())
        return asyncio.run(final).choices[0].message.content

    assert answer(rig.bare(way=way)) != "144"
    assert (answer(rig.client(way=way)), rig.sent, len(rig.spans)) == ("144", [MERGED_HISTORY], 1)


class Tide(pydantic.BaseModel):
    hour: int


@pytest.mark.parametrize("content", ['<think>Hm.</think>\n{"hour": 6}', [thinking("Hm."), text_part('{"hour": 6}')]])
def test_structured_output_is_parsed_behind_reasoning(rig, way, content):
    helpers = chat_helpers(rig.client(way=way))
    rig.reply(completion(assistant(content)), stream({"content": content}))
    whole = asyncio.run(done(helpers.parse(**REQUEST, response_format=Tide)))
    final = within(helpers.stream(**REQUEST, response_format=Tide), lambda stream: stream.get_final_completion())
    for reply in (whole, asyncio.run(final)):
        assert (reply.choices[0].message.parsed, reply.choices[0].message.reasoning_content) == (Tide(hour=6), "Hm.")


def test_raw_bytes_are_the_providers_own_and_still_counted(rig):
    rig.reply(WHOLE)
    response = rig.client().chat.completions.with_raw_response.create(**REQUEST)
    assert (len(rig.spans), rig.repairs["unpacked_array_content"]) == (1, 1)
    assert response.parse().choices[0].message.content == "144"
    assert (json.loads(response.text), len(rig.spans), rig.repairs["unpacked_array_content"]) == (WHOLE, 1, 1)


def test_raw_lines_are_the_providers_own(rig):
    rig.reply(STREAMED)
    with rig.client().chat.completions.with_streaming_response.create(**REQUEST, stream=True) as response:
        assert "\n".join(response.iter_lines()).encode() + b"\n" == b"".join(wire.events(STREAMED))
        assert len(rig.spans) == 1


def test_post_can_ask_for_a_dict_or_the_http_response(rig):
    client = rig.client()
    rig.reply(WHOLE)
    assert client.post("/chat/completions", body=REQUEST, cast_to=object)["choices"][0]["message"]["content"] == "144"
    assert client.post("/chat/completions", body=REQUEST, cast_to=httpx.Response).json() == WHOLE
    assert (rig.sent, len(rig.spans)) == ([MERGED_HISTORY] * 2, 2)


def test_a_stream_class_with_its_own_reader_still_gets_models(rig):
    class Ids(openai.Stream[ChatCompletionChunk]):
        def __stream__(self):
            return (chunk.id for chunk in super().__stream__())

    rig.reply(STREAMED)
    ids = rig.client().post("/chat/completions", body=REQUEST, cast_to=ChatCompletion, stream=True, stream_cls=Ids)
    assert (list(ids), rig.sent, len(rig.spans)) == (["c1"] * 3, [MERGED_HISTORY], 1)


def test_an_absolute_url_picks_the_provider(rig):
    rig.client().post(f"{wire.DEEPSEEK}/chat/completions?x=1", body=REQUEST, cast_to=object)
    assert rig.spans[0].attributes["gen_ai.provider.name"] == "deepseek"


def test_other_endpoints_pass_untouched(rig):
    client = rig.client()
    rig.reply(WHOLE)
    assert client.post("/completions", body=REQUEST, cast_to=object) == WHOLE
    assert rig.sent == [SPLIT_HISTORY]
    assert client.post("/chat/completions/c1", body=REQUEST, cast_to=object) == WHOLE
    assert client.get("/chat/completions", cast_to=object) == WHOLE
    assert rig.spans == ()


@pytest.mark.parametrize(
    ("reply", "error"),
    [(wire.refusal("No.", 429), openai.RateLimitError), (httpx.ConnectError("No."), openai.APIConnectionError)],
)
def test_the_caller_gets_the_sdks_own_exceptions(rig, way, reply, error):
    rig.reply(reply)
    with pytest.raises(error):
        read(rig.client(way=way), **REQUEST)
    assert len(rig.requests) == 1


def test_a_stream_can_be_left_and_taken_up_again(rig):
    rig.reply(stream("<think>Hm.", "</think>1", "44", usage=wire.USAGE))
    chunks = rig.client().chat.completions.create(**REQUEST, stream=True)
    for _ in chunks:
        break
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "144"
    assert [span.attributes["gen_ai.usage.output_tokens"] for span in rig.spans] == [7]
