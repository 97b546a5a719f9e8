import asyncio
import json
from importlib.metadata import version

import pytest
from opentelemetry import context
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, ALWAYS_ON

from tests.responses import wire as items
from tests.support.processes import python
from tests.support.rig import Rig
from tests.support.wire import MERGED_HISTORY, USAGE, assistant, completion, stream

from .scenario import PEERS

TOKEN_ATTRIBUTES = ("gen_ai.usage.input_tokens", "llm.token_count.prompt")


def observed(peer, order, api="chat", *flags):
    pytest.importorskip(PEERS[peer])
    capture = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}
    return json.loads(python("-m", "tests.peers.scenario", peer, order, api, *flags, env=capture).stdout)


def in_the_histogram(peer, call_name):
    """On its older helper package, openai-v2 leaves the tokens of streams and raw responses out of its metric."""
    is_old = peer == "v2" and version("opentelemetry-util-genai").startswith("0.")
    return 0 if is_old and ("streamed" in call_name or "raw" in call_name) else USAGE["total_tokens"]


@pytest.mark.parametrize("peer", PEERS)
def test_alone_it_does_not_get_the_answer_out_of_array_deltas(peer):
    call = observed(peer, "theirs alone")["calls"]["sync streamed"]
    assert "Forty-two" not in json.dumps(call)


@pytest.mark.parametrize("order", ["ours first", "theirs first"])
@pytest.mark.parametrize("peer", PEERS)
def test_beside_us_it_sees_the_history_and_the_repaired_reply_and_tokens_count_once(peer, order):
    seen = observed(peer, order)
    assert seen["repairs"] == {"merged_reasoning_item": 4, "unpacked_array_delta": 2, "unpacked_array_content": 2}
    assert seen["anomalies"] == {}
    for name, call in seen["calls"].items():
        assert (call["answer"], call["sent"]) == ("Forty-two", [MERGED_HISTORY])
        (theirs,) = (json.dumps(span) for span in call["spans"] if span["scope"] != "otel_reasoning")
        # That one puts no messages on its span.
        assert peer == "v2" or ("Forty-two" in theirs and "When is high tide?" in theirs)
        assert sum("otel_reasoning.repairs.merged_reasoning_item" in span for span in call["spans"]) == 1
        assert sum(span.get(name, 0) for span in call["spans"] for name in TOKEN_ATTRIBUTES) == USAGE["prompt_tokens"]
        assert call["tokens"] == in_the_histogram(peer, name)
        assert len(call["spans"]) == (1 if peer == "official" else 2)


@pytest.mark.parametrize("order", ["ours first", "theirs first"])
def test_on_the_responses_api_too_tokens_count_once_beside_the_official_one(order):
    seen = observed("official", order, "responses")
    assert (seen["repairs"], seen["anomalies"]) == ({"removed_reasoning": 4, "normalized_envelope": 2}, {})
    for call in seen["calls"].values():
        assert (call["answer"], call["sent"]) == ("Forty-two", [[items.user()]])
        assert sum("otel_reasoning.repairs.removed_reasoning" in span for span in call["spans"]) == 1
        counted = [span[name] for span in call["spans"] for name in TOKEN_ATTRIBUTES if name in span]
        assert (counted, call["tokens"]) == ([items.USAGE["input_tokens"]], items.USAGE["total_tokens"])
        assert len(call["spans"]) == 1


@pytest.mark.parametrize("order", ["ours first", "theirs first"])
@pytest.mark.parametrize("peer", [peer for peer in PEERS if peer != "official"])
def test_on_the_responses_api_one_span_has_the_tokens(peer, order):
    for call in observed(peer, order, "responses")["calls"].values():
        counted = [span[name] for span in call["spans"] for name in TOKEN_ATTRIBUTES if name in span]
        assert counted == [items.USAGE["input_tokens"]]
        assert call["tokens"] == items.USAGE["total_tokens"]


@pytest.mark.parametrize("peer", PEERS)
def test_a_raw_responses_tokens_count_once(peer):
    for name, call in observed(peer, "theirs first", "raw")["calls"].items():
        assert sum(span.get(name, 0) for span in call["spans"] for name in TOKEN_ATTRIBUTES) == USAGE["prompt_tokens"]
        assert call["tokens"] == in_the_histogram(peer, f"raw {name}")


@pytest.mark.parametrize("peer", PEERS)
def test_the_metrics_count_tokens_once_when_no_span_is_sampled(peer):
    calls = observed(peer, "ours first", "chat", "unsampled")["calls"]
    for name, call in calls.items():
        assert (call["spans"], call["tokens"]) == ([], in_the_histogram(peer, name))


@pytest.mark.parametrize("streamed", [False, True])
def test_tokens_count_once_under_pydantic_ais_tracing_sampled_or_not(streamed):
    pytest.importorskip("pydantic_ai")
    from pydantic_ai import Agent
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def run(agent):
        if not streamed:
            return (await agent.run("When?")).output
        async with agent.run_stream("When?") as reply:
            return await reply.get_output()

    for sampler in (ALWAYS_ON, ALWAYS_OFF):
        rig, text = Rig(sampler=sampler), "<think>Hm.</think>Soon."
        rig.reply(stream(text, usage=USAGE) if streamed else completion(assistant(text), usage=USAGE))
        agent = Agent(OpenAIChatModel("m", provider=OpenAIProvider(openai_client=rig.client(way="async"))))
        agent.instrument = InstrumentationSettings(**rig.providers)
        assert asyncio.run(run(agent)) == "Soon."
        assert sum(point.sum for point in rig.points("gen_ai.client.token.usage")) == USAGE["total_tokens"]
        if sampler is ALWAYS_ON:
            calls = [span.attributes for span in rig.spans if span.name == "chat m"]
            assert [call.get("gen_ai.usage.input_tokens") for call in calls] == [None, USAGE["prompt_tokens"]]
            assert (calls[0]["otel_reasoning.called_from"], calls[0]["code.file.path"]) == ("pydantic_ai", __file__)
            assert calls[0]["code.function.name"].endswith(".run")


def test_findings_get_a_span_of_their_own_if_the_official_one_has_ended(rig):
    pytest.importorskip(PEERS["official"])
    official = pytest.importorskip("opentelemetry.util.genai.invocation")
    rig.reply(stream("<think>a</think>b", usage=USAGE))
    with rig.tracer_provider.get_tracer("theirs").start_as_current_span("theirs"):
        token = context.attach(context.set_value(official.CLIENT_INFERENCE_CONTEXT_KEY, official.InferenceData()))
        chunks = rig.client().chat.completions.create(model="m", messages=[], stream=True)
        context.detach(token)
    list(chunks)
    theirs, ours = rig.spans
    assert (ours.parent, ours.attributes["otel_reasoning.repairs.extracted_think_tags"]) == (theirs.context, 1)
    assert not [name for name in ours.attributes if name.startswith("gen_ai.")]
