"""What a host refused under 0.2.0 is not sent again. `MARKS` is what that release wrote to Redis for these requests."""

import openai
import pytest

from otel_reasoning import RedisMemory
from tests.memory.released import ITEMS, Server
from tests.support.wire import calling, completion, detail, result, user

MARKS = dict.fromkeys(
    [
        "otel_reasoning:864c5dd17b731f487234233ee497ae864605c7504553b3e65b10c2962ff01d8c",
        "otel_reasoning:af7a6718432717ae386e7dfe11f348bfc873bbfbdf0e2b91cda452b6b54af7ab",
    ],
    '{"version":1,"record":{"refused":true}}',
)
CHAT = [user(), calling(reasoning_details=[detail("Hm.", signature="BAD")]), result()]
INPUT = [user(), {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "BAD"}, *ITEMS[1:3]]


def send(rig, server, api, *first_replies, **arguments):
    client = rig.wrap(rig.bare(**arguments), memory=RedisMemory(server, timeout=10))
    if api == "chat":
        rig.ask(client, CHAT, *first_replies, completion())
    else:
        rig.reply(*first_replies, {"id": "r", "object": "response", "output": []})
        client.responses.create(model="m", input=INPUT)
    return b"BAD" in rig.requests[0].content


@pytest.mark.parametrize("api", ["chat", *["responses"] * hasattr(openai.OpenAI, "responses")])
def test_its_marks_open_for_their_caller_and_are_not_renewed(rig, api):
    server = Server(MARKS)
    assert [send(rig, server, api, api_key=key) for key in ("key", "other")] == [False, True]
    assert not server.renewed & MARKS.keys()
