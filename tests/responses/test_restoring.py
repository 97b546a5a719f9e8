"""What comes back from the memory, and to whom."""

import pytest

from . import wire
from .wire import (
    DEEPSEEK,
    GATEWAY,
    OPENAI,
    XAI,
    ask,
    call,
    message,
    no_id,
    reasoning,
    response,
    result,
    sent,
    thought,
    user,
)

pytestmark = wire.needs_responses
SEALED = reasoning(0, "blob")
TOOLS = [{"type": "function", "name": "get_tide", "parameters": {}}]


def replayed(rig, output, replay, *, url=OPENAI, first=None, **second):
    """What is sent for `replay`, after a call that was answered with `output`."""
    ask(rig, rig.client(url), [user()], response(*output), **(first or {}))
    ask(rig, rig.client(url), [user(), *replay], **second)
    assert not rig.anomalies
    return sent(rig)[0][1:]


@pytest.mark.parametrize("streamed", [False, True])
def test_dropped_reasoning_comes_back_before_a_message(rig, way, streamed):
    reply = response(SEALED, message())
    ask(rig, rig.client(OPENAI, way), "When is high tide?", wire.stream(reply) if streamed else reply)
    ask(rig, rig.client(OPENAI, way), [user(), message(), user("And then?")])
    assert (sent(rig), rig.repairs) == ([[user(), SEALED, message(), user("And then?")]], {"restored_reasoning": 1})


def test_each_step_of_a_turn_gets_its_own_reasoning(rig):
    output = [reasoning(0), message(), reasoning(1), reasoning(2), call()]
    assert replayed(rig, output, [message(), reasoning(2), no_id(call()), result()]) == [*output, result()]
    assert rig.repairs == {"restored_reasoning": 2, "restored_item_id": 1}


def test_a_short_message_gets_its_id_in_the_form_that_has_one(rig):
    short = {"role": "assistant", "content": "Soon."}
    assert replayed(rig, [SEALED, message()], [SEALED, short, user()]) == [SEALED, message(), user()]


def test_arguments_may_be_spelled_anew(rig):
    spaced = call(arguments='{"port": "Brest"}')
    assert replayed(rig, [SEALED, call()], [spaced, result()]) == [SEALED, spaced, result()]


def test_a_dropped_blob_comes_back_where_nothing_is_stored(rig):
    assert replayed(rig, [SEALED, call()], [reasoning(), call(), result()], store=False) == [SEALED, call(), result()]


@pytest.mark.parametrize(("first", "second"), [({"store": False}, {}), ({}, {"store": False})])
def test_reasoning_that_the_server_could_not_find_is_not_restored(rig, first, second):
    assert replayed(rig, [reasoning(), call()], [call(), result()], first=first, **second) == [call(), result()]


@pytest.mark.parametrize(
    "replay",
    [
        [message("Edited."), call(), result()],
        [call(), result()],
        [message(), call(arguments="{}"), result()],
        [message(n=1), call(), result()],
    ],
    ids=["other text", "no text", "other arguments", "another answer's id"],
)
def test_a_turn_that_has_changed_is_not_restored(rig, replay):
    assert replayed(rig, [SEALED, message(), call()], replay) == replay


def test_a_continuation_is_not_restored(rig):
    assert replayed(rig, [SEALED, call()], [call(), result()], previous_response_id="resp_0") == [call(), result()]


def test_reasoning_that_is_elsewhere_in_the_input_is_not_doubled(rig):
    replay = [SEALED, message(n=7), user(), call(), result()]
    assert replayed(rig, [SEALED, call()], replay) == replay


@pytest.mark.parametrize("turn", [[call(), result()], [message(), user()]], ids=["call", "text"])
@pytest.mark.parametrize(
    ("key", "question", "model", "restored"),
    [
        ("key", "Trimmed.", "m", True),
        ("other", "When is high tide?", "m", True),
        ("other", "Trimmed.", "m", False),
        ("key", "When is high tide?", "other", False),
    ],
)
def test_a_turn_needs_two_of_the_caller_the_prompt_and_the_id(rig, turn, key, question, model, restored):
    ask(rig, rig.client(OPENAI), [user()], response(SEALED, turn[0]))
    ask(rig, rig.wrap(rig.bare(OPENAI, api_key=key)), [user(question), *turn], model=model)
    assert (SEALED in sent(rig)[0]) == restored


def test_the_same_answer_to_the_same_prompt_keeps_its_own_reasoning(rig):
    client = rig.client(OPENAI)
    for n in (0, 1):
        ask(rig, client, [user()], response(reasoning(n), message(n=n)))
    ask(rig, client, [user(), message(n=0), user()])
    assert sent(rig) == [[user(), reasoning(0), message(n=0), user()]]


