"""`otel_reasoning.testing`, as a user's test suite uses it."""

import asyncio
import datetime
import json
import re
import urllib.error
import urllib.request
import uuid
import warnings

import openai
import pydantic
import pytest

from otel_reasoning import LocalMemory, wrap
from otel_reasoning.rules.providers import PROVIDERS
from otel_reasoning.testing import no_findings, stand_in
from tests.support import wire
from tests.support.processes import ROOT, python
from tests.support.rig import chat_helpers, dumped
from tests.support.wire import TOOLS, assistant, call, calling, result, user

DROPPED = [user(), calling(), result()]


def client_at(url, sdk=openai.OpenAI):
    return sdk(base_url=url, api_key="unused", max_retries=0)


@pytest.mark.parametrize("mode", ["repair", "observe"])
def test_a_finding_fails_the_block_with_its_kind_position_cause_and_site(rig, way, mode):
    with pytest.raises(AssertionError) as failure, no_findings():
        rig.ask(rig.client(wire.DEEPSEEK, way, mode=mode), DROPPED)
    assert re.search(r"padded_reasoning at position 1, cause not_remembered, from \S+rig.py:\d+", str(failure.value))


def test_what_is_allowed_or_outside_the_block_passes(rig):
    client = rig.client(wire.DEEPSEEK)
    rig.ask(client, wire.SPLIT_HISTORY)
    with no_findings(allow=["padded_reasoning"]):
        rig.ask(client, DROPPED)
    assert rig.repairs["padded_reasoning"] == 1


def test_the_blocks_own_error_is_not_hidden(rig):
    with pytest.raises(openai.BadRequestError), no_findings():
        rig.ask(rig.client(), [user(), result()], wire.refusal("No."))


def test_a_misspelt_name_fails_at_once():
    with pytest.raises(ValueError, match="Unknown kind 'paded' in allow="):
        no_findings(allow=["paded"])
    with pytest.raises(ValueError, match="Unknown provider 'deepsek'"):
        stand_in("deepsek")


def test_it_hears_the_tasks_of_async_code():
    async def main(url):
        async with wrap(client_at(url, openai.AsyncOpenAI), provider="deepseek") as client, no_findings():
            await asyncio.gather(*(client.chat.completions.create(model="m", messages=DROPPED) for _ in range(3)))

    with stand_in("deepseek") as url, pytest.raises(AssertionError, match=r"padded_reasoning.*\(3 times\)"):
        asyncio.run(main(url))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_wrapped_loop_that_drops_reasoning_finishes_with_every_provider(provider):
    found, history, model = [], [user()], "google/gemini-3" if provider == "openrouter" else "gemini-3"
    with stand_in(provider) as url, client_at(url) as bare:
        client = wrap(bare, provider=provider, memory=LocalMemory(), on_finding=found.append)
        chunks = client.chat.completions.create(model=model, messages=history, tools=TOOLS, stream=True)
        (made,) = wire.added_up([dumped(chunk) for chunk in chunks])["tool_calls"]
        history += [calling(call(made["id"], made["arguments"], made["name"])), result(made["id"])]
        answer = client.chat.completions.create(model=model, messages=history, tools=TOOLS).choices[0].message.content
    assert answer == "The tool says: 06:10"
    assert not {finding.kind for finding in found} & {"padded_reasoning", "cured_refusal", "internal_error"}


@pytest.mark.parametrize(
    ("provider", "history", "complaint"),
    [
        ("deepseek", DROPPED, "must be passed back"),
        ("deepseek", wire.SPLIT_HISTORY, "content or tool_calls"),
        ("deepseek", [{"role": "developer", "content": "Be brief."}, user()], "developer"),
        ("moonshot", [user(), calling(reasoning_content=""), result()], "reasoning_content is missing"),
        ("gemini", DROPPED, "thought_signature"),
        ("groq", [user(), assistant("Soon.", reasoning_content="Hm."), user()], "reasoning_content: Extra"),
        ("mistral", DROPPED, "length of 9"),
        ("minimax", [*DROPPED, *DROPPED], "Duplicate"),
        ("openai", [user(), calling(), user()], "must be followed by tool messages"),
        ("vllm", [user(), result()], "must be a response"),
    ],
)
def test_it_refuses_what_its_provider_does_in_words_that_the_wrapper_cures(provider, history, complaint):
    with stand_in(provider) as url, client_at(url) as client:
        with pytest.raises(openai.BadRequestError, match=complaint):
            client.chat.completions.create(model="m", messages=history)
        assert wrap(client, memory=LocalMemory()).chat.completions.create(model="m", messages=history).choices


class Stop(pydantic.BaseModel):
    port: str
    minutes: int


class Trip(pydantic.BaseModel):
    first: Stop
    others: list[Stop]


def test_arguments_and_answers_fit_their_schemas():
    with stand_in("deepseek") as url, client_at(url) as client:
        parse, tools = chat_helpers(client).parse, [*TOOLS, openai.pydantic_function_tool(Trip)]
        answer = parse(model="m", messages=[user()], response_format=Trip).choices[0].message
        choice = {"type": "function", "function": {"name": "Trip"}}
        reply = client.chat.completions.create(model="m", messages=[user()], tools=tools, tool_choice=choice)
    assert Trip(**json.loads(reply.choices[0].message.tool_calls[0].function.arguments)) == answer.parsed


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [("/responses", b"{}", 404), *(("/chat/completions", body, 400) for body in (b"{", b"[]", b'{"messages":[1]}'))],
)
def test_what_is_no_chat_request_gets_a_clear_error(path, body, status):
    with stand_in("deepseek") as url, pytest.raises(urllib.error.HTTPError) as failure:
        urllib.request.urlopen(url + path, body)
    assert (failure.value.code, b"chat" in failure.value.read()) == (status, True)


def test_the_example_fails_while_its_loop_drops_reasoning_and_passes_once_mended():
    arguments = ("-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "examples/test_agent_loop.py")
    assert "1 passed" in python(*arguments).stdout
    failed = python(*arguments, env={"DROP_REASONING": "1"}, status=1).stdout
    assert re.search(r"restored_reasoning at position 1, from \S+test_agent_loop.py:\d+ in run_agent", failed)
    assert "1 failed" in failed


def test_a_block_that_saw_no_wrapped_call_says_so(rig):
    for client in (rig.bare(), rig.client(mode="off")):
        with pytest.warns(UserWarning, match="checked nothing") as caught, no_findings():
            rig.ask(client, wire.SPLIT_HISTORY)
        assert [each.filename for each in caught if each.category is UserWarning] == [__file__]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "no_findings")
        with no_findings():
            rig.ask(rig.client())


class Booking(pydantic.BaseModel):
    day: datetime.date
    at: datetime.datetime
    ticket: uuid.UUID
    place: tuple[float, str]
    country: str = pydantic.Field(min_length=2, max_length=2)
    note: str = pydantic.Field(min_length=20)
    share: float = pydantic.Field(gt=0, lt=1)
    depth: int = pydantic.Field(lt=0)
    seats: int = pydantic.Field(gt=10, multiple_of=4)


@pytest.mark.skipif(pydantic.VERSION < "2", reason="pydantic 1 writes tuples in an older dialect")
def test_arguments_fit_formats_lengths_and_bounds():
    with stand_in("deepseek") as url, client_at(url) as client:
        tools = [openai.pydantic_function_tool(Booking)]
        reply = client.chat.completions.create(model="m", messages=[user()], tools=tools)
    assert Booking(**json.loads(reply.choices[0].message.tool_calls[0].function.arguments)).seats == 12
