"""Real frameworks against a strict provider, each handed its client by the manual's own snippet."""

import asyncio

import openai
import pydantic
import pytest

from tests.support.manual import code_blocks
from tests.support.processes import ROOT
from tests.support.server import serving

from .loops import LOOPS, QUESTION, get_tide
from .strict_provider import ANSWER, PROVIDERS, OpenRouter

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
PAGE = ROOT / "docs/frameworks.md"
SNIPPETS = dict(code_blocks(PAGE, "python"))
LOOPS_BY_PROVIDER = [
    (framework, provider)
    for framework in LOOPS
    for provider in PROVIDERS
    if provider is OpenRouter or not framework.endswith("OpenRouter")
]


def finishes_bare(framework, provider, streamed):
    """According to the manual's table."""
    _, table = PAGE.read_text(encoding="utf-8").split("## What happens without it")
    (row,) = (line for line in table.splitlines() if line.startswith(f"| {framework} |"))
    cell = row.split("|")[2 + PROVIDERS.index(provider)].strip()
    return {"finishes": True, "fails": False, "fails if streamed": not streamed}[cell]


def snippet_names(rig, provider, url, *, wrapped):
    def wrap(client):
        return rig.wrap(client, provider=provider.name) if wrapped else client

    return {"wrap": wrap, "model": provider.model, "base_url": url, "api_key": "unused"}


def outcome(rig, framework, provider, use, *, wrapped):
    async def main(url):
        async with openai.AsyncOpenAI(base_url=url, api_key="unused", max_retries=0) as client:
            names = snippet_names(rig, provider, url, wrapped=wrapped)
            names["client"] = names["wrap"](client)
            exec(SNIPPETS[framework], names)
            return await use(names["llm"])

    with serving(provider) as url:
        try:
            return asyncio.run(main(url))
        except Exception as error:
            if wrapped:
                raise
            assert provider.requests, "the framework never used the client"
            return error


@pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize(("framework", "provider"), LOOPS_BY_PROVIDER)
def test_a_tool_loop_finishes(rig, framework, provider, streamed):
    def use(llm):
        return LOOPS[framework](llm, streamed)

    bare = outcome(rig, framework, provider(), use, wrapped=False)
    assert (bare == ANSWER) == finishes_bare(framework, provider, streamed), bare

    strict = provider()
    assert outcome(rig, framework, strict, use, wrapped=True) == ANSWER
    assert (strict.requests, strict.refusals, len(rig.spans), rig.anomalies) == (3, [], 3, {})


def test_langchains_sync_client_is_wrapped_too_and_stays_on_the_users_host(rig):
    provider = PROVIDERS[0]()
    with serving(provider) as url:
        exec(SNIPPETS["LangChain"], names := snippet_names(rig, provider, url, wrapped=True))
        assert str(names["llm"].root_client.base_url).startswith(url)
        names["llm"].bind_tools([get_tide]).invoke(QUESTION)
    assert (provider.requests, len(rig.spans)) == (1, 1)


class Port(pydantic.BaseModel):
    port: str

    @pydantic.field_validator("port")
    @classmethod
    def must_be_irish(cls, port):
        if port != "Cork":
            raise ValueError("That is not in Ireland.")
        return port


@pytest.mark.parametrize("provider", PROVIDERS)
def test_instructor_finishes_an_extraction_that_it_has_to_ask_for_again(rig, provider):
    class Extracting(provider):
        steps = (["Brest"], ["Cork"])

        def calls(self, step, body):
            (call,) = super().calls(step, body)
            return [{**call, "function": {**call["function"], "name": "Port"}}]

        def expected_result(self, port):
            return "not in Ireland"

    def use(llm):
        messages = [{"role": "user", "content": QUESTION}]
        return llm.chat.completions.create(model=provider.model, messages=messages, response_model=Port, max_retries=2)

    bare = outcome(rig, "instructor", Extracting(), use, wrapped=False)
    assert isinstance(bare, Port) == finishes_bare("instructor", provider, streamed=False), bare
    assert outcome(rig, "instructor", Extracting(), use, wrapped=True).port == "Cork"
    assert (len(rig.spans), rig.anomalies) == (2, {})
