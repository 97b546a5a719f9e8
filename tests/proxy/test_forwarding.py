"""What needs no repair goes through as it is, and only to the upstream."""

import gzip
import json
import zlib

import pytest

from tests.support import wire
from tests.support.proxy import proxying
from tests.support.rig import eventually

from .peers import (
    CUT,
    DONE,
    JSON,
    SSE,
    Gate,
    Reply,
    ask,
    chat,
    chunks_of,
    connected,
    error_code,
    scripted_upstream,
    sending,
    streamed,
    whole,
)

MIB = 1024 * 1024
GZIP = ("Content-Encoding", "gzip")
either_path = pytest.mark.parametrize("target", ["/v1/chat/completions", "/v1/embeddings"])


@either_path
def test_bytes_status_and_headers_are_kept_both_ways(url, upstream, target):
    request = '{ "messages":[{"role":"user","content":"é\\u00e9"}],\n"model":"m", "top_p":1.00 }'.encode()
    reply = json.dumps(wire.completion(), indent=3).encode() + b"\n"
    upstream.replies = [whole(reply, 201, ("X-Id", "1"), ("X-Id", "2"), ("Content-Length", len(reply)))]
    headers = [("Authorization", "Bearer k"), ("X-Tag", "a"), ("x-tag", "b"), ("X-Name", "Zoë".encode())]
    response = ask(url, request, headers, target)
    (seen,) = upstream.requests
    assert (seen.body, response.body, response.status) == (request, reply, 201)
    assert (response.headers.get_all("x-id"), response.headers["content-length"]) == (["1", "2"], str(len(reply)))
    assert sorted((name.lower(), value) for name, value in seen.headers.items()) == [
        ("authorization", "Bearer k"),
        ("content-length", str(len(request))),
        ("host", upstream.url.removeprefix("http://")),
        ("x-name", "Zoë".encode().decode("latin-1")),
        ("x-tag", "a"),
        ("x-tag", "b"),
    ]


@either_path
def test_a_header_that_is_not_utf_8_does_not_fail_the_request(url, upstream, target):
    upstream.replies = [whole(wire.completion(), 200, ("X-City", "Orléans"))]
    response = ask(url, chat(), [("X-Title", "Café")], target)
    assert response.status == 200
    assert (upstream.requests[0].headers["x-title"][:3], response.headers["x-city"][:3]) == ("Caf", "Orl")


