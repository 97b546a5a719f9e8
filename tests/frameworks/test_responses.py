"""openai-agents and pydantic-ai on the Responses API, as they come, against a provider as strict as OpenAI."""

import asyncio

import openai
import pytest

from tests.responses.strict_provider import ANSWER, StrictOpenAI
from tests.support.server import serving

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
MODEL = "gpt-5"


def get_tide(port: str) -> str:
    """The next high tide at a port."""
    return "06:10"


class OpenAIAgents:
    """A conversation whose history openai-agents keeps."""

    def __init__(self, streamed):
        self.streamed, self.history = streamed, []

    def agent(self, client):
        from agents import Agent, function_tool, set_default_openai_client

        set_default_openai_client(client, use_for_tracing=False)
        return Agent(name="tides", model=MODEL, tools=[function_tool(get_tide)])

    async def ask(self, client, question):
        from agents import Runner

        items = [*self.history, {"role": "user", "content": question}]
        if self.streamed:
            run = Runner.run_streamed(self.agent(client), items)
            async for _ in run.stream_events():
                pass
        else:
            run = await Runner.run(self.agent(client), items)
        self.history = run.to_input_list()
        return run.final_output

    async def abort(self, client, question):
        from agents import Runner

        run = Runner.run_streamed(self.agent(client), [*self.history, {"role": "user", "content": question}])
        async for event in run.stream_events():
            if event.type == "run_item_stream_event":
                run.cancel("after_turn")
        self.history = run.to_input_list()


class PydanticAI:
    """A conversation whose history pydantic-ai keeps."""

    def __init__(self, streamed):
        self.streamed, self.history = streamed, []

    def agent(self, client):
        from pydantic_ai import Agent
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        return Agent(OpenAIResponsesModel(MODEL, provider=OpenAIProvider(openai_client=client)), tools=[get_tide])

    async def ask(self, client, question):
        async def read(_, events):
            async for _ in events:
                pass

        handler = read if self.streamed else None
        run = await self.agent(client).run(question, message_history=self.history, event_stream_handler=handler)
        self.history = run.all_messages()
        return run.output

    async def abort(self, client, question):
        from pydantic_ai import Agent

        async with self.agent(client).iter(question, message_history=self.history) as run:
            async for node in run:
                if Agent.is_call_tools_node(node):
                    break
            self.history = run.all_messages()


@pytest.fixture(params=[OpenAIAgents, PydanticAI])
def conversation(request, streamed):
    return request.param(streamed)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


@pytest.fixture
def provider():
    return StrictOpenAI()


@pytest.fixture
def run(rig, provider):
    """Runs one of a conversation's methods with a client of its own, which is bare unless `wrap` has its options."""

    async def main(method, key, wrap):
        async with openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=0) as client:
            return await method(client if wrap is None else rig.wrap(client, **wrap), "When is high tide?")

    with serving(provider) as url:
        yield lambda method, key="first", wrap=None: asyncio.run(main(method, key, wrap))


def test_a_faithful_loop_is_traced_and_not_changed(rig, provider, run, conversation):
    assert [run(conversation.ask, wrap={"provider": "openai"}) for _ in range(2)] == [ANSWER, ANSWER]
    assert (len(provider.inputs), len(rig.spans), rig.outcomes) == (4, 4, {"clean": 4})


@pytest.mark.parametrize(("wrap", "refusals"), [({"provider": "openai"}, 0), ({}, 1)], ids=["known host", "gateway"])
def test_a_tool_loop_finishes_after_an_aborted_turn(rig, provider, run, conversation, wrap, refusals):
    provider.aborts_next_turn = True
    run(conversation.abort)
    with pytest.raises(Exception, match="without its required following item"):
        run(conversation.ask)

    provider.refusals.clear()
    assert run(conversation.ask, wrap=wrap) == ANSWER
    assert (len(provider.refusals), rig.repairs) == (refusals, {"removed_reasoning": 2})


def test_a_tool_loop_finishes_after_a_change_of_account(rig, provider, run, conversation):
    assert [run(conversation.ask) for _ in range(3)] == [ANSWER] * 3
    with pytest.raises(Exception, match=r"could not be verified|not found"):
        run(conversation.ask, "second")

    provider.refusals.clear()
    assert [run(conversation.ask, "second", {"provider": "openai"}) for _ in range(2)] == [ANSWER] * 2
    assert (len(provider.refusals), rig.anomalies) == (2, {"cured_refusal": 1})
    assert sum(item.get("type") == "reasoning" for item in provider.inputs[-1]) == 3, "the new account's is kept"
