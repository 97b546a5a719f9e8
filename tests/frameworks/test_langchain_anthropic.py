"""LangChain's Anthropic model, through the proxy, against a host that checks signatures."""

import pytest
from anthropic import BadRequestError
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.messages.host import TOOLS, hosting, thinking_in
from tests.support.proxy import proxying

pytestmark = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def without_thinking(reply):
    """As an application does that stores only a turn's text and calls."""
    return AIMessage(reply.text, tool_calls=reply.tool_calls)


def converse(url, stream, replay, history=()):
    settings = {"max_tokens": 4096, "thinking": {"type": "enabled", "budget_tokens": 1024}, "streaming": stream}
    model = ChatAnthropic(
        model="claude-house", base_url=url.removesuffix("/v1"), api_key="k", max_retries=0, **settings
    )
    history = list(history)
    for question in ("When is high tide?", "And tomorrow?"):
        history.append(HumanMessage(question))
        while (reply := model.bind_tools(TOOLS).invoke(history)).tool_calls:
            history += [replay(reply), *(ToolMessage("06:10", tool_call_id=call["id"]) for call in reply.tool_calls)]
        history.append(replay(reply))
    return reply.text


def test_a_sound_loop_needs_no_repair(rig, stream):
    with hosting() as host, proxying(host.url, rig) as url:
        assert converse(url, stream, lambda reply: reply) == "At ten past six."
    assert (host.refusals, rig.repairs, len(rig.spans)) == ([], {}, 6)


def test_a_loop_that_drops_its_thinking_works_only_through_the_proxy(rig, stream):
    with hosting() as host, proxying(host.url, rig) as url:
        assert converse(url, stream, without_thinking) == "At ten past six."
        assert (host.refusals, len(thinking_in(host.sent[-1]["messages"]))) == ([], 5)
        with pytest.raises(BadRequestError, match="Expected `thinking`"):
            converse(host.url, stream, without_thinking)


def test_an_interrupted_call_is_cured_once(rig, stream):
    interrupted = AIMessage("", tool_calls=[{"id": "toolu_1", "name": "tide", "args": {}}])
    history = [HumanMessage("Tide?"), interrupted, HumanMessage("Stop."), AIMessage("Very well.")]
    with hosting() as host, proxying(host.url, rig) as url:
        assert converse(url, stream, lambda reply: reply, history) == "At ten past six."
    assert len(host.refusals) == 1
