"""The rule for whose turn it is, on what only the Responses API has."""

import json

import openai
import pytest

from tests.support.wire import DEEPSEEK, user

pytestmark = pytest.mark.skipif(not hasattr(openai.OpenAI, "responses"), reason="this SDK has no Responses API")
CALL = {"type": "function_call", "call_id": "call_0", "name": "tide", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": "call_0", "output": "06:10"}
ANSWER = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Soon."}]}


def reasoning(text=None, summary=None, **fields):
    content = {"content": [{"type": "reasoning_text", "text": text}]} if text else {}
    summaries = [{"type": "summary_text", "text": summary}] if summary else []
    return {"type": "reasoning", "summary": summaries, **content, **fields}


def send(rig, items, output=(ANSWER,), **request):
    """Whether the secret went out."""
    rig.reply({"id": "r", "object": "response", "status": "completed", "output": output})
    rig.client(DEEPSEEK).responses.create(model="m", input=items, **request)
    return "4111" in json.dumps(json.loads(rig.requests[0].content)["input"])


@pytest.mark.parametrize(
    "turn",
    [
        lambda who: [reasoning(who), ANSWER],
        lambda who: [reasoning(encrypted_content=who), ANSWER],
        lambda who: [reasoning(id=f"rs_{who}"), ANSWER],
        lambda who: [{"type": "file_search_call", "id": f"fs_{who}", "status": "completed"}],
        lambda who: [{"type": "image_generation_call", "id": f"ig_{who}"}],
        lambda who: [{**CALL, "call_id": "call_9", "namespace": who}, {**RESULT, "call_id": "call_9"}],
    ],
)
def test_what_an_earlier_item_stands_for_is_part_of_the_prompt(rig, turn):
    send(rig, [user(), *turn("a"), user()], [reasoning("4111"), CALL])
    assert [send(rig, [user(), *turn(who), user(), CALL, RESULT]) for who in "ab"] == [True, False]


def test_the_hosts_own_reasoning_may_be_dropped_later(rig):
    send(rig, [user()], turn := [reasoning("Hm.", id="rs_1"), ANSWER])
    send(rig, [user(), *turn, user()], [reasoning("4111"), CALL])
    assert send(rig, [user(), ANSWER, user(), CALL, RESULT])


@pytest.mark.parametrize(
    ("own", "is_filled"),
    [
        (reasoning(summary="A card.", id="rs_1"), True),
        (reasoning(summary="A card."), True),
        (reasoning(id="rs_1", encrypted_content="sealed anew"), True),
        (reasoning(summary="[redacted]", id="rs_1"), False),
        (reasoning(summary="[redacted]"), False),
        (reasoning(encrypted_content="mine"), False),
    ],
)
def test_what_the_caller_sent_is_filled_in_and_never_contradicted(rig, own, is_filled):
    send(rig, [user()], [reasoning("4111", "A card.", id="rs_1", encrypted_content="theirs"), CALL])
    assert send(rig, [user(), own, CALL, RESULT]) == is_filled


def test_a_format_may_be_added_but_not_changed(rig):
    def text(name):
        return {"verbosity": "low", "format": {"type": "json_schema", "name": name}}

    send(rig, [user()], [reasoning("4111"), CALL])
    assert send(rig, [user(), CALL, RESULT], text=text("a"))
    send(rig, [user("Other.")], [reasoning("4111"), CALL], text=text("a"))
    assert [send(rig, [user("Other."), CALL, RESULT], text=text(name)) for name in "ab"] == [True, False]
