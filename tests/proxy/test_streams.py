"""Streams: what goes out when, and how each way of ending looks from both sides."""

import asyncio
import json
import socket
import threading
import time

import openai
import pytest

from tests.support import wire
from tests.support.rig import eventually, read

from .peers import CUT, DONE, Gate, Reply, ask, chat, chunks_of, connected, read_all, sending, streamed, whole

STREAM = chat(stream=True)
HELD = wire.stream("<thi", finish=None)
ERROR = b'data: {"error": {"message": "Overloaded."}}\n\n'


def text_of(body):
    return wire.added_up(chunks_of(body))["content"]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_healthy_stream_keeps_its_bytes_wherever_it_is_cut(url, upstream, rig, newline, monkeypatch):
    monkeypatch.setattr("otel_reasoning.proxy.events._SLOW_SECONDS", 60)  # The machine may be busy.
    lines = [b": ping", *(b"data:" + json.dumps(each, ensure_ascii=False).encode() for each in wire.stream("潮", "🌊"))]
    body = (newline * 2).join([*lines, b"data: [DONE]", b""])
    upstream.replies = [streamed(*(piece for byte in body for piece in (bytes([byte]), lambda _: time.sleep(0))))]
    assert (ask(url, STREAM).body, rig.outcomes) == (body, {"clean": 1})


def test_only_the_event_that_needs_a_repair_is_written_again(url, upstream):
    events = wire.events(wire.stream("A", {"content": [wire.text_part("B")]}, "C"))
    upstream.replies = [streamed(*events)]
    body = ask(url, STREAM).body
    assert ([event in body for event in events], text_of(body)) == ([True, False, True, True, True], "ABC")


def test_headers_comments_and_events_go_out_as_they_come(url, upstream):
    first, *rest = wire.events(wire.stream("A", "B"))
    gates = Gate(), Gate(), Gate()
    upstream.replies = [streamed(gates[0], b": ping\n\n", gates[1], first, gates[2], *rest)]
    with sending(url, STREAM) as connection:
        response = connection.getresponse()
        for gate, expected in zip(gates, (b": ping\n\n", first, b"".join(rest)), strict=True):
            gate.open()
            assert response.read(len(expected)) == expected


HEARTBEATS = [
    b": ping\n\n",
    b": ping\n",
    b"\n",
    b"\r\n",
    b"event: ping\n\n",
    b"data:\n\n",
    b"data: ping\n\n",
    b"retry: 5\n\n",
    b"id: 2\n\n",
]


@pytest.mark.parametrize("opening", [b"", b"id: 1\n"])
@pytest.mark.parametrize("heartbeat", HEARTBEATS)
def test_each_heartbeat_is_heard_at_once_and_trips_no_sdk(url, upstream, opening, heartbeat):
    first, *rest = wire.events(wire.stream("A", "B"))
    gates = Gate(), Gate(), Gate()
    upstream.replies = [
        streamed(opening + first, gates[0], heartbeat, gates[1], heartbeat, gates[2], b": x\n\n", *rest)
    ]
    with sending(url, STREAM) as connection:
        response = connection.getresponse()
        for gate in gates:
            assert response.read1()
            gate.open()
    with openai.OpenAI(base_url=url, api_key="k") as client:
        chunks = read(client, model="m", messages=[wire.user()], stream=True)
    assert wire.added_up([each.to_dict() for each in chunks])["content"] == "AB"


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("heartbeat", [b" ", b"\t", b": ping"])
def test_so_is_one_with_no_line_end(url, upstream, monkeypatch, has_begun, heartbeat):
    first, *rest = wire.events(wire.stream("A", "B"))
    gates = Gate(), Gate(), Gate()
    start, rest = (first, rest) if has_begun else (b"", [first, *rest])
    start += b" " if heartbeat in b" \t" else b": x\n" + heartbeat
    if heartbeat not in b" \t":  # Only a pause tells it from a line whose end is on its way.
        monkeypatch.setattr("otel_reasoning.proxy.events._SLOW_SECONDS", -1)
    upstream.replies = [streamed(start, gates[0], heartbeat, gates[1], heartbeat, gates[2], b"\n", *rest)]
    with sending(url, STREAM) as connection:
        response, heard = connection.getresponse(), b""
        for gate in gates:
            heard += response.read1()
            gate.open()
        assert text_of(heard + read_all(response).body) == "AB"
    with openai.OpenAI(base_url=url, api_key="k") as client:
        chunks = read(client, model="m", messages=[wire.user()], stream=True)
    assert wire.added_up([each.to_dict() for each in chunks])["content"] == "AB"


