"""What one call's outcome changes for the next: learned rules, suspensions, and the retry after an error event."""

import asyncio
import json
import time

import openai
import pytest

from otel_reasoning import LocalMemory
from otel_reasoning.rules.learned import digest
from tests.call.hosts import DEMANDS, LOOP, NO, REFUSES, TOO_LONG, WORDINGS, padded
from tests.support import wire
from tests.support.rig import httpx
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, assistant, calling, completion, refusal, result, user

HOUR = 3600
NO_DEVELOPER = refusal(WORDINGS[3])
THOUGHTFUL = [user(), assistant("Now.", reasoning_content="Hm."), user("Sure?")]
ERROR_EVENT = [wire.chunk({"role": "assistant"}), {"error": {"message": "Not like that."}}]


def first_sent(rig, history, client=None, **request):
    rig.ask(client or rig.client(), history, completion(), **request)
    return rig.sent[0]


def asking(question, history=SPLIT_HISTORY):
    return [user(question), *history[1:]]


def reject(rig, times, *, history=SPLIT_HISTORY, error=NO, everywhere=True, **options):
    for number in range(times):
        asked = asking(f"Question {number}", history) if everywhere else history
        rig.ask(rig.client(**options), asked, error, completion())


def test_a_cure_is_paid_for_once_per_endpoint_model_and_memory(rig, way):
    rig.ask(rig.client(way=way), LOOP, DEMANDS, completion())
    assert first_sent(rig, LOOP, rig.wrap(rig.bare(way=way, api_key="another"))) == padded(LOOP)
    assert first_sent(rig, LOOP, model="other") == LOOP
    assert first_sent(rig, LOOP, rig.client("http://127.0.0.1:8/v1")) == LOOP
    assert first_sent(rig, LOOP, rig.client(memory=LocalMemory())) == LOOP
    assert rig.anomalies == {"cured_refusal": 1}


def test_with_no_memory_the_process_still_learns(rig):
    rig.ask(rig.client(memory=None), LOOP, DEMANDS, completion(), model="learned without a memory")
    assert first_sent(rig, LOOP, rig.client(memory=None), model="learned without a memory") == padded(LOOP)


def test_a_rule_expires_after_a_day_however_often_it_is_used(rig, wait):
    rig.ask(rig.client(), LOOP, DEMANDS, completion())
    for _ in range(2):
        wait(11 * HOUR)
        assert first_sent(rig, LOOP) == padded(LOOP)
    wait(3 * HOUR)
    assert first_sent(rig, LOOP) == LOOP


@pytest.mark.parametrize("contradiction", [REFUSES, NO])
def test_a_rule_yields_at_once_when_the_model_moves(rig, contradiction):
    rig.ask(rig.client(), LOOP, DEMANDS, completion())
    rig.ask(rig.client(), LOOP, contradiction, completion())
    assert rig.sent == [padded(LOOP), LOOP]
    assert first_sent(rig, LOOP) == LOOP


def test_a_passing_refusal_unlearns_only_what_had_a_part_in_it(rig):
    briefed = [{"role": "developer", "content": "Be brief."}, user()]
    rig.ask(rig.client(), briefed, NO_DEVELOPER, completion())
    rig.ask(rig.client(), LOOP, DEMANDS, completion())
    rig.ask(rig.client(), LOOP, NO, completion())
    assert first_sent(rig, briefed)[0]["role"] == "system"


def test_a_cure_that_removes_is_kept_for_its_conversation_alone(rig, caplog):
    rig.ask(rig.client(), THOUGHTFUL, REFUSES, completion())
    assert "for this conversation only" in caplog.text
    assert 'rules = ["refuses_field:reasoning_content"]' in caplog.text
    assert first_sent(rig, asking("Another", THOUGHTFUL)) == asking("Another", THOUGHTFUL)
    assert first_sent(rig, THOUGHTFUL, rig.wrap(rig.bare(api_key="another"))) == THOUGHTFUL
    history = THOUGHTFUL
    for number in range(8):
        history = [*history, assistant(f"Answer {number}", reasoning_content="Hm."), user(f"Question {number}")]
        assert "Hm." not in str(first_sent(rig, history))


