"""The way to the upstream: failures, certificates and outgoing proxies."""

import socket
import ssl
import time

import pytest

from tests.support import wire
from tests.support.processes import run
from tests.support.proxy import proxying

from .peers import CUT, Reply, ask, chat, error_code, scripted_upstream, whole


@pytest.fixture
def unanswered():
    """A socket that is bound, and so is nobody else's, but accepts nothing."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


@pytest.mark.parametrize("target", ["/v1/chat/completions", "/v1/embeddings"])
def test_a_refused_connection_is_a_502_that_quotes_no_secret(unanswered, rig, target):
    with proxying(f"http://127.0.0.1:{unanswered.getsockname()[1]}?key=secret", rig) as url:
        response = ask(url, chat(), target=target)
    assert error_code(response) == (502, "upstream_failed")
    assert (b"connection refused" in response.body, b"secret" in response.body) == (True, False)


@pytest.mark.parametrize("sent", [b"", b"Not HTTP.\r\n\r\n"])
def test_an_upstream_that_does_not_answer_in_http_is_a_502_and_is_not_asked_again(url, upstream, sent):
    upstream.replies = [Reply([sent, CUT], None, (("Content-Length", 0),))]
    assert (error_code(ask(url, chat(wire.SPLIT_HISTORY))), len(upstream.requests)) == ((502, "upstream_failed"), 1)


def test_only_connecting_has_a_time_limit(unanswered, upstream, rig, monkeypatch):
    monkeypatch.setattr("otel_reasoning.proxy.upstream.CONNECT_SECONDS", 0.3)
    unanswered.listen()
    with proxying(f"https://127.0.0.1:{unanswered.getsockname()[1]}", rig) as url:
        assert error_code(ask(url, chat())) == (504, "upstream_timeout")
    upstream.replies = [Reply([lambda _: time.sleep(0.5), b"[]"])]
    with proxying(upstream.url, rig) as url:
        assert ask(url, chat()).body == b"[]"


def test_a_private_certificate_is_trusted_only_when_it_is_named(rig, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test -addext"
    run(*request.split(), "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with scripted_upstream(tls) as upstream:
        with proxying(upstream.url, rig) as url:
            assert b"certificate is not trusted" in ask(url, chat()).body
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with proxying(upstream.url, rig) as url:
            assert ask(url, chat()).status == 200


def test_the_outgoing_proxy_is_used_with_its_own_password_unless_the_host_is_exempt(upstream, rig, monkeypatch):
    with scripted_upstream() as outgoing:
        monkeypatch.setenv("HTTP_PROXY", outgoing.url.replace("//", "//me:pw@"))
        with proxying(upstream.url, rig) as url:
            ask(url, chat())
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with proxying(upstream.url, rig) as url:
            ask(url, chat())
    (seen,) = outgoing.requests
    assert (seen.target, seen.headers["proxy-authorization"]) == (f"{upstream.url}/chat/completions", "Basic bWU6cHc=")
    assert len(upstream.requests) == 1


def test_https_is_tunnelled_so_that_the_outgoing_proxy_sees_no_key(upstream, rig, monkeypatch):
    with scripted_upstream() as outgoing:
        outgoing.replies = [whole(b"{}", 407)]
        monkeypatch.setenv("HTTPS_PROXY", outgoing.url)
        with proxying(upstream.url.replace("http", "https"), rig) as url:
            assert b"the outgoing proxy answered 407" in ask(url, chat(), [("Authorization", "Bearer k")]).body
    assert [(seen.method, seen.headers["authorization"]) for seen in outgoing.requests] == [("CONNECT", None)]


def test_no_key_is_taken_from_netrc(upstream, rig, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password pw\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with proxying(upstream.url, rig) as url:
        ask(url, chat())
    assert upstream.requests[0].headers["authorization"] is None
