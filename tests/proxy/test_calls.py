"""A call through the proxy gets the wrapper's repairs, attempts, memory and telemetry."""

import gc
import json
import time
import tracemalloc

import openai
import pytest

from tests.support import wire
from tests.support.proxy import proxying
from tests.support.rig import eventually, read

from .peers import CUT, DONE, Gate, Reply, ask, chat, chunks_of, error_code, read_all, sending, streamed, whole

BLOCKS = wire.assistant([wire.thinking("Hm."), wire.text_part("Yes")])
ODD_VALUES = b'"huge":1e999,"tiny":-1e999,"big":123456789012345678901234567890,"text":"\\ud83d Infinity \\" \\u2028"'


def with_odd_values(value):
    return json.dumps(value).encode()[:-1] + b"," + ODD_VALUES + b"}"


def strictly(data):
    return json.loads(data.decode("ascii"), parse_constant=pytest.fail)


@pytest.mark.parametrize("stream", [False, True])
def test_the_sdk_gets_both_directions_repaired(url, upstream, rig, stream):
    upstream.replies = [streamed(*wire.stream(BLOCKS), DONE) if stream else whole(wire.completion(BLOCKS))]
    with openai.OpenAI(base_url=url, api_key="k") as client:
        reply = wire.added_up(
            [e.to_dict() for e in read(client, model="m", messages=wire.SPLIT_HISTORY, stream=stream)]
        )
    assert (reply["content"], reply["reasoning"]) == ("Yes", "Hm.")
    assert upstream.requests[0].json["messages"] == wire.MERGED_HISTORY
    assert eventually(lambda: rig.outcomes) == {"repaired": 1}
    assert set(rig.repairs) == {"merged_reasoning_item", "unpacked_array_delta" if stream else "unpacked_array_content"}


def test_values_that_json_libraries_trip_on_survive_a_repair(url, upstream):
    upstream.replies = [
        whole(with_odd_values(wire.completion(BLOCKS))),
        streamed(b"data: " + with_odd_values(wire.chunk(BLOCKS, "stop")) + b"\n\n"),
    ]
    reply = ask(url, with_odd_values({"model": "m", "messages": wire.SPLIT_HISTORY})).body
    event = ask(url, chat(stream=True)).body.removeprefix(b"data: ")
    expected = strictly(b"{%s}" % ODD_VALUES)
    for changed in (upstream.requests[0].body, reply, event):
        assert {name: strictly(changed)[name] for name in expected} == expected
    assert strictly(reply)["choices"][0]["message"]["content"] == "Yes"
    assert upstream.requests[0].json["messages"] == wire.MERGED_HISTORY


def test_a_refused_repair_goes_again_as_written_under_a_new_idempotency_key(url, upstream, rig):
    upstream.replies = [whole({"error": {"message": "No."}}, 400), whole(wire.completion())]
    assert ask(url, chat(wire.SPLIT_HISTORY), [("Idempotency-Key", "once")]).status == 200
    first, second = upstream.requests
    assert (first.json["messages"], second.body) == (wire.MERGED_HISTORY, chat(wire.SPLIT_HISTORY))
    assert first.headers["idempotency-key"] == "once" != second.headers["idempotency-key"]
    assert (rig.anomalies, len(rig.spans)) == ({"repair_rejected": 1}, 1)


def test_when_every_attempt_is_refused_the_caller_gets_the_first_error_whole(url, upstream, rig):
    upstream.replies = [whole(b"First.", 422, ("X-Id", "1")), whole(b"Second.", 400, ("X-Id", "2"))]
    response = ask(url, chat(wire.SPLIT_HISTORY))
    assert (response.status, response.body, response.headers["x-id"]) == (422, b"First.", "1")
    assert [span.attributes["error.type"] for span in rig.spans] == ["422"]


@pytest.mark.parametrize(
    ("mine", "theirs"),
    [
        ({"headers": [("Authorization", "Bearer a")]}, {"headers": [("Authorization", "Bearer b")]}),
        ({"headers": [("Cookie", "session=a")]}, {"headers": [("Cookie", "session=b")]}),
        ({"target": "/v1/chat/completions?key=a"}, {"target": "/v1/chat/completions?key=b"}),
    ],
)
def test_reasoning_comes_back_only_to_the_caller_that_it_was_for(upstream, rig, mine, theirs):
    upstream.replies = [whole(wire.completion(wire.calling(reasoning_content="Secret."), "tool_calls"))]
    with proxying(upstream.url, rig, provider="deepseek") as url:
        ask(url, chat(tools=wire.TOOLS), **mine)
        for caller in (mine, theirs):
            ask(url, chat([wire.user(), wire.calling(), wire.result()], tools=wire.TOOLS), **caller)
    assert [b"Secret." in seen.body for seen in upstream.requests[1:]] == [True, False]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("content", [BLOCKS["content"], "<think>Hm.</think>Yes"])
@pytest.mark.parametrize(
    "agent",
    [
        ("User-Agent", "mistral-client-python/3.14.0"),
        ("User-Agent", "mistral-client-typescript/2.7.0"),
        ("User-Agent", "ai/7.1.5 ai-sdk/mistral/3.0.69 runtime/node.js/22"),
        ("X-Mistral-User-Agent", "mistral-client-typescript/2.7.0"),
    ],
)
def test_a_client_that_reads_reasoning_only_in_the_content_gets_it_there(url, upstream, rig, agent, content, stream):
    message = wire.assistant(content)
    upstream.replies = [streamed(*wire.stream(message), DONE) if stream else whole(wire.completion(message))]
    assert ask(url, chat(stream=stream), [agent]).body == b"".join(upstream.replies[0].pieces)
    assert (eventually(lambda: rig.spans) and rig.repairs) == {}


