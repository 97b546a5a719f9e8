"""Past a limit, a body passes unrepaired or is refused at once, and is counted."""

import gzip
import json
import threading

import pytest

from otel_reasoning.call import Call
from tests.support import wire
from tests.support.proxy import proxying
from tests.support.rig import eventually

from .peers import CUT, DONE, PATIENCE, SSE, Gate, Reply, ask, chat, error_code, read_all, sending, streamed, whole

MIB = 1024 * 1024
GZIP = ("Content-Encoding", "gzip")
PARTS = wire.assistant([wire.text_part("Yes")])


@pytest.fixture
def small_budget(monkeypatch):
    monkeypatch.setattr("otel_reasoning.proxy.limits.MAX_HELD_BYTES", MIB)


def history_with(text, **fields):
    return chat([*wire.SPLIT_HISTORY, wire.user(text)], **fields)


def was_repaired(seen):
    return seen.json["messages"][:-1] == wire.MERGED_HISTORY


def counted(rig):
    return eventually(lambda: rig.anomalies) == {"exceeded_limit": 1}


def test_a_request_that_inflates_too_far_goes_on_as_it_came(url, upstream, rig):
    assert ask(url, body := gzip.compress(history_with("x" * 9 * MIB)), [GZIP]).status == 200
    assert (upstream.requests[0].body, upstream.requests[0].headers["content-encoding"]) == (body, "gzip")
    assert counted(rig)


def test_a_request_that_inflates_past_the_size_limit_is_refused(url, upstream, rig):
    assert error_code(ask(url, gzip.compress(b" " * 129 * MIB, 1), [GZIP])) == (413, "request_too_large")
    assert counted(rig)
    assert (upstream.requests, rig.spans[0].attributes["error.type"]) == ([], "request_too_large")


def test_a_repetitive_text_that_fits_a_models_context_may_inflate_further(url, upstream):
    ask(url, gzip.compress(history_with("x" * 7 * MIB)), [GZIP])
    assert was_repaired(upstream.requests[0])


@pytest.mark.parametrize("compress", [False, True])
def test_a_request_with_too_many_values_goes_on_as_it_came(url, upstream, rig, compress):
    body = history_with('\\"\\', extra=[0] * 250_000)
    body = gzip.compress(body) if compress else body
    assert ask(url, body, [GZIP] * compress).status == 200
    assert [(seen.body, seen.headers["content-encoding"]) for seen in upstream.requests] == [
        (body, "gzip" if compress else None)
    ]
    assert counted(rig)


@pytest.mark.parametrize(("length", "is_repaired"), [(50_000, True), (50_001, False)])
def test_a_history_with_too_many_messages_goes_on_as_it_came(url, upstream, rig, length, is_repaired):
    ask(url, body := chat([wire.user()] * (length - len(wire.SPLIT_HISTORY)) + wire.SPLIT_HISTORY))
    assert (upstream.requests[0].body != body) == is_repaired
    assert is_repaired or counted(rig)


@pytest.mark.parametrize("large", ["reply", "event"])
def test_others_are_served_while_a_large_body_is_repaired(upstream, rig, large):
    """`on_finding` runs in the midst of the repair, and holds it up until the other call is answered."""
    began, gate = threading.Event(), Gate()
    message = wire.assistant([wire.text_part("x" * 2 * MIB)])
    reply = whole(wire.completion(message)) if large == "reply" else streamed(wire.chunk(message, "stop"), DONE)
    upstream.replies = [reply, whole(wire.completion())]
    with (
        proxying(upstream.url, rig, on_finding=lambda _: began.set() or gate(None)) as url,
        sending(url, chat(stream=large == "event")) as first,
    ):
        assert began.wait(PATIENCE)
        assert ask(url, chat()).status == 200
        gate.open()
        assert b'"content":"xxx' in read_all(first.getresponse()).body


def test_and_while_a_large_request_is(upstream, rig, monkeypatch):
    began, gate, start = threading.Event(), Gate(), Call.start

    def held_up(call, more):
        if not began.is_set():
            began.set()
            gate(None)
        return start(call, more)

    monkeypatch.setattr(Call, "start", held_up)
    with proxying(upstream.url, rig) as url:
        with sending(url, history_with("x" * 2 * MIB)):
            assert began.wait(PATIENCE)
        assert ask(url, chat()).status == 200
        assert len(rig.spans) <= 1  # The caller has left, but its call ends only once the thread has done.
        gate.open()
        eventually(lambda: len(rig.spans) == 2)
    assert rig.anomalies == {}


