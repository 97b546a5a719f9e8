"""LiteLLM's `deepseek/` route uses no `openai` client, so only the proxy can repair its calls."""

import os

import pytest

from tests.node import provider
from tests.support import wire
from tests.support.proxy import serve_command

# Otherwise the import downloads a price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
import litellm


@pytest.fixture(scope="module")
def upstream():
    with provider.serving() as url:
        yield url


def tool_loop(base_url, stream):
    """Returns the answer. As many programs do, it keeps only the text and the calls of each turn."""
    messages = [wire.user(f"When is high tide? ({base_url}, {stream})")]
    request = {"model": f"deepseek/{provider.DeepSeek.model}", "api_base": base_url, "api_key": "k", "num_retries": 0}
    for _ in range(5):
        reply = litellm.completion(**request, messages=messages, tools=wire.TOOLS, stream=stream)
        message = (litellm.stream_chunk_builder(list(reply)) if stream else reply).choices[0].message
        if not message.tool_calls:
            return message.content
        calls = [wire.call(call.id, call.function.arguments, call.function.name) for call in message.tool_calls]
        messages += [wire.calling(*calls, content=message.content), *(wire.result(call["id"]) for call in calls)]
    return None


@pytest.mark.parametrize("stream", [False, True])
def test_a_tool_loop_that_is_refused_bare_finishes_through_the_proxy(upstream, stream):
    with pytest.raises(litellm.BadRequestError, match="reasoning_content must be passed back"):
        tool_loop(upstream, stream)
    with serve_command(upstream, "--provider", "deepseek") as proxy:
        assert tool_loop(proxy.url, stream) == provider.answer(1)
        proxy.terminate()
        assert "restored_reasoning=2" in proxy.stdout.read()
