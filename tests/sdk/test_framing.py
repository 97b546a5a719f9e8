"""Replies whose bytes are framed wrongly, read through the SDK beside the bare client."""

import asyncio
import json
from itertools import pairwise

import openai
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.rig import chat_helpers, dumped, httpx
from tests.support.wire import USAGE, added_up, assistant, call, calling, chunk, completion, event, raw, stream, user

JSON = "application/json"
DONE = b"data: [DONE]\n\n"
ASK = {"model": "m", "messages": [user()]}
CHUNKS = stream("Marée ", "haute.")
FIRST, SECOND, LAST = (f"data: {json.dumps(each, ensure_ascii=False)}\n\n".encode() for each in CHUNKS)
STREAM = FIRST + SECOND + LAST + DONE
WHOLE = completion(assistant("Marée haute."))
BODY = json.dumps(WHOLE).encode()
ERROR = b'{"error": {"message": "too long"}}'

HEALTHY = {
    "plain": STREAM,
    "crlf": STREAM.replace(b"\n", b"\r\n"),
    "cr": STREAM.replace(b"\n", b"\r"),
    "comments": b": open\n\n" + FIRST + b": ping\n" + SECOND + b":\n\n\n" + LAST + DONE,
    "ids": STREAM.replace(b"data:", b"id: 1\ndata:"),
    "two data lines": STREAM.replace(b', "model"', b',\ndata: "model"'),
    "no done": FIRST + SECOND + LAST,
    "done with no blank line": STREAM[:-2],
    "a closing copy with no data field": FIRST + SECOND + LAST + BODY + b"\n\n" + DONE,
}
MENDED_STREAMS = {
    "empty data": FIRST + b"data:\n\n" + SECOND + LAST + DONE,
    "null": FIRST + b"data: null\n\n" + SECOND + LAST + DONE,
    "a comment as data": b"data: : keepalive\n\n" + FIRST + b"data: : PROCESSING\n\n" + SECOND + LAST + DONE,
    "a word as data": FIRST + b"data: ping\n\ndata: [KEEP-ALIVE]\n\n" + SECOND + LAST + DONE,
    "a ping with the time": FIRST + b"event: ping\ndata: 2025-04-27 01:35:43\n\n" + SECOND + LAST + DONE,
    "a comment after an id": b"id: 1\n" + FIRST + b": ping\n\n" + SECOND + LAST + DONE,
    "a blank line after an id": b"id: 1\n" + FIRST + b"\n" + SECOND + LAST + DONE,
    "a name alone": b"event: ping\n\n" + STREAM,
    "retry": b"retry: 3000\n\n" + STREAM,
    "bom": b"\xef\xbb\xbf" + STREAM,
    "no last blank line": FIRST + SECOND + LAST[:-1],
    "done on the last line": FIRST + SECOND + LAST[:-2] + DONE,
    "a completion": BODY,
    "a completion and done": BODY + b"\n" + DONE,
    "a completion with blank lines": b"\n\n" + json.dumps(WHOLE, indent=1).replace("\n", "\n\n").encode(),
    "a completion as an event": event(WHOLE) + DONE,
}
MENDED_BODIES = {
    "a stream": STREAM,
    "a stream with keep-alives": b": open\n\ndata:\n\n" + FIRST + b"data: null\n\n" + SECOND + LAST[:-2],
    "a completion as an event": event(WHOLE) + DONE,
    "comments": b": keep-alive\n\n: keep-alive\r\n\r\n" + BODY,
    "a stream with a comment as data": b"data: : keepalive\n\n" + STREAM,
    "done": BODY + b"[DONE]",
    "done as an event": BODY + b"\n\n" + DONE,
}
BROKEN = {
    "not json": FIRST + b"data: pinged out\n\n" + LAST,
    "a comment as data, and more": b"data: : ping\n" + FIRST,
    "not utf-8": FIRST + b'data: {"id": "\xff"}\n\n',
    "cut in an event": FIRST + SECOND[:40],
    "cut in a character": FIRST[: FIRST.index("é".encode()) + 1],
    "an error with no data": FIRST + b"event: error\n\n",
    "an error event": FIRST + b"data: " + ERROR + b"\n\n",
    "a page": b"<html>\n\nBad gateway</html>",
    "nothing": b"",
}
ways = pytest.mark.parametrize("way", ["sync", "async"])
content_types = pytest.mark.parametrize("content_type", [JSON, "text/event-stream"])


def outcome(rig, client, reply, *, stream):
    """All that the caller gets: objects, and then perhaps an error."""
    got = []

    async def read_async():
        result = await client.chat.completions.create(**ASK, stream=stream)
        if stream:
            async for item in result:
                got.append(dumped(item))
        else:
            got.append(dumped(result))

    rig.reply(reply)
    try:
        if isinstance(client, openai.AsyncOpenAI):
            asyncio.run(read_async())
        else:
            result = client.chat.completions.create(**ASK, stream=stream)
            got.extend(map(dumped, result if stream else [result]))
    except (ValueError, openai.APIError, httpx.TransportError) as error:
        got.append(type(error))
    return got


