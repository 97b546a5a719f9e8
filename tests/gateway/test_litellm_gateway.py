"""A real LiteLLM proxy, whose model names say nothing of the strict provider behind each."""

import itertools
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest

from tests.servers.programs import free_port, get, running
from tests.support import wire
from tests.support.server import serving

from .upstreams import ANSWER, NAMES, Upstreams, converse

# LiteLLM's `openai/` route passes on an error's wording only from `error.message`, which these two do not have.
ROUTES = {"deepseek": "openai", "groq": "openai", "gemini": "hosted_vllm", "mistral": "hosted_vllm"}
PAIRS = list(itertools.permutations(NAMES, 2))


def alias(name):
    return f"house-{NAMES.index(name)}"


def with_fallback(first, then):
    return f"{alias(first)}-or-{alias(then)}"


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    upstreams, port = Upstreams(), free_port()
    with serving(upstreams) as url:
        served = {alias(name): name for name in NAMES} | {with_fallback(*pair): pair[0] for pair in PAIRS}
        config = {
            "model_list": [
                {
                    "model_name": model,
                    "litellm_params": {"model": f"{ROUTES[name]}/{name}", "api_base": url, "api_key": "none"},
                }
                for model, name in served.items()
            ],
            "router_settings": {
                "num_retries": 0,
                "disable_cooldowns": True,
                "fallbacks": [{with_fallback(first, then): [alias(then)]} for first, then in PAIRS],
            },
            "litellm_settings": {"telemetry": False},
            "general_settings": {"master_key": "sk-local"},
        }
        (path := tmp_path_factory.mktemp("litellm") / "config.yaml").write_text(json.dumps(config))
        command = [Path(sys.executable).with_name("litellm"), "--config", path, "--host", "127.0.0.1", "--port", port]
        base_url = f"http://127.0.0.1:{port}"
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        with running(*command, env=offline, ready=lambda: get(f"{base_url}/health/liveliness")):
            yield SimpleNamespace(url=f"{base_url}/v1", upstreams=upstreams)


@pytest.fixture
def bare(gateway):
    gateway.upstreams.refusals.clear()
    gateway.upstreams.down.clear()
    with openai.OpenAI(base_url=gateway.url, api_key="sk-local", max_retries=0) as client:
        yield client


def asking(client, models):
    def ask(history):
        return (
            client.chat.completions.create(model=next(models), messages=history, tools=wire.TOOLS)
            .choices[0]
            .message.to_dict()
        )

    return ask


def test_deepseek_gets_its_real_reasoning_on_both_user_turns_and_refuses_once(rig, gateway, bare):
    models = itertools.repeat(alias("deepseek"))
    with pytest.raises(openai.BadRequestError, match="must be passed back"):
        converse(asking(bare, models), "Brest")
    gateway.upstreams.refusals.clear()
    gateway.upstreams.padded = 0
    for subject in ("Cork", "Oban"):
        assert converse(asking(rig.wrap(bare), models), subject) == [ANSWER] * 2
    assert (gateway.upstreams.refusals, gateway.upstreams.padded) == (["deepseek"], 0)
    assert rig.anomalies == {"cured_refusal": 1}


@pytest.mark.parametrize("keeps_reasoning", [False, True], ids=["dropping", "keeping"])
@pytest.mark.parametrize(("first", "then"), PAIRS)
def test_the_caller_falls_back_to_another_model_and_pays_once_for_what_is_harmless(
    rig, gateway, bare, first, then, keeps_reasoning
):
    paid = []
    for subject in ("Brest", "Cork"):
        gateway.upstreams.refusals.clear()
        models = itertools.chain([alias(first)], itertools.repeat(alias(then)))
        assert converse(asking(rig.wrap(bare), models), subject, keeps_reasoning=keeps_reasoning) == [ANSWER] * 2
        paid.append(len(gateway.upstreams.refusals))
    # These two refuse fields, and a removal is learned for one conversation only.
    assert paid[1] <= (paid[0] if {"groq", "mistral"} & {first, then} else 0)
    assert rig.anomalies.keys() <= {"cured_refusal"}


@pytest.mark.parametrize(("first", "then"), PAIRS)
def test_the_gateway_falls_back_under_one_name(rig, gateway, bare, first, then):
    def models():
        yield with_fallback(first, then)
        gateway.upstreams.down.add(first)
        yield from itertools.repeat(with_fallback(first, then))

    assert converse(asking(rig.wrap(bare), models()), "Brest") == [ANSWER] * 2


def test_the_gateways_own_refusal_of_a_parameter_is_cured_once(rig, gateway, bare):
    request = {"model": alias("groq"), "messages": [wire.user()], "tools": wire.TOOLS}
    request["extra_body"] = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    with pytest.raises(openai.BadRequestError, match="thinking"):
        bare.chat.completions.create(**request)
    for _ in range(2):
        assert rig.wrap(bare).chat.completions.create(**request).choices[0].message.tool_calls
    assert (rig.repairs["adjusted_parameter"], rig.anomalies) == (2, {"cured_refusal": 1})
