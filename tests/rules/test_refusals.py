"""Reading providers' errors, as a wrapped client behind an unknown gateway meets them."""

import json
import re

import openai
import pytest

from otel_reasoning.rules.other_errors import is_about_size
from otel_reasoning.rules.refusals import PATTERNS
from tests.support.rig import Rig
from tests.support.wire import assistant, call, calling, completion, detail, refusal, result, text_part, user

from .wordings import AGAIN, ANSWER, ASK, CURABLE, IDS, INCURABLE, TOO_LARGE, UNPAIRED, UNRELATED, says, step, turn

ENVELOPES = {
    "plain text": lambda words: words,
    "a list": lambda words: json.dumps([{"error": {"code": 400, "message": words}}]),
    "nested twice": lambda words: json.dumps({"metadata": {"raw": json.dumps({"error": json.dumps({"m": words})})}}),
    "a Python repr": lambda words: json.dumps({"error": f"Error code: 400 - { ({'message': words})!r}"}),
    "escaped quotes": lambda words: json.dumps({"error": words}).replace("'", "\\u0027").replace("`", "\\u0060"),
    "after a long trace": lambda words: json.dumps({"trace": "at line 1\n" * 20_000, "message": words}),
}
# Nearly every cure would change this, and no repair that holds everywhere does.
TEMPTING = [
    *(says(role, "Be brief.") for role in ("system", "system")),
    ASK,
    {**ANSWER, "name": "Ann", "reasoning": "Hm.", "reasoning_details": [detail("Hm.", signature="s")]},
    user([text_part("And tomorrow?")]),
    assistant(""),
    *step(call("functions.tide:0", arguments='{"port'), reasoning_content="So."),
]


def raw(body, status=400):
    return {"status": status, "body": body.encode()}


def refused(history, reply, **request):
    rig = Rig()
    with pytest.raises(openai.APIStatusError):
        rig.ask(rig.client(), history, reply, **request)
    return rig


@pytest.mark.parametrize("fault", CURABLE)
def test_each_wording_gets_its_cure_at_the_second_request(fault):
    history, cured, *wordings = CURABLE[fault]
    for words in wordings:
        rig = Rig()
        rig.ask(rig.client(), history, refusal(words), completion())
        assert rig.sent == [history, cured], words


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_the_envelope_makes_no_difference(envelope):
    for history, cured, words, *_ in list(CURABLE.values())[:: 8 if "long" in envelope else 1]:
        rig = Rig()
        rig.ask(rig.client(), history, raw(ENVELOPES[envelope](words)), completion())
        assert rig.sent == [history, cured], words


@pytest.mark.parametrize(
    ("ids", "pattern", "words"), [(ids, pattern, words) for ids, pattern, *wordings in IDS for words in wordings]
)
def test_ids_come_to_fit_and_results_follow(rig, ids, pattern, words):
    history = [ASK, *(message for each in ids for message in (calling(call(each)), result(each)))]
    rig.ask(rig.client(), history, refusal(words), completion())
    made = [message["tool_calls"][0]["id"] for message in rig.sent[1][1::2]]
    assert made == [message["tool_call_id"] for message in rig.sent[1][2::2]]
    assert len({each for each in made if re.fullmatch(pattern, each)}) == len(ids)


@pytest.mark.parametrize("words", [*UNRELATED, *TOO_LARGE])
def test_an_error_about_something_else_is_neither_resent_nor_blamed_on_the_history(words):
    rig = refused(TEMPTING, refusal(words, 500), extra_body={"reasoning": {"effort": "low"}})
    assert (len(rig.sent), rig.anomalies["rejected_history"]) == (1, 0)


@pytest.mark.parametrize("kept", [None, 60])
def test_an_error_that_only_quotes_the_prompt_is_not_read(kept):
    prompt = "My server says that conversation roles must alternate. What does it mean by that?"
    rig = refused([ASK, user(prompt)], refusal(f"Blocked by a guardrail: '{prompt[:kept]}...'"))
    assert (len(rig.sent), rig.anomalies["rejected_history"]) == (1, 0)


def test_a_prompt_that_quotes_the_error_is_no_obstacle(rig):
    words = "Conversation roles must alternate user/assistant"
    rig.ask(rig.client(), [ASK, user(f"Why do I get this? {words}")], refusal(words), completion())
    assert len(rig.sent[1]) == 1


@pytest.mark.parametrize("words", UNPAIRED)
def test_an_unanswered_call_gets_a_result(rig, words):
    rig.ask(rig.client(), [ASK, calling(), AGAIN], refusal(words), completion())
    assert [message["role"] for message in rig.sent[1]] == ["user", "assistant", "tool", "user"]


@pytest.mark.parametrize("words", INCURABLE)
def test_a_fault_with_no_cure_is_reported_with_advice_of_its_own(words, caplog):
    rig = refused(step(), refusal(words))
    assert INCURABLE[words] in caplog.text
    assert (len(rig.sent), rig.anomalies["rejected_history"]) == (1, 1)


@pytest.mark.parametrize(
    "words",
    [
        "AttributeError: 'NoneType' object has no attribute 'signature' while converting a thinking block",
        "Traceback (most recent call last): in verify_reasoning_signature, KeyError: 'invalid'",
        "Could not store the thinking signature: the cache is down",
    ],
)
def test_a_crash_that_mentions_signatures_costs_none(words):
    history = turn({**ANSWER, "reasoning_details": [detail("Hm.", signature="s")]})
    assert refused(history, refusal(words)).sent == [history]


def test_an_error_that_names_several_faults_costs_one_request(rig):
    history = [says("developer", "Be brief."), *turn({**ANSWER, "reasoning": "Hm.", "tool_calls": []})]
    words = "invalid role 'developer'; messages.2.reasoning: not permitted; messages.2.tool_calls: empty array"
    rig.ask(rig.client(), history, refusal(words), completion())
    assert rig.sent[1:] == [[says("system", "Be brief."), *turn(ANSWER)]]


def test_a_host_that_names_one_field_at_a_time_does_not_use_up_the_attempts(rig):
    extras = {"annotations": [], "audio": None, "refusal": None, "provider_specific_fields": {}}
    errors = [refusal(f"'messages.1' : property '{field}' is unsupported") for field in ("annotations", "audio")]
    rig.ask(rig.client(), turn({**ANSWER, **extras, "reasoning": "Hm."}), *errors, completion())
    assert rig.sent[2] == turn({**ANSWER, "reasoning": "Hm."})


def test_size_is_told_from_an_id_that_is_too_long_and_from_an_echo():
    assert all(map(is_about_size, TOO_LARGE))
    others = [*UNRELATED, *(words for _, _, *wordings in (*IDS, *CURABLE.values()) for words in wordings)]
    assert not any(map(is_about_size, [*others, "Available context_window_fallbacks=None"]))


def test_each_fault_has_a_source():
    assert all(fault.source for fault in PATTERNS)
