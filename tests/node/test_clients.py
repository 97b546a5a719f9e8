"""Eight real JavaScript clients, streamed and not, against seven faults and two controls: 135 conversations.

One passes if nothing is refused and every answer is exact.
"""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.proxy import serve_command

from . import provider

PROGRAM = Path(__file__).with_name("clients.mjs").read_text(encoding="utf-8")
CLIENTS = "openai-loop openai-stream-helper openai-runTools agents-0.15 agents-0.20 ai-openai ai-compatible langchain"
WAYS = [
    pytest.param((client, stream), id=f"{client}-{'streamed' if stream else 'whole'}")
    for client in CLIENTS.split()
    for stream in (True, False)
    if stream or client != "openai-stream-helper"
]


@pytest.fixture(scope="module")
def upstream():
    with provider.serving() as url:
        yield url


@pytest.fixture(scope="module")
def converse(node):
    """A function that has a client hold one conversation for each fault, at that fault's URL."""

    def converse(client, stream, urls):
        jobs = [
            {"baseURL": url, "model": fault.model, "stream": stream, "tools": fault.tools}
            | {"questions": [f"{client} {stream} {url} {fault.model} #{number}" for number in range(fault.questions)]}
            for fault, url in urls.items()
        ]
        output = node(PROGRAM, client, input=json.dumps(jobs))
        return {
            fault: {**result, "assistant messages": provider.ASSISTANT_COUNTS[job["questions"][0]]}
            for fault, job, result in zip(urls, jobs, json.loads(output.splitlines()[-1]), strict=True)
        }

    return converse


@pytest.fixture(scope="module")
def proxies(upstream):
    with ExitStack() as stack:
        names = {fault.provider for fault in provider.FAULTS}
        started = {name: stack.enter_context(serve_command(upstream, "--provider", name)) for name in names}
        yield {fault: started[fault.provider].url for fault in provider.FAULTS}


@pytest.fixture(scope="module", params=WAYS)
def results(request, converse, proxies):
    return converse(*request.param, proxies)


@pytest.mark.parametrize("fault", provider.FAULTS, ids=lambda fault: type(fault).__name__)
def test_the_conversation_through_the_proxy(results, fault):
    result = results[fault]
    if isinstance(fault, provider.Overloaded):
        assert "OVERLOADED" in result["error"]
        return
    assert result.get("error") is None
    assert result["answers"] == [provider.answer(number + 1) for number in range(fault.questions)]
    if not fault.tools:
        assert result["assistant messages"] == [0, 1, 2, 3, 4]


def test_without_the_proxy_the_faults_show(converse, upstream):
    mistral, five_turns = provider.Mistral(), provider.FiveTurns()
    assert "[object Object]" in str(converse("openai-loop", True, {mistral: upstream})[mistral])
    doubled = converse("agents-0.15", False, {five_turns: upstream})[five_turns]
    assert doubled["assistant messages"] == [0, 2, 4, 6, 8]
