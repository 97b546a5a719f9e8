"""A turn goes back only to a request that shares two of three: the caller, the prompt and a random id."""

import itertools
import json
from contextvars import ContextVar

import openai
import pytest

from otel_reasoning.call.caller import is_secret
from tests.support.wire import (
    DEEPSEEK,
    RANDOM_ID,
    TOOLS,
    assistant,
    call,
    calling,
    completion,
    detail,
    encrypted,
    result,
    text_part,
    thinking,
    user,
)

needs_key_functions = pytest.mark.skipif(
    not hasattr(openai.OpenAI, "_refresh_api_key"), reason="this SDK takes no function as api_key"
)
TENANT = ContextVar("tenant")


def think(rig, client, thought="Hm.", call_id="call_0", prompt=None, **request):
    rig.ask(client, prompt or [user()], completion(calling(call(call_id), reasoning=thought)), **request)


def recall(rig, client, call_id="call_0", prompt=None, **request):
    rig.ask(client, [*(prompt or [user()]), calling(call(call_id)), result(call_id)], completion(), **request)
    return rig.sent[0][-2].get("reasoning")


def client_with(rig, http=(), **arguments):
    bare = rig.bare(**arguments)
    for name, value in dict(http).items():
        setattr(bare._client, name, value)
    return rig.wrap(bare)


@pytest.mark.parametrize(("caller", "prompt", "random_id"), list(itertools.product([False, True], repeat=3)))
def test_two_of_three_are_needed(rig, caller, prompt, random_id):
    call_id = RANDOM_ID if random_id else "call_0"
    think(rig, rig.client(), call_id=call_id)
    client = rig.client() if caller else client_with(rig, api_key="other")
    found = recall(rig, client, call_id, None if prompt else [user("Other.")])
    assert found == ("Hm." if caller + prompt + random_id >= 2 else None)


def test_each_conversation_gets_its_own_when_all_share_an_id(rig):
    conversations = list(itertools.product("ab", "xy"))
    for key, text in conversations:
        think(rig, client_with(rig, api_key=key), key + text, RANDOM_ID, [user(text)])
    found = [recall(rig, client_with(rig, api_key=key), RANDOM_ID, [user(text)]) for key, text in conversations]
    assert found == ["ax", "ay", "bx", "by"]


@pytest.mark.parametrize(
    "client_of",
    [
        lambda who: {"organization": who},
        lambda who: {"default_headers": {"OpenAI-Project": who}},
        lambda who: {"default_headers": {"x-user-id": who}},
        lambda who: {"default_headers": {"X-TenantID": who}},
        lambda who: {"default_headers": {"Cookie": f"sid={who}"}},
        lambda who: {"default_headers": {"Cookie": f"AWSELBAuthSessionCookie-0={who}"}},
        lambda who: {"default_headers": {"Cookie": f"NSC_AAAC={who}"}},
        lambda who: {"default_headers": {f"X-For-{who}": ""}},
        lambda who: {"default_query": {"access_token": who}},
        lambda who: {"base_url": f"http://me:{who}@127.0.0.1:9/v1"},
        lambda who: {"http": {"cookies": {"sid": who}}},
        lambda who: {"http": {"headers": {"X-Api-Key": who}}},
        lambda who: {"http": {"params": {"key": who}}},
        lambda who: {"http": {"auth": ("me", who)}},
    ],
)
def test_clients_are_told_apart_and_a_random_id_outlives_the_difference(rig, client_of):
    for call_id, for_another in (("call_0", None), (RANDOM_ID, "Hm.")):
        think(rig, client_with(rig, **client_of("a")), call_id=call_id)
        assert recall(rig, client_with(rig, **client_of("a")), call_id) == "Hm."
        assert recall(rig, client_with(rig, **client_of("b")), call_id) == for_another


