"""Which requests one call makes, and which error its caller gets."""

from contextlib import suppress

import openai
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.call.hosts import DEMANDS, LOOP, NO, REFUSES, TANGLE, TOO_LONG, WORDINGS, padded
from tests.support.rig import Rig, httpx
from tests.support.wire import (
    MERGED_HISTORY,
    SPLIT_HISTORY,
    added_up,
    assistant,
    call,
    calling,
    completion,
    refusal,
    result,
    stream,
    user,
)

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2lnbmVk"}


@pytest.mark.parametrize("status", [400, 413, 422])
@pytest.mark.parametrize(
    "reply", [completion(assistant("<think>a</think>b")), stream("<think>a</think>b")], ids=["whole", "streamed"]
)
def test_a_refused_repair_is_sent_again_as_written_within_one_span(rig, way, reply, status):
    assert added_up(rig.ask(rig.client(way=way), SPLIT_HISTORY, refusal("No.", status), reply))["content"] == "b"
    assert rig.sent == [MERGED_HISTORY, SPLIT_HISTORY]
    assert (rig.anomalies, rig.outcomes, len(rig.spans)) == ({"repair_rejected": 1}, {"anomalous": 1}, 1)


def test_only_the_accepted_attempt_has_its_repairs_counted(rig):
    rig.ask(rig.client(), SPLIT_HISTORY, NO, completion())
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), SPLIT_HISTORY, NO)
    assert rig.repairs == {}


def test_a_refusal_is_cured_and_the_span_names_the_rule(rig, way):
    rig.ask(rig.client(way=way), LOOP, DEMANDS, completion())
    assert rig.sent == [LOOP, padded(LOOP)]
    assert (rig.anomalies, rig.repairs) == ({"cured_refusal": 1}, {"padded_reasoning": 1})
    (span,) = rig.spans
    assert "demands_reasoning_on_calls" in span.attributes["otel_reasoning.cures"]
    assert span.attributes["otel_reasoning.extra_requests"] == 1
    assert [point.value for point in rig.points("otel_reasoning.extra_requests")] == [1]


def test_a_cure_that_fails_is_followed_by_the_callers_own_history(rig):
    history = SPLIT_HISTORY + LOOP[1:]
    rig.ask(rig.client(), history, DEMANDS, NO, completion())
    assert [each == history for each in rig.sent] == [False, False, True]
    assert rig.anomalies == {"repair_rejected": 1}


@pytest.mark.parametrize("second", [refusal("Second."), refusal("Second.", 401), refusal("Second.", 404)])
def test_if_all_fail_the_caller_gets_the_first_error(rig, way, second):
    with pytest.raises(openai.BadRequestError, match="Not like that") as caught:
        rig.ask(rig.client(way=way), SPLIT_HISTORY, NO, second)
    assert (len(rig.requests), rig.anomalies, rig.outcomes) == (2, {}, {"failed": 1})
    assert caught.value.__context__ is None or "Second" not in str(caught.value.__context__)


@pytest.mark.parametrize(("history", "first"), [(SPLIT_HISTORY, NO), (SPLIT_HISTORY + LOOP[1:], DEMANDS)])
@pytest.mark.parametrize(
    ("second", "error"),
    [
        (refusal("Slow down.", 429), openai.RateLimitError),
        (refusal("Down.", 503), openai.InternalServerError),
        (refusal("Down.", 500), openai.InternalServerError),
        (httpx.ConnectError("Gone."), openai.APIConnectionError),
    ],
)
def test_a_passing_failure_ends_the_attempts_and_reaches_the_caller(rig, way, history, first, second, error):
    with pytest.raises(error):
        rig.ask(rig.client(way=way), history, first, second)
    assert (len(rig.requests), rig.anomalies) == (2, {})


def test_a_500_that_names_a_fault_of_the_history_is_a_refusal(rig):
    rig.ask(rig.client(), LOOP, {**DEMANDS, "status": 500}, completion())
    assert rig.sent == [LOOP, padded(LOOP)]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize(("error", "requests"), [("BadRequestError", 2), ("ServiceUnavailableError", 1)])