def test_nothing_comes_back_without_a_memory(rig):
    client = rig.client(OPENAI, memory=None)
    ask(rig, client, [user()], response(SEALED, call()))
    ask(rig, client, [user(), call(), result()])
    assert sent(rig) == [[user(), call(), result()]]


def test_deepseek_gets_a_dropped_item_back_whatever_became_of_the_text(rig):
    replay = [no_id(call()), result()]
    assert replayed(rig, [thought(), message(), call()], replay, url=DEEPSEEK) == [thought(), *replay]


@pytest.mark.parametrize(("request_", "restored"), [({"tools": TOOLS}, [thought()]), ({}, [])])
def test_deepseek_gets_a_text_turns_reasoning_only_beside_tools(rig, request_, restored):
    replay = [{"role": "assistant", "content": "Soon."}, user()]
    assert replayed(rig, [thought(), message()], replay, url=DEEPSEEK, first=request_, **request_) == [
        *restored,
        *replay,
    ]


def test_a_stranger_with_the_same_prompt_and_answer_gets_nothing(rig):
    ask(rig, rig.client(DEEPSEEK), [user()], response(thought(), message()), tools=TOOLS)
    written = [user(), {"role": "assistant", "content": "Soon."}, user()]
    ask(rig, rig.wrap(rig.bare(DEEPSEEK, api_key="other")), written, tools=TOOLS)
    assert sent(rig) == [written]


SHORT = {"role": "assistant", "content": "Soon."}


@pytest.mark.parametrize(
    ("url", "output", "replay", "wanted"),
    [
        (XAI, [SEALED, message()], [SHORT], [SEALED, SHORT]),
        (XAI, [reasoning(), message()], [SHORT], [reasoning(), SHORT]),
        (XAI, [SEALED, message(), call()], [no_id(call()), result()], [SEALED, no_id(call()), result()]),
        (
            XAI,
            [SEALED, message(), reasoning(1, "b"), call()],
            [SHORT, no_id(call()), result()],
            [SEALED, SHORT, reasoning(1, "b"), no_id(call()), result()],
        ),
        (OPENAI, [SEALED, call()], [no_id(call()), result()], [SEALED, call(), result()]),
        (OPENAI, [reasoning(), call()], [no_id(call()), result()], None),
        (OPENAI, [SEALED, message()], [SHORT], None),
        (GATEWAY, [SEALED, call()], [no_id(call()), result()], [SEALED, call(), result()]),
        (GATEWAY, [thought(), call()], [no_id(call()), result()], [thought(), no_id(call()), result()]),
        (GATEWAY, [SEALED, call()], [no_id(SEALED), no_id(call()), result()], None),
    ],
)
def test_reasoning_comes_back_where_it_is_read_though_its_absence_is_not_refused(rig, url, output, replay, wanted):
    assert replayed(rig, output, [*replay, user()], url=url) == [*(wanted or replay), user()]


def test_reasoning_that_a_turn_without_ids_is_refused_for_is_not_restored_again(rig):
    client, written = rig.client(OPENAI), [user(), no_id(call()), result()]
    ask(rig, client, [user()], response(SEALED, call()))
    ask(rig, client, written, wire.refusal("No.", code="invalid_encrypted_content"), response(message()))
    assert (sent(rig)[1:], rig.anomalies["repair_rejected"]) == ([written], 0)
    ask(rig, client, written)
    assert sent(rig) == [written]


@pytest.mark.parametrize(
    ("first", "model", "causes"),
    [(None, "m", ["not_remembered"]), ([SEALED, call()], "other", ["other_model"]), ([call()], "m", [])],
)
def test_on_xai_reasoning_that_cannot_come_back_is_counted_with_its_cause(rig, first, model, causes):
    found = []
    client = rig.client(XAI, on_finding=found.append)
    if first:
        ask(rig, client, [user()], response(*first))
    ask(rig, client, [user(), call(), result()], model=model)
    assert [(each.kind, each.position, each.cause) for each in found] == [("missing_reasoning", 1, c) for c in causes]


@pytest.mark.parametrize(
    ("first", "model", "cause"),
    [(None, "m", "not_remembered"), ([SEALED, call()], "other", "other_model"), ([call()], "m", None)],
)
def test_an_id_that_is_refused_for_lack_of_its_reasoning_is_removed_with_the_cause(rig, first, model, cause):
    found = []
    client = rig.client(OPENAI, on_finding=found.append)
    if first:
        ask(rig, client, [user()], response(*first))
    refusal = wire.refusal(f"Item '{call()['id']}' was provided without its required 'reasoning' item: 'rs_1'.")
    ask(rig, client, [user(), call(), result()], refusal, response(message()), model=model)
    assert [(each.position, each.cause) for each in found if each.kind == "removed_item_id"] == [(1, cause)]