@pytest.mark.parametrize(
    "request_of",
    [
        lambda who: {"user": who},
        lambda who: {"extra_headers": {"X-Shop-Domain": who}},
        lambda who: {"extra_body": {"metadata": {"shop": who}}},
        lambda who: {"extra_body": {"a_field_of_next_year": who}},
        lambda who: {"tools": [{"type": "function", "function": {"name": "tide", "description": who}}]},
        lambda who: {"response_format": {"type": "json_schema", "json_schema": {"name": who}}},
        lambda who: {"extra_body": {"safety_identifier": who}},
        lambda who: {"extra_body": {"api_key": who}},
        lambda who: {"extra_body": {"metadata": {"user_id": who}}},
        lambda who: {"extra_body": {"metadata": {"requester": {"user_id": who}}}},
        lambda who: {"extra_headers": {"cf-aig-metadata": json.dumps({"user": who})}},
        lambda who: {"extra_headers": {"X-Conversation-Id": who}},
        lambda who: {"extra_query": {"code": who}},
        lambda who: {"extra_body": {"chat_template_kwargs": {"documents": [who]}}},
        lambda who: {"extra_body": {"files": [{"id": who}]}},
        lambda who: {"extra_headers": {"X-Org": who}},
        lambda who: {"extra_query": {"subscription-key": who}},
        lambda who: {"extra_body": {"documents": [{"text": who}]}},
        lambda who: {"extra_headers": {"Host": f"{who}.test"}},
        lambda who: {"extra_headers": {"baggage": f"sentry-trace_id=1, user.id={who}"}},
        lambda who: {"extra_headers": {"X-Forwarded-For": f"{who}, 10.0.0.1"}},
        lambda who: {"extra_body": {"parent_message_id": who}},
        lambda who: {"extra_body": {"run_id": who}},
        lambda who: {"extra_body": {"stack_trace": who}},
        lambda who: {"extra_body": {"aws_session_name": who}},
        lambda who: {"extra_body": {"trace": {"shop": who}}},
        lambda who: {"extra_body": {"metadata": {"request": {"shop": who}}}},
        lambda who: {"extra_body": {"reasoning": {"effort": "low", "prefill": who}}},
        lambda who: {"extra_body": {"reasoning": {"context": f"For {who}."}}},
        lambda who: {"extra_body": {"thinking": f"Think of {who}."}},
        lambda who: {"extra_body": {"data_sources": [{"parameters": {"filter": who}}]}},
    ],
)
def test_requests_are_told_apart(rig, request_of):
    client = rig.client()
    think(rig, client, **request_of("a"))
    assert [recall(rig, client, **request) for request in (request_of("a"), request_of("b"), {})] == ["Hm.", None, None]


def test_a_format_for_the_answer_may_be_added_for_the_last_step(rig):
    think(rig, rig.client())
    assert recall(rig, rig.client(), response_format={"type": "json_object"}) == "Hm."


def test_what_changes_with_every_request_is_not_the_caller(rig):
    def request(number):
        headers = ["traceparent", "X-Request-Id", "X-Client-Request-Id", "Idempotency-Key", "User-Agent", "baggage"]
        body = {"max_tokens": number, "reasoning_effort": str(number), "metadata": {"step": str(number)}}
        headers += ["CF-Ray", "X-Request-Start", "X-Amz-Cf-Id", "X-Azure-Ref", "Via", "X-Envoy-Expected-Rq-Timeout-Ms"]
        headers = dict.fromkeys([*headers, "Helicone-Session-Path", "X-NewRelic-Transaction"], str(number))
        headers["baggage"] = f"sentry-trace_id={number},sentry-public_key={number},user.id=a,step={number}"
        headers["X-Forwarded-For"] = f"10.0.0.9:500{number}, 10.0.0.{number}"
        body["trace"] = {"trace_id": str(number), "span_name": str(number)}
        if number == 2:
            body["reasoning"], body["thinking"] = {"effort": "low"}, {"type": "enabled", "budget_tokens": 9}
            body["chat_template_kwargs"] = {"enable_thinking": True}
        headers["x-portkey-metadata"] = json.dumps({"_user": "a", "step": number})
        return {"extra_headers": headers, "extra_body": body, "timeout": number}

    think(rig, rig.client(), **request(1))
    assert recall(rig, rig.client(), **request(2)) == "Hm."


