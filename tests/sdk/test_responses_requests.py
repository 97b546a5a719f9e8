"""Which requests to the Responses API go through the engine, and that its shortcuts give the SDK's own results."""

import asyncio
import inspect
import json

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning.sdk import internals
from otel_reasoning.sdk.validation import anatomy, chunk_builder
from tests.support import strategies, wire
from tests.support.differential import needs_pydantic_2, outcome
from tests.support.rig import Rig

types = pytest.importorskip("openai.types.responses")

CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "tide", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "call_1", "output": "06:10"}
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm."}]}
SOUND = [wire.user(), THOUGHT, CALL, RESULT]
DOUBLED = [wire.user(), THOUGHT, CALL, CALL, RESULT]
ANSWER = {"type": "message", "id": "msg_1", "role": "assistant", "content": [{"type": "output_text", "text": "Soon."}]}
REPLY = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": [ANSWER]}
DELTA = {"item_id": "m", "output_index": 0, "content_index": 0, "summary_index": 0, "sequence_number": 1, "delta": "a"}
DELTAS = [
    {"type": f"response.{kind}.delta", **DELTA, "logprobs": [{"token": "a", "logprob": 0}], "obfuscation": "x"}
    for kind in ("output_text", "reasoning_text", "reasoning_summary_text", "function_call_arguments", "refusal")
]
BARE, WRAPPED = Rig().bare(), Rig().client()


def done(result):
    async def wait():
        return await result

    return asyncio.run(wait()) if inspect.isawaitable(result) else result


def inputs(rig):
    return [json.loads(request.content)["input"] for request in rig.requests]


def as_models(items):
    classes = {"reasoning": types.ResponseReasoningItem, "function_call": types.ResponseFunctionToolCall}
    return [classes[item["type"]].construct(**item) if item.get("type") in classes else item for item in items]


WAYS = {
    "create": lambda client, items: client.responses.create(model="m", input=items),
    "parse": lambda client, items: client.responses.parse(model="m", input=items),
    "raw": lambda client, items: client.responses.with_raw_response.create(model="m", input=items),
    "models": lambda client, items: client.responses.create(model="m", input=as_models(items)),
    "extra_body": lambda client, items: client.responses.create(model="m", input="", extra_body={"input": items}),
    "models in extra_body": lambda client, items: client.responses.create(
        model="m", input=[], extra_body={"input": as_models(items)}
    ),
    "beta": lambda client, items: client.post(
        "/responses?beta=true", body={"model": "m", "input": items}, cast_to=object
    ),
}


@pytest.mark.parametrize("azure", [False, True], ids=["openai", "azure"])
@pytest.mark.parametrize("call", WAYS)
def test_each_way_to_ask_has_its_input_repaired(rig, way, call, azure):
    sdk = openai.AsyncAzureOpenAI if way == "async" else openai.AzureOpenAI
    bare = rig.bare(None, way, sdk, azure_endpoint="https://example.test", api_version="1") if azure else None
    client = rig.wrap(bare or rig.bare(wire.OPENAI, way))
    rig.reply(REPLY)
    for _ in range(2):
        done(WAYS[call](client, DOUBLED))
    assert (inputs(rig), rig.repairs, rig.anomalies) == ([SOUND] * 2, {"dropped_duplicate_item": 2}, {})
    assert [span.attributes["openai.api.type"] for span in rig.spans] == ["responses"] * 2


def test_a_string_input_is_traced_and_stays_a_string(rig, way):
    client = rig.client(wire.OPENAI, way)
    rig.reply(REPLY)
    for _ in range(2):
        done(client.responses.create(model="m", input="When?"))
    assert (inputs(rig), len(rig.spans), rig.anomalies) == (["When?"] * 2, 2, {})


def test_other_calls_under_responses_pass_untouched(rig, way):
    client = rig.client(wire.OPENAI, way)
    rig.reply(REPLY)
    for path in ("compact", "input_tokens", "resp_1/cancel"):
        done(client.post(f"/responses/{path}", body={"model": "m", "input": DOUBLED}, cast_to=object))
    assert inputs(rig) == [DOUBLED] * 3
    done(client.responses.retrieve("resp_1"))
    done(client.responses.delete("resp_1"))
    done(client.get("/responses", cast_to=object))
    assert (len(rig.requests), rig.spans) == (6, ())


@given(
    strategies.mutated([*SOUND, wire.user([{"type": "input_text", "text": "a"}])]), st.sampled_from(["sync", "async"])
)
def test_the_bytes_on_the_wire_are_the_sdks_own(items, way):
    def sent(client):
        rig.reply(REPLY)
        tools = [{"type": "function", "name": "tide", "parameters": {}}]
        failure = outcome(lambda: done(client.responses.create(model="m", input=items, tools=tools)) and None)
        return failure, [(each.url, each.headers, each.content) for each in rig.requests]

    rig = Rig()
    client = rig.bare(way=way)
    theirs = sent(client)
    assert sent(rig.wrap(client, mode="observe")) == theirs


@needs_pydantic_2
@given(st.sampled_from(DELTAS).flatmap(lambda delta: st.just(delta) | strategies.mutated(delta)))
def test_events_are_the_sdks_own(data):
    ours = outcome(lambda: chunk_builder(WRAPPED, types.ResponseStreamEvent, None)(data))
    theirs = outcome(lambda: BARE._process_response_data(data=data, cast_to=types.ResponseStreamEvent, response=None))
    assert anatomy(ours) == anatomy(theirs)


def test_the_self_checks_pass_on_the_installed_release(rig, way, monkeypatch):
    monkeypatch.setattr(internals, "_verdicts", {})
    client = rig.client(way=way)
    rig.reply(REPLY)
    done(client.responses.create(model="m", input=SOUND, tools=[]))
    list(map(chunk_builder(client, types.ResponseStreamEvent, None), DELTAS))
    assert {"input", "tools"} <= {name for name, _ in internals._verdicts}
    assert all(internals._verdicts.values())
