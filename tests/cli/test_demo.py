import re

import pytest

from otel_reasoning.cli import exporting, main
from tests.support.processes import python
from tests.support.server import json_response, serving, stream_response
from tests.support.wire import stream


def test_it_shows_both_clients_and_then_the_counters():
    # A proxy in the environment must not get between the demo and its stand-in.
    done = python("-m", "otel_reasoning", "demo", env={"HTTP_PROXY": "http://127.0.0.1:9"})
    counts = re.findall(r"sent: (\d+) +\| assistant messages sent: (\d+)", done.stdout)
    assert ["".join(side) for side in zip(*counts, strict=True)] == ["02446667", "01234678"]
    assert re.search(r"FAILED TypeError.*\| answer: 144", done.stdout)
    assert re.search(r"FAILED 400.*\| answer: At 06:10", done.stdout)
    for kind in ("merged_reasoning_item", "dropped_empty_reasoning", "unpacked_array_delta"):
        assert re.search(rf"otel_reasoning.repairs +{kind} +\d+", done.stdout)
    assert re.search(r"FAILED 400.*\| answer: At 07:30 \(refusal cured\)", done.stdout)
    assert re.search(r"otel_reasoning.anomalies +cured_refusal +2", done.stdout)
    assert re.search(r"FAILED 400.*\| answer: 4 \(refusal cured\)", done.stdout)
    assert (done.stderr, len(done.stdout.splitlines()) <= 52) == ("", True)


def test_it_can_be_pointed_at_an_endpoint(monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_API_KEY", "mine")
    seen = set()

    def answer(request):
        seen.add((request.headers["authorization"], request.json["model"]))
        return stream_response(stream("<think>Hm.</think>\x1b[2JYes"))

    with serving(answer) as url:
        assert main(["demo", "--base-url", url, "--model", "real"]) == 0
    assert seen == {("Bearer mine", "real")}
    assert "| answer: \\x1b[2JYes" in capsys.readouterr().out


def test_an_endpoint_that_answers_nothing_is_a_failure(capsys):
    with serving(lambda _: json_response({"error": {"message": "Bad key."}}, 401)) as url:
        assert main(["demo", "--base-url", url, "--model", "real"]) == 2
    output, errors = capsys.readouterr()
    assert ("401: Bad key." in output, "OPENAI_API_KEY" in errors) == (True, True)


def test_it_keeps_sending_for_a_set_time_and_exports():
    done = python("-m", "otel_reasoning", "demo", "--duration", "0.5", env={"OTEL_TRACES_EXPORTER": "console"})
    assert "Sending traffic" in done.stderr
    assert done.stdout.count('"kind": "SpanKind.CLIENT"') > 6


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:9"}, [], "otel-reasoning[otlp]"),
        ({"OTEL_METRICS_EXPORTER": "prometheus"}, [], "otel-reasoning[prometheus]"),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, [], "http/protobuf, grpc"),
        ({"OTEL_REASONING_MODE": "loud"}, [], "OTEL_REASONING_MODE"),
        ({}, ["--model", "m"], "go together"),
        ({}, ["--model", "m", "--base-url", "127.0.0.1"], "takes a URL"),
    ],
)
def test_what_is_missing_or_wrong_is_named(monkeypatch, capsys, variables, arguments, message):
    installed = exporting.entry_points
    monkeypatch.setattr(exporting, "entry_points", lambda group: installed(group=group).select(name="console"))
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["demo", *arguments]) == 2
    assert message in capsys.readouterr().err