def test_a_conversations_rule_expires_and_yields_too(rig, wait):
    history = [*THOUGHTFUL, assistant("Soon."), user()]
    rig.ask(rig.client(), THOUGHTFUL, REFUSES, completion())
    rig.ask(rig.client(), history, NO, completion())
    history += [assistant("Later."), user()]
    assert first_sent(rig, history) == history
    rig.ask(rig.client(), history, REFUSES, completion())
    wait(23 * HOUR)
    assert first_sent(rig, history) != history
    wait(2 * HOUR)
    assert first_sent(rig, history) == history


def test_of_what_the_last_release_stored_only_harmless_rules_reach_everybody(rig):
    rules = dict.fromkeys(["refuses_field:name", "demands_reasoning_on_calls"], time.time() + HOUR)
    rig.memory.write({digest("learned", f"{wire.GATEWAY}/", "m"): {"rules": rules}})
    history = [{**user(), "name": "ann"}, *LOOP[1:]]
    assert first_sent(rig, history) == padded(history)


@pytest.mark.parametrize("is_first", [True, False])
def test_two_calls_that_learn_at_once_keep_each_others_rules(rig, is_first):
    briefed = [{"role": "developer", "content": "Be brief."}, user()]
    if not is_first:
        rig.ask(rig.client(), [user(), calling(), result(), calling(), result()], refusal(WORDINGS[1]), completion())

    async def host(request):
        await asyncio.sleep(0)
        messages = json.loads(request.content)["messages"]
        error = NO_DEVELOPER if messages == briefed else DEMANDS if messages == LOOP else None
        return httpx.Response(400, json=error["body"]) if error else httpx.Response(200, json=completion())

    async def both():
        http = httpx.AsyncClient(transport=httpx.MockTransport(host))
        create = rig.wrap(rig.bare(way="async", http_client=http)).chat.completions.create
        await asyncio.gather(*(create(model="m", messages=each) for each in (briefed, LOOP)))

    asyncio.run(both())
    assert first_sent(rig, [briefed[0], *LOOP]) == [{**briefed[0], "role": "system"}, *padded(LOOP)]


def test_a_refusal_for_size_unlearns_nothing(rig):
    rig.ask(rig.client(), LOOP, DEMANDS, completion())
    rig.ask(rig.client(), LOOP, TOO_LONG, completion())
    assert first_sent(rig, LOOP) == padded(LOOP)


def test_a_200_that_turns_out_to_be_an_error_teaches_nothing(rig, way):
    with pytest.raises(openai.APIError):
        rig.ask(rig.client(way=way), LOOP, DEMANDS, ERROR_EVENT)
    assert first_sent(rig, asking("Another", LOOP)) == asking("Another", LOOP)


def test_a_repair_that_keeps_being_rejected_is_suspended_for_a_while_and_counted(rig, wait, caplog):
    reject(rig, 5)
    assert (first_sent(rig, SPLIT_HISTORY), first_sent(rig, SPLIT_HISTORY, model="other")) == (
        SPLIT_HISTORY,
        MERGED_HISTORY,
    )
    assert rig.anomalies == {"repair_rejected": 5, "suspended_repair": 1}
    assert "suspended_repair: merged_reasoning_item" in caplog.text
    wait(601)
    assert first_sent(rig, SPLIT_HISTORY) == MERGED_HISTORY


def test_one_that_is_accepted_in_between_is_not(rig):
    for _ in range(2):
        reject(rig, 4)
        assert first_sent(rig, SPLIT_HISTORY) == MERGED_HISTORY


@pytest.mark.parametrize("error", [NO, TOO_LONG, refusal("Too big.", 413)])
def test_one_conversation_suspends_a_repair_only_for_itself(rig, error):
    reject(rig, 5, error=error, everywhere=False)
    assert first_sent(rig, asking("Another")) == asking("Another", MERGED_HISTORY)
    assert first_sent(rig, SPLIT_HISTORY) == SPLIT_HISTORY


