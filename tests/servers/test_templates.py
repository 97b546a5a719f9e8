"""llama.cpp's server with real models' chat templates, which refuse histories in their own words."""

import openai
import pytest

from tests.rules.wordings import AGAIN, ANSWER, ASK, says, step
from tests.support import wire
from tests.support.rig import Rig, httpx

from .faulty_histories import UNPAIRED, faulty_histories
from .programs import chat_templates, free_port, get, installed, running

TEMPLATES = ("mistralai-Ministral-3-14B-Reasoning-2512", "google-gemma-2-2b-it", "Qwen3.5-4B")
MISPLACED = [says("system", "Be brief."), ASK, ANSWER, says("system", "Use local time."), AGAIN]


@pytest.fixture(scope="module", params=TEMPLATES)
def url(request):
    port = free_port()
    command = [installed("llama-server"), "--model", installed("model.gguf"), "--jinja", "--offline", "--no-webui"]
    options = ["--chat-template-file", chat_templates()[request.param], "--host", "127.0.0.1", "--port", port]
    url = f"http://127.0.0.1:{port}"
    with running(*command, *options, "--threads", 1, "--ctx-size", 4096, ready=lambda: get(f"{url}/health")):
        yield url


@pytest.fixture
def rendering(url):
    """A client whose requests the server parses and renders, or refuses. Running the model too would take minutes."""

    def render(request):
        response = direct.post(f"{url}/apply-template", content=request.content)
        return httpx.Response(response.status_code, json=response.json() if response.is_error else wire.completion())

    with httpx.Client(trust_env=False, timeout=60) as direct:
        yield Rig().bare(f"{url}/v1", http_client=httpx.Client(transport=httpx.MockTransport(render), trust_env=False))


def is_accepted(client, history):
    try:
        client.chat.completions.create(model="m", messages=history, max_tokens=1, temperature=0)
    except openai.APIStatusError:
        return False
    return True


@pytest.mark.parametrize("provider", [None, "llamacpp"])
def test_what_is_accepted_bare_is_accepted_wrapped_and_more_besides(rendering, provider):
    # One client for all, so that each history also meets the rules that those before it taught.
    wrapped = Rig().wrap(rendering.copy(), provider=provider)
    outcomes = {
        name: (is_accepted(rendering, history), is_accepted(wrapped, history))
        for name, history in faulty_histories().items()
    }
    assert [name for name, outcome in outcomes.items() if outcome == (True, False)] == []
    assert (False, True) in outcomes.values()


def test_a_stopped_or_trimmed_history_is_accepted(rendering):
    if not is_accepted(rendering, step(wire.call("a"), wire.call("b"))):
        pytest.skip("this template has no place for tool calls")
    assert [name for name, each in UNPAIRED.items() if not is_accepted(Rig().wrap(rendering.copy()), each)] == []


def test_a_misplaced_system_message_is_cured_and_paid_for_once(rig, url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused", max_retries=0) as bare:
        assert not is_accepted(bare, MISPLACED)
        client = rig.wrap(bare.copy())
        assert is_accepted(client, MISPLACED)
        assert is_accepted(client, [*MISPLACED, ANSWER, ASK])
    assert (rig.anomalies["cured_refusal"], rig.repairs["joined_messages"]) == (1, 2)
