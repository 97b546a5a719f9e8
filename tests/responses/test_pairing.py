"""Calls and results that a stop or a trim has parted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.chat.history.test_pairing import NO_RESULT
from tests.support.rig import Rig

from . import wire
from .wire import DEEPSEEK, OPENAI, ask, call, message, reasoning, refusal, response, result, sent, user

pytestmark = wire.needs_responses
DONE, UNANSWERED = response(message("Done.", "last")), refusal("No tool output found for function call x.")
PENDING, NOTE = call(7, **{"async": True}), {"role": "developer", "content": "Note."}
CUSTOM = {"type": "custom_tool_call", "call_id": "c", "name": "patch", "input": "x"}


def stand_in(n=0):
    return wire.no_id(call(n, name="placeholder_for_unrecorded_call", arguments="{}"))


def paired(items, url=wire.GATEWAY, **request):
    ask(rig := Rig(), rig.client(url, enable=["paired_tool_calls"]), items, **request)
    assert not rig.anomalies
    return sent(rig)[0]


CASES = {
    "a stopped step": ([reasoning(), call(), user()], [reasoning(), call(), result(0, NO_RESULT), user()]),
    "one of two": ([call(0), call(1), result(1)], [call(0), call(1), result(1), result(0, NO_RESULT)]),
    "a call that the model went past": (
        [call(), reasoning(), message(), user()],
        [call(), result(0, NO_RESULT), reasoning(), message(), user()],
    ),
    "a late result": ([call(), NOTE, result()], [call(), result(), NOTE]),
    "results that lost their calls": ([result(0), result(1)], [stand_in(0), stand_in(1), result(0), result(1)]),
    "beside a pending call": ([PENDING, call(), user()], [PENDING, call(), result(0, NO_RESULT), user()]),
    "a custom tool": ([CUSTOM], [CUSTOM, {"type": "custom_tool_call_output", "call_id": "c", "output": NO_RESULT}]),
    "after a reference to a message": (
        [{"id": "msg_1"}, user(), result()],
        [{"id": "msg_1"}, user(), stand_in(), result()],
    ),
}


@pytest.mark.parametrize(("items", "wanted"), CASES.values(), ids=CASES)
def test_it_is_paired_after_a_refusal(rig, items, wanted):
    ask(rig, rig.client(OPENAI), [user(), *items], UNANSWERED, DONE)
    assert sent(rig) == [[user(), *items], [user(), *wanted]]
    assert (set(rig.repairs), rig.anomalies) == ({"paired_tool_calls"}, {"cured_refusal": 1})


def test_until_then_the_strays_are_counted(rig):
    written = [result(9), user(), PENDING, call(0), call(1), result(1), user()]
    ask(rig, rig.client(OPENAI), written)
    assert (sent(rig), rig.anomalies) == ([written], {"unpaired_tool_call": 2})


@pytest.mark.parametrize(
    ("items", "request_"),
    [
        ([PENDING, message(), user()], {}),
        ([PENDING, message(), user(), result(7)], {}),
        ([call(), message(), result()], {}),
        ([{"type": "item_reference", "id": "fc_1"}, result()], {}),
        ([{"type": "function_call_output", "name": "alarm", "output": "Rang."}], {}),
        ([result()], {"previous_response_id": "resp_0"}),
    ],
)
def test_a_valid_input_is_left_alone(items, request_):
    assert paired(items, **request_) == items


def test_a_stand_in_has_the_reasoning_that_deepseek_demands():
    _, padding, *rest = paired([user(), result(0), result(1)], DEEPSEEK)
    assert (padding["content"][0]["text"], rest) == (" ", [stand_in(0), stand_in(1), result(0), result(1)])


_numbers = st.integers(0, 2)
_items = (
    st.sampled_from([user(), message(), reasoning(), NOTE]) | st.builds(call, _numbers) | st.builds(result, _numbers)
)


@given(st.lists(_items, max_size=9))
def test_any_input_ends_paired_with_all_that_it_held_and_stays_so(items):
    once, waiting = paired([*items, user()]), []
    for item in once:
        if item.get("type") == "function_call":
            waiting.append(item["call_id"])
        elif item.get("type") == "function_call_output":
            waiting.remove(item["call_id"])
        elif item.get("role") in ("user", "developer"):
            assert not waiting
    for kept in ("06:10", "Brest", "Note.", "Soon."):
        assert json.dumps(once).count(kept) == json.dumps(items).count(kept)
    assert paired([*items, user(), call(8), user()])[: len(once)] == once