def test_a_heartbeat_ahead_of_a_body_that_is_labelled_json_is_heard(url, upstream):
    upstream.replies = [Reply([b"\n", gate := Gate(), json.dumps(wire.completion()).encode()])]
    with sending(url, STREAM) as connection:
        response = connection.getresponse()
        assert response.read1() == b"\n"
        gate.open()
        assert text_of(read_all(response).body) == "Done."


@pytest.mark.parametrize(
    "event",
    [wire.event(wire.chunk({"content": [wire.text_part("Yes")]})), wire.event(wire.completion()), b"data: null\n\n"],
    ids=["changed", "reframed", "swallowed"],
)
def test_what_takes_an_events_place_has_its_id_and_retry(url, upstream, event):
    upstream.replies = [streamed(b"id: a/7\nretry: 50\n" + event, DONE)]
    body = ask(url, STREAM).body
    assert (event in body, body.count(b"id: a/7\n"), body.count(b"retry: 50\n")) == (False, 1, 1)


@pytest.mark.parametrize("data", [b'{"message":  "Overloaded."}', b"Overloaded.", b'{"error":  "Overloaded."}'])
def test_an_event_that_is_named_error_keeps_its_bytes(url, upstream, data):
    upstream.replies = [streamed(error := b"event: error\ndata: %b\n\n" % data)]
    assert ask(url, STREAM).body == error


def test_where_clients_go_by_names_an_event_or_an_error_that_has_none_gets_one(url, upstream):
    ping, error = b'data: {"type": "ping"}\n\n', b'{"error": {"message": "Overloaded."}}'
    upstream.replies = [streamed(ping, ping, error)]
    body = ask(url, STREAM, target="/v1/messages").body
    assert body == (b"event: ping\n" + ping) * 2 + b"event: error\ndata: " + error + b"\n\n"


BODY = json.dumps(wire.completion()).encode()


@pytest.mark.parametrize(
    "body", [BODY, BODY + b"[DONE]", BODY + b"\n" + DONE, wire.event(wire.completion()), b"data: " + BODY + DONE]
)
def test_a_whole_completion_is_one_chunk_and_one_done(url, upstream, body):
    upstream.replies = [whole(body)]
    data, rest = ask(url, STREAM).body.split(b"\n\n", 1)
    assert (chunks_of(data), rest) == ([wire.chunk(wire.assistant("Done."), "stop")], DONE)


def test_a_stream_that_ends_early_gets_no_done(url, upstream):
    upstream.replies = [
        streamed(body := b": ping\r\n\r\n" + wire.event(wire.chunk(wire.assistant("Do"))) + b'data: {"id')
    ]
    assert ask(url, STREAM).body == body


def test_a_last_event_with_no_blank_line_is_still_an_event(url, upstream):
    upstream.replies = [streamed(wire.event(wire.chunk({"content": [wire.text_part("Yes")]}, "stop")).rstrip())]
    body = ask(url, STREAM).body
    assert (text_of(body), body[-2:]) == ("Yes", b"\n\n")


@pytest.mark.parametrize("ending", [DONE, DONE.rstrip(), ERROR, b'data: {"cho'])
def test_held_text_goes_out_before_the_ending_which_is_untouched(url, upstream, ending):
    upstream.replies = [streamed(*HELD, ending)]
    body = ask(url, STREAM).body
    assert (body.endswith(ending), text_of(body.removesuffix(ending))) == (True, "<thi")