@either_path
def test_hop_by_hop_headers_stop_here(url, upstream, target):
    hops = [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=1"), ("Proxy-Authorization", "Basic x")]
    upstream.replies = [whole(wire.completion(), 200, *hops)]
    response = ask(url, chat(), hops, target)
    assert [name for name, _ in hops if name in response.headers or name in upstream.requests[0].headers] == []


def test_one_callers_cookie_never_goes_with_anothers_request(upstream, rig):
    upstream.replies = [whole(wire.completion(), 200, ("Set-Cookie", "who=a"), ("Set-Cookie", "b=2"))]
    # A jar ignores cookies from a bare address, so the upstream is named.
    with proxying(upstream.url.replace("127.0.0.1", "localhost"), rig) as url:
        assert ask(url, chat(), [("Cookie", "mine=1")]).headers.get_all("set-cookie") == ["who=a", "b=2"]
        ask(url, chat())
    assert [seen.headers["cookie"] for seen in upstream.requests] == ["mine=1", None]


@either_path
@pytest.mark.parametrize("status", [401, 429, 503])
def test_an_error_comes_with_its_own_status_headers_and_bytes(url, upstream, target, status):
    upstream.replies = [Reply([b"<h1>\xffNo</h1>"], status, (("Content-Type", "text/html"), ("Retry-After", "7")))]
    response = ask(url, chat(wire.SPLIT_HISTORY, stream=True), target=target)
    assert (response.status, response.body, response.headers["retry-after"]) == (status, b"<h1>\xffNo</h1>", "7")
    assert len(upstream.requests) == 1


@either_path
def test_a_redirect_is_handed_to_the_caller(url, upstream, target):
    with scripted_upstream() as other:
        upstream.replies = [whole(b"{}", 307, ("Location", other.url))]
        response = ask(url, chat(), target=target)
    assert (response.status, response.headers["location"], other.requests) == (307, other.url, [])


@pytest.mark.parametrize(
    ("base", "target", "expected"),
    [
        ("", "/v1/models", "/models"),
        ("", "/v1", "/"),
        ("/a/v2/", "/v1/models/org%2Fm:1?x=%7e&x=a+b&y", "/a/v2/models/org%2Fm:1?x=%7e&x=a+b&y"),
        ("/a", "/v1//models/a..b/", "/a/models/a..b/"),
        ("/a?api-version=1&k=2", "/v1/models?k=3", "/a/models?api-version=1&k=3"),
        ("/v1", "/v1/v1/models", "/v1/models"),
        ("/anthropic/v1", "/v1/v1/models", "/anthropic/v1/models"),
        ("/openai/v1", "/v1/openai/v1/models", "/openai/v1/models"),
        ("/openai/v1", "/openai/v1/models", "/openai/v1/models"),
        ("", "/v1/openai/v1/models", "/openai/v1/models"),
        ("/v1", "/v1/v1beta/models", "/v1/v1beta/models"),
        ("/models", "/v1/models", "/models/models"),
        ("", "/v1/@example.invalid/x", "/@example.invalid/x"),
    ],
)
def test_paths_and_queries_go_under_the_upstreams_own(upstream, rig, base, target, expected):
    with proxying(upstream.url + base, rig) as url:
        ask(url, target=target, method="GET")
    assert [(seen.method, seen.target) for seen in upstream.requests] == [("GET", expected)]


@pytest.mark.parametrize(
    "path", ["/../x", "/a/../../x", "/..", "/%2e%2E/x", "/.%2e%2fx", "/%252e%252e/x", "/..%5cx", "/..;a/x", "/a\\..\\x"]
)
def test_a_path_cannot_leave_the_base_path(url, upstream, path):
    assert error_code(ask(url, target=f"/v1{path}", method="GET")) == (400, "invalid_path")
    assert upstream.requests == []


@pytest.mark.parametrize("target", ["/openai/v1/../x", "/v1/openai/v1/%2e%2e/x", "/v1/v1/../x"])
def test_a_path_that_repeats_the_base_path_cannot_leave_it_either(upstream, rig, target):
    with proxying(f"{upstream.url}/openai/v1", rig) as url:
        assert error_code(ask(url, target=target, method="GET")) == (400, "invalid_path")


@pytest.mark.parametrize(
    ("target", "body", "is_named"),
    [
        ("/v1/agents/completions?key=secret", chat(), True),
        ("/v1/completions", b'{"model": "m", "prompt": "Hi"}', True),
        ("/v1/models/m:generateContent", b'{"contents": [{"parts": []}]}', True),
        ("/v1/embeddings", b'{"model": "m", "input": ["Hi"]}', False),
        ("/v1/images/generations", b'{"model": "m", "prompt": "A tide"}', False),
        ("/v1/responses/compact", b'{"model": "m", "input": [{"role": "user"}]}', False),
        ("/v1/files", b"--boundary\r\n\r\n" + chat(), False),
    ],
)
def test_a_path_that_carries_prompts_unrepaired_is_named_once(url, upstream, caplog, target, body, is_named):
    for _ in range(2):
        ask(url, body, target=target)
    path = "/api" + target.removeprefix("/v1").partition("?")[0]
    assert [f"'{path}' pass with no repair" in message for message in caplog.messages] == [True] * is_named
    assert [seen.body for seen in upstream.requests] == [body] * 2


def test_only_so_many_paths_are_named_and_each_briefly(url, caplog):
    for number in range(40):
        ask(url, chat(), target=f"/v1/{number}/%0a{'x' * 1000}")
    assert len(caplog.messages) == 32
    assert all(message.isprintable() and len(message) < 250 for message in caplog.messages)


def test_a_request_cannot_choose_another_host(url, upstream):
    with scripted_upstream() as other:
        address = other.url.removeprefix("http://")
        assert error_code(ask(url, target=f"{other.url}/v1/models", method="GET")) == (400, "invalid_path")
        for target in (f"//{address}/v1/models", f"/v1@{address}/models", "/models"):
            assert error_code(ask(url, target=target, method="GET")) == (404, "not_found")
        with connected(url) as caller:
            caller.sendall(f"GET /v1//{address}/x HTTP/1.1\r\nHost: {address}\r\n\r\n".encode())
            assert caller.recv(12) == b"HTTP/1.1 200"
    assert (other.requests, [seen.target for seen in upstream.requests]) == ([], [f"/api/{address}/x"])


def test_a_websocket_is_refused_and_an_offer_of_http_2_is_ignored(url, upstream):
    upgrade = [("Connection", "Upgrade"), ("Upgrade", "websocket")]
    assert error_code(ask(url, None, upgrade, "/v1/realtime", "GET")) == (501, "websocket_not_supported")
    offer = [("Connection", "Upgrade, HTTP2-Settings"), ("Upgrade", "h2c"), ("HTTP2-Settings", "AAEAAEAA")]
    assert ask(url, chat(), offer).status == 200
    assert [(seen.body, seen.headers["upgrade"]) for seen in upstream.requests] == [(chat(), None)]


def test_other_paths_are_streamed_both_ways_and_are_no_calls(url, upstream, rig):
    upstream.replies = [Reply([b"one", gate := Gate(), b"two", CUT])]
    with sending(url, iter([b"a", b"b"]), [("Transfer-Encoding", "chunked")], "/v1/audio/speech") as connection:
        response = connection.getresponse()
        assert response.read(3) == b"one"
        gate.open()
        assert response.read(3) == b"two"
        with pytest.raises(Exception, match="IncompleteRead"):
            response.read()
    assert (upstream.requests[0].body, rig.spans) == (b"ab", ())


def test_replies_without_a_body_keep_the_connection_usable(url, upstream):
    upstream.replies = [Reply([], 200, (("Content-Length", 5),)), Reply([], 204, (("Content-Length", 0),))]
    with sending(url, target="/v1/files/1", method="HEAD") as connection:
        response = connection.getresponse()
        assert (response.headers["content-length"], response.read()) == ("5", b"")
        connection.request("DELETE", "/v1/files/1")
        assert connection.getresponse().status == 204


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"messages": 1, "model": []}'], ids=len)
def test_a_body_that_cannot_be_read_is_the_upstreams_to_refuse(url, upstream, rig, body):
    upstream.replies = [whole(b"No.", 400)]
    assert ask(url, body).body == b"No."
    assert ([seen.body for seen in upstream.requests], rig.anomalies) == ([body], {})


