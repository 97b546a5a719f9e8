"""Groq's and Mistral's own Python SDKs, set up as docs/proxy.md says and in the other ways that people try."""

import pytest
from groq import Groq
from mistralai.client import Mistral

from tests.proxy.peers import DONE, scripted_upstream, streamed, whole
from tests.support import wire
from tests.support.proxy import proxying

THINKING, CALL = wire.thinking("Hm."), wire.call("aB3dE6gH9")


@pytest.fixture
def upstream():
    with scripted_upstream() as server:
        yield server


@pytest.mark.parametrize(("base", "ending"), [("/openai/v1", "/v1"), ("/openai/v1", ""), ("", "/v1")])
def test_groqs_sdk_reaches_its_path_and_is_repaired(upstream, rig, base, ending):
    with (
        proxying(upstream.url + base, rig, provider="groq") as url,
        Groq(base_url=url.removesuffix("/v1") + ending, api_key="k") as client,
    ):
        upstream.replies = [whole(wire.completion(wire.assistant("<think>Hm.</think>Yes")))]
        message = client.chat.completions.create(model="m", messages=[wire.user()]).choices[0].message
    assert [seen.target for seen in upstream.requests] == ["/openai/v1/chat/completions"]
    assert (message.content, message.reasoning_content) == ("Yes", "Hm.")


@pytest.mark.parametrize(("base", "ending"), [("/v1", "/v1"), ("/v1", ""), ("", "/v1")])
def test_mistrals_sdk_reaches_its_path(upstream, rig, base, ending):
    with (
        proxying(upstream.url + base, rig, provider="mistral") as url,
        Mistral(server_url=url.removesuffix("/v1") + ending, api_key="k") as client,
    ):
        upstream.replies = [whole({**wire.completion(), "usage": wire.USAGE})]
        assert client.chat.complete(model="m", messages=[wire.user()]).choices[0].message.content == "Done."
    assert ([seen.target for seen in upstream.requests], len(rig.spans)) == (["/v1/chat/completions"], 1)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("replays_thinking", [False, True])
def test_mistrals_sdk_keeps_its_thinking_and_the_turn_goes_back_whole(upstream, rig, stream, replays_thinking):
    ask = {"model": "magistral-medium-latest", "tools": wire.TOOLS}
    chunks = wire.stream({"content": [THINKING]}, {"tool_calls": [{**CALL, "index": 0}]}, finish="tool_calls")
    body = {**wire.completion(wire.assistant([THINKING], tool_calls=[CALL]), "tool_calls"), "usage": wire.USAGE}
    upstream.replies = [
        streamed(b"id: 1\n", chunks[0], b"data:\n\n", *chunks[1:], DONE) if stream else whole(body),
        whole(body),
    ]
    with proxying(f"{upstream.url}/v1", rig, provider="mistral") as url, Mistral(server_url=url, api_key="k") as client:
        if stream:
            parts = [event.data.choices[0].delta for event in client.chat.stream(**ask, messages=[wire.user()])]
        else:
            parts = [client.chat.complete(**ask, messages=[wire.user()]).choices[0].message]
        assert [block.thinking[0].text for block in parts[0].content] == ["Hm."]
        turn = wire.assistant(parts[0].content if replays_thinking else "", tool_calls=[CALL])
        client.chat.complete(**ask, messages=[wire.user(), turn, wire.result(CALL["id"])])
    sent = upstream.requests[1].json["messages"][1]
    assert [block["thinking"] for block in sent["content"]] == [THINKING["thinking"]]