@pytest.mark.parametrize("error", [TOO_LONG, refusal("Too big.", 413), refusal("messages.1.reasoning: token limit")])
def test_refusals_for_size_suspend_nothing_for_others(rig, error):
    reject(rig, 6, error=error)
    assert first_sent(rig, SPLIT_HISTORY) == MERGED_HISTORY


@pytest.mark.parametrize("question", ["Begin.", "A long template. " * 1000], ids=["short", "long"])
def test_conversations_that_open_with_the_same_question_are_told_apart(rig, question):
    one, other = ([user(question), assistant(answer), *SPLIT_HISTORY] for answer in ("Brest?", "Calais?"))
    reject(rig, 5, history=one, error=TOO_LONG, everywhere=False)
    assert (first_sent(rig, one)[2:], first_sent(rig, other)[2:]) == (SPLIT_HISTORY, MERGED_HISTORY)


def test_a_hosts_own_rule_is_blamed_before_one_that_holds_everywhere(rig):
    history = SPLIT_HISTORY + LOOP[1:]
    reject(rig, 5, history=history, provider="xiaomi")
    assert first_sent(rig, history, rig.client(provider="xiaomi")) == MERGED_HISTORY + LOOP[1:]


def test_restoring_is_blamed_before_a_repair_that_adds_nothing(rig):
    rig.ask(rig.client(), MERGED_HISTORY, completion(calling(reasoning="So."), "tool_calls"))
    history = SPLIT_HISTORY + LOOP[1:]
    reject(rig, 5, history=history, everywhere=False)
    assert rig.sent[0][3]["reasoning"] == "So."
    assert first_sent(rig, history) == MERGED_HISTORY + LOOP[1:]


def test_a_suspended_repair_returns_at_once_when_its_absence_is_refused(rig):
    reject(rig, 5)
    rig.ask(rig.client(), SPLIT_HISTORY, refusal("content or tool_calls must be set"), completion())
    assert rig.sent == [SPLIT_HISTORY, MERGED_HISTORY]
    assert first_sent(rig, SPLIT_HISTORY) == MERGED_HISTORY


def meet_error_event(rig, client, history, reply=ERROR_EVENT):
    with pytest.raises(openai.APIError, match="Not like that"):
        rig.ask(client, history, reply)
    assert len(rig.requests) == 1


def test_after_an_error_event_the_next_try_of_that_history_goes_as_written(rig, way):
    meet_error_event(rig, rig.client(way=way), SPLIT_HISTORY)
    longer = [*SPLIT_HISTORY, assistant("Now."), user()]
    assert first_sent(rig, longer)[:3] == MERGED_HISTORY
    assert [first_sent(rig, SPLIT_HISTORY) for _ in range(2)] == [SPLIT_HISTORY, MERGED_HISTORY]
    assert rig.anomalies == {"suspended_repair": 1}


def test_so_it_does_after_an_unstreamed_200_that_holds_only_an_error(rig):
    rig.ask(rig.client(), SPLIT_HISTORY, {"error": {"message": "Not like that."}})
    assert first_sent(rig, SPLIT_HISTORY) == SPLIT_HISTORY


def test_an_error_event_after_output_changes_nothing(rig):
    meet_error_event(rig, rig.client(), SPLIT_HISTORY, [*wire.stream("So", finish=None), ERROR_EVENT[1]])
    assert first_sent(rig, SPLIT_HISTORY) == MERGED_HISTORY


def test_an_outage_of_error_events_does_not_cost_a_host_the_repair_that_it_needs(rig):
    history = [user(), calling(), result()]
    meet_error_event(rig, rig.client(wire.DEEPSEEK), history)
    rig.ask(rig.client(wire.DEEPSEEK), history, DEMANDS, completion())
    assert rig.sent == [history, padded(history)]