def test_an_error_event_fails_the_span(url, upstream, rig):
    upstream.replies = [streamed(ERROR, DONE)]
    assert ask(url, STREAM).body == ERROR + DONE
    assert [span.attributes["error.type"] for span in rig.spans] == ["error_event"]


def test_a_cut_upstream_cuts_the_caller_after_the_held_text(url, upstream, rig):
    upstream.replies = [streamed(*HELD, CUT)]
    response = ask(url, STREAM)
    assert (response.was_cut, text_of(response.body)) == (True, "<thi")
    assert [span.attributes["error.type"] for span in eventually(lambda: rig.spans)] == ["upstream_failed"]


def test_what_came_before_a_cut_is_not_lost_while_the_proxy_is_busy(url, upstream, rig, monkeypatch):
    async def slow_write(*_):
        gate.open()
        await asyncio.sleep(0.2)

    monkeypatch.setattr(rig.memory, "write_async", slow_write)
    turn = wire.stream({"reasoning_content": "Hm."}, {"tool_calls": [wire.call(index=0)]}, finish="tool_calls")
    upstream.replies = [streamed(*turn, gate := Gate(), DONE, CUT)]
    assert ask(url, STREAM).body.endswith(DONE)


def test_an_http_1_0_caller_can_tell_a_cut_too(url, upstream):
    upstream.replies = [streamed(*HELD, CUT)]
    with connected(url) as caller, caller.makefile("rb") as response:
        caller.sendall(b"POST /v1/chat/completions HTTP/1.0\r\nContent-Length: %d\r\n\r\n%s" % (len(STREAM), STREAM))
        with pytest.raises(ConnectionResetError):
            response.read()


@pytest.mark.parametrize("target", ["/v1/chat/completions", "/v1/completions"])
@pytest.mark.parametrize("when", ["before the headers", "in the stream"])
def test_a_caller_that_leaves_cancels_the_upstream_request(url, upstream, rig, when, target):
    closed = threading.Event()
    wait = [lambda connection: connection.recv(1) or closed.set(), CUT]
    upstream.replies = [Reply(wait, None) if when == "before the headers" else streamed(*wire.stream("A")[:1], *wait)]
    with sending(url, STREAM, target=target) as connection:
        eventually(lambda: upstream.requests)
        if when == "in the stream":
            with connection.getresponse() as response:
                response.readline()
    assert closed.wait(20)
    if "chat" in target:
        assert ["error.type" in span.attributes for span in eventually(lambda: rig.spans)] == [False]


def test_a_slow_reader_holds_the_upstream_back(url, upstream):
    event, total, written = wire.event(wire.chunk({"reasoning": "x" * 2**16})), 600, []

    def pieces():
        yield lambda connection: connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**16)
        for number in range(total):
            written.append(number)
            yield event

    def has_stalled():
        before = len(written)
        time.sleep(0.2)
        return before and before == len(written)

    upstream.replies = [streamed()._replace(pieces=pieces())]
    with sending(url, STREAM) as connection:
        eventually(has_stalled)
        assert len(written) < total
        assert read_all(connection.getresponse()).body.count(b"data: ") == total


def test_an_oversized_event_passes_unrepaired_and_is_counted(url, upstream, rig):
    huge = wire.event(wire.chunk({"content": [wire.text_part("x" * 2**24)]}))
    upstream.replies = [streamed(huge, *wire.stream({"content": [wire.text_part("Yes")]}), DONE)]
    body = ask(url, STREAM).body
    assert (body.startswith(huge), text_of(body[len(huge) :]), rig.anomalies) == (True, "Yes", {"exceeded_limit": 1})


def test_an_event_that_is_not_json_passes_and_is_counted(url, upstream, rig):
    events = [b"data: \xff{\n\n", *wire.events(wire.stream("Yes"))]
    upstream.replies = [streamed(*events)]
    assert (ask(url, STREAM).body, rig.anomalies) == (b"".join(events), {"unknown_content": 1})