def test_a_fallbacks_refusal_is_cured_inside_a_gateways_report_of_an_outage(rig, status, error, requests):
    said = f"Overloaded.\n\nFallback to spare also failed: litellm.{error}: {DEMANDS['body']['error']['message']}"
    with suppress(openai.APIStatusError):
        rig.ask(rig.client(), LOOP, refusal(said, status), completion())
    assert rig.sent == [LOOP, padded(LOOP)][:requests]


def test_a_complaint_beside_the_error_object_is_read_too(rig):
    body = {"error": "Internal server error", "details": DEMANDS["body"]["error"]["message"]}
    rig.ask(rig.client(), LOOP, {"status": 500, "body": body}, completion())
    assert rig.sent == [LOOP, padded(LOOP)]


@pytest.mark.parametrize(
    ("history", "reply", "options"),
    [
        (MERGED_HISTORY, NO, {}),
        *[(SPLIT_HISTORY, refusal("No.", status), {}) for status in (401, 404, 429, 500, 503)],
        *[(LOOP, {**DEMANDS, "status": status}, {}) for status in (404, 429, 502)],
        (SPLIT_HISTORY, NO, {"mode": "observe"}),
        (SPLIT_HISTORY, NO, {"disable": ["repair_rejected"]}),
        (LOOP, DEMANDS, {"mode": "observe"}),
        *[(LOOP, DEMANDS, {"disable": [kind]}) for kind in ("repair_rejected", "cured_refusal", "padded_reasoning")],
    ],
)
def test_nothing_else_is_sent_twice(rig, history, reply, options):
    with pytest.raises(openai.APIStatusError):
        rig.ask(rig.client(**options), history, reply)
    assert len(rig.requests) == 1


@pytest.mark.parametrize("where", ["request", "client", "option"])
def test_each_body_has_its_own_idempotency_key(rig, where):
    header = {"Idempotency-Key": "k"}
    client = rig.wrap(rig.bare(default_headers=header if where == "client" else None))
    client._idempotency_header = "Idempotency-Key"
    options = {"request": {"headers": header}, "client": {}, "option": {"idempotency_key": "k"}}[where]
    rig.reply(DEMANDS, NO, completion())
    body = {"model": "m", "messages": SPLIT_HISTORY + LOOP[1:]}
    client.post("/chat/completions", body=body, cast_to=object, options=options)
    assert [request.headers["idempotency-key"] for request in rig.requests] == ["k", "k-cure-1", "k-unrepaired"]


def test_azure_sends_both_to_the_same_deployment(rig):
    client = rig.wrap(rig.bare(None, sdk=openai.AzureOpenAI, azure_endpoint="https://example.test", api_version="1"))
    rig.ask(client, SPLIT_HISTORY, NO, completion())
    assert [request.url.path for request in rig.requests] == ["/openai/deployments/m/chat/completions"] * 2


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*map(refusal, WORDINGS), NO, DEMANDS, REFUSES]), min_size=6, max_size=6))
def test_refusals_cost_at_most_five_different_requests_and_teach_nothing(refusals):
    rig = Rig()
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), TANGLE, *refusals)
    sent = rig.sent
    assert len({repr(each) for each in sent}) == len(sent) <= 5
    rig.ask(rig.client(), TANGLE, completion())
    assert rig.sent == sent[:1]


@pytest.mark.parametrize("words", ["Jinja Exception: Not in this house.", "Value is not callable at row 4, column 7"])
def test_a_templates_500_in_its_own_words_does_not_fail_a_call_that_works_bare(rig, words):
    rig.ask(rig.client(), SPLIT_HISTORY, refusal(words, 500), completion())
    assert (rig.sent[1:], rig.anomalies) == ([SPLIT_HISTORY], {"repair_rejected": 1})