@pytest.mark.parametrize(
    ("name", "domain", "found"),
    [("__cf_bm", "127.0.0.1", "Hm."), ("AWSALB", "", "Hm."), ("sid", "other.test", "Hm."), ("sid", "127.0.0.1", None)],
)
def test_a_new_cookie_is_a_new_caller_unless_it_is_for_routing_or_for_another_host(rig, name, domain, found):
    client = rig.client()
    think(rig, client)
    client._client.cookies.set(name, "1", domain)
    assert recall(rig, client) == found


def test_a_subclasss_own_headers_count(rig):
    class Client(openai.OpenAI):
        @property
        def default_headers(self):
            return {**super().default_headers, "X-Tenant": TENANT.get()}

    TENANT.set("a")
    think(rig, client := client_with(rig, sdk=Client))
    assert recall(rig, client) == "Hm."
    TENANT.set("b")
    assert recall(rig, client) is None


@pytest.mark.parametrize(
    "arguments",
    [
        {"sdk": openai.AzureOpenAI, "api_version": "1"},
        {"sdk": openai.AzureOpenAI, "api_version": "1", "api_key": None, "azure_ad_token": "token"},
        {"sdk": openai.AzureOpenAI, "api_version": "1", "base_url": None, "azure_endpoint": "http://127.0.0.1:9"},
        {"base_url": "http://127.0.0.1:9"},
        {"base_url": "http://127.0.0.1:9/a%20b/v1/"},
        {"default_query": {"flag": True, "many": [1, 2], "nested": {"a": "b c"}}},
        {"default_headers": {"X-Empty": "", "authorization": "Own"}},
    ],
)
def test_what_the_sdk_itself_adds_is_foreseen(rig, arguments):
    client = client_with(rig, **arguments)
    think(rig, client)
    assert recall(rig, client) == "Hm."


def test_a_caller_whose_key_comes_from_a_function_matches_nothing(rig):
    client = client_with(
        rig, sdk=openai.AzureOpenAI, api_key=None, azure_ad_token_provider=lambda: "a", api_version="1"
    )
    for call_id, found in (("call_0", None), (RANDOM_ID, "Hm.")):
        think(rig, client, call_id=call_id)
        assert (recall(rig, client, call_id), recall(rig, client, call_id, [user("Trimmed.")])) == (found, None)


LOOP = [calling(call(RANDOM_ID)), result(RANDOM_ID)]


@pytest.mark.parametrize(
    ("key", "before", "found"),
    [
        ("key", [user("Trimmed."), *LOOP], "Hm."),
        ("other", [user(), *LOOP], "Hm."),
        ("other", [user("Trimmed."), *LOOP], " "),
        ("key", [user(), LOOP[0], result(RANDOM_ID, "Another result.")], " "),
        ("key", [user()], " "),
    ],
)
def test_a_text_turn_may_use_the_random_id_before_it(rig, key, before, found):
    rig.ask(rig.client(DEEPSEEK), [user()], completion(LOOP[0]), tools=TOOLS)
    rig.ask(rig.client(DEEPSEEK), [user(), *LOOP], completion(assistant("Soon.", reasoning_content="Hm.")), tools=TOOLS)
    client = client_with(rig, base_url=DEEPSEEK, api_key=key)
    rig.ask(client, [*before, assistant("Soon."), user()], completion(), tools=TOOLS)
    assert rig.sent[0][-2]["reasoning_content"] == found


@pytest.mark.parametrize("was_issued", [False, True])
def test_an_examples_id_joins_no_conversations(rig, was_issued):
    def prompt(who):
        return [{"role": "system", "content": who}, user(), *LOOP, user("Hello.")]

    client = rig.client(DEEPSEEK)
    if was_issued:
        rig.ask(client, [user()], completion(LOOP[0]), tools=TOOLS)
    for who in ("Bob", "Alice"):
        rig.ask(client, prompt(who), completion(assistant("Hi.", reasoning_content=who)), tools=TOOLS)
    rig.ask(client, [*prompt("Bob, later"), assistant("Hi."), user()], completion(), tools=TOOLS)
    assert rig.sent[0][-2]["reasoning_content"] == " "


