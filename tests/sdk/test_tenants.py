"""One client serves many tenants, and the user's own code says which is asking. None of that code is read."""

import uuid
from datetime import datetime, timezone

import openai
import pytest

from tests.memory.test_whose_turn import client_with, needs_key_functions, recall, think
from tests.support.rig import httpx
from tests.support.wire import RANDOM_ID, assistant, call, calling, result, stream, user

CURRENT = {}


def add_header(request):
    request.headers["X-Shop"] = CURRENT["tenant"]
    return request


def add_parameter(request):
    request.url = request.url.copy_add_param("shop", CURRENT["tenant"])


def change_path(request):
    request.url = request.url.copy_with(path=f"/{CURRENT['tenant']}{request.url.path}")


def trace(request):
    request.headers["X-Request-Id"] = uuid.uuid4().hex


class AddsHeader(openai.OpenAI):
    def _prepare_request(self, request):
        add_header(request)


class AddsField(openai.OpenAI):
    def _prepare_options(self, options):
        options.json_data = {**options.json_data, "system": CURRENT["tenant"]}
        return options


class Transport(httpx.BaseTransport):
    def __init__(self, inner):
        self.inner = inner

    def handle_request(self, request):
        return self.inner.handle_request(add_header(request))


def hooks(*functions):
    return {"http": {"event_hooks": {"request": list(functions)}}}


def client_of(rig, arguments):
    if arguments == "transport":
        return client_with(rig, {"_transport": Transport(rig.bare()._client._transport)})
    return client_with(rig, **arguments)


UNFORESEEN = [
    pytest.param({"api_key": lambda: CURRENT["tenant"]}, marks=needs_key_functions),
    {
        "sdk": openai.AzureOpenAI,
        "api_key": None,
        "api_version": "1",
        "azure_ad_token_provider": lambda: CURRENT["tenant"],
    },
    {"http": {"auth": add_header}},
    *map(hooks, (add_header, add_parameter, change_path)),
    {"sdk": AddsHeader},
    {"sdk": AddsField},
    "transport",
]


@pytest.mark.parametrize("arguments", UNFORESEEN)
@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_caller_that_was_not_foreseen_matches_nothing(rig, arguments, is_streamed):
    CURRENT["tenant"] = "a"
    if is_streamed:
        rig.ask(client_of(rig, arguments), None, stream({"reasoning": "Hm.", "tool_calls": [call(index=0)]}))
    else:
        think(rig, client_of(rig, arguments))
    CURRENT["tenant"] = "b"
    assert (recall(rig, client_of(rig, arguments)), rig.anomalies) == (None, {})


@pytest.mark.parametrize("arguments", UNFORESEEN)
def test_naming_the_user_mends_that(rig, arguments):
    CURRENT["tenant"], client = "a", client_of(rig, arguments)
    think(rig, client, user="a")
    assert [recall(rig, client, user=name) for name in "ab"] == ["Hm.", None]


@pytest.mark.parametrize("arguments", UNFORESEEN)
def test_the_prompt_and_a_random_id_are_enough(rig, arguments):
    CURRENT["tenant"], client = "a", client_of(rig, arguments)
    think(rig, client, call_id=RANDOM_ID)
    assert [recall(rig, client, RANDOM_ID, prompt) for prompt in (None, [user("Trimmed.")])] == ["Hm.", None]


def test_a_hook_that_only_logs_or_traces_costs_nothing(rig):
    think(rig, client_with(rig, **hooks(trace, print)))
    assert recall(rig, client_with(rig, **hooks(trace, print))) == "Hm."


@pytest.mark.skipif(int(openai.__version__.split(".")[0]) < 3, reason="this SDK may not write such values")
def test_nor_does_it_beside_values_that_the_sdk_turns_into_json(rig):
    body = {"since": datetime(2026, 1, 1, tzinfo=timezone.utc), "usage_so_far": openai.BaseModel.construct(tokens=1)}
    think(rig, client := client_with(rig, **hooks(trace)), extra_body=body)
    assert recall(rig, client, extra_body=body) == "Hm."


def client_behind(rig, first_reply, **http):
    """A client whose host gives `first_reply` to any request for which that gives one."""
    inner = rig.bare()._client._transport
    transport = httpx.MockTransport(lambda request: first_reply(request) or inner.handle_request(request))
    return client_with(rig, http_client=httpx.Client(transport=transport, trust_env=False, **http), max_retries=1)


class AnswersChallenge(httpx.Auth):
    def auth_flow(self, request):
        yield request
        yield add_header(httpx.Request("POST", request.url, headers=request.headers, content=request.content))


def challenge(request):
    return None if "X-Shop" in request.headers else httpx.Response(401)


def redirect(request):
    return None if request.url.query else httpx.Response(307, headers={"location": f"{request.url.path}?zone=1"})


@pytest.mark.parametrize(
    ("first_reply", "http", "found"),
    [
        (challenge, {"auth": AnswersChallenge()}, None),
        (redirect, {"event_hooks": {"request": [lambda request: request.url.query and add_header(request)]}}, None),
        (redirect, {"event_hooks": {"request": [trace]}}, "Hm."),
    ],
)
def test_every_request_that_led_to_the_reply_is_checked(rig, first_reply, http, found):
    CURRENT["tenant"] = "a"
    think(rig, client_behind(rig, first_reply, follow_redirects=True, **http))
    CURRENT["tenant"] = "b"
    assert recall(rig, client_behind(rig, first_reply, follow_redirects=True, **http)) == found


def test_a_cookie_that_came_with_a_retry_costs_only_that_turn(rig):
    busy = httpx.Response(503, headers={"set-cookie": "sid=1; Path=/", "retry-after-ms": "1"})
    client = client_behind(rig, lambda request: None if "cookie" in request.headers else busy)
    think(rig, client)
    assert recall(rig, client) is None
    think(rig, client)
    assert recall(rig, client) == "Hm."


def test_a_new_client_with_a_hook_does_not_pass_for_one_without(rig):
    CURRENT["tenant"] = "b"
    think(rig, rig.client())
    assert recall(rig, client_with(rig, **hooks(add_header))) is None


def test_a_hook_that_was_seen_to_add_something_is_not_trusted_again(rig):
    client = client_with(rig, **hooks(lambda request: CURRENT["tenant"] and add_header(request)))
    CURRENT["tenant"] = None
    think(rig, client)
    CURRENT["tenant"] = "b"
    think(rig, client, prompt=[user("Another question.")])
    assert recall(rig, client) is None


@needs_key_functions
def test_an_sdk_that_hides_its_key_function_is_still_repaired_and_leaks_nothing(rig, monkeypatch):
    monkeypatch.setattr("otel_reasoning.sdk.credentials._KEY_SOURCES", ())
    client = client_with(rig, api_key=lambda: CURRENT["tenant"])
    CURRENT["tenant"] = "a"
    for _ in range(2):
        think(rig, client)
    CURRENT["tenant"] = "b"
    rig.ask(client, [user(), assistant(reasoning=""), calling(), result()])
    assert rig.sent == [[user(), calling(), result()]]
