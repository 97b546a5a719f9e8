import openai
import pytest

from otel_reasoning.call import safety_net
from tests.support import wire
from tests.support.rig import httpx
from tests.support.wire import (
    MERGED_HISTORY,
    SPLIT_HISTORY,
    added_up,
    assistant,
    calling,
    completion,
    refusal,
    result,
    stream,
    user,
)

NO = refusal("Not like that.")


@pytest.mark.parametrize("status", [400, 422])
@pytest.mark.parametrize(
    "reply", [completion(assistant("<think>a</think>b")), stream("<think>a</think>b")], ids=["whole", "streamed"]
)
def test_a_refused_repair_is_sent_again_as_written_within_one_span(rig, way, reply, status):
    assert added_up(rig.ask(rig.client(way=way), SPLIT_HISTORY, refusal("No.", status), reply))["content"] == "b"
    assert rig.sent == [MERGED_HISTORY, SPLIT_HISTORY]
    assert (rig.anomalies, rig.outcomes, len(rig.spans)) == ({"repair_rejected": 1}, {"anomalous": 1}, 1)


@pytest.mark.parametrize("second", [refusal("Second.", 500), refusal("Second."), httpx.ConnectError("Second.")])
def test_if_both_fail_the_caller_gets_the_first_error(rig, way, second):
    with pytest.raises(openai.BadRequestError, match="Not like that"):
        rig.ask(rig.client(way=way), SPLIT_HISTORY, NO, second)
    assert (len(rig.requests), rig.anomalies, rig.outcomes) == (2, {}, {"failed": 1})


@pytest.mark.parametrize(
    ("history", "reply", "options"),
    [
        (MERGED_HISTORY, NO, {}),
        (SPLIT_HISTORY, refusal("No.", 401), {}),
        (SPLIT_HISTORY, NO, {"mode": "observe"}),
        (SPLIT_HISTORY, NO, {"disable": ["repair_rejected"]}),
    ],
)
def test_nothing_else_is_sent_twice(rig, history, reply, options):
    with pytest.raises(openai.APIStatusError):
        rig.ask(rig.client(**options), history, reply)
    assert len(rig.requests) == 1


@pytest.mark.parametrize("where", ["request", "client", "option"])
def test_the_second_body_has_its_own_idempotency_key(rig, where):
    header = {"Idempotency-Key": "k"}
    client = rig.wrap(rig.bare(default_headers=header if where == "client" else None))
    client._idempotency_header = "Idempotency-Key"
    options = {"request": {"headers": header}, "client": {}, "option": {"idempotency_key": "k"}}[where]
    rig.reply(NO, completion())
    client.post("/chat/completions", body={"model": "m", "messages": SPLIT_HISTORY}, cast_to=object, options=options)
    assert [request.headers["idempotency-key"] for request in rig.requests] == ["k", "k-unrepaired"]


def test_azure_sends_both_to_the_same_deployment(rig):
    client = rig.wrap(rig.bare(None, sdk=openai.AzureOpenAI, azure_endpoint="https://example.test", api_version="1"))
    rig.ask(client, SPLIT_HISTORY, NO, completion())
    assert [request.url.path for request in rig.requests] == ["/openai/deployments/m/chat/completions"] * 2


def reject(rig, times):
    for _ in range(times):
        rig.ask(rig.client(), SPLIT_HISTORY, NO, completion())


def first_sent(rig, **request):
    rig.ask(rig.client(), SPLIT_HISTORY, completion(), **request)
    return rig.sent[0]


def test_a_rule_that_keeps_being_rejected_is_suspended_for_a_while_for_that_model(rig, monkeypatch):
    reject(rig, safety_net.REJECTIONS_IN_A_ROW)
    assert (first_sent(rig), first_sent(rig, model="other")) == (SPLIT_HISTORY, MERGED_HISTORY)
    later = safety_net.monotonic() + safety_net.SUSPENSION_SECONDS
    monkeypatch.setattr(safety_net, "monotonic", lambda: later)
    assert first_sent(rig) == MERGED_HISTORY


def test_a_rule_that_is_accepted_in_between_is_not(rig):
    for _ in range(2):
        reject(rig, safety_net.REJECTIONS_IN_A_ROW - 1)
        assert first_sent(rig) == MERGED_HISTORY


def test_a_suspended_rule_returns_when_its_absence_is_refused(rig):
    reject(rig, safety_net.REJECTIONS_IN_A_ROW)
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), SPLIT_HISTORY, refusal("content or tool_calls must be set"))
    assert first_sent(rig) == MERGED_HISTORY


@pytest.mark.parametrize(
    ("body", "position", "provider"),
    [
        (
            {"error": {"message": "The `reasoning_content` in the thinking mode must be passed back to the API."}},
            3,
            "deepseek",
        ),
        (
            {"error": {"message": "reasoning_content is missing in assistant tool call message at index 3"}},
            3,
            "moonshot",
        ),
        (
            {"error": {"message": "Param Incorrect", "param": "The reasoning_content must be passed back"}},
            3,
            "deepseek",
        ),
        ([{"error": {"message": "Function call is missing a thought_signature in functionCall parts."}}], 3, "gemini"),
        ({"error": {"message": "'messages.1' : property 'reasoning_content' is unsupported"}}, 1, "groq"),
        (
            {"message": "property 'messages.1.assistant.reasoning_content' is unsupported", "code": "wrong_api_format"},
            1,
            "cerebras",
        ),
        (
            {"detail": [{"type": "extra_forbidden", "loc": ["body", "messages", 1, "assistant", "reasoning_content"]}]},
            1,
            "mistral",
        ),
        ({"error": {"message": "Extra inputs are not permitted, field: 'messages[1].reasoning'"}}, 1, "fireworks"),
        (
            {"error": {"metadata": {"raw": "messages.1.content.0: Invalid `signature` in `thinking` block"}}},
            1,
            "openrouter",
        ),
    ],
)
def test_a_rejected_history_is_logged_with_its_message_and_the_provider_that_would_fix_it(
    rig, caplog, body, position, provider
):
    history = [user(), assistant("Soon.", reasoning_content="Hm."), user(), calling(), result()]
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), history, {"status": 400, "body": body})
    (line,) = caplog.messages
    assert f"messages[{position}]" in line
    assert f'provider="{provider}"' in line
    assert rig.anomalies == {"rejected_history": 1}


def test_the_logged_position_is_in_the_callers_history(rig, caplog):
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), SPLIT_HISTORY, refusal("messages[1].reasoning_details is malformed"))
    assert "messages[2]" in caplog.text


@pytest.mark.parametrize(
    "message",
    [
        "Thinking mode does not support this tool_choice",
        "Model m does not support parameter reasoningEffort.",
        "Unsupported parameter: 'reasoning_effort'",
        "Structured outputs are not supported for reasoning models.",
        "This model's maximum context length is 8192 tokens.",
    ],
)
def test_other_refusals_are_not_about_the_history(rig, message):
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(wire.GATEWAY), MERGED_HISTORY, refusal(message))
    assert not rig.anomalies
