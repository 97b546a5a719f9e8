"""openai-agents with a limit on its stored history, which cuts between a call and its result."""

import asyncio

import openai
import pytest

from tests.support.chat_service import connected
from tests.support.strict_hosts import HOSTS, Claude, Gemini, OpenAIResponses

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
LIMITS = range(1, 9)
QUESTIONS = 4


def tide(port: str) -> str:
    """The next high tide at a port."""
    return "06:10"


async def finishes(host, client, limit):
    import agents

    api = agents.OpenAIResponsesModel if isinstance(host, OpenAIResponses) else agents.OpenAIChatCompletionsModel
    model, tools = api(model=host.model, openai_client=client), [agents.function_tool(tide)]
    agent = agents.Agent(name="tides", instructions="Be brief.", model=model, tools=tools)
    session = agents.SQLiteSession("one", session_settings=agents.SessionSettings(limit=limit))
    try:
        for number in range(QUESTIONS):
            question = f"Question {number}, under a limit of {limit}?"
            if number % 2:
                run = agents.Runner.run_streamed(agent, question, session=session)
                async for _ in run.stream_events():
                    pass
            else:
                run = await agents.Runner.run(agent, question, session=session)
            assert run.final_output.startswith("Answer")
    except openai.BadRequestError:
        return False
    finally:
        session.close()
    return True


def unfinished(host, client):
    async def run():
        return [limit for limit in LIMITS if not await finishes(host, client, limit)]

    return asyncio.run(run())


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "behind a gateway"])
@pytest.mark.parametrize("kind", HOSTS)
def test_every_conversation_finishes_under_any_limit(rig, kind, is_named):
    host = kind()
    url = host.url if is_named else "https://gateway.example.com/v1"
    assert unfinished(host, rig.wrap(connected(host, url, openai.AsyncOpenAI))) == []


@pytest.mark.parametrize("kind", [Gemini, Claude])
def test_the_bare_client_fails_under_some_limits(kind):
    host = kind()
    assert unfinished(host, connected(host, host.url, openai.AsyncOpenAI))
