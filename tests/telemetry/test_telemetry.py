import json

import openai
import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF
from opentelemetry.trace import SpanKind, StatusCode

from otel_reasoning.conventions import content
from tests.support import wire
from tests.support.processes import python
from tests.support.rig import Rig
from tests.support.wire import SPLIT_HISTORY, USAGE, assistant, chunk, completion, stream, thinking, user

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def test_the_span_follows_the_conventions(rig, way):
    usage = {**USAGE, "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 0}}
    parameters = {
        "max_tokens": 50,
        "temperature": 0,
        "top_p": 0.5,
        "seed": 3,
        "stop": "END",
        "reasoning_effort": "high",
    }
    reply = stream({"content": [thinking("a")]}, {"content": [thinking("b")]}, "Soon.", usage=usage)
    rig.ask(rig.client(wire.MISTRAL, way), SPLIT_HISTORY, reply, **parameters, response_format={"type": "json_object"})

    (span,) = rig.spans
    attributes = dict(span.attributes)
    assert 0 < attributes.pop("gen_ai.response.time_to_first_chunk") <= (span.end_time - span.start_time) / 1e9
    for name in ("code.file.path", "code.line.number", "code.function.name", "otel_reasoning.called_from"):
        assert attributes.pop(name)
    assert (span.name, span.kind, span.status.status_code) == ("chat m", SpanKind.CLIENT, StatusCode.UNSET)
    assert attributes == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "mistral_ai",
        "gen_ai.request.model": "m",
        "server.address": "api.mistral.ai",
        "server.port": 443,
        "openai.api.type": "chat_completions",
        "gen_ai.request.stream": True,
        "gen_ai.request.max_tokens": 50,
        "gen_ai.request.temperature": 0.0,
        "gen_ai.request.top_p": 0.5,
        "gen_ai.request.seed": 3,
        "gen_ai.request.stop_sequences": ("END",),
        "gen_ai.request.reasoning.level": "high",
        "gen_ai.output.type": "json",
        "gen_ai.response.id": "c1",
        "gen_ai.response.model": "m-1",
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.output_tokens": 7,
        "gen_ai.usage.reasoning.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 4,
        "gen_ai.usage.cache_write.input_tokens": 0,
        "otel_reasoning.mode": "repair",
        "otel_reasoning.outcome": "repaired",
        "otel_reasoning.repairs.merged_reasoning_item": 1,
        "otel_reasoning.repairs.converted_reasoning": 1,
        "otel_reasoning.repairs.unpacked_array_delta": 2,
        "otel_reasoning.has.merged_reasoning_item": True,
        "otel_reasoning.has.converted_reasoning": True,
        "otel_reasoning.has.unpacked_array_delta": True,
    }
    assert [(e.attributes["otel_reasoning.kind"], e.attributes["otel_reasoning.positions"]) for e in span.events] == [
        ("merged_reasoning_item", (1,)),
        ("converted_reasoning", (2,)),
        ("unpacked_array_delta", (0,)),
    ]


def test_counters_carry_their_labels(rig):
    history = [user(), wire.calling(), wire.result()]
    rig.ask(rig.client(wire.DEEPSEEK), history, stream("Soon.", finish=None))
    common = {"gen_ai.provider.name": "deepseek", "gen_ai.request.model": "m", "otel_reasoning.mode": "repair"}
    assert {
        name: [dict(p.attributes) for p in rig.points(f"otel_reasoning.{name}")]
        for name in ("repairs", "anomalies", "calls")
    } == {
        "repairs": [
            {
                **common,
                "otel_reasoning.kind": "padded_reasoning",
                "otel_reasoning.lossy": True,
                "otel_reasoning.cause": "not_remembered",
            }
        ],
        "anomalies": [{**common, "otel_reasoning.kind": "missing_finish_reason"}],
        "calls": [{**common, "otel_reasoning.outcome": "anomalous"}],
    }


@pytest.mark.parametrize(
    "reply",
    [
        completion(usage=USAGE),
        [
            chunk({"role": "assistant", "content": "a"}, usage={**USAGE, "completion_tokens": 1}),
            chunk(None, "stop", usage=USAGE),
        ],
        stream("Soon.", x_groq={"usage": USAGE}),
    ],
    ids=["whole", "repeated", "groq"],
)
def test_usage_is_recorded_once(rig, reply):
    rig.ask(rig.client(), None, reply)
    tokens = {p.attributes["gen_ai.token.type"]: (p.count, p.sum) for p in rig.points("gen_ai.client.token.usage")}
    assert tokens == {"input": (1, 9), "output": (1, 7)}
    assert [point.value for point in rig.points("otel_reasoning.reasoning.tokens")] == [5]
    (duration,) = rig.points("gen_ai.client.operation.duration")
    assert (duration.count, duration.explicit_bounds[0], duration.explicit_bounds[-1]) == (1, 0.01, 1310.72)
    assert len(rig.points("gen_ai.client.operation.time_to_first_chunk")) == isinstance(reply, list)


