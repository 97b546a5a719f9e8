"""`check` on the files that `save_refused` writes."""

import json

import openai
import pytest

from tests.cli.check.files import found
from tests.support import wire
from tests.support.rig import Rig
from tests.support.wire import calling, result, user

HISTORY = [user(), calling(), result()]
MISSING = "The `reasoning_content` in the thinking mode must be passed back to the API."


@pytest.fixture
def saved(tmp_path):
    def refuse(messages, error, base_url=wire.GATEWAY, **options):
        rig = Rig()
        client = rig.client(base_url, save_refused=tmp_path / "refused", **options)
        with pytest.raises(openai.BadRequestError):
            rig.ask(client, messages, wire.refusal(error))
        [path] = (tmp_path / "refused").glob("*.json")
        return path.read_text()

    return refuse


def test_the_rule_is_named_with_a_route_that_makes_the_request_pass(check, saved, tmp_path):
    content = saved(HISTORY, MISSING, disable=["cured_refusal"])
    status, output, _ = check(content)
    [refusal] = json.loads(check(content, "--json")[1])["refusals"]
    assert (status, "demands_reasoning_on_calls" in refusal["rules"]) == (1, True)
    assert "messages[1]: rejected_history" in output
    assert f"{refusal['advice']}\n{refusal['route']}\n" in output

    (tmp_path / "pinned.toml").write_text(refusal["route"])
    rig = Rig()
    rig.ask(rig.client(config=tmp_path / "pinned.toml"), HISTORY)
    assert "reasoning_content" in rig.sent[0][1]


def test_the_saved_host_chooses_the_provider(check, saved):
    output = check(saved(HISTORY, MISSING, wire.DEEPSEEK), "--json")[1]
    assert (1, 1, "padded_reasoning") in found(output)


def test_an_unpaired_result_asks_for_the_pairing_rule(check, saved):
    error = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
    content = saved([user(), result(), user()], error, mode="observe")
    [refusal] = json.loads(check(content, "--json")[1])["refusals"]
    assert refusal["rules"] == ["demands_paired_calls"]


def test_an_error_that_is_not_understood_is_not_passed_over(check):
    content = json.dumps({"request": {"messages": HISTORY}, "error": {"status": 400, "body": "No."}})
    assert "names no known fault" in check(content)[1]


def fixed(check, tmp_path, document):
    output = check(json.dumps(document), "--fix", "fixed")[1]
    return json.loads((tmp_path / "fixed").read_text()), output


def test_a_fix_keeps_a_stopped_call_and_gives_it_a_result(check, tmp_path):
    history = [user(), calling(), user("Stop.")]
    assert found(check(json.dumps(history), "--json")[1]) == [(1, 1, "unpaired_tool_call")]
    messages, _ = fixed(check, tmp_path, history)
    assert (messages[:2] + messages[3:], messages[2]["tool_call_id"]) == (history, "call_0")
    assert check(json.dumps(messages))[0] == 0


@pytest.mark.parametrize("holder", [dict, lambda **fields: {"extra_body": fields}])
def test_a_fix_changes_the_parameter_that_the_error_names_where_the_file_has_it(check, tmp_path, holder):
    error = {
        "message": "Unsupported parameter: 'temperature' is not supported with this model.",
        "param": "temperature",
    }
    request = {"model": "m", "messages": [user()], **holder(temperature=0.2, top_p=0.9)}
    document, output = fixed(check, tmp_path, {"request": request, "error": {"body": json.dumps({"error": error})}})
    assert document["request"] == {"model": "m", "messages": [user()], **holder(top_p=0.9)}
    assert "conversation 1: adjusted_parameter (lossy)" in output


def test_an_error_that_names_nothing_gets_the_tidy_form(check, tmp_path):
    system = [{"role": "system", "content": text} for text in ("One.", "Two.")]
    saved = {"request": {"messages": [*system, user()]}, "error": {"status": 400, "body": "invalid messages"}}
    assert fixed(check, tmp_path, saved)[0]["request"]["messages"][:1] == [
        {"role": "system", "content": "One.\n\nTwo."}
    ]


def test_the_fault_that_blocked_the_last_cure_is_named_with_its_cause(check, tmp_path):
    rig, history = Rig(), [user(), calling(wire.call("functions.tide:0")), result("functions.tide:0")]
    client = rig.client(save_refused=tmp_path / "refused")
    rig.ask(client, history[:1], wire.completion({**history[1], "reasoning_content": "Hm."}), model="kimi")
    errors = (
        "messages.1.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'",
        "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`.",
    )
    with pytest.raises(openai.BadRequestError):
        rig.ask(client, history, *map(wire.refusal, errors), model="claude")
    [path] = (tmp_path / "refused").iterdir()
    [refusal] = json.loads(check(path.read_text(), "--json")[1])["refusals"]
    assert (refusal["fault"], refusal["cause"], refusal["route"]) == ("missing_thinking", "other_model", None)


UNPAIRED = "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'."


@pytest.mark.parametrize("error", [UNPAIRED, "Invalid request."])
def test_what_a_fix_has_cured_is_clean_and_keeps_its_error(check, saved, tmp_path, error):
    before = json.loads(saved([user(), calling(), user("Stop.")], error, mode="observe"))
    after, output = fixed(check, tmp_path, before)
    assert "would try this: demands_paired_calls" in output
    status, output, _ = check(json.dumps(after))
    assert (status, "refused" in output, after["error"]) == (0, False, before["error"])


def test_a_cure_that_was_refused_too_is_not_advised(check, saved):
    content = saved([user(), calling(), user("Stop.")], "Invalid request.")
    [refusal] = json.loads(check(content, "--json")[1])["refusals"]
    assert (refusal["route"], "also with the repairs above" in refusal["advice"]) == (None, True)


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("Invalid 'temperature': decimal above maximum value. Expected a value <= 2.", "the parameter temperature"),
        ("Unsupported parameter: 'temperature' is not supported with this model.", "temperature is left out"),
        ("This model's maximum context length is 8192 tokens.", "Trim the conversation"),
    ],
)
def test_a_fault_outside_the_history_is_named_and_not_blamed_on_it(check, error, advice):
    request = {"model": "m", "messages": [user()], "temperature": 5}
    status, output, _ = check(json.dumps({"request": request, "error": {"status": 400, "body": error}}))
    assert (status, advice in output, "rejected_history" in output, "No findings" in output) == (1, True, False, False)


@pytest.mark.parametrize("keeps_reasoning", [False, True])
def test_a_fallback_under_one_model_name_is_blamed_on_the_other_model(check, tmp_path, caplog, keeps_reasoning):
    rig, turn = Rig(), calling(wire.call("functions.tide:0"))
    client, whole = rig.client(save_refused=tmp_path / "refused"), {**turn, "reasoning_content": "Hm."}
    rig.ask(client, [user()], wire.completion(whole, "tool_calls"))
    error = "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`."
    with pytest.raises(openai.BadRequestError):
        rig.ask(client, [user(), whole if keeps_reasoning else turn, result("functions.tide:0")], wire.refusal(error))
    [path] = (tmp_path / "refused").iterdir()
    assert "could not be restored: other_model" in check(path.read_text())[1]
    assert "cause other_model" in caplog.text
