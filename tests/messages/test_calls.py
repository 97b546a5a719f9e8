"""What is a call, and what its span, counters and errors say."""

import json

import pytest
from anthropic import APIStatusError, BadRequestError

from tests.proxy.peers import Reply, ask, whole
from tests.support.rig import eventually

from .agent import ADAPTIVE, Agent, create
from .host import assistant, call, events_of, message_of, result, stream_of, stripped, text, thinking, user

DEMAND = "The `content[].thinking` in the thinking mode must be passed back to the API."


def test_a_valid_call_keeps_its_bytes_headers_and_query(upstream, connect):
    body = b'{ "model":"m",  "messages":[{"role":"user","content":"mar\\u00e9e"}], "later": 1.50 }'
    headers = {"x-api-key": "key", "anthropic-version": "2023-06-01", "anthropic-beta": "a,b"}
    upstream.replies = [whole(json.dumps(message_of(text("So.")), indent=1).encode())]
    response = ask(str(connect(upstream).base_url), body, headers.items(), target="/v1/messages?beta=true")
    (seen,) = upstream.requests
    assert (seen.target, seen.body, response.body) == ("/v1/messages?beta=true", body, upstream.replies[0].pieces[0])
    assert {name: seen.headers[name] for name in headers} == headers


def test_other_paths_pass_through_untraced(upstream, connect, rig):
    client = connect(upstream, provider="anthropic")
    request = {"model": "m", "messages": [user(), assistant(call("a:0")), user(result("a:0"))]}
    upstream.replies = [whole({"input_tokens": 9})]
    assert client.messages.count_tokens(**request).input_tokens == 9
    client.messages.batches.create(requests=[{"custom_id": "1", "params": request}])
    ask(str(client.base_url), json.dumps(request).encode(), target="/v1/threads/thread_1/messages")
    assert [b"a:0" in seen.body for seen in upstream.requests] == [True] * 3
    upstream.replies = [whole(message_of(text("So.")))]
    create(client, request["messages"])
    assert b"a:0" not in upstream.requests[-1].body
    assert len(eventually(lambda: rig.spans)) == 1


def test_anthropic_gets_an_id_that_two_turns_share_as_it_is(upstream, connect):
    upstream.replies = [whole(message_of(text("So.")))]
    messages = [user(), *[assistant(call()), user(result())] * 2]
    create(connect(upstream, provider="anthropic"), messages)
    assert upstream.requests[0].json["messages"] == messages


def test_the_proxys_own_error_has_anthropics_shape(upstream, connect):
    upstream.replies = [Reply([b"not HTTP\r\n\r\n"], None)]
    with pytest.raises(APIStatusError) as raised:
        create(connect(upstream), [user()])
    body = raised.value.body
    assert (raised.value.status_code, body["type"], body["error"]["type"]) == (502, "error", "api_error")


def test_the_span_has_the_request_and_counts_cached_tokens_as_input(host, connect, rig, stream):
    fields = {"stop_sequences": ["END"], "top_k": 5, "output_config": {"effort": "high"}}
    create(connect(host, provider="anthropic"), [user()], stream, **fields)
    (span,) = eventually(lambda: rig.spans)
    expected = {
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.max_tokens": 4096,
        "gen_ai.request.stop_sequences": ("END",),
        "gen_ai.request.top_k": 5,
        "gen_ai.response.id": "msg_1",
        "gen_ai.response.model": "claude-house-1",
        "gen_ai.response.finish_reasons": ("tool_calls",),
        "gen_ai.usage.input_tokens": 115,
        "gen_ai.usage.cache_read.input_tokens": 100,
        "gen_ai.usage.output_tokens": 7,
    }
    assert (span.name, {name: span.attributes.get(name) for name in expected}) == ("chat claude-house", expected)
    assert not any(words in str(dict(span.attributes)) for words in ("high tide", "Thought", "Looking"))


def test_captured_content_has_no_signature(upstream, connect, rig, stream, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    reply = message_of(thinking("So then."), text("At six."), call("toolu_2"))
    upstream.replies = [stream_of(*events_of(reply)) if stream else whole(reply)]
    history = [user(), assistant(thinking(), call()), user(result(), text("And?"))]
    create(connect(upstream), history, stream, system=[text("Be brief.")])
    attributes = eventually(lambda: rig.spans)[0].attributes
    made = {"type": "tool_call", "id": "toolu_1", "name": "tide", "arguments": '{"port": "Brest"}'}
    assert json.loads(attributes["gen_ai.system_instructions"]) == [{"type": "text", "content": "Be brief."}]
    assert json.loads(attributes["gen_ai.input.messages"])[1:] == [
        {"role": "assistant", "parts": [{"type": "reasoning", "content": "Hm."}, made]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "toolu_1", "response": "06:10"}]},
        {"role": "user", "parts": [{"type": "text", "content": "And?"}]},
    ]
    parts = [{"type": "reasoning", "content": "So then."}, {"type": "text", "content": "At six."}]
    assert json.loads(attributes["gen_ai.output.messages"]) == [
        {"role": "assistant", "parts": [*parts, {**made, "id": "toolu_2"}], "finish_reason": "tool_calls"}
    ]


def test_repairs_and_cures_are_counted(host, connect, rig):
    Agent(connect(host), [user(), assistant(text(""), text("At six."))], replay=stripped).ask()
    eventually(lambda: sum(rig.outcomes.values()) == 3)
    assert (rig.repairs, rig.anomalies) == ({"normalized_content": 3, "restored_reasoning": 3}, {"cured_refusal": 1})


def test_observe_mode_counts_what_it_would_do_and_changes_nothing(host, connect, rig):
    agent = Agent(connect(host, mode="observe"), [user()], replay=stripped)
    agent.step()
    with pytest.raises(BadRequestError, match="Expected `thinking`"):
        agent.step()
    assert [request["messages"][1:2] for request in host.sent] == [[], [stripped(agent.history[1])]]
    eventually(lambda: len(rig.spans) == 2 and rig.anomalies)
    assert (rig.repairs, rig.anomalies) == ({"restored_reasoning": 1}, {"rejected_history": 1})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda agent: agent.fields.update(model="other"), "other_model"),
        (lambda agent: agent.history[1]["content"][-1].update(id="toolu_1"), "not_remembered"),
        (
            lambda agent: (agent.fields.update(system="Be kind."), agent.history[1]["content"][-1].update(input={})),
            "history_changed",
        ),
    ],
)
@pytest.mark.parametrize("kind", ["padded_reasoning", "rejected_history"])
def test_thinking_that_cannot_be_restored_has_a_cause(host, connect, change, cause, kind):
    findings = []
    agent = Agent(connect(host, on_finding=findings.append), [user()], replay=stripped)
    agent.step()
    change(agent)
    host.tolerates = {"pair", "signature"}
    if kind == "padded_reasoning":
        host.rule = lambda body: body["messages"][1]["content"][0]["type"] != "thinking" and DEMAND
        agent.fields["thinking"] = ADAPTIVE
        agent.step()
    else:
        with pytest.raises(BadRequestError):
            agent.step()
    assert [(each.position, each.cause) for each in findings if each.kind == kind] == [(1, cause)]


def test_a_turn_that_came_without_thinking_has_that_cause(upstream, connect):
    findings, turn = [], message_of(call())
    client = connect(upstream, on_finding=findings.append)
    upstream.replies = [whole(turn), whole({"error": {"message": DEMAND}}, 400), whole(turn)]
    create(client, [user()])
    create(client, [user(), assistant(call()), user(result())])
    assert [each.cause for each in findings if each.kind == "padded_reasoning"] == ["none_sent"]
