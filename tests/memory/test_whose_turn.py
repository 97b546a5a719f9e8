"""A turn goes back only to a request that shares two of three: the caller, the prompt and a random id."""

import itertools
import json
import uuid
from contextvars import ContextVar
from dataclasses import dataclass

import openai
import pytest

from otel_reasoning.call.caller import is_secret
from tests.support.rig import httpx
from tests.support.wire import DEEPSEEK, RANDOM_ID, TOOLS, assistant, call, calling, completion, result, user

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
        lambda who: {"extra_body": {"data_sources": [{"parameters": {"filter": who}}]}},
    ],
)
def test_requests_are_told_apart(rig, request_of):
    client = rig.client()
    think(rig, client, **request_of("a"))
    assert [recall(rig, client, **request) for request in (request_of("a"), request_of("b"), {})] == ["Hm.", None, None]


def test_what_changes_with_every_request_is_not_the_caller(rig):
    def request(number):
        headers = ["traceparent", "X-Request-Id", "X-Client-Request-Id", "Idempotency-Key", "User-Agent", "baggage"]
        body = {"max_tokens": number, "prompt_cache_key": str(number), "metadata": {"step": str(number)}}
        headers = dict.fromkeys([*headers, "Helicone-Session-Path"], str(number))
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


@dataclass
class Vault:
    """Equal to every other, and not hashable."""

    def key(self):
        return "key"


@needs_key_functions
def test_a_bound_method_stands_for_its_keys_from_one_client_to_the_next(rig):
    ours, theirs = Vault(), Vault()
    think(rig, client_with(rig, api_key=ours.key))
    assert [recall(rig, client_with(rig, api_key=vault.key)) for vault in (ours, theirs)] == ["Hm.", None]


def test_an_auth_object_stands_for_what_it_adds(rig):
    class Signer(httpx.Auth):
        pass

    ours, theirs = Signer(), Signer()
    think(rig, client_with(rig, {"auth": ours}))
    assert [recall(rig, client_with(rig, {"auth": auth})) for auth in (ours, theirs)] == ["Hm.", None]


@pytest.mark.parametrize("key", ["key", pytest.param(lambda: uuid.uuid4().hex, marks=needs_key_functions)])
def test_a_subclasss_own_headers_count(rig, key):
    class Client(openai.OpenAI):
        @property
        def default_headers(self):
            return {**super().default_headers, "X-Tenant": TENANT.get()}

    TENANT.set("a")
    think(rig, client := client_with(rig, sdk=Client, api_key=key))
    assert recall(rig, client) == "Hm."
    TENANT.set("b")
    assert recall(rig, client) is None


def test_a_caller_that_cannot_be_read_matches_nothing(rig):
    class Tokens:
        __slots__ = ()

        def __call__(self):
            return "token"

    client = client_with(rig, sdk=openai.AzureOpenAI, api_key=None, azure_ad_token_provider=Tokens(), api_version="1")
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
    rig.ask(rig.client(DEEPSEEK), [user(), *LOOP], completion(assistant("Soon.", reasoning_content="Hm.")), tools=TOOLS)
    client = client_with(rig, base_url=DEEPSEEK, api_key=key)
    rig.ask(client, [*before, assistant("Soon."), user()], completion(), tools=TOOLS)
    assert rig.sent[0][-2]["reasoning_content"] == found


@pytest.mark.parametrize("other", [calling(call(RANDOM_ID, '{"port":"Cork"}')), {**LOOP[0], "content": "For Cork."}])
def test_all_that_an_earlier_turn_said_is_part_of_the_prompt(rig, other):
    think(rig, rig.client(), prompt=[user(), *LOOP])
    assert recall(rig, rig.client(), prompt=[user(), other, LOOP[1]]) is None


@pytest.mark.parametrize("field", ["images", "attachments"])
def test_what_a_message_carries_beside_its_content_is_part_of_the_prompt(rig, field):
    think(rig, rig.client(), prompt=[{**user(), field: ["a"]}])
    assert [recall(rig, rig.client(), prompt=[{**user(), field: [name]}]) for name in "ab"] == ["Hm.", None]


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
