"""A placeholder's finding says why the real reasoning could not be restored."""

import openai
import pytest

from otel_reasoning import LocalMemory, SQLiteMemory
from tests.support.wire import DEEPSEEK, RANDOM_ID, TOOLS, assistant, call, calling, completion, encrypted, result, user

TURNS = {
    "random id": [calling(call(RANDOM_ID)), result(RANDOM_ID)],
    "counted id": [calling(), result()],
    "text": [assistant("Soon."), user("When?")],
}
AZURE = {"sdk": openai.AzureOpenAI, "api_key": None, "api_version": "1", "azure_ad_token_provider": lambda: "token"}


@pytest.fixture(params=TURNS)
def turn(request):
    return TURNS[request.param]


def causes(rig, history, reply=None, client=(), **request):
    found = []
    wrapped = rig.wrap(rig.bare(DEEPSEEK, **dict(client)), provider="deepseek", on_finding=found.append)
    rig.ask(wrapped, history, completion(reply), **{"tools": TOOLS, **request})
    return [(finding.kind, finding.cause) for finding in found]


def thought(turn):
    return {**turn[0], "reasoning_content": "Hm."}


def edited(turn):
    if calls := turn[0].get("tool_calls"):
        return [calling(call(calls[0]["id"], '{"port":"Cork"}')), turn[1]]
    return [assistant("Later."), turn[1]]


def test_a_finding_that_needs_none_has_none(rig, turn):
    causes(rig, [user()], thought(turn))
    assert causes(rig, [user(), *turn]) == [("restored_reasoning", None)]


def test_none_sent(rig, turn):
    causes(rig, [user()], turn[0])
    assert causes(rig, [user(), *turn]) == [("padded_reasoning", "none_sent")]


def test_other_model(rig, turn):
    causes(rig, [user()], thought(turn), {"api_key": "other"}, model="other")
    assert causes(rig, [user(), *turn]) == [("padded_reasoning", "other_model")]


@pytest.mark.parametrize("turn", ["counted id", "text"])
@pytest.mark.parametrize("change", ["question", "system", "tools", "turn"])
def test_history_changed(rig, turn, change):
    turn = TURNS[turn]
    causes(rig, [user()], thought(turn))
    prompt = {"question": [user("Edited.")], "system": [{"role": "system", "content": "New."}, user()]}.get(change)
    history = [*(prompt or [user()]), *(edited(turn) if change == "turn" else turn)]
    found = causes(rig, history, tools=TOOLS * (2 if change == "tools" else 1))
    assert found == [("padded_reasoning", "history_changed")]


def test_history_changed_with_a_random_id(rig):
    causes(rig, [user()], thought(turn := TURNS["random id"]))
    assert causes(rig, [user("Edited."), *edited(turn)]) == [("padded_reasoning", "history_changed")]


def test_history_changed_when_the_caller_sends_other_reasoning(rig, turn):
    causes(rig, [user()], thought(turn))
    found = causes(rig, [user(), {**turn[0], "reasoning_details": [encrypted("mine")]}, turn[1]])
    assert ("padded_reasoning", "history_changed") in found


@pytest.mark.parametrize("turn", ["counted id", "text"])
@pytest.mark.parametrize(("first", "then"), [(AZURE, AZURE), ({}, {"default_headers": {"X-Changing": "2"}})])
def test_unknown_caller(rig, turn, first, then):
    causes(rig, [user()], thought(TURNS[turn]), first)
    assert causes(rig, [user(), *TURNS[turn]], None, then) == [("padded_reasoning", "unknown_caller")]


@pytest.mark.parametrize("memory", [LocalMemory(), None])
def test_not_remembered(rig, turn, memory):
    causes(rig, [user()], thought(turn))
    rig.memory = memory
    assert causes(rig, [user(), *turn]) == [("padded_reasoning", "not_remembered")]


def test_what_tells_causes_apart_holds_no_text(rig, tmp_path):
    rig.memory = SQLiteMemory(tmp_path / "memory.db", timeout=20)
    causes(
        rig, [user("PRIVATE")], calling(call("PRIVATE", '{"PRIVATE":1}', "PRIVATE"), content="PRIVATE"), user="PRIVATE"
    )
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert (b"origin" in stored, b"PRIVATE" in stored) == (True, False)