@pytest.mark.parametrize(("name", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_call_is_repaired_and_goes_on_without_its_encoding_header(url, upstream, name, compress):
    ask(url, compress(chat(wire.SPLIT_HISTORY)), [("Content-Encoding", name)])
    (seen,) = upstream.requests
    assert (seen.json["messages"], seen.headers["content-encoding"]) == (wire.MERGED_HISTORY, None)


@pytest.mark.parametrize(
    ("target", "encoding", "body"),
    [
        ("/v1/files", "gzip", gzip.compress(b"A file.")),
        ("/v1/files", "br", b"\x0b\x01\x80abc\x03"),
        ("/v1/responses", "zstd", b"(\xb5/\xfd\x00X\x11\x00\x00{}"),
        ("/v1/chat/completions", "gzip", chat()),
        ("/v1/chat/completions", "gzip", gzip.compress(chat())[:-4]),
        ("/v1/chat/completions", "gzip", gzip.compress(chat()) * 2),
    ],
    ids=["upload", "brotli", "zstd", "mislabelled", "truncated", "two members"],
)
def test_any_other_compressed_request_keeps_its_bytes_and_its_encoding(url, upstream, target, encoding, body):
    assert ask(url, body, [("Content-Encoding", encoding)], target).status == 200
    assert [(seen.body, seen.headers["content-encoding"]) for seen in upstream.requests] == [(body, encoding)]


def test_a_compressed_reply_is_repaired_and_on_other_paths_left_compressed(url, upstream):
    packed = gzip.compress(b"".join(wire.events(wire.stream("<think>Hm.</think>Yes"))))
    upstream.replies = [Reply([packed[:30], packed[30:]], 200, (SSE, GZIP, ("Content-Length", len(packed))))]
    offer = [("Accept-Encoding", "br, gzip;q=0.5, zstd")]
    repaired, passed = ask(url, chat(stream=True), offer), ask(url, chat(), offer, "/v1/completions")
    assert (wire.added_up(chunks_of(repaired.body))["content"], repaired.headers["content-encoding"]) == ("Yes", None)
    assert (passed.body, passed.headers["content-encoding"]) == (packed, "gzip")
    assert [seen.headers["accept-encoding"] for seen in upstream.requests] == ["gzip;q=0.5", offer[0][1]]


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data)[2:-4]),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]) + b"\0\0"),
    ],
    ids=["deflate", "no header", "two members"],
)
def test_any_form_of_compressed_reply_that_clients_read_is_read(url, upstream, name, compress):
    body = json.dumps(wire.completion(wire.assistant("tide " * 100_000))).encode()
    upstream.replies = [whole(compress(body), 200, ("Content-Encoding", name))]
    assert ask(url, chat()).body == body


