"""The repairs that refusals ask for, where one example in `tests/rules/wordings.py` does not say enough."""

import json

import openai
import pytest

from tests.rules.wordings import AGAIN, ANSWER, ASK, BYPASS, says, signed_call, step, turn
from tests.support import wire
from tests.support.wire import assistant, call, calling, completion, detail, encrypted, refusal, result, text_part, user

BAD_SIGNATURE = refusal("messages.1.content.0: Invalid `signature` in `thinking` block")
WANTS_REASONING = refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")


@pytest.fixture
def repaired(rig, tmp_path):
    """What goes out under a route with some rules, and what is found."""

    def send(history, *rules):
        (config := tmp_path / "routes.toml").write_text(f"[[route]]\nrules = {json.dumps(rules)}")
        found = []
        rig.ask(rig.client(config=config, on_finding=found.append), history)
        return rig.sent[0], [(each.kind, each.position, each.lossy) for each in found]

    return send


def signed(signature):
    return {**ANSWER, "reasoning_details": [detail("Hm.", signature=signature)]}


def test_joining_system_messages_is_lossy_only_for_one_that_moves(repaired):
    history = [says("system", "A."), says("system", "B."), ASK, says("system", "C.")]
    assert repaired(history, "demands_one_system_message") == (
        [says("system", "A.\n\nB.\n\nC."), ASK],
        [("joined_messages", 1, False), ("joined_messages", 3, True)],
    )


def test_neighbours_keep_their_images_calls_and_repeats_and_results_stay_apart(repaired):
    image = {"type": "image_url", "image_url": {"url": "u"}}
    history = [user("A."), user("A."), user([image]), calling(call("a")), calling(call("b")), result("a"), result("b")]
    assert repaired(history, "demands_alternating_roles")[0] == [
        user([text_part("A."), text_part("A."), image]),
        calling(call("a"), call("b"), content=""),
        *history[-2:],
    ]


@pytest.mark.parametrize(
    ("given", "rules", "sent", "lossy"),
    [
        (" ", (), "{}", [False]),
        (None, (), "{}", [False]),
        ("{", (), "{", []),
        ("[1]", ("demands_json_arguments",), "{}", [True]),
        ('{"a": NaN}', ("demands_json_arguments",), "{}", [True]),
        ('{ "a":1 }', ("demands_json_arguments",), '{ "a":1 }', []),
        ({"a": "é"}, ("demands_json_arguments",), '{"a": "é"}', [False]),
    ],
)
def test_arguments(repaired, given, rules, sent, lossy):
    findings = [("repaired_arguments", 1, each) for each in lossy]
    assert repaired(step(call(arguments=given)), *rules) == (step(call(arguments=sent)), findings)


def test_parallel_calls_that_share_an_id_are_answered_in_order(repaired):
    (_, message, *results), _ = repaired(step(call("a"), call("a"), call("a")), "demands_unique_ids")
    ids = [each["id"] for each in message["tool_calls"]]
    assert (ids[0], len(set(ids)), [each["tool_call_id"] for each in results]) == ("a", 3, ids)


def test_a_refused_field_stays_if_it_holds_a_call(repaired):
    history = turn(assistant(function_call={"name": "tide", "arguments": "{}"}))
    assert repaired(history, "refuses_field:function_call") == (history, [])


def test_remembered_reasoning_goes_back_on_text_turns_before_any_padding(rig):
    client = rig.client()
    rig.ask(client, [ASK], completion({**ANSWER, "reasoning_content": "Hm."}))
    rig.ask(client, turn(ANSWER), WANTS_REASONING, completion())
    assert rig.sent[1] == turn({**ANSWER, "reasoning_content": "Hm."})
    assert not rig.repairs["padded_reasoning"]


@pytest.mark.parametrize("options", [{}, {"memory": None}])
def test_a_refused_signature_stays_out_of_later_turns_and_the_others_stay_in(rig, options):
    client, history = rig.client(**options), [ASK, signed("stale"), AGAIN, signed("good"), ASK]
    cured = [ASK, ANSWER, *history[2:]]
    rig.ask(client, history, BAD_SIGNATURE, completion())
    assert rig.sent == [history, cured]
    rig.ask(client, [*history, ANSWER, AGAIN], completion())
    assert rig.sent == [[*cured, ANSWER, AGAIN]]
    rig.ask(client, history, completion(), model="other")
    assert rig.sent == [history]


