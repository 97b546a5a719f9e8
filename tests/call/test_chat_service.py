"""A chat service whose users stop, regenerate and edit finishes every conversation, with default settings."""

import openai
import pytest

from tests.responses.wire import needs_responses
from tests.support.chat_service import connected, serve_users
from tests.support.proxy import proxying
from tests.support.rig import httpx
from tests.support.server import serving
from tests.support.strict_hosts import HOSTS, OpenAIResponses

KINDS = [pytest.param(kind, marks=needs_responses if kind is OpenAIResponses else ()) for kind in HOSTS]
CROWD = {"users": 6, "turns": 6}


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "behind a gateway"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_user_of_a_wrapped_client_finishes(rig, kind, is_named):
    host = kind()
    url = host.url if is_named else "https://gateway.example.com/v1"
    clients = [rig.wrap(connected(host, url, sdk)) for sdk in (openai.OpenAI, openai.AsyncOpenAI)]
    assert serve_users(host, clients, **CROWD, seed=int(is_named)) == {}
    assert rig.repairs["paired_tool_calls"]


@pytest.mark.parametrize("kind", KINDS)
def test_every_user_of_the_proxy_finishes(rig, kind):
    host = kind()
    with serving(host) as upstream, proxying(f"{upstream}/v1", rig) as url, httpx.Client(trust_env=False) as http:
        client = openai.OpenAI(base_url=url, api_key="key", max_retries=0, http_client=http)
        assert serve_users(host, [client], users=3, turns=6, seed=2) == {}
    assert host.refusals


@pytest.mark.parametrize("kind", KINDS)
def test_most_users_of_the_bare_client_are_stuck(kind):
    host = kind()
    assert len(serve_users(host, [connected(host, host.url)], **CROWD)) > CROWD["users"] / 2