def test_four_cures_fit_in_five_requests_though_the_first_was_repaired(rig):
    rig.ask(rig.client(), TANGLE, *(refusal(WORDINGS[each]) for each in (0, 3, 6, 2)), completion())
    assert (len(rig.sent), rig.anomalies) == (5, {"cured_refusal": 1})
    assert TANGLE not in rig.sent


def test_the_last_request_is_the_callers_own_while_every_fault_may_be_ours(rig):
    extras = {
        "thinking_blocks": [THINKING],
        "reasoning_opaque": "b3A=",
        "extra_content": {"a": "b"},
        "reasoning_content": "So.",
    }
    rig.ask(rig.client(), SPLIT_HISTORY, completion(calling(**extras), "tool_calls"))
    history = SPLIT_HISTORY + LOOP[1:]
    refusals = [refusal(f"messages.3.{field}: Extra inputs are not permitted") for field in extras]
    rig.ask(rig.client(), history, *refusals, completion())
    assert (len(rig.sent), rig.sent[-1]) == (5, history)


def test_an_error_that_names_nothing_gets_the_callers_own_request_and_then_the_tidy_form(rig, way):
    history = [*SPLIT_HISTORY, calling(), user("Stop.")]
    rig.ask(rig.client(way=way), history, NO, NO, completion())
    repaired, own, tidy = rig.sent
    assert (repaired[:3], own) == (MERGED_HISTORY, history)
    assert [message["role"] for message in tidy[3:]] == ["assistant", "tool", "user"]
    assert rig.spans[0].attributes["otel_reasoning.cures"] == ("demands_paired_calls",)
    rig.ask(rig.client(way=way), history, completion())
    assert rig.sent == [tidy]


@pytest.mark.parametrize(
    "error",
    [
        TOO_LONG,
        refusal("Too big.", 413),
        refusal("API key not valid. Please pass a valid API key."),
        refusal("The prompt was stopped by our content filter."),
        refusal("Thinking mode does not support this tool_choice"),
        refusal("Internal error.", 500),
    ],
)
def test_an_error_that_is_about_something_else_gets_no_tidy_form(rig, error):
    with pytest.raises(openai.APIStatusError):
        rig.ask(rig.client(), [user(), calling(), user()], error, completion(), tool_choice="required")
    assert len(rig.requests) == 1


def test_a_fault_that_the_tidy_form_uncovers_is_cured_too(rig):
    rig.ask(rig.client(), [user(), calling(call("a")), result("b")], NO, DEMANDS, completion())
    assert all(message["reasoning_content"] for message in rig.sent[2] if message.get("tool_calls"))


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (500, "Invalid signature in thinking block"),
        (500, "worker 3 died: signature verification failed"),
        (500, "messages.1.reasoning_content: Extra inputs are not permitted"),
        (500, "BadRequest handler raised KeyError: invalid thinking signature"),
        (400, "AttributeError: thinking block has an invalid signature"),
        (400, "TypeError: Message() got an unexpected keyword argument 'reasoning_content'"),
    ],
)
def test_a_crash_costs_the_history_nothing_now_or_later(rig, status, words):
    history = [user(), assistant("Now.", reasoning_content="Hm.", thinking_blocks=[THINKING]), user()]
    with suppress(openai.APIStatusError):
        rig.ask(rig.client(), history, {"status": status, "body": {"error": words}}, completion())
    assert rig.sent == [history]
    rig.ask(rig.client(), history, completion())
    assert (rig.sent, rig.anomalies) == ([history], {})


def test_a_500_that_relays_the_providers_refusal_is_believed(rig):
    relayed = {"type": "invalid_request_error", "message": "Invalid `signature` in `thinking` block"}
    history = [user(), assistant("Now.", thinking_blocks=[THINKING]), user()]
    rig.ask(rig.client(), history, {"status": 500, "body": {"upstream_error": relayed}}, completion())
    assert "c2lnbmVk" not in str(rig.sent[1])
