"""The span and metrics of a call to the Responses API."""

import contextlib
import json

import openai
import pydantic
import pytest
from opentelemetry.trace import SpanKind, StatusCode

from otel_reasoning.conventions import content
from tests.responses import wire
from tests.responses.wire import OPENAI, USAGE, ask, call, message, reasoning, response, result, stream, user

pytestmark = wire.needs_responses
ANSWERED = response(reasoning(), message('{"port": "Brest"}'), usage=USAGE, service_tier="flex")


class Port(pydantic.BaseModel):
    port: str


@pytest.fixture
def capturing(rig, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    return rig.client(OPENAI)


def captured(rig, name):
    return json.loads(rig.spans[-1].attributes[f"gen_ai.{name}"])


def tokens(rig):
    return {point.attributes["gen_ai.token.type"]: point.sum for point in rig.points("gen_ai.client.token.usage")}


def test_the_span_follows_the_conventions(rig, way):
    request = {
        "max_output_tokens": 50,
        "reasoning": {"effort": "high"},
        "text": {"format": {"type": "json_object"}},
        "service_tier": "flex",
        "previous_response_id": "resp_0",
        "conversation": {"id": "conv_1"},
    }
    ask(rig, rig.client(OPENAI, way), "Hi", stream(ANSWERED), extra_body=request)
    (span,) = rig.spans
    attributes = dict(span.attributes)
    assert attributes.pop("gen_ai.response.time_to_first_chunk") > 0
    assert (span.name, span.kind, span.status.status_code) == ("chat m", SpanKind.CLIENT, StatusCode.UNSET)
    assert attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "server.address": "api.openai.com",
        "server.port": 443,
        "openai.api.type": "responses",
        "openai.request.service_tier": "flex",
        "openai.response.service_tier": "flex",
        "gen_ai.conversation.id": "conv_1",
        "gen_ai.request.previous_response.id": "resp_0",
        "gen_ai.request.stream": True,
        "gen_ai.request.max_tokens": 50,
        "gen_ai.request.reasoning.level": "high",
        "gen_ai.output.type": "json",
        "gen_ai.response.id": "resp_1",
        "gen_ai.response.model": "m-1",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.reasoning.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 4,
        "otel_reasoning.mode": "repair",
        "otel_reasoning.outcome": "clean",
    }
    assert [point.value for point in rig.points("otel_reasoning.reasoning.tokens")] == [5]


def by_helper(responses, **request):
    with responses.stream(**request, text_format=Port) as events:
        return events.get_final_response().output_parsed.port


def by_streaming_response(responses, **request):
    with responses.with_streaming_response.create(**request, stream=True) as raw:
        return list(raw.parse())[-1].response.output_text


@pytest.mark.parametrize(
    ("make", "reply"),
    [
        (lambda responses, **request: responses.create(**request).output_text, ANSWERED),
        (lambda responses, **request: responses.parse(**request, text_format=Port).output_parsed.port, ANSWERED),
        (lambda responses, **request: responses.with_raw_response.create(**request).parse().output_text, ANSWERED),
        (by_helper, stream(ANSWERED)),
        (by_streaming_response, stream(ANSWERED)),
    ],
    ids=["create", "parse", "raw", "stream", "streaming response"],
)
def test_each_way_to_call_gives_one_span_and_counts_its_tokens_once(rig, make, reply):
    wire.script(rig, reply)
    assert "Brest" in make(rig.client(OPENAI).responses, model="m", input="Hi")
    assert (len(rig.spans), rig.outcomes, tokens(rig)) == (1, {"clean": 1}, {"input": 9, "output": 7})


def test_other_calls_under_responses_pass_untouched(rig):
    client, stranded = rig.client(OPENAI), [reasoning(), user()]
    wire.script(rig, ANSWERED)
    client.responses.retrieve("resp_1")
    client.responses.input_items.list("resp_1")
    for path in ("compact", "input_tokens", "resp_1/cancel"):
        client.post(f"/responses/{path}", cast_to=object, body={"model": "m", "input": stranded})
        assert json.loads(rig.requests[-1].content)["input"] == stranded
    assert (rig.spans, rig.outcomes) == ((), {})


