"""A history that we changed, and that the SDK then cannot encode, goes as the caller wrote it."""

import openai
import pytest

from tests.support import wire
from tests.support.rig import chat_helpers

CALL = wire.call(wire.RANDOM_ID)
HISTORY = [wire.user(), wire.calling(CALL), wire.result(wire.RANDOM_ID)]
UNENCODABLE = {
    "a lone surrogate": (wire.DEEPSEEK, {"reasoning_content": "half of \ud83d"}),
    "NaN": (wire.OPENROUTER, {"reasoning_details": [wire.encrypted("x", score=float("nan"))]}),
}


def client_that_remembers(rig, way, what="a lone surrogate", **options):
    base_url, reasoning = UNENCODABLE[what]
    client = rig.client(base_url, way, **options)
    rig.ask(client, HISTORY[:1], wire.completion(wire.calling(CALL, **reasoning), "tool_calls"))
    return client


@pytest.mark.parametrize("disable", [(), ["repair_rejected"]])
@pytest.mark.parametrize("reply", [wire.completion(), wire.stream("Done.")], ids=["whole", "streamed"])
@pytest.mark.parametrize("what", UNENCODABLE)
def test_the_call_works_in_one_request(rig, way, what, reply, disable):
    client = client_that_remembers(rig, way, what, disable=disable)
    assert wire.added_up(rig.ask(client, HISTORY, reply))["content"] == "Done."
    assert (rig.sent, rig.repairs, rig.anomalies) == ([HISTORY], {}, {} if disable else {"repair_rejected": 1})


def test_the_caller_gets_the_providers_error_and_never_ours(rig, way):
    with pytest.raises(openai.BadRequestError, match="No such model"):
        rig.ask(client_that_remembers(rig, way), HISTORY, wire.refusal("No such model."))


def test_what_the_caller_wrote_fails_as_it_does_bare(rig, way):
    for client in (rig.bare(way=way), rig.client(way=way)):
        with pytest.raises(UnicodeEncodeError):
            rig.ask(client, [*wire.SPLIT_HISTORY, wire.user("\ud83d")])
        assert rig.requests == []


def test_a_value_error_after_the_request_does_not_send_it_again(rig):
    class Tide(openai.BaseModel):
        hour: int

    with pytest.raises(ValueError, match="Tide"):
        chat_helpers(rig.client()).parse(model="m", messages=wire.SPLIT_HISTORY, response_format=Tide)
    assert rig.sent == [wire.MERGED_HISTORY]