@pytest.mark.parametrize(
    ("reasoning", "total", "output"),
    [(5, 16, 7), (5, 21, 12), (50, 66, 57), (50, None, 57), (5, None, 7), (0, 16, 7)],
    ids=["inside", "beside", "beside and larger", "larger with no total", "no total", "none"],
)
def test_the_output_count_includes_reasoning_however_the_host_counts(rig, reasoning, total, output):
    details = {"reasoning_tokens": reasoning}
    usage = {"prompt_tokens": 9, "completion_tokens": 7, "completion_tokens_details": details, "total_tokens": total}
    (reply,) = rig.ask(rig.client(), None, completion(usage=usage))
    usage = {"input_tokens": 9, "output_tokens": 7, "output_tokens_details": details, "total_tokens": total}
    rig.reply({"object": "response", "status": "completed", "output": [], "usage": usage})
    rig.client().post("/responses", body={"model": "m", "input": "Hello"}, cast_to=object)
    assert [span.attributes["gen_ai.usage.output_tokens"] for span in rig.spans] == [output, output]
    assert reply["usage"]["completion_tokens"] == 7


@pytest.mark.parametrize(("given", "shown"), [(40, "40"), (40.0, "40"), (0.5, "None")])
def test_top_k_is_an_integer(rig, given, shown):
    rig.ask(rig.client(), extra_body={"top_k": given})
    assert repr(rig.spans[0].attributes.get("gen_ai.request.top_k")) == shown


def test_absent_usage_is_not_zero_and_is_not_asked_for(rig):
    rig.ask(rig.client(), None, stream("Soon."))
    assert not [name for name in rig.spans[0].attributes if "usage" in name]
    assert rig.points("gen_ai.client.token.usage") == []
    assert b"stream_options" not in rig.requests[0].content


def test_tidying_leaves_the_outcome_clean(rig):
    rig.ask(
        rig.client(), None, stream({"role": "assistant", "reasoning": "a", "reasoning_content": "a"}, assistant("b"))
    )
    assert (rig.repairs, rig.outcomes) == ({"normalized_envelope": 1, "deduplicated_reasoning": 1}, {"clean": 1})


def test_no_message_text_reaches_telemetry_or_the_log(rig, caplog):
    history = [user("SECRET"), assistant(reasoning="SECRET"), assistant("SECRET"), user("SECRET")]
    rig.ask(rig.client(), history, stream("<think>SECRET</think>SECRET</think>"))
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), history, wire.refusal("reasoning_content must be passed back: SECRET"))

    failed = rig.spans[1]
    assert (failed.status.status_code, failed.attributes["error.type"]) == (StatusCode.ERROR, "openai.BadRequestError")
    assert "rejected_history" in caplog.text
    assert "SECRET" not in "".join(span.to_json() for span in rig.spans) + repr(rig.metrics()) + caplog.text


def test_the_span_is_current_while_sending_and_not_while_reading(rig):
    client, current = rig.client(), []
    client._client.event_hooks["request"] = [lambda _: current.append(trace.get_current_span())]
    rig.reply(stream("a", "b"))
    with rig.tracer_provider.get_tracer("test").start_as_current_span("outer") as outer:
        for _ in client.chat.completions.create(model="m", messages=[], stream=True):
            assert trace.get_current_span() is outer
    assert rig.spans[0].parent == outer.get_span_context()
    assert current[0].get_span_context() == rig.spans[0].context


def test_repairs_and_counters_do_not_depend_on_the_sampler():
    rig = Rig(sampler=ALWAYS_OFF)
    rig.ask(rig.client(), SPLIT_HISTORY, completion(usage=USAGE))
    assert (rig.sent, rig.spans, rig.repairs) == ([wire.MERGED_HISTORY], (), {"merged_reasoning_item": 1})
    assert len(rig.points("gen_ai.client.token.usage")) == 2