@pytest.mark.parametrize("shift", range(3))
def test_commas_and_brackets_in_a_text_are_no_values(url, upstream, shift):
    ask(url, history_with("x" * shift + '",' * 400_000 + "\\" + "[{" * 300_000))
    assert was_repaired(upstream.requests[0])


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("way", ["plain", "chunked", "gzip"])
def test_while_the_budget_is_taken_only_small_calls_are_repaired(url, upstream, rig, way):
    upstream.replies = [Reply([gate := Gate(), json.dumps(wire.completion()).encode()]), whole(wire.completion())]
    large = history_with("x" * MIB)
    sent = gzip.compress(large) if way == "gzip" else large
    headers = {"plain": [], "chunked": [("Transfer-Encoding", "chunked")], "gzip": [GZIP]}[way]
    with sending(url, large) as first:
        eventually(lambda: upstream.requests)
        assert ask(url, iter([sent]) if way == "chunked" else sent, headers).status == 200
        ask(url, history_with("x" * 100_000))
        gate.open()
        read_all(first.getresponse())
    ask(url, large)
    passed = upstream.requests.pop(1)
    assert (passed.body, list(map(was_repaired, upstream.requests)), counted(rig)) == (sent, [True] * 3, True)


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("emoji", ["🌊".encode(), b"\\ud83c\\udf0a"])
def test_a_body_with_an_emoji_counts_double(url, upstream, emoji):
    ask(url, history_with("x" * MIB + "EMOJI").replace(b"EMOJI", emoji))
    assert not was_repaired(upstream.requests[0])


@pytest.mark.usefixtures("small_budget")
def test_a_stream_gives_back_its_requests_share_once_it_has_output(url, upstream):
    first, *rest = wire.events(wire.stream("A", "B"))
    upstream.replies = [streamed(first, gate := Gate(), *rest), whole(wire.completion())]
    with sending(url, history_with("x" * MIB, stream=True)) as connection:
        response = connection.getresponse()
        response.readline()
        ask(url, history_with("x" * MIB))
        gate.open()
    assert was_repaired(upstream.requests[1])


@pytest.mark.usefixtures("small_budget")
def test_a_caller_that_leaves_gives_back_its_share(url, upstream):
    with sending(url, None, [("Content-Length", MIB)]) as connection:
        connection.send(b" " * 1000)
        eventually(lambda: ask(url, history_with("x" * MIB)) and not was_repaired(upstream.requests[-1]))
    eventually(lambda: ask(url, history_with("x" * MIB)) and was_repaired(upstream.requests[-1]))


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("form", ["body", "error", "event"])
def test_a_reply_that_the_budget_has_no_room_for_passes_whole(url, upstream, rig, form, compress):
    large = {"padding": "x" * 2 * MIB}
    body = json.dumps({**wire.completion(PARTS), **large}).encode()
    if form == "event":
        body = wire.event({**wire.chunk(PARTS), **large}) + wire.event(wire.chunk(wire.assistant("."), "stop")) + DONE
    status = 400 if form == "error" else 200
    upstream.replies = [Reply([gzip.compress(body) if compress else body], status, (SSE, *[GZIP] * compress))]
    response = ask(url, chat(stream=form == "event"))
    assert (response.status, response.body == body, counted(rig)) == (status, True, True)


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_with_too_many_values_is_not_parsed(url, upstream, rig, stream):
    body = json.dumps(wire.chunk(PARTS) if stream else wire.completion(PARTS)).encode()
    body = body[:-1] + b',"extra":[' + b"0," * 2_500_000 + b"0]}"
    if stream:
        body = b"data: " + body + b"\n\n" + wire.event(wire.chunk(wire.assistant("."), "stop"))
    upstream.replies = [Reply([body], 200, (SSE,))]
    assert (ask(url, chat(stream=stream)).body == body, counted(rig)) == (True, True)


@pytest.mark.parametrize(("headers", "status"), [([("Content-Length", 129 * MIB)], 413), ([], 502)])
def test_the_proxys_own_error_has_the_shape_of_the_paths_api(url, upstream, headers, status):
    upstream.replies = [Reply([CUT], None)]
    response = ask(url, None if headers else chat(), headers, "/v1/messages?beta=true")
    body = json.loads(response.body)
    assert (response.status, body["type"], body["error"]["message"][:15]) == (status, "error", "otel-reasoning:")