@ways
@pytest.mark.parametrize("name", [*HEALTHY, *BROKEN])
def test_a_stream_that_is_not_mended_is_the_bare_clients(rig, way, name):
    reply = raw({**HEALTHY, **BROKEN}[name])
    got = outcome(rig, rig.client(way=way), reply, stream=True)
    assert got == outcome(rig, rig.bare(way=way), reply, stream=True)
    assert got == CHUNKS or name in BROKEN
    assert (rig.repairs, rig.anomalies["internal_error"]) == ({}, 0)


@content_types
@pytest.mark.parametrize("body", [b"", b"<html>", BODY[:-9], BODY + b"more", FIRST + b"data: pinged out\n\n", DONE])
def test_a_body_that_is_not_mended_is_the_bare_clients(rig, content_type, body):
    reply = raw(body, content_type=content_type)
    assert outcome(rig, rig.client(), reply, stream=False) == outcome(rig, rig.bare(), reply, stream=False)
    assert (rig.repairs, rig.anomalies["internal_error"], len(rig.spans)) == ({}, 0, 1)


@pytest.mark.parametrize("way", ["sync", "async", "helper"])
@pytest.mark.parametrize("name", MENDED_STREAMS)
def test_a_stream_is_mended(rig, way, name):
    objects = rig.ask(rig.client(way=way), None, raw(MENDED_STREAMS[name]), helper=way == "helper")
    assert added_up(objects) == added_up(CHUNKS)
    assert (rig.repairs, rig.anomalies) == ({"normalized_framing": 1}, {})


@ways
@content_types
@pytest.mark.parametrize("name", MENDED_BODIES)
def test_a_body_is_mended(rig, way, content_type, name):
    reply = raw(MENDED_BODIES[name], content_type=content_type)
    assert outcome(rig, rig.client(way=way), reply, stream=False) == [WHOLE]
    assert (rig.repairs, rig.anomalies) == ({"normalized_framing": 1}, {})


@pytest.mark.parametrize(
    ("options", "counted"), [({"mode": "observe"}, 1), ({"disable": ["normalized_framing", "normalized_envelope"]}, 0)]
)
@pytest.mark.parametrize(
    ("body", "streamed"),
    [
        *(pytest.param(body, True, id=name) for name, body in {**MENDED_STREAMS, "error": ERROR}.items()),
        *(pytest.param(body, False, id=f"unstreamed, {name}") for name, body in MENDED_BODIES.items()),
    ],
)
def test_observing_or_disabling_changes_nothing(rig, body, streamed, options, counted):
    reply = raw(body, content_type=JSON)
    bare = outcome(rig, rig.bare(), reply, stream=streamed)
    assert outcome(rig, rig.client(**options), reply, stream=streamed) == bare
    assert rig.repairs["normalized_framing"] == counted


@ways
@pytest.mark.parametrize(
    "error",
    [
        ERROR,
        b"[%b\n]" % ERROR,
        ERROR + b"\n" + DONE,
        b'error: {"message": "too long"}\n\n',
        b'{"object": "error", "message": "too long"}',
    ],
)
def test_a_bare_error_is_raised_after_the_held_text(rig, way, error):
    *chunks, raised = outcome(rig, rig.client(way=way), raw(event(stream("<thi")[0]), error), stream=True)
    assert (added_up(chunks)["content"], raised) == ("<thi", openai.APIError)
    assert (rig.repairs["normalized_framing"], rig.outcomes) == (1, {"failed": 1})


@pytest.mark.parametrize("error", [b'{"detail": "too long"}', b'{"base_resp": {"status_code": 1008}}\n'])
def test_an_error_in_any_envelope_is_raised_if_it_is_the_whole_stream(rig, error):
    assert outcome(rig, rig.client(), raw(error), stream=True) == [openai.APIError]
    assert outcome(rig, rig.client(), raw(error + b"\n\n" + STREAM), stream=True) == CHUNKS


def test_an_event_that_a_lost_connection_left_open_is_not_delivered(rig):
    reply = raw(FIRST, SECOND[:-2], httpx.ReadError("lost"))
    assert outcome(rig, rig.client(), reply, stream=True) == outcome(rig, rig.bare(), reply, stream=True)


def test_a_stream_is_repaired_before_it_is_added_up(rig):
    pieces = [{"tool_calls": [call("a", '{"port":')]}, {"tool_calls": [{"function": {"arguments": '"Brest"}'}}]}]
    chunks = stream("<think>Hm.</th", "ink>", *pieces, finish="tool_calls", usage=USAGE)
    (whole,) = rig.ask(rig.client(), None, chunks, stream=False)
    assert added_up([whole]) == added_up([completion(calling(call("a"), reasoning="Hm."), "tool_calls")])
    assert (whole["usage"], rig.spans[0].attributes["gen_ai.usage.output_tokens"]) == (USAGE, 7)


