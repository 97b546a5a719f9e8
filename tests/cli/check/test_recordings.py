"""`check` on spans, HAR files and frameworks' dumps."""

import base64
import json

import pytest

from tests.cli.check.files import found, lines, request
from tests.support import wire
from tests.support.rig import Rig
from tests.support.wire import SPLIT_HISTORY, call, calling, result, user

KEY = "gen_ai.input.messages"
TOOL_STEP = [user(), calling(), result()]
PARTS = [
    {"role": "user", "parts": [{"type": "uri", "modality": "image", "uri": "chart.png"}]},
    {"role": "assistant", "parts": [{"type": "tool_call", "id": "a", "name": "tide", "arguments": {"port": "Brest"}}]},
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": {"at": "06:10"}}]},
]
ATTRIBUTES = {KEY: json.dumps(PARTS), "server.address": "api.deepseek.com"}
PADDED = [(1, 1, "padded_reasoning")]


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": any_value(item)} for key, item in value.items()]}}
    return (
        {"arrayValue": {"values": list(map(any_value, value))}} if isinstance(value, list) else {"stringValue": value}
    )


def otlp(attributes):
    spans = [{"name": "other"}, {"attributes": any_value(attributes)["kvlistValue"]["values"]}]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def har(*entries):
    return json.dumps({"log": {"version": "1.2", "entries": entries}})


def entry(url, body, **response):
    return {"request": {"url": url, "postData": {"text": json.dumps(body)}}, "response": {"status": 200, **response}}