def test_a_model_that_repeats_an_id_has_no_random_ones(rig):
    client, fresh = rig.client(), RANDOM_ID[::-1]
    for text, call_id in (("One.", RANDOM_ID), ("Two.", RANDOM_ID), ("Three.", fresh)):
        think(rig, client, text, call_id, [user(text)])
    assert [recall(rig, client, fresh, [user(text)]) for text in ("Three.", "Trimmed.")] == ["Three.", None]
    think(rig, client, call_id=fresh, model="other")
    assert recall(rig, client, fresh, [user("Trimmed.")], model="other") == "Hm."


@pytest.mark.parametrize(("prompt", "found"), [([user()], "Hm."), ([user("[redacted]")], None)])
@pytest.mark.parametrize("edited", [0, 1])
def test_edited_arguments_need_the_same_prompt(rig, prompt, found, edited):
    calls = [call(RANDOM_ID), call(RANDOM_ID[::-1])]
    rig.ask(rig.client(), [user()], completion(calling(*calls, reasoning="Hm.")))
    calls[edited] = call(calls[edited]["id"], '{"port":"[redacted]"}')
    rig.ask(rig.client(), [*prompt, calling(*calls), *(result(each["id"]) for each in calls)], completion())
    assert rig.sent[0][1].get("reasoning") == found


@pytest.mark.parametrize("call_id", ["call_0", RANDOM_ID])
def test_a_turn_that_came_with_no_reasoning_gets_no_other(rig, call_id):
    think(rig, rig.client(), call_id=call_id)
    think(rig, rig.client(), None, call_id)
    assert recall(rig, rig.client(), call_id) is None


@pytest.mark.parametrize(
    ("ids", "found"), [(["call_0"] * 2, None), ([RANDOM_ID] * 2, None), (["call_0", "call_1"], "0")]
)
def test_choices_that_cannot_be_told_apart_get_none(rig, ids, found):
    choices = [completion(calling(call(each), reasoning=str(at)))["choices"][0] for at, each in enumerate(ids)]
    rig.ask(rig.client(), None, completion(choices=[{**each, "index": at} for at, each in enumerate(choices)]), n=2)
    assert recall(rig, rig.client(), ids[0]) == found


SIGNED = [detail("The card is 4111.", signature="theirs")]


