"""What the operator is told."""

import openai
import pytest

from tests.call.hosts import DEMANDS, LOOP, NO, padded
from tests.support.wire import SPLIT_HISTORY, call, calling, completion, refusal, result, user

UNPAIRED = [user("PRIVATE"), calling(), user()]
UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."
)


def fail(rig, client, history=LOOP, reply=DEMANDS, **request):
    with pytest.raises(openai.APIStatusError):
        rig.ask(client, history, reply, **request)


def test_a_warning_has_the_host_the_model_and_the_trace_and_is_rate_limited(rig, caplog):
    for _ in range(3):
        fail(rig, rig.client(), UNPAIRED, refusal(f"{UNANSWERED} PRIVATE"), model="m\nforged")
    (line,) = caplog.messages
    assert f"[host=127.0.0.1 model=m\ufffdforged trace_id={rig.spans[0].context.trace_id:032x}]" in line
    assert "unpaired" in line
    assert "OTEL_REASONING_SAVE_REFUSED" in line
    assert "PRIVATE" not in line
    assert rig.anomalies == {"rejected_history": 3, "unpaired_tool_call": 3}


def test_a_learned_rule_is_logged_once_with_a_route_that_pins_it(rig, caplog, tmp_path):
    for memory in (rig.memory, type(rig.memory)()):
        rig.ask(rig.client(memory=memory), LOOP, DEMANDS, completion(), model="House[1]")
    (line,) = (each for each in caplog.messages if each.startswith("cured_refusal"))
    (config := tmp_path / "pinned.toml").write_text(line[line.index("[[route]]") :])
    rig.ask(rig.client(memory=None, config=config), LOOP, completion(), model="House[1]")
    assert rig.sent == [padded(LOOP)]


def test_observing_names_the_cure_that_it_holds_back(rig, caplog):
    fail(rig, rig.client(mode="observe"))
    assert "demands_reasoning_on_calls" in caplog.text


def test_the_logged_position_is_in_the_callers_history(rig, caplog):
    fail(rig, rig.client(), SPLIT_HISTORY, refusal("messages[1].reasoning: Extra inputs are not permitted"))
    assert "index 2" in caplog.text


def test_the_fault_that_blocked_the_last_cure_is_named_with_its_cause(rig, caplog):
    turn, found = calling(call("functions.tide:0")), []
    rig.ask(rig.client(), [user()], completion({**turn, "reasoning_content": "Hm."}, "tool_calls"), model="kimi")
    ids = refusal("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
    block = refusal("messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.")
    with pytest.raises(openai.BadRequestError, match="should match pattern"):
        rig.ask(rig.client(on_finding=found.append), [user(), turn, result("functions.tide:0")], ids, block)
    (line,) = (each for each in caplog.messages if "for the fault" in each)
    assert all(words in line for words in ("thinking", "index 1", "other_model"))
    assert "_ids" not in line
    assert [(each.kind, each.position, each.cause) for each in found] == [("rejected_history", 1, "other_model")]


def test_a_cured_fault_is_not_blamed_for_an_error_that_is_not_recognised(rig, caplog):
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), LOOP, DEMANDS, NO)
    assert "unrecognised_error" in caplog.text
    assert "reasoning_on_calls" not in caplog.text
