"""`check` on the Responses API's items."""

import json

import pytest

from tests.cli.check.files import found, lines
from tests.support.wire import SPLIT_HISTORY, user

CALL = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "tide", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "06:10"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": []}
LAYOUTS = {
    "request": lambda items: lines({"model": "m", "input": items}),
    "batch line": lambda items: lines({"url": "/v1/responses", "body": {"input": items}}),
    "list": lines,
    "item lines": lambda items: lines(*items),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_items_are_checked_and_fixed(check, tmp_path, layout):
    healthy = [user(), REASONING, CALL, OUTPUT, user()]
    broken = layout([*healthy[:4], {**REASONING, "id": "rs_2"}, user()])
    assert check(layout(healthy), "--provider", "openai")[0] == 0
    status, output, _ = check(broken, "--provider", "openai", "--fix", "fixed")
    assert (status, "conversation 1, input[4]: " in output) == (1, True)
    assert (tmp_path / "fixed").read_text() == layout(healthy)


def test_a_request_with_text_as_its_input_is_clean(check):
    status, output, _ = check(lines({"input": "Hi"}), "--json")
    assert (status, found(output), json.loads(output)["summary"]["conversations"]) == (0, [], 1)


def test_the_agents_sdks_own_items_are_read_with_a_warning(check):
    status, _, errors = check(lines([user(), {**CALL, "id": "__fake_id__"}, OUTPUT]))
    assert (status, "OTEL_REASONING_SAVE_REFUSED" in errors) == (0, True)


def test_an_embeddings_request_is_no_history(check):
    assert "input[0] is not a chat message" in check(lines({"input": ["Brest"]}))[2]


def test_another_apis_message_does_not_make_a_chat_history_one_of_items(check):
    foreign = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "So."}]}
    for layout in (lines, lambda messages: lines(*messages)):
        output = check(layout([*SPLIT_HISTORY, user(), foreign]), "--json")[1]
        assert found(output) == [(1, 1, "merged_reasoning_item")]


def test_a_refusal_that_no_rule_cures_says_what_to_leave_out(check):
    error = "Item 'rs_1' of type 'reasoning' was provided without its required following item."
    content = lines({"request": {"input": [user(), REASONING, user()]}, "error": {"status": 400, "body": error}})
    [refusal] = json.loads(check(content, "--json")[1])["refusals"]
    assert (refusal["route"], "would try the repairs above" in refusal["advice"]) == (None, True)
    assert "input[1]: removed_reasoning" in check(content)[1]
