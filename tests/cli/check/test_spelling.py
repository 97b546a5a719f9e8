import json

import pytest

from tests.cli.check.files import found, lines
from tests.support.wire import (
    MERGED_HISTORY,
    SPLIT_HISTORY,
    assistant,
    calling,
    result,
    user,
)


def test_other_sdks_spellings_are_understood(check, tmp_path):
    call = {"Id": "call_0", "Type": "Function", "Function": {"Name": "tide", "Arguments": '{"port":"Brest"}'}}
    saved = [
        {"Role": "Assistant", "reasoningContent": "Hm."},
        {"ROLE": "ASSISTANT", "Content": None, "ToolCalls": [call]},
        {"role": "Tool", "toolCallId": "call_0", "content": "06:10"},
    ]
    assert found(check(json.dumps({"Messages": saved}), "--json", "--fix", "fixed")[1]) == [
        (1, 0, "merged_reasoning_item")
    ]
    assert json.loads((tmp_path / "fixed").read_text()) == {"Messages": [calling(reasoning_content="Hm."), result()]}


ROWS = [{"ID": 7, "Name": "Brest", "Type": "Port", "Content": {"Text": "Deep"}}, {"Type": "Text", "Text": "High"}]


@pytest.mark.parametrize(
    "message",
    [
        {**result(), "content": ROWS},
        {**result(), "content": ROWS[0]},
        {**result(), "Data": ROWS, "ID": 1, "Type": "Row", "metadata": {"Role": "Admin"}},
        user(ROWS[:1]),
        user(ROWS[1]),
        assistant([{"type": "Chart", "Text": "High", "Summary": ROWS}]),
        {**calling(), "tool_calls": [{"id": "a", "type": "function", "function": {"name": "F", "arguments": ROWS[0]}}]},
        {**user(), "Name": "One", "NAME": "Two", "name": "three"},
    ],
)
@pytest.mark.parametrize("layout", [json.dumps, lambda messages: lines(*messages)], ids=["list", "lines"])
def test_a_fix_leaves_the_users_data_alone(check, tmp_path, message, layout):
    check(
        layout([*SPLIT_HISTORY, user(), message]), "--fix", "fixed", "--disable", "repaired_arguments,paired_tool_calls"
    )
    assert (tmp_path / "fixed").read_text() == layout([*MERGED_HISTORY, user(), message])
