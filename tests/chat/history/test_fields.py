"""No refusal and no rule takes away what somebody wrote, attached or answered."""

import json

import openai
import pytest

from tests.rules.wordings import AGAIN, ANSWER, ASK, says
from tests.support.wire import assistant, calling, completion, refusal, result, text_part, user

HELD = {
    "attachments": [{**ASK, "attachments": ["PAYLOAD"]}],
    "a_new_field": [{**ASK, "a_new_field": "PAYLOAD"}],
    "content.0.source": [user([{"type": "document", "source": {"data": "PAYLOAD"}}])],
    "content.0.quote": [user([text_part("", quote="PAYLOAD"), text_part("Sum up.")])],
    "context": [{**says("system", "Be brief."), "context": "PAYLOAD"}, ASK],
    "artifact": [ASK, calling(), {**result(), "artifact": {"rows": "PAYLOAD"}}],
    "audio": [ASK, {**ANSWER, "audio": {"id": "PAYLOAD"}}, AGAIN],
    "a_new_answer": [ASK, assistant(a_new_answer="PAYLOAD"), AGAIN],
    "content.0.input": [ASK, assistant([{"type": "tool_use", "input": {"q": "PAYLOAD"}}]), AGAIN],
    "tool_calls.0.args": [ASK, calling({"id": "call_0", "args": {"q": "PAYLOAD"}}), result()],
}


@pytest.mark.parametrize("path", HELD)
def test_a_refused_field_that_may_hold_something_stays_and_the_log_says_so(rig, caplog, path):
    with pytest.raises(openai.BadRequestError):
        rig.ask(rig.client(), HELD[path], refusal(f"messages.0.{path}: Extra inputs are not permitted"))
    assert all("PAYLOAD" in json.dumps(each) for each in rig.sent)
    assert "never removed" in caplog.text


@pytest.mark.parametrize("path", HELD)
def test_nor_does_any_rule_lose_it(rig, tmp_path, path):
    field = path.rpartition(".")[2]
    rules = [f"refuses_{holder}field:{field}" for holder in ("", "part_", "call_")]
    rules += ["demands_string_content", "refuses_empty_text_parts", "refuses_empty_fields", "refuses_blank_messages"]
    rules += ["demands_alternating_roles", "demands_one_system_message"]
    (config := tmp_path / "routes.toml").write_text(f"[[route]]\nrules = {json.dumps(rules)}")
    rig.ask(rig.client(config=config), [each for message in HELD[path] for each in (message, message)])
    assert json.dumps(rig.sent[0]).count("PAYLOAD") == 2


@pytest.mark.parametrize(
    ("place", "field", "value"),
    [(0, "timestamp", 17), (0, "name", "John Doe"), (0, "attachments", []), (1, "a_new_label", {"agent": "x"})],
)
def test_metadata_and_empty_fields_go(rig, place, field, value):
    history = [ASK, ANSWER, AGAIN]
    written = [{**each, field: value} if at == place else each for at, each in enumerate(history)]
    rig.ask(rig.client(), written, refusal(f"messages.{place}.{field}: Extra inputs are not permitted"), completion())
    assert rig.sent == [written, history]


def test_the_tidy_form_mends_what_can_be_seen_and_keeps_reasoning_and_later_instructions(rig):
    late, first = says("system", "Use French."), calling(reasoning_content="", reasoning_details=[])
    written = [
        *(says("system", text) for text in ("A.", "B.")),
        user([text_part(" "), text_part("When?", cache_control=None)]),
        {**first, "refusal": None, "annotations": [], "reasoning": None},
        result(text=None),
        *(late, ASK, assistant(""), AGAIN),
    ]
    rig.ask(rig.client(), written, refusal("Invalid parameter."), completion())
    tidy = [says("system", "A.\n\nB."), user([text_part("When?")]), first, result(text=""), late, ASK, AGAIN]
    assert rig.sent == [written, tidy]
