"""llama.cpp's server with real models' chat templates, which refuse histories in their own words."""

import json
from functools import cache

import openai
import pytest

from tests.rules.wordings import AGAIN, ANSWER, ASK, says
from tests.support.rig import Rig, httpx

from .faulty_histories import faulty_histories
from .programs import chat_templates, free_port, get, installed, running

MINISTRAL, GEMMA, QWEN = "mistralai-Ministral-3-14B-Reasoning-2512", "google-gemma-2-2b-it", "Qwen3.5-4B"
MISPLACED = [says("system", "Be brief."), ASK, ANSWER, says("system", "Use local time."), AGAIN]


@pytest.fixture(scope="module", params=[MINISTRAL, GEMMA, QWEN])
def template(request):
    return request.param


@pytest.fixture(scope="module")
def bare(template):
    port = free_port()
    command = [installed("llama-server"), "--model", installed("model.gguf"), "--jinja", "--offline", "--no-webui"]
    options = ["--chat-template-file", chat_templates()[template], "--host", "127.0.0.1", "--port", port]
    url = f"http://127.0.0.1:{port}"
    limits = ["--threads", 1, "--parallel", 1, "--ctx-size", 4096]

    @cache
    def post(body):
        """The server is asked once for each body, since most histories go out alike from every client."""
        return direct.post(f"{url}/v1/chat/completions", content=body)

    def answer(request):
        response = post(json.dumps(json.loads(request.content), sort_keys=True))
        return httpx.Response(response.status_code, json=response.json())

    with (
        running(*command, *options, *limits, ready=lambda: get(f"{url}/health")),
        httpx.Client(trust_env=False, timeout=120) as direct,
        httpx.Client(transport=httpx.MockTransport(answer), trust_env=False) as caching,
    ):
        yield openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0, http_client=caching)


def is_answered(client, history):
    try:
        client.chat.completions.create(model="m", messages=history, max_tokens=1, temperature=0)
    except openai.APIStatusError:
        return False
    return True


def test_what_is_answered_bare_is_answered_wrapped_and_more_besides(bare):
    # One client for all, so that each history also meets the rules that those before it taught.
    clients = {"unknown": Rig().wrap(bare.copy()), "llamacpp": Rig().wrap(bare.copy(), provider="llamacpp")}
    harmed, rescued = [], []
    for name, history in faulty_histories().items():
        was_answered = is_answered(bare, history)
        for provider, client in clients.items():
            if is_answered(client, history) != was_answered:
                (harmed if was_answered else rescued).append((provider, name))
    print("RESULT", len(faulty_histories()), len(rescued))
    assert harmed == []
    assert rescued


def test_a_misplaced_system_message_is_cured_and_paid_for_once(rig, bare, template):
    client = rig.wrap(bare.copy())
    is_refused = not is_answered(bare, MISPLACED)
    assert is_refused
    assert is_answered(client, MISPLACED)
    assert is_answered(client, [*MISPLACED, ANSWER, ASK])
    assert (rig.anomalies["cured_refusal"], rig.repairs["joined_messages"]) == (1, 2)