def test_the_span_continues_the_callers_trace_and_names_the_upstream(url, upstream, rig):
    traceparent = f"00-{'ab' * 16}-{'cd' * 8}-01"
    ask(url, chat(), [("Traceparent", traceparent)])
    ask(url, chat(), [("Traceparent", "nonsense")])
    continued, fresh = rig.spans
    assert (continued.context.trace_id, continued.parent.span_id) == (int("ab" * 16, 16), int("cd" * 8, 16))
    assert (continued.name, continued.attributes["server.port"], fresh.parent) == ("chat m", upstream.server_port, None)
    assert upstream.requests[0].headers["traceparent"] == traceparent


@pytest.mark.parametrize("heartbeat", [b"\n", b": keep-alive\n\n"])
@pytest.mark.parametrize("label", ["application/json", "text/event-stream"])
def test_what_keeps_an_unstreamed_call_alive_is_heard_at_once(url, upstream, heartbeat, label):
    pieces = [heartbeat, gate := Gate(), json.dumps(wire.completion(BLOCKS)).encode()]
    upstream.replies = [Reply(pieces, 200, (("Content-Type", label),))]
    with sending(url, chat()) as connection:
        response = connection.getresponse()
        assert response.read(1) == b"\n"
        gate.open()
        assert json.loads(read_all(response).body)["choices"][0]["message"]["content"] == "Yes"


@pytest.mark.parametrize("body", [b": keep-alive\n\n", b"\n", b"\n{}", json.dumps(wire.completion(BLOCKS)).encode()])
def test_a_body_that_comes_with_its_headers_is_treated_as_one_that_comes_after(url, upstream, body):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: %d\r\n\r\n" % len(body)
    unchunked = (("Content-Length", ""),)
    later = Reply([head, lambda _: time.sleep(0.05), body], None, unchunked)
    upstream.replies = [Reply([head + body], None, unchunked), later]
    first, second = ask(url, chat()), ask(url, chat())
    assert (first.body, first.headers["content-type"]) == (second.body, second.headers["content-type"])


def test_a_stream_for_an_unstreamed_request_is_added_up(url, upstream, rig):
    upstream.replies = [streamed(*wire.stream("Y", "es"), DONE)]
    response = ask(url, chat())
    assert (wire.added_up([json.loads(response.body)])["content"], response.headers["content-type"]) == (
        "Yes",
        "application/json",
    )
    assert rig.repairs == {"normalized_framing": 1}


def test_a_whole_reply_for_a_streamed_request_becomes_events(url, upstream):
    upstream.replies = [Reply([b"\n\n", json.dumps(wire.completion(BLOCKS)).encode()])]
    response = ask(url, chat(stream=True))
    assert wire.added_up(chunks_of(response.body))["content"] == "Yes"
    assert (response.headers["content-type"], response.body.endswith(DONE)) == ("text/event-stream", True)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_a_reply_that_is_neither_passes_and_is_counted(url, upstream, rig, stream, content_type):
    upstream.replies = [Reply([b"<p>Sign in.</p>"], 200, (("Content-Type", content_type),))]
    response = ask(url, chat(stream=stream))
    assert (response.body, response.headers["content-type"]) == (b"<p>Sign in.</p>", content_type)
    assert rig.anomalies == {"missing_finish_reason" if stream else "unknown_content": 1}


def test_an_oversized_body_passes_unrepaired_and_is_counted(url, upstream, rig, monkeypatch):
    monkeypatch.setattr("otel_reasoning.proxy.limits.MAX_REPLY_BYTES", 10_000)
    body = json.dumps({**wire.completion(BLOCKS), "padding": "x" * 10_000}).encode()
    upstream.replies = [Reply([body[:60], body[60:]])]
    assert (ask(url, chat()).body, rig.anomalies) == (body, {"exceeded_limit": 1})


def test_a_body_that_is_cut_is_a_502(url, upstream, rig):
    upstream.replies = [Reply([b'{"id": ', CUT])]
    assert error_code(ask(url, chat())) == (502, "upstream_failed")
    assert [span.attributes["error.type"] for span in rig.spans] == ["upstream_failed"]


@pytest.mark.parametrize("broken", ["exchange.Call", "exchange.to_json", "replies.to_json", "events.to_json"])
def test_a_fault_of_ours_never_reaches_the_caller(url, upstream, rig, monkeypatch, broken):
    monkeypatch.setattr(f"otel_reasoning.proxy.{broken}", lambda *_: 1 / 0)
    stream = broken.startswith("events")
    upstream.replies = [streamed(*wire.stream(BLOCKS), DONE) if stream else whole(wire.completion(BLOCKS))]
    response = ask(url, chat(wire.SPLIT_HISTORY, stream=stream))
    assert (response.status, b"Yes" in response.body, rig.anomalies) == (200, True, {"internal_error": 1})


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "replies",
    [[whole(b"{}", 429)], [whole(b"{}", 400), whole(wire.completion())], [Reply([CUT], None)], [streamed(CUT)]],
    ids=["error", "second attempt", "no answer", "cut"],
)
def test_a_failed_request_is_freed_without_the_garbage_collector(url, upstream, replies, stream):
    size, upstream.replies = 2_000_000, replies
    gc.disable()
    tracemalloc.start()
    try:
        ask(url, chat([*wire.SPLIT_HISTORY, wire.user("x" * size)], stream=stream))
        upstream.requests.clear()
        eventually(lambda: tracemalloc.get_traced_memory()[0] < size, seconds=5)
    finally:
        tracemalloc.stop()
        gc.enable()
