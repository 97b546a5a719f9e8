"""The bytes that a client behind the proxy reads, once their framing is mended."""

import json

import pytest

from otel_reasoning.call import Call, Credentials, Request, checked_settings, format_at
from otel_reasoning.call.framing import StreamFraming
from tests.support.wire import GATEWAY, assistant, chunk, completion, event

BODY = json.dumps(completion()).encode()
DONE = b"data: [DONE]\n\n"


def forwarded(rig, body, **options):
    request = Request(format_at("chat/completions"), {"model": "m", "messages": []}, GATEWAY, Credentials)
    framing = StreamFraming(Call(checked_settings(**rig.providers, **options), request), request.format)
    return b"".join(each.raw for each in (*framing.feed(body), *framing.finish()))


@pytest.mark.parametrize(
    "body", [BODY, BODY + b"[DONE]", BODY + b"\n" + DONE, event(completion()), b"data: " + BODY + DONE]
)
def test_a_whole_completion_is_one_chunk_and_one_done(rig, body):
    data, *rest = forwarded(rig, body).split(b"\n\n", 1)
    assert (json.loads(data.removeprefix(b"data: ")), rest) == (chunk(assistant("Done."), "stop"), [DONE])
    assert forwarded(rig, body, mode="observe") == body


def test_a_stream_that_ends_early_gets_no_done(rig):
    body = b": ping\r\n\r\n" + event(chunk({"content": "Do"})) + b'data: {"id'
    assert forwarded(rig, body) == body