def test_text_that_is_streamed_in_messages_is_added_up(rig):
    (whole,) = rig.ask(
        rig.client(), None, [completion(assistant("Do"), None), completion(assistant("ne."))], stream=False
    )
    assert added_up([whole]) == added_up([completion()])


@ways
@content_types
def test_an_error_in_a_stream_that_is_added_up_is_raised(rig, way, content_type):
    repaired_history = [user(), assistant(None, reasoning_content="Hm."), assistant("So."), user()]
    with pytest.raises(openai.APIError, match="too long"):
        rig.ask(rig.client(way=way), repaired_history, raw(FIRST, ERROR, content_type=content_type), stream=False)
    assert (len(rig.requests), len(rig.spans), rig.outcomes) == (1, 1, {"failed": 1})
    assert rig.anomalies == {"error_in_success": 1}


def test_the_calls_of_a_completion_reach_the_helper(rig):
    whole = completion(calling(call("a"), call("b")), "tool_calls")
    assert added_up(rig.ask(rig.client(), None, whole, helper=True, stream=True)) == added_up([whole])


def test_parse_reads_a_stream_that_was_added_up(rig):
    class Tide(pydantic.BaseModel):
        port: str

    rig.reply(stream('{"port":', '"Brest"}'))
    parsed = chat_helpers(rig.client()).parse(**ASK, response_format=Tide)
    assert (parsed.choices[0].message.parsed, parsed._request_id) == (Tide(port="Brest"), "r1")


@content_types
@pytest.mark.parametrize("body", [STREAM, BODY + DONE])
def test_raw_responses_parse_the_mended_body_and_keep_the_providers_bytes(rig, content_type, body):
    rig.reply(raw(body, content_type=content_type))
    completions = rig.client().chat.completions
    response = completions.with_raw_response.create(**ASK)
    assert (dumped(response.parse()), response.content) == (WHOLE, body)
    with completions.with_streaming_response.create(**ASK) as response:
        assert (dumped(response.parse()), response.read()) == (WHOLE, body)

    async def main():
        async with rig.client(way="async").chat.completions.with_streaming_response.create(**ASK) as response:
            return dumped(await response.parse()), await response.read()

    assert asyncio.run(main()) == (WHOLE, body)
    assert rig.repairs == {"normalized_framing": 3}


def test_a_raw_responses_json_is_the_providers(rig):
    rig.reply(body := completion(assistant("<think>Hm.</think>Done.")))
    response = rig.client().chat.completions.with_raw_response.create(**ASK)
    assert (response.parse().choices[0].message.content, response.http_response.json()) == ("Done.", body)


def test_a_raw_stream_is_mended_only_if_it_is_parsed(rig):
    rig.reply(raw(body := MENDED_STREAMS["empty data"]))
    create = rig.client().chat.completions.with_streaming_response.create
    with create(**ASK, stream=True) as response:
        assert (b"".join(response.iter_bytes()), rig.repairs) == (body, {})
    with create(**ASK, stream=True) as response:
        assert list(map(dumped, response.parse())) == CHUNKS


def test_a_decoder_of_the_callers_own_stays(rig):
    class Reversing(openai._streaming.SSEDecoder):
        def iter_bytes(self, iterator):
            return super().iter_bytes(piece[::-1] for piece in iterator)

    class Client(openai.OpenAI):
        def _make_sse_decoder(self):
            return Reversing()

    assert rig.ask(rig.wrap(rig.bare(sdk=Client)), None, raw(STREAM[::-1])) == CHUNKS


PARTS = [FIRST, SECOND, LAST, DONE, BODY, ERROR, event(chunk({"content": "<think>"})), SECOND[:-1], b"\n", b"\r\n"]
PARTS += [b"data:\n\n", b"data: null\r\r", b"id: 1\n", b": ping\r\n\r\n", b"\xef\xbb\xbf", b"{\n\n"]


def test_any_cut_of_the_bytes_gives_the_same_result(rig):
    findings = []
    repairing, observing, bare = rig.client(on_finding=findings.append), rig.client(mode="observe"), rig.bare()

    def result(*pieces):
        findings.clear()
        return outcome(rig, repairing, raw(*pieces), stream=True), findings.copy()

    @given(st.lists(st.sampled_from(PARTS), max_size=8).map(b"".join), st.lists(st.integers(0, 600)))
    def check(body, places):
        pieces = [body[start:end] for start, end in pairwise([0, *sorted(places), None])]
        assert result(*pieces) == result(*(bytes([byte]) for byte in body)) == result(body)
        assert outcome(rig, observing, raw(*pieces), stream=True) == outcome(rig, bare, raw(body), stream=True)

    check()
    assert not rig.anomalies["internal_error"]
