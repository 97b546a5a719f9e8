"""Anthropic's JavaScript SDK, through the proxy."""

import json
from pathlib import Path

import pytest

from tests.messages.host import (
    delta,
    events_of,
    hosting,
    message_of,
    start,
    stop,
    stream_of,
    text,
    thinking,
    thinking_in,
)
from tests.proxy.peers import scripted_upstream
from tests.support.proxy import proxying

PROGRAM = Path(__file__).with_name("anthropic.mjs").read_text(encoding="utf-8")


def answers(node, url, stream, *questions):
    job = {"baseURL": url.removesuffix("/v1"), "stream": stream, "questions": questions}
    return json.loads(node(PROGRAM, json.dumps(job)))


@pytest.mark.parametrize("stream", [False, True])
def test_a_loop_that_drops_its_thinking_is_never_refused(node, rig, stream):
    with hosting() as host, proxying(host.url, rig) as url:
        got = answers(node, url, stream, "When is high tide?", "And tomorrow?")
    assert [content[-1]["text"] for content in got] == ["At ten past six."] * 2
    assert (host.refusals, len(thinking_in(host.sent[-1]["messages"]))) == ([], 5)


def test_a_faulty_stream_adds_up(node, rig):
    first, end, last = events_of(message_of())
    blocks = [
        start(0, thinking()),
        start(0, thinking("", "")),
        delta(0, thinking="So."),
        delta(0, text="Six."),
        stop(0),
    ]
    with scripted_upstream() as upstream, proxying(f"{upstream.url}/v1", rig) as url:
        upstream.replies = [stream_of(first, *blocks, {**end, "usage": None}, last)]
        assert answers(node, url, True, "When?") == [[thinking(), thinking("So.", ""), text("Six.")]]