@pytest.mark.parametrize(
    ("own", "is_filled"),
    [
        ({"reasoning_details": [detail("The card is 4111.")]}, True),
        ({"reasoning": "The card is 4111."}, True),
        ({"reasoning_details": [detail("The card is 4111.", signature="mine")]}, False),
        ({"reasoning_details": [detail("The card is [redacted].")]}, False),
        ({"reasoning_details": [detail("The card is")]}, False),
        ({"reasoning": "The card is [redacted]."}, False),
        ({"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "mine"}]}, False),
    ],
)
def test_what_the_caller_sent_is_filled_in_and_never_contradicted(rig, own, is_filled):
    rig.ask(rig.client(), None, completion(calling(reasoning_details=SIGNED)))
    rig.ask(rig.client(), [user(), calling(**own), result()], completion())
    assert rig.sent[0][1] == calling(**{**own, **({"reasoning_details": SIGNED} if is_filled else {})})


@pytest.mark.parametrize("other", [calling(call(RANDOM_ID, '{"port":"Cork"}')), {**LOOP[0], "content": "For Cork."}])
def test_all_that_an_earlier_turn_said_is_part_of_the_prompt(rig, other):
    think(rig, rig.client(), prompt=[user(), *LOOP])
    assert recall(rig, rig.client(), prompt=[user(), other, LOOP[1]]) is None


@pytest.mark.parametrize("field", ["images", "a_field_of_next_year"])
def test_what_a_message_carries_beside_its_content_is_part_of_the_prompt(rig, field):
    think(rig, rig.client(), prompt=[{**user(), field: ["a"]}])
    assert [recall(rig, rig.client(), prompt=[{**user(), field: [name]}]) for name in "ab"] == ["Hm.", None]


def test_so_is_what_a_text_part_carries_but_for_a_cache_marker(rig):
    def prompt(name, **marker):
        return [user([text_part("When?", source=name, **marker)])]

    think(rig, rig.client(), prompt=prompt("a", prompt_cache_breakpoint={"mode": "explicit"}))
    assert [recall(rig, rig.client(), prompt=prompt(name)) for name in "ab"] == ["Hm.", None]


EARLIER_REASONING = [
    lambda text: [assistant("Soon.", reasoning_content=text)],
    lambda text: [assistant(f"<think>{text}</think>Soon.")],
    lambda text: [assistant([thinking(text), text_part("Soon.")])],
    lambda text: [assistant("Soon.", reasoning_details=[detail(text)])],
    lambda text: [assistant(reasoning_content=text), assistant("Soon.")],
]


@pytest.mark.parametrize(
    "turn",
    [
        *EARLIER_REASONING,
        lambda text: [assistant("Soon.", reasoning_details=[encrypted(text)])],
        lambda text: [assistant("Soon."), assistant(reasoning_content=text)],
    ],
)
def test_reasoning_that_the_caller_wrote_is_part_of_the_prompt(rig, turn):
    think(rig, rig.client(), prompt=[user(), *turn("For Alice."), user()])
    others = [turn("For Alice."), turn("For Bob."), [assistant("Soon.")]]
    assert [recall(rig, rig.client(), prompt=[user(), *each, user()]) for each in others] == ["Hm.", None, None]


@pytest.mark.parametrize("more", [0, 20])
def test_so_is_how_that_reasoning_falls_into_turns_however_long_ago(rig, more):
    def prompt(first, second):
        turns = [assistant("Soon.", reasoning_details=list(map(detail, texts))) for texts in (first, second)]
        return [user(), turns[0], user(), turns[1], user(), *[assistant("Yes."), user()] * more]

    think(rig, rig.client(), prompt=prompt("ab", ""))
    others = [("ab", ""), ("a", "b"), ("ac", "")]
    assert [recall(rig, rig.client(), prompt=prompt(*each)) for each in others] == ["Hm.", None, None]


@pytest.mark.parametrize("turn", EARLIER_REASONING)
def test_the_hosts_own_reasoning_may_be_dropped_later_but_not_redacted(rig, turn):
    sent = turn("The card is\n4111.")
    rig.ask(rig.client(), [user()], completion({**sent[0], "content": sent[-1]["content"]}))
    think(rig, rig.client(), prompt=[user(), *turn("The card is 4111."), user()])
    others = [[assistant("Soon.")], turn("The card is [redacted].")]
    assert [recall(rig, rig.client(), prompt=[user(), *each, user()]) for each in others] == ["Hm.", None]


def test_long_images_are_told_apart_though_one_takes_anothers_place_in_memory(rig):
    def prompt(number):
        return [user([{"type": "image_url", "image_url": {"url": f"{'A' * 9000}{number}{'A' * 9000}"}}])]

    client = rig.client()
    for number in range(6):
        think(rig, client, str(number), prompt=prompt(number))
    for number in range(6):
        resent = prompt(number)
        assert [recall(rig, client, prompt=resent) for _ in range(3)] == [str(number)] * 3
        del resent


def test_long_arguments_match_by_meaning(rig):
    def prompt(last, **spelling):
        return [
            user(),
            calling(call("call_9", json.dumps({"rows": [*range(3000), last]}, **spelling))),
            result("call_9"),
        ]

    think(rig, rig.client(), prompt=prompt(1))
    assert [recall(rig, rig.client(), prompt=prompt(last, indent=1)) for last in (1.0, 2)] == ["Hm.", None]


def test_secrets_are_known_by_their_names():
    secrets = ["api_key", "apiKey", "Authorization", "access_token", "aws_secret_access_key", "vertex_credentials"]
    others = ["max_tokens", "prompt_cache_key", "stop_token_ids", "thinking_token_budget", "author", "user", "keywords"]
    assert list(filter(is_secret, secrets + others)) == secrets