@pytest.mark.parametrize(
    ("whole", "reasons"),
    [
        (response(message(), call()), ("tool_calls",)),
        (response({"type": "web_search_call", "id": "ws_1", "status": "completed"}, message()), ("stop",)),
        (response(message(), status="incomplete", incomplete_details={"reason": "max_output_tokens"}), ("length",)),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), ("content_filter",)),
        (response(status="queued"), None),
    ],
)
def test_the_finish_reason_is_derived_and_none_of_these_is_a_failure(rig, whole, reasons):
    ask(rig, rig.client(OPENAI), "Hi", whole)
    assert (rig.spans[0].attributes.get("gen_ai.response.finish_reasons"), rig.outcomes) == (reasons, {"clean": 1})


FAILED = response(status="failed", error={"code": "server_error", "message": "SECRET"}, usage=USAGE)


@pytest.mark.parametrize(
    ("reply", "error_type"),
    [
        (FAILED, "server_error"),
        (stream(FAILED), "server_error"),
        ([stream(FAILED)[0], {"type": "error", "code": "rate_limit_exceeded", "message": "SECRET"}], None),
        ({**FAILED, "error": {"code": "You said SECRET"}}, "_OTHER"),
    ],
    ids=["whole", "streamed", "an error event", "a code that is prose"],
)
def test_a_failed_response_fails_its_span_without_the_errors_text(rig, reply, error_type):
    # Only some versions of the SDK raise on an error event.
    with contextlib.nullcontext() if error_type else contextlib.suppress(openai.APIError):
        ask(rig, rig.client(OPENAI), "SECRET", reply, instructions="SECRET")
    (span,), (duration,) = rig.spans, rig.points("gen_ai.client.operation.duration")
    assert (span.status.status_code, rig.outcomes) == (StatusCode.ERROR, {"failed": 1})
    assert span.attributes["error.type"] == (error_type or duration.attributes["error.type"])
    assert "SECRET" not in span.to_json() + repr(rig.metrics())


@pytest.mark.parametrize("streamed", [False, True])
def test_content_is_captured_as_it_was_sent_and_without_blobs(rig, capturing, streamed):
    summed_up = reasoning(0, "BLOB", summary=[{"type": "summary_text", "text": "Look."}])
    reply = response(wire.thought("Hm."), message())
    written = [reasoning(9), user("Tide?"), summed_up, call(), result(output="")]
    ask(rig, capturing, written, stream(reply) if streamed else reply, instructions="Be brief.")
    called = {"type": "tool_call", "id": call()["call_id"], "name": "get_tide", "arguments": call()["arguments"]}
    assert captured(rig, "system_instructions") == [{"type": "text", "content": "Be brief."}]
    assert captured(rig, "input.messages") == [
        {"role": "user", "parts": [{"type": "text", "content": "Tide?"}]},
        {"role": "assistant", "parts": [{"type": "reasoning", "content": "Look."}, called]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": call()["call_id"], "response": ""}]},
    ]
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Soon."}]
    assert captured(rig, "output.messages") == [{"role": "assistant", "parts": parts, "finish_reason": "stop"}]


def test_a_string_input_and_the_text_of_a_cut_stream_are_captured(rig, capturing):
    ask(rig, capturing, "Tide?", stream(response(message()))[:5])
    assert captured(rig, "input.messages") == [{"role": "user", "parts": [{"type": "text", "content": "Tide?"}]}]
    assert captured(rig, "output.messages") == [{"role": "assistant", "parts": [{"type": "text", "content": "Soon."}]}]


def test_captured_content_is_bounded(rig, capturing):
    long = "x" * 9000
    ask(rig, capturing, [user(f"{n} {long}") for n in range(20)], response(*[message(long)] * 20), instructions=long)
    attributes = rig.spans[0].attributes
    assert max(len(str(value)) for value in attributes.values()) <= content.MAX_ATTRIBUTE_LENGTH
    assert captured(rig, "input.messages")[-1]["parts"][0]["content"].startswith("19 ")
    assert attributes["otel_reasoning.content_truncated"]