def test_a_reply_that_is_not_compressed_as_it_says_is_a_502(url, upstream):
    upstream.replies = [whole(b"\x1f\x8bnot gzip", 200, GZIP)]
    assert error_code(ask(url, chat())) == (502, "upstream_failed")


@pytest.mark.parametrize(("status", "stream"), [(200, False), (200, True), (429, False)])
@pytest.mark.parametrize("encoding", ["br", "zstd", "gzip, br", "unheard-of"])
def test_a_reply_in_another_encoding_is_passed_on(url, upstream, rig, encoding, status, stream):
    upstream.replies = [whole(b"\x0b\n\n\xff", status, ("Content-Encoding", encoding), ("ETag", '"1"'))]
    got = ask(url, chat(stream=stream))
    assert (got.status, got.body) == (status, b"\x0b\n\n\xff")
    assert (got.headers["content-encoding"], got.headers["etag"]) == (encoding, '"1"')
    assert (eventually(lambda: rig.spans) and rig.anomalies) == ({"unknown_content": 1} if status == 200 else {})


@pytest.mark.parametrize(("content", "etag"), [("Yes", '"1"'), ([wire.text_part("Yes")], None)])
def test_an_etag_stays_only_on_the_bytes_that_it_names(url, upstream, content, etag):
    upstream.replies = [whole(wire.completion(wire.assistant(content)), 200, ("ETag", '"1"'))]
    assert ask(url, chat()).headers["etag"] == etag


def test_a_60_mb_request_is_repaired(url, upstream):
    text = b"x" * 60_000_000
    assert ask(url, chat([*wire.SPLIT_HISTORY, wire.user("TEXT")]).replace(b"TEXT", text)).status == 200
    before, _, after = upstream.requests[0].body.partition(text)
    assert json.loads(before + b"TEXT" + after)["messages"] == [*wire.MERGED_HISTORY, wire.user("TEXT")]


def test_a_request_that_declares_too_much_is_refused_before_it_is_sent(url):
    with sending(url, None, [("Content-Length", 128 * MIB + 1)]) as connection:
        assert connection.getresponse().status == 413


@either_path
def test_a_caller_that_waits_for_100_continue_gets_it(url, upstream, target):
    with sending(url, None, [("Expect", "100-continue"), ("Content-Length", len(chat()))], target) as connection:
        assert connection.sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.send(chat())
        assert connection.getresponse().status == 200
    assert upstream.requests[0].body == chat()


@pytest.mark.parametrize(("mode", "spans"), [("observe", 2), ("off", 0)])
def test_the_other_modes_change_nothing(upstream, rig, mode, spans):
    events = [*wire.events(wire.stream("<thi", "nk>Hm.</think>Yes"))[:-1], b"data:\n\n", DONE]
    completion = json.dumps(wire.completion(wire.assistant([wire.text_part("Yes")]))).encode()
    upstream.replies = [streamed(*events), whole(completion)]
    request = chat(wire.SPLIT_HISTORY, stream=True)
    with proxying(upstream.url, rig, mode=mode) as url:
        assert ask(url, request).body == b"".join(events)
        mismatched = ask(url, request)
    assert (mismatched.body, mismatched.headers["content-type"]) == (completion, JSON[1])
    assert ([seen.body for seen in upstream.requests], len(rig.spans)) == ([request] * 2, spans)
