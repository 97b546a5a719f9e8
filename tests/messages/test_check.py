"""`check` reads saved Messages requests."""

import json

import pytest
from anthropic import BadRequestError

from otel_reasoning.cli import main
from tests.support.rig import eventually

from .agent import ENABLED, create
from .host import TOOLS, assistant, call, result, text, thinking, user

UNPAIRED = [user(), assistant(thinking(), call()), user()]


@pytest.fixture
def check(tmp_path, capsys):
    def check(saved, *arguments):
        (path := tmp_path / "saved.json").write_text(json.dumps(saved))
        return main(["check", str(path), *arguments]), *capsys.readouterr()

    return check


@pytest.mark.parametrize(
    "saved",
    [
        UNPAIRED,
        {"model": "claude-house", "max_tokens": 9, "messages": UNPAIRED},
        {"url": "https://api.anthropic.com/v1/messages?beta=true", "body": {"model": "m", "messages": UNPAIRED}},
    ],
    ids=["messages", "request", "url"],
)
def test_a_fault_is_found(check, saved):
    status, out, _ = check(saved)
    assert (status, "unpaired_tool_call" in out, "messages[1]" in out) == (1, True, True)


@pytest.mark.parametrize("provider", ["anthropic", "deepseek"])
def test_a_sound_request_is_not_read_as_chat(check, provider):
    """In a chat history, DeepSeek refuses thinking blocks."""
    saved = {"model": "m", "tools": TOOLS, "messages": [user(), assistant(thinking(), text("So.")), user()]}
    assert check(saved, "--provider", provider)[0] == 0


def test_a_chat_history_with_this_apis_blocks_is_still_chat(check):
    made = {"id": "toolu_1", "type": "function", "function": {"name": "tide", "arguments": "{}"}}
    answer = {"role": "tool", "tool_call_id": "toolu_1", "content": "06:10"}
    assert "unpaired_tool_call" not in check([user(), {**assistant(call()), "tool_calls": [made]}, answer])[1]


def test_fix_writes_the_repaired_request(check, tmp_path):
    saved = {"system": "Be brief.", "messages": [user(), assistant(call("a:0")), user(result("a:0"))]}
    check(saved, "--provider", "anthropic", "--fix", str(tmp_path / "fixed.json"))
    fixed = json.loads((tmp_path / "fixed.json").read_text())
    new = fixed["messages"][1]["content"][0]["id"]
    assert new.isalnum()
    assert fixed == {**saved, "messages": [user(), assistant(call(new)), user(result(new))]}


def test_a_refused_request_is_saved_and_explained(host, connect, tmp_path, check):
    with pytest.raises(BadRequestError):
        create(connect(host, save_refused=tmp_path), [user(), assistant(call()), user(result())], thinking=ENABLED)
    (saved,) = eventually(lambda: list(tmp_path.glob("*.json")))
    status, out, _ = check(json.loads(saved.read_text()))
    assert (status, "The open tool loop needs its thinking" in " ".join(out.split())) == (1, True)
