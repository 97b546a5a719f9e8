"""`otel-reasoning serve`, as an operator meets it."""

import fcntl
import re
import signal
import socket
import sys
from urllib.request import urlopen

import pytest

from otel_reasoning.cli import main
from tests.support import wire
from tests.support.processes import ROOT, python
from tests.support.proxy import serve_command
from tests.support.rig import eventually

from .peers import DONE, Gate, ask, chat, connected, read_all, sending, streamed, whole

FIRST, *REST = wire.events(wire.stream("A", "B"))
UNUSED = "http://127.0.0.1:9"


def is_refused(url):
    try:
        connected(url).close()
    except ConnectionError:
        return True
    return False


def test_it_prints_a_line_for_each_call_with_findings_and_never_a_secret(upstream):
    history = [wire.user("secret"), *wire.SPLIT_HISTORY[1:]]
    with serve_command(f"{upstream.url}?key=secret", env={"PYTHONPROFILEIMPORTTIME": "1"}) as process:
        assert ask(process.url, target="/healthz", method="GET").body == b'{"status": "ok"}'
        ask(process.url, chat())
        ask(process.url, chat(history, model="m\x1b[2J\n"), [("Authorization", "secret")])
        with connected(process.url) as caller:
            caller.sendall(b"GET /v1/models HTTP/1.1\r\nBad header secret\r\n\r\n")
            assert b" 400 " in caller.recv(100)
        process.terminate()
        output, errors = process.stdout.read(), process.stderr.read()
        assert process.wait() == 0
    assert re.sub(r"\d\d:\d\d:\d\d ", "", output).splitlines() == [
        f"Upstream: {upstream.url} (mode repair)",
        "m\ufffd[2J\ufffd merged_reasoning_item=1 (at 1) [host=127.0.0.1 trace_id=none]",
    ]
    imported = re.findall(r"(?m)^import time:.*\| +(\S+)$", errors)
    assert ("aiohttp" in imported, "openai" in imported) == (True, False)
    assert "secret" not in re.sub(r"(?m)^import time:.*$", "", errors)


def test_with_no_exporter_a_line_still_names_the_callers_trace(upstream):
    with serve_command(upstream.url) as process:
        ask(process.url, chat(wire.SPLIT_HISTORY), [("Traceparent", f"00-{'ab' * 16}-{'cd' * 8}-01")])
        process.terminate()
        assert process.stdout.read().endswith(f" trace_id={'ab' * 16}]\n")


def test_on_sigterm_streams_and_uploads_finish_and_their_spans_are_exported(upstream):
    upstream.replies = [streamed(FIRST, gate := Gate(), *REST), whole(wire.completion())]
    waiting = [("Expect", "100-continue"), ("Content-Length", len(chat()))]
    with (
        serve_command(upstream.url, env={"OTEL_TRACES_EXPORTER": "console"}) as process,
        sending(process.url, chat(stream=True)) as stream,
        sending(process.url, None, waiting) as upload,
    ):
        response = stream.getresponse()
        assert (response.read(len(FIRST)), upload.sock.recv(100)[9:12]) == (FIRST, b"100")
        process.terminate()
        eventually(lambda: is_refused(process.url))
        upload.send(chat())
        assert upload.getresponse().status == 200
        gate.open()
        assert read_all(response).body.endswith(DONE)
        output = process.stdout.read()
        assert (process.wait(), process.stderr.read()) == (0, "")
    assert output.count('"name": "chat m"') == output.count('"service.name": "otel-reasoning-proxy"') == 2


@pytest.mark.parametrize(("flags", "signals"), [(["--shutdown-timeout", "0.1"], []), ([], [signal.SIGINT])])
def test_the_time_limit_or_a_second_signal_cuts_what_is_open(upstream, flags, signals):
    upstream.replies = [streamed(FIRST, gate := Gate())]
    with serve_command(upstream.url, *flags) as process, sending(process.url, chat(stream=True)) as connection:
        response = connection.getresponse()
        for number in (signal.SIGTERM, *signals):
            process.send_signal(number)
        assert (read_all(response).was_cut, process.wait(20), process.stderr.read()) == (True, 0, "")
    gate.open()


