"""Calls and results that a stop or a trim has parted."""

import json
import re

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning import repair_messages
from tests.rules.wordings import AGAIN, ANSWER, ASK, BYPASS, says
from tests.support import wire
from tests.support.wire import assistant, call, calling, completion, refusal, result

NO_RESULT = "[Placeholder: no result was recorded for this call. The call may have run.]"
UNANSWERED = refusal("An assistant message with 'tool_calls' must be followed by tool messages.")
STOPPED = [ASK, calling(), AGAIN]


def stand_in(call_id):
    return call(call_id, "{}", "placeholder_for_unrecorded_call")


def paired(history, **options):
    return repair_messages(history, enable=["paired_tool_calls"], **options).messages


def is_paired(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool" and message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        elif message["role"] == "tool" or waiting:
            return False
        else:
            waiting = [each["id"] for each in message.get("tool_calls", [])]
    return not waiting


A, B = call("a"), call("b")
CASES = {
    "an unanswered call": ([calling(A), AGAIN], [calling(A), result("a", NO_RESULT), AGAIN]),
    "results take their calls' order": (
        [calling(A, B), result("b")],
        [calling(A, B), result("a", NO_RESULT), result("b")],
    ),
    "a late result": ([calling(A), AGAIN, result("a")], [calling(A), result("a"), AGAIN]),
    "an early result": ([result("a"), calling(A)], [calling(A), result("a")]),
    "results that lost their calls": (
        [result("a"), result("b")],
        [calling(stand_in("a"), stand_in("b")), result("a"), result("b")],
    ),
    "a turn that lost its call": (
        [assistant("Wait.", reasoning="Hm."), result("a")],
        [calling(stand_in("a"), content="Wait.", reasoning="Hm."), result("a")],
    ),
    "a turn that lost one call": (
        [calling(A), result("a"), result("b")],
        [calling(A, stand_in("b")), result("a"), result("b")],
    ),
    "a result that lost its id": ([calling(A), says("tool", "06:10")], [calling(A), result("a")]),
    "a reused id": (
        [calling(A), AGAIN, calling(A), result("a")],
        [calling(A), result("a", NO_RESULT), AGAIN, calling(A), result("a")],
    ),
    "an early result with a reused id": (
        [result("a", "Old."), calling(A), result("a"), calling(A)],
        [calling(stand_in("a")), result("a", "Old."), calling(A), result("a"), calling(A), result("a", NO_RESULT)],
    ),
}


@pytest.mark.parametrize(("history", "wanted"), CASES.values(), ids=CASES)
def test_it_is_counted_and_left_until_a_refusal_and_then_paired(rig, history, wanted):
    assert {each.kind for each in repair_messages([ASK, *history]).findings} == {"unpaired_tool_call"}
    rig.ask(rig.client(), [ASK, *history], UNANSWERED, completion())
    assert rig.sent == [[ASK, *history], [ASK, *wanted]]
    assert (set(rig.repairs), rig.anomalies) == ({"paired_tool_calls"}, {"cured_refusal": 1})
    assert paired([ASK, *history]) == [ASK, *wanted]


@pytest.mark.parametrize(
    "history",
    [
        [calling(A, B), result("b"), result("a")],
        [calling(call("a", **{"async": True})), AGAIN],
        [calling(call("a", **{"async": True})), AGAIN, ANSWER, result("a")],
    ],
)
def test_a_valid_history_is_left_alone(history):
    assert repair_messages(history, enable=["paired_tool_calls"]).findings == []


def test_a_second_result_and_a_call_without_an_id_get_ids_of_their_own():
    sent = paired([calling(A), result("a"), result("a", "Again."), calling(call(""), call(""))])
    ids = [each["id"] for message in sent for each in message.get("tool_calls", [])]
    assert (is_paired(sent), len(set(ids)), ids[0]) == (True, 4, "a")


def test_a_conversation_pays_once_and_keeps_its_prefix(rig):
    client = rig.client()
    rig.ask(client, STOPPED, UNANSWERED, completion())
    cured = rig.sent[1]
    rig.ask(client, [*STOPPED, ANSWER, ASK], completion())
    assert rig.sent == [[*cured, ANSWER, ASK]]


def test_disabled_it_is_not_cured_and_the_log_names_the_kind(rig, caplog):
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(disable=["paired_tool_calls"]), STOPPED, UNANSWERED)
    assert (rig.sent, rig.anomalies["rejected_history"]) == ([STOPPED], 1)
    assert "paired_tool_calls" in caplog.text


def test_placeholders_follow_the_hosts_other_rules():
    history = [ASK, result("call_of_another_host")]
    assert paired(history, provider="deepseek")[1]["reasoning_content"] == " "
    assert BYPASS in json.dumps(paired(history, provider="gemini", model="gemini-3-pro")[1])
    sent = paired(history, provider="mistral")
    assert is_paired(sent)
    assert re.fullmatch(r"\w{9}", sent[2]["tool_call_id"])


@pytest.mark.parametrize(
    ("history", "words", "roles"),
    [
        (STOPPED, "Unexpected role 'user' after role 'tool'", "user assistant tool assistant user"),
        (STOPPED, "Conversation roles must alternate user/assistant", "user assistant tool assistant user"),
        (
            [says("system", "Be brief."), result()],
            "Please ensure that function call turn comes immediately after a user turn or after a function response",
            "system user assistant tool",
        ),
        ([result()], "A conversation must start with a user message.", "user assistant tool"),
    ],
)
def test_a_turn_that_the_host_then_demands_is_a_marked_placeholder(rig, history, words, roles):
    rig.ask(rig.client(wire.GATEWAY), history, UNANSWERED, refusal(words), completion())
    assert [message["role"] for message in rig.sent[2]] == roles.split()
    (added,) = (message for message in rig.sent[2] if message not in rig.sent[1])
    assert (added["content"].startswith("[Placeholder:"), rig.repairs["padded_turn"]) == (True, 1)


_ids = st.sampled_from(["a", "b", "c"])
_histories = st.lists(
    st.sampled_from([ASK, ANSWER, says("system", "Note.")])
    | st.builds(result, _ids)
    | st.lists(st.builds(call, _ids), min_size=1, max_size=3).map(lambda calls: calling(*calls)),
    max_size=9,
)


@given(_histories, st.sampled_from([None, "deepseek", "mistral"]))
def test_any_history_ends_paired_with_all_that_it_held(history, provider):
    sent = paired(history, provider=provider)
    assert is_paired(sent)
    for kept in ("06:10", "Brest", "Note.", ASK["content"]):
        assert json.dumps(sent).count(kept) == json.dumps(history).count(kept)
    assert paired(sent, provider=provider) == sent


@given(_histories, st.booleans())
def test_later_turns_leave_the_placeholders_as_they_were(history, is_stopped):
    earlier = paired([*history, ASK])
    later = [calling(call("z")), *([] if is_stopped else [result("z")]), AGAIN]
    assert paired([*history, ASK, *later])[: len(earlier)] == earlier