def test_many_bad_signatures_take_no_more_attempts_than_there_are(rig):
    history = [*(message for n in range(9) for message in (ASK, signed(f"stale{n}"))), *step(signed_call("stale"))]
    rig.ask(rig.client(), history, *[BAD_SIGNATURE] * 3, completion())
    assert rig.sent[3] == [*[ASK, ANSWER] * 9, *step(signed_call(BYPASS))]


def test_a_signature_that_this_model_is_remembered_to_have_sent_is_not_the_first_suspect(rig):
    client, start = rig.client(), [ASK, signed("old1"), AGAIN, signed("old2"), ASK]
    rig.ask(client, start, completion(signed("good")))
    rig.ask(client, [*start, signed("good"), AGAIN], BAD_SIGNATURE, completion())
    assert rig.sent[1] == [ASK, ANSWER, AGAIN, ANSWER, ASK, signed("good"), AGAIN]


def test_a_refused_signature_from_the_memory_is_not_restored_again(rig):
    client = rig.client()
    rig.ask(client, [ASK], completion(calling(signed_call("stale"))))
    rig.ask(client, step(), refusal("Corrupted thought signature."), completion())
    assert rig.sent == [step(signed_call("stale")), step(signed_call(BYPASS))]
    rig.ask(client, step(), completion())
    assert rig.sent == [step(signed_call(BYPASS))]


@pytest.mark.parametrize(
    ("history", "cured"),
    [
        (step(call("c__thought__stale")), step(call("c"))),
        (step(thinking_blocks=[{"type": "redacted_thinking", "data": "stale"}]), step()),
        (step(reasoning_items=[{"type": "reasoning", "encrypted_content": "stale"}]), step()),
        (step(reasoning_opaque="stale"), step()),
        (step(content=[wire.thinking("Hm.", signature="stale")]), step(content="")),
        tuple(step(reasoning_details=[encrypted(data, format="google-gemini-v1")]) for data in ("stale", BYPASS)),
    ],
)
def test_a_signature_is_found_wherever_a_gateway_keeps_it(rig, history, cured):
    rig.ask(rig.client(), history, BAD_SIGNATURE, completion())
    assert rig.sent == [history, cured]


@pytest.mark.parametrize("reply", [calling(), ANSWER])
@pytest.mark.parametrize(
    ("field", "sent", "kept", "is_restored"),
    [
        ("reasoning_content", "One. Two.", "Two.", True),
        ("reasoning_content", "One. Two.", "One.", False),
        ("reasoning_details", [detail("One. Two.", signature="s")], [detail("Two.", signature="s")], True),
        ("reasoning_details", [detail("One. Two.", signature="s")], [detail(signature="s")], True),
        ("reasoning_details", [detail("A. B."), detail("C. D.", 1)], [detail("B."), detail("D.", 1)], True),
        ("reasoning_details", [detail("One. Two.")], [detail("Mine.")], False),
    ],
)
def test_reasoning_of_which_only_the_last_fragment_was_kept_is_restored_whole(
    rig, reply, field, sent, kept, is_restored
):
    client = rig.client()
    rig.ask(client, [ASK], completion({**reply, field: sent}))
    rig.ask(client, [ASK, {**reply, field: kept}, result() if reply is not ANSWER else AGAIN])
    assert rig.sent[0][1] == {**reply, field: sent if is_restored else kept}


def test_a_loop_that_another_model_began_is_blamed_on_its_missing_thinking(rig, caplog):
    client, kimis = rig.client(), call("functions.tide:0")
    rig.ask(client, [ASK], completion(calling(kimis, reasoning_content="Hm.")), model="kimi")
    bad_id = refusal("messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
    no_thinking = refusal("messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`")
    with pytest.raises(openai.BadRequestError):
        rig.ask(client, [*step(kimis), *step(call("b"))[1:]], bad_id, no_thinking, bad_id, model="claude")
    assert all(words in caplog.text for words in ("missing_thinking", "index 1", "other_model", "thinking off"))
    assert "demands_plain_ids" not in caplog.text
