"""Mistral's own request validator, from `mistral-common`, as the host behind a wrapped client."""

import json

import openai
import pytest
from mistral_common.exceptions import MistralCommonException
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode, get_validator
from mistral_common.tokens.tokenizers.base import TokenizerVersion

from tests.rules.wordings import ASK, signed_call, step
from tests.support import wire
from tests.support.rig import Rig, httpx

from .faulty_histories import faulty_histories

VERSIONS = {"codestral": TokenizerVersion.v7, "magistral": TokenizerVersion.v13}


def flattened(value):
    """The API takes a thinking block's body as a list of parts, and hands it to the validator as a string."""
    if value.get("type") != "thinking":
        return value
    if not isinstance(value["thinking"], list):
        raise ValueError("thinking: Input should be a valid list")
    return {**value, "thinking": "".join(part["text"] for part in value["thinking"])}


def complaint_about(content):
    try:
        body = json.loads(content, object_hook=flattened)
        request = ChatCompletionRequest(model=body["model"], messages=body["messages"])
        get_validator(VERSIONS[body["model"]], ValidationMode.serving).validate_request(request)
    except (ValueError, MistralCommonException) as error:
        return str(error)
    return None


def validate(request):
    complaint = complaint_about(request.content)
    return (
        httpx.Response(400, json={"message": complaint}) if complaint else httpx.Response(200, json=wire.completion())
    )


def client_of(rig, base_url):
    http = httpx.Client(transport=httpx.MockTransport(validate), trust_env=False)
    return rig.wrap(rig.bare(base_url, http_client=http))


@pytest.mark.parametrize("base_url", [wire.MISTRAL, wire.GATEWAY])
@pytest.mark.parametrize("model", VERSIONS)
def test_repaired_histories_pass(model, base_url):
    known_roles = {"system", "developer", "user", "assistant", "tool"}
    histories = {name: each for name, each in faulty_histories().items() if {m["role"] for m in each} <= known_roles}
    assert any(complaint_about(json.dumps({"model": model, "messages": each})) for each in histories.values())
    refused = {}
    for name, history in histories.items():
        try:
            client_of(Rig(), base_url).chat.completions.create(model=model, messages=history)
        except openai.BadRequestError as error:
            refused[name] = error.message
    assert refused == {}


def test_a_fallback_from_other_providers_is_cured_behind_a_gateway(rig):
    history = [*step(signed_call("s"), reasoning_content="Hm.", reasoning="Hm."), wire.assistant("Soon."), ASK]
    client = client_of(rig, wire.GATEWAY)
    for _ in range(2):
        client.chat.completions.create(model="codestral", messages=history)
    assert rig.anomalies["cured_refusal"] == 1
