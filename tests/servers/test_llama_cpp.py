"""llama.cpp's server with a 135M model. A grammar makes the model think; the chunks, checks and counts are real."""

import re
from pathlib import Path

import openai
import pytest

from tests.support.processes import python
from tests.support.rig import dumped, read
from tests.support.wire import added_up, assistant, user

from .programs import free_port, get, installed, running

# The tags are spelled apart, since one that a request shows is left in the reply.
THINK_THEN_ANSWER = r"""root ::= [<] [t] "hink>\n" words{25,50} ".\n" [<] [/] [t] "hink>\n\n" [A-Z] words{8,30} "."
words ::= [a-zA-Z ]"""
SPLIT = [
    user("Name a port."),
    assistant("", reasoning_content="France has many."),
    assistant("Brest."),
    user("And another?"),
]


@pytest.fixture(scope="module")
def url():
    port, template = free_port(), Path(__file__).with_name("chat_template.jinja")
    options = ["--host", "127.0.0.1", "--port", port, "--offline", "--no-webui", "--threads", 1, "--ctx-size", 4096]
    command = [
        installed("llama-server"),
        "--model",
        installed("model.gguf"),
        "--jinja",
        "--chat-template-file",
        template,
    ]
    with running(*command, *options, "--n-predict", 100, ready=lambda: get(f"http://127.0.0.1:{port}/health")):
        yield f"http://127.0.0.1:{port}/v1"


@pytest.fixture
def bare(url):
    with openai.OpenAI(base_url=url, api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def wrapped(rig, bare):
    return rig.wrap(bare.copy())


def test_a_merged_history_costs_fewer_prompt_tokens(rig, bare, wrapped):
    split, merged = (
        client.chat.completions.create(model="m", messages=SPLIT, max_tokens=1) for client in (bare, wrapped)
    )
    assert merged.usage.prompt_tokens < split.usage.prompt_tokens
    assert rig.spans[0].attributes["gen_ai.usage.input_tokens"] == merged.usage.prompt_tokens


def test_a_history_that_the_bare_client_gets_a_400_for_is_answered(bare, wrapped):
    history = [SPLIT[0], {"role": "assistant", "reasoning_content": "France has many."}, *SPLIT[2:]]
    request = {"model": "m", "messages": history, "temperature": 0, "extra_body": {"grammar": THINK_THEN_ANSWER}}
    with pytest.raises(openai.BadRequestError):
        bare.chat.completions.create(**request)
    assert wrapped.chat.completions.create(**request).choices[0].message.content.strip()


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("question", ["Name a port.", "What is two plus two?"])
def test_tags_parsed_by_us_equal_tags_parsed_by_the_server(rig, bare, wrapped, streamed, question):
    def ask(client, reasoning_format):
        extra = {"grammar": THINK_THEN_ANSWER, "reasoning_format": reasoning_format, "cache_prompt": False}
        objects = read(client, model="m", messages=[user(question)], temperature=0, stream=streamed, extra_body=extra)
        seen = added_up([dumped(each) for each in objects])
        return seen["reasoning"].strip(), seen["content"]

    assert ask(bare, "none")[1].startswith("<think>")
    reasoning, answer = ask(bare, "deepseek")
    assert reasoning
    assert ask(wrapped, "none") == (reasoning, answer)
    assert rig.repairs["extracted_think_tags"] == 1


def test_the_demo_runs_against_it(url):
    output = python("-m", "otel_reasoning", "demo", "--base-url", url, "--model", "smol", timeout=600).stdout
    assert re.search(r"otel_reasoning.repairs +dropped_empty_reasoning", output)
