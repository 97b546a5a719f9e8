import json

import pytest

from tests.cli.check.files import CAPTURE, found
from tests.support import wire
from tests.support.wire import (
    stream,
)


@pytest.mark.parametrize(
    "capture",
    [
        CAPTURE,
        CAPTURE.replace(b"\n\n", b"\n"),
        CAPTURE.replace(b"data: ", b"event: message\ndata:").replace(b"\n", b"\r\n"),
        CAPTURE.replace(b', "choices"', b',\ndata: "choices"'),
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: keep-alive\n\n" + CAPTURE,
        CAPTURE.decode().encode("utf-16"),
    ],
    ids=range(6),
)
def test_a_captured_stream_is_shown_bare_and_repaired(check, capture):
    status, output, _ = check(capture, "--json")
    (shown,) = json.loads(output)["streams"]
    assert (status, found(output)) == (1, [(None, 0, "unpacked_array_delta")])
    assert shown["bare"]["error"].startswith("TypeError")
    assert shown["bare_helper"] != shown["repaired"]
    assert shown["repaired"] == {
        "choices": [{"content": "144", "reasoning": "Hm.", "tool_calls": [], "finish_reason": "stop"}],
        "error": None,
    }


def test_a_stream_that_fails_or_stops_says_so(check):
    status, output, _ = check(b"".join(wire.events([*stream("So", finish=None), {"error": {"message": "Gone."}}])))
    assert (status, output.count("raises APIError: Gone.")) == (1, 3)
    assert "missing_finish_reason" in check(wire.event(stream("So")[0]))[1]


@pytest.mark.parametrize("keep_alive", [b"data:\n\n", b"data: null\n\n"])
def test_a_keep_alive_that_trips_the_sdk_is_found(check, keep_alive):
    first, *rest = wire.events(stream("1", "44"))
    _, output, _ = check(b"".join([first, keep_alive, *rest]), "--json")
    (shown,) = json.loads(output)["streams"]
    assert found(output) == [(None, None, "normalized_framing")]
    assert [shown[view]["choices"][0]["content"] for view in ("bare", "repaired")] == ["1", "144"]