@pytest.fixture
def span_of(monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")

    def record(base_url, messages):
        rig = Rig()
        rig.ask(rig.client(base_url, mode="observe"), messages, tools=wire.TOOLS)
        return rig.spans[0].to_json()

    return record


@pytest.mark.parametrize(
    ("base_url", "turn", "findings"),
    [
        (wire.DEEPSEEK, calling(), PADDED),
        (wire.DEEPSEEK, calling(reasoning_content="Hm."), []),
        ("https://api.groq.com/openai/v1", calling(reasoning="Hm."), []),
        (wire.GEMINI, calling(call(extra_content={"google": {"thought_signature": "c2ln"}})), []),
    ],
)
def test_our_own_span_shows_real_faults_and_none_that_come_from_recording(check, span_of, base_url, turn, findings):
    status, output, errors = check(span_of(base_url, [user(), turn, result()]), "--json")
    assert (status, found(output), errors) == (len(findings), findings, "")


@pytest.mark.parametrize(
    ("parts", "attributes", "findings"),
    [
        (PARTS, {}, []),
        (PARTS[2:], {}, [(1, 0, "unpaired_tool_call")]),
        (PARTS[2:], {"gen_ai.request.previous_response.id": "resp_1"}, []),
        (PARTS[2:], {"gen_ai.conversation.id": "conv_1"}, []),
    ],
)
def test_a_responses_span_is_not_held_to_chats_rules(check, parts, attributes, findings):
    span = {**ATTRIBUTES, KEY: parts, "openai.api.type": "responses", **attributes}
    assert found(check(lines({"attributes": span}), "--json")[1]) == findings


def test_a_refusal_is_mentioned_though_its_error_was_not_recorded(check):
    span = {**ATTRIBUTES, "otel_reasoning.has.rejected_history": True}
    assert "a span was refused" in check(lines({"attributes": span}))[2]
    assert "It was refused" in check(har(entry(f"{wire.GATEWAY}/chat/completions", request(TOOL_STEP), status=400)))[1]


def test_a_span_that_was_cut_to_size_says_so(check, span_of):
    assert "were cut to size" in check(span_of(wire.GATEWAY, [user("a" * 10_000)]))[2]


@pytest.mark.parametrize(
    "content",
    [
        lines({"name": "other", "attributes": {}}, {"name": "chat", "attributes": ATTRIBUTES}),
        lines({"resource_metrics": []}, {"attributes": ATTRIBUTES}),
        lines({"resourceMetrics": []}, otlp(ATTRIBUTES), {"resourceLogs": []}),
        lines(ATTRIBUTES),
        lines({"attributes": {KEY: PARTS, "gen_ai.provider.name": "deepseek"}}),
        lines(otlp(ATTRIBUTES)),
        lines(otlp({**ATTRIBUTES, KEY: PARTS})),
        lines({"data": [{"spans": [{"tags": [{"key": key, "value": value} for key, value in ATTRIBUTES.items()]}]}]}),
        lines([{"traceId": "1"}, {"traceId": "1", "tags": ATTRIBUTES}]),
    ],
    ids=[
        "console",
        "with metrics",
        "collector",
        "attributes",
        "provider's name",
        "otlp",
        "structured otlp",
        "jaeger",
        "zipkin",
    ],
)
def test_a_span_is_read_from_any_exporter_and_names_its_provider(check, content):
    assert found(check(content, "--json")[1]) == PADDED


@pytest.mark.parametrize("content", [lines(PARTS), lines(*PARTS), lines(json.dumps(PARTS))])
def test_the_conventions_messages_are_read_bare(check, content):
    assert check(content)[0] == 0
    assert found(check(content, "--json", "--provider", "deepseek")[1]) == PADDED


def test_positions_are_the_files_when_one_message_holds_several_results(check):
    calls = {"role": "assistant", "parts": [{**PARTS[1]["parts"][0], "id": name} for name in "ab"]}
    results = {"role": "user", "parts": [{"type": "tool_call_response", "id": name} for name in "abc"]}
    assert found(check(lines([PARTS[0], calls, results]), "--json")[1]) == [(1, 2, "unpaired_tool_call")]


def test_each_request_in_a_har_file_gets_its_hosts_rules(check):
    content = har(
        {"request": {"url": "https://example.test/logo.png"}},
        entry(f"{wire.OPENAI}/embeddings", {"input": ["Brest"]}),
        entry(f"{wire.DEEPSEEK}/chat/completions?api-version=1", request(TOOL_STEP)),
        entry(f"{wire.OPENAI}/chat/completions", request(TOOL_STEP)),
        entry(f"{wire.OPENAI}/responses", {"input": [user(), {"type": "function_call_output", "call_id": "a"}]}),
    )
    assert found(check(content, "--json")[1]) == [*PADDED, (3, 1, "unpaired_tool_call")]


ERROR = "The `reasoning_content` in the thinking mode must be passed back to the API."


@pytest.mark.parametrize(
    "body", [{"text": ERROR}, {"text": base64.b64encode(ERROR.encode()).decode(), "encoding": "base64"}]
)
def test_an_error_in_a_har_file_is_explained(check, body):
    content = har(entry(f"{wire.GATEWAY}/chat/completions", request(TOOL_STEP), status=400, content=body))
    assert "demands_reasoning_on_calls" in json.loads(check(content, "--json")[1])["refusals"][0]["rules"]


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (lines({"name": "chat", "attributes": {}}), [], "CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"),
        (har(), [], "no request with a history"),
        (lines({"attributes": {KEY: json.dumps(PARTS)[:50]}}), [], "cut at a length limit"),
        (lines(PARTS), ["--fix", "out"], "--fix writes only histories"),
        (har(entry("/chat/completions", request(SPLIT_HISTORY))), ["--fix", "out"], "--fix writes only histories"),
    ],
)
def test_a_recording_that_cannot_serve_is_refused(check, tmp_path, content, arguments, message):
    status, _, errors = check(content, *arguments)
    assert (status, message in errors, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.parametrize(
    "message",
    [
        {"type": "human", "data": {"content": "Hi", "additional_kwargs": {}}},
        {"type": "human", "content": "Hi", "additional_kwargs": {}},
        {"lc": 1, "type": "constructor", "kwargs": {"content": "Hi"}},
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Hi"}]},
        {"role": "user", "blocks": [{"block_type": "text", "text": "Hi"}]},
        {"role": "user", "parts": [{"type": "text", "text": "Hi"}]},
    ],
)
def test_a_frameworks_dump_is_named_with_the_way_to_get_the_real_request(check, message):
    for content in (lines([message]), lines(message), lines({"messages": [message]})):
        status, _, errors = check(content)
        assert (status, "not what went on the wire" in errors, "OTEL_REASONING_SAVE_REFUSED" in errors) == (
            2,
            True,
            True,
        )


@pytest.mark.parametrize("url", ["https://[redacted]/v1", "https://[", 7])
def test_a_log_record_is_read_whatever_its_url(check, url):
    output = check(lines({"url": url, "request": request(SPLIT_HISTORY)}), "--json")[1]
    assert found(output) == [(1, 1, "merged_reasoning_item")]
