"""What holds under any mix of rules, since refusals can teach any."""

import copy
import json
from unittest import mock

from hypothesis import example, given
from hypothesis import strategies as st

from otel_reasoning.chat import history as steps
from otel_reasoning.chat.history import repair_history
from otel_reasoning.kinds import KINDS, switched_off
from otel_reasoning.rules.names import MEANINGS, Rules
from tests.support import strategies, wire

IMAGE = {"type": "image_url", "image_url": {"url": "picture"}}
FIELD_RULES = [
    *(f"refuses_field:{field}" for field in ("reasoning", "reasoning_content", "reasoning_details", "name", "refusal")),
    "refuses_call_field:extra_content",
    "refuses_part_field:cache_control",
]
rules = st.lists(st.sampled_from([*MEANINGS, *FIELD_RULES]), max_size=14).map(lambda names: Rules().plus(*names))
signatures = st.frozensets(st.sampled_from(["s1", "s2", "e1"]))
_parts = st.sampled_from([IMAGE, wire.text_part(""), wire.text_part("Said.", cache_control={})])
_prompts = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "system", "developer"]),
        "content": st.sampled_from([None, "", "Said."]) | st.lists(_parts, max_size=3),
    },
    optional={"name": st.sampled_from("AB")},
)
_others = st.just(wire.assistant(refusal="Said.")) | st.builds(
    wire.calling, st.builds(wire.call, st.sampled_from(["call_0", "f.g:0"]), st.sampled_from(["", "{", "[]", {}]))
)
histories = st.lists(strategies.histories | st.lists(_prompts | _others, max_size=3), max_size=3).map(
    lambda runs: [message for run in runs for message in run]
)


def repaired(history, rules_, refused):
    return repair_history(history, rules_, switched_off(), None, refused)


def number_of_calls(messages):
    return sum("placeholder" not in str(call) for message in messages for call in message.get("tool_calls", []))


@given(histories, rules, signatures)
@example([wire.assistant(refusal="Said.")] * 2, Rules(["demands_alternating_roles"]), frozenset())
def test_no_text_image_call_or_result_is_lost_and_every_change_is_counted(history, rules_, refused):
    before = copy.deepcopy(history)
    outcome = repaired(history, rules_, refused)
    assert history == before
    assert (outcome.messages != history) == any(not KINDS[each.kind].anomaly for each in outcome.findings)
    written, sent = json.dumps(history), json.dumps(outcome.messages)
    assert [sent.count(each) for each in ("Said.", "picture", "06:10")] == [
        written.count(each) for each in ("Said.", "picture", "06:10")
    ]
    assert ("Soon." in sent, number_of_calls(outcome.messages)) == ("Soon." in written, number_of_calls(history))
    assert not any(f'"{signature}"' in sent for signature in refused)


@given(histories, rules, signatures)
@example([wire.assistant()], Rules(["demands_reasoning_on_text"]), frozenset())
def test_repairing_twice_equals_repairing_once(history, rules_, refused):
    once = repaired(history, rules_, refused).messages
    assert repaired(once, rules_, refused).messages == once


@given(st.lists(_prompts, max_size=4), rules, signatures)
def test_a_first_request_needs_no_step_but_those_on_prompts(history, rules_, refused):
    with mock.patch.object(steps, "_ON_PROMPTS", steps._STEPS):
        by_every_step = repaired(history, rules_, refused)
    assert repaired(history, rules_, refused) == by_every_step


@given(strategies.mutated([wire.user(), wire.user([IMAGE]), strategies.BUSY_MESSAGE, wire.result()]), rules)
def test_any_json_in_any_field_is_repaired_without_changing_the_callers(history, rules_):
    before = copy.deepcopy(history)
    repaired(history, rules_, frozenset("se"))
    assert history == before