def test_without_gen_ai_telemetry_only_our_own_remains(rig, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    rig.ask(rig.client(gen_ai_telemetry=False), SPLIT_HISTORY, stream("Soon.", usage=USAGE))
    assert not [name for name in rig.spans[0].attributes if name.startswith("gen_ai.")]
    assert rig.spans[0].attributes["otel_reasoning.repairs.merged_reasoning_item"] == 1
    assert {metric.name.split(".")[0] for metric in rig.metrics()} == {"otel_reasoning"}


def test_global_providers_can_be_set_after_wrap_and_we_never_set_them():
    program = """
from opentelemetry import metrics, trace
from otel_reasoning import wrap
from tests.support.rig import Rig

rig = Rig()
client = wrap(rig.bare())
rig.ask(client)
trace.set_tracer_provider(rig.tracer_provider)
metrics.set_meter_provider(rig.meter_provider)
rig.ask(client)
print(len(rig.spans), dict(rig.outcomes))
"""
    assert python("-c", program).stdout == "1 {'clean': 1}\n"


@pytest.mark.parametrize("value", ["SPAN_ONLY", "span_and_event"])
def test_content_is_captured_when_asked_for(rig, monkeypatch, value):
    monkeypatch.setenv(CAPTURE, value)
    history = [user("Tide?"), assistant(reasoning="Look."), wire.calling(), wire.result()]
    rig.ask(rig.client(), history, stream("<think>H", "m.</think>So", "on."))
    call = {"type": "tool_call", "id": "call_0", "name": "tide", "arguments": '{"port":"Brest"}'}
    assert json.loads(rig.spans[0].attributes["gen_ai.input.messages"]) == [
        {"role": "user", "parts": [{"type": "text", "content": "Tide?"}]},
        {"role": "assistant", "parts": [{"type": "reasoning", "content": "Look."}, call]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "call_0", "response": "06:10"}]},
    ]
    parts = [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Soon."}]
    output = [{"role": "assistant", "parts": parts, "finish_reason": "stop"}]
    assert json.loads(rig.spans[0].attributes["gen_ai.output.messages"]) == output


@pytest.mark.parametrize("value", ["NO_CONTENT", "EVENT_ONLY", "true", ""])
def test_other_values_capture_nothing(rig, monkeypatch, value):
    monkeypatch.setenv(CAPTURE, value)
    rig.ask(rig.client())
    assert not [name for name in rig.spans[0].attributes if name.endswith(".messages")]


def test_captured_content_is_bounded_valid_json_with_the_newest_messages(rig, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    calls = [wire.call(f"call_{n}", json.dumps({"text": '"' * 9000})) for n in range(300)]
    rig.ask(
        rig.client(), [user(f"{n} {'x' * 9000}") for n in range(50)], completion(wire.calling(*calls), "tool_calls")
    )
    attributes = rig.spans[0].attributes
    for name in ("gen_ai.input.messages", "gen_ai.output.messages"):
        assert len(attributes[name]) <= content.MAX_ATTRIBUTE_LENGTH
        assert json.loads(attributes[name])[-1]["parts"]
    newest = json.loads(attributes["gen_ai.input.messages"])[-1]["parts"][0]["content"]
    assert (newest[:3], len(newest), attributes["otel_reasoning.content_truncated"]) == (
        "49 ",
        content.MAX_PART_LENGTH,
        True,
    )


def test_an_empty_tool_result_keeps_its_response(rig, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    rig.ask(rig.client(), [user(), wire.calling(), {**wire.result(), "content": ""}])
    last = json.loads(rig.spans[0].attributes["gen_ai.input.messages"])[-1]
    assert last["parts"] == [{"type": "tool_call_response", "id": "call_0", "response": ""}]


def test_long_streamed_reasoning_does_not_crowd_the_answer_out(rig, monkeypatch):
    monkeypatch.setenv(CAPTURE, "SPAN_ONLY")
    rig.ask(rig.client(), None, stream(*[{"reasoning_content": "x" * 5000}] * 20, "So", "on."))
    (output,) = json.loads(rig.spans[0].attributes["gen_ai.output.messages"])
    assert [part["content"] for part in output["parts"]] == ["x" * content.MAX_PART_LENGTH, "Soon."]
    assert (output["finish_reason"], rig.spans[0].attributes["otel_reasoning.content_truncated"]) == ("stop", True)


def test_the_service_tier_the_fingerprint_and_audio_tokens_are_reported(rig):
    usage = {**USAGE, "prompt_tokens_details": {"audio_tokens": 2}, "input_tokens": 0}
    reply = {**completion(usage=usage), "service_tier": "default", "system_fingerprint": "fp_1"}
    rig.ask(rig.client(), None, reply, service_tier="auto", extra_body={"top_k": 40})
    assert "openai.request.service_tier" not in rig.spans[0].attributes
    assert {
        "openai.response.service_tier": "default",
        "openai.response.system_fingerprint": "fp_1",
        "gen_ai.request.top_k": 40.0,
        "gen_ai.usage.input_tokens": 9,
        "gen_ai.usage.audio.input_tokens": 2,
    }.items() <= dict(rig.spans[0].attributes).items()


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://api.moonshot.ai/v1", "moonshot_ai"),
        ("https://generativelanguage.googleapis.com/v1beta/openai", "gcp.gemini"),
        ("https://europe-west1-aiplatform.googleapis.com/v1/projects/p/locations/l/endpoints/openapi", "gcp.vertex_ai"),
    ],
)
def test_a_provider_has_its_conventional_name(rig, url, name):
    rig.ask(rig.client(url))
    assert rig.spans[0].attributes["gen_ai.provider.name"] == name