def test_flags_and_the_file_apply_and_prometheus_can_scrape(upstream, tmp_path):
    (config := tmp_path / "config.toml").write_text('[[route]]\nmodel = "m"\nprovider = "deepseek"\n')
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {
        "OTEL_METRICS_EXPORTER": "prometheus",
        "OTEL_EXPORTER_PROMETHEUS_HOST": "127.0.0.1",
        "OTEL_EXPORTER_PROMETHEUS_PORT": str(port),
    }
    flags = ["--config", config, "--memory", f"sqlite:///{tmp_path}/m.db", "--disable", "empty_answer,leaked_markup"]
    with serve_command(upstream.url, *flags, "--mode", "observe", env=env) as process:
        # Nobody reads its lines any more, which is no reason to fail a call.
        process.stdout.close()
        assert ask(process.url, chat(wire.SPLIT_HISTORY)).status == 200
        with urlopen(f"http://127.0.0.1:{port}/metrics") as page:
            assert re.search(r'otel_reasoning_repairs_total\{.*"deepseek".*"observe".*\} 1', page.read().decode())
    assert (tmp_path / "m.db").exists()


@pytest.mark.parametrize(
    ("flags", "variables", "message"),
    [
        (["--upstream", "api.deepseek.com"], {}, "takes a base URL"),
        (["--upstream", "http://127.0.0.1:99999"], {}, "takes a base URL"),
        (["--upstream", "http://me:secret@127.0.0.1:9"], {}, "no user or password"),
        (["--mode", "loud"], {}, "repair, observe, off"),
        (["--enable", "paired_tool_calls,nothing"], {}, "'nothing'"),
        (["--memory", "postgres://me:secret@127.0.0.1:9"], {}, "sqlite"),
        (["--config", "missing.toml"], {}, "missing.toml"),
        ([], {"OTEL_REASONING_PROVIDER": "nobody"}, "OTEL_REASONING_PROVIDER"),
        ([], {"ALL_PROXY": "socks5://me:secret@127.0.0.1:9"}, "ALL_PROXY"),
        (["--upstream", "https://127.0.0.1:9"], {"SSL_CERT_FILE": "missing.pem"}, "SSL_CERT_FILE"),
        ([], {}, "Address already in use"),
    ],
)
def test_a_bad_setting_stops_it_with_one_line(upstream, monkeypatch, capsys, flags, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["serve", "--upstream", UNUSED, "--port", str(upstream.server_port), *flags]) == 2
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n"), "secret" in errors) == ("", 1, False)
    assert message in errors


def test_the_page_sends_each_signal_where_the_compose_file_does():
    def endpoints(file):
        return re.findall(r"(OTEL_EXPORTER_OTLP_\w*ENDPOINT)\W+http://[\w.]+(:\S+)", (ROOT / file).read_text("utf-8"))

    assert len(endpoints("docs/proxy.md")) == 2
    assert endpoints("docs/proxy.md") == endpoints("docker-compose.yml")


def test_without_aiohttp_it_names_the_extra():
    program = "import sys; sys.modules['aiohttp'] = None; from otel_reasoning.cli import main; sys.exit(main())"
    assert "otel-reasoning[serve]" in python("-c", program, "serve", "--upstream", UNUSED, status=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can shrink a pipe")
def test_output_that_nobody_reads_holds_up_neither_calls_nor_the_exit(upstream):
    impatient = "import sys; from otel_reasoning.cli import main, serve; serve._FLUSH_SECONDS = 0.1; sys.exit(main())"
    with serve_command(upstream.url, command=(sys.executable, "-c", impatient)) as process:
        for pipe in (process.stdout, process.stderr):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        for _ in range(80):
            assert ask(process.url, chat(wire.SPLIT_HISTORY, model="m" * 60)).status == 200
            assert ask(process.url, headers=[("Bad header", "is logged")]).status == 400
        process.terminate()
        assert process.wait(20) == 0
