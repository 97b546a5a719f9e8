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
    [refusal] = json.loads(check(saved([user(), result(), user()], error), "--json")[1])["refusals"]
    assert refusal["rules"] == ["demands_paired_calls"]


def test_an_error_that_is_not_understood_is_not_passed_over(check):
    content = json.dumps({"request": {"messages": HISTORY}, "error": {"status": 400, "body": "No."}})
    assert "names no known fault" in check(content)[1]
