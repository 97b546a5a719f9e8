import json
import sys

import pytest

from otel_reasoning.cli.check import files
from tests.cli.check.files import CAPTURE, found, lines
from tests.support import wire
from tests.support.processes import python
from tests.support.wire import (
    SPLIT_HISTORY,
    user,
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "saved: the file is empty"),
        ("\ufeff \r\n", "saved: the file is empty"),
        ("[]", "line 1: conversation 1 has no messages"),
        ('[\n{"role": "user",\n "content": "cu', "line 3, column 13: the JSON stops before it is complete"),
        (lines([user()], [user()])[:-9], "line 2, column 30: the JSON stops"),
        (lines([user()]) + "\n{'role': 'user'}\n", "line 3, column 2: not valid JSON: expecting property name"),
        ("port,tide\nBrest,06:10\n", "line 1, column 1: this is not JSON"),
        ("2026-01-01 log line\n", "line 1"),
        (b"\x89PNG\r\n\x1a\n", "not valid UTF-8"),
        (lines([user()], [user("é")]).encode("cp1252"), "needs saving as UTF-8"),
        (lines([user()]).encode("utf-16")[:-3], "not valid UTF-16-LE: the file is cut"),
        ('{"name": "package"}', "line 1: this is not a chat history"),
        (json.dumps(wire.completion()), "this is a reply, not a chat history"),
        ('{"messages": "Hi"}', '"messages" is not a list'),
        (
            json.dumps([user(), {"content": "Hi"}]),
            'conversation 1, messages[1] is not a chat message: it has no "role"',
        ),
        ('[{"role": "wizard"}]', "has no message with one of the roles"),
        (lines({"role": "wizard"}, {"role": "elf"}), "has no message with one of the roles"),
        ("[" * 100_000, "nested too deeply"),
        (CAPTURE[:-30], "line 5, column"),
        ('data: {"type": "message_start"}\n\n', "not a chat-completions stream"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_is_named_and_nothing_is_written(check, tmp_path, content, message):
    status, _, errors = check(content)
    assert (status, errors.startswith("otel-reasoning: saved: "), errors.count("\n")) == (2, True, 1)
    assert message in errors
    assert check(content, "--fix", "saved")[0] == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        content.encode() if isinstance(content, str) else content
    ]


@pytest.mark.parametrize("content", [json.dumps([user()] * 50), json.dumps([user()] * 50, indent=1), b": ping\n" * 200])
def test_size_past_the_limit_is_refused(check, monkeypatch, content):
    monkeypatch.setattr(files, "MAX_LENGTH", 1000)
    status, _, errors = check(content)
    assert (status, "too large: the limit for one document or line is 1,000" in errors) == (2, True)


def test_an_unknown_role_is_not_passed_over_in_silence(check):
    status, _, errors = check(lines(user(), {"role": "model", "reasoning": "Hm."}, {"role": "model"}))
    assert (status, errors.count("\n")) == (0, 1)
    assert 'line 2: conversation 1, messages[1] has the role "model"' in errors


def test_a_bad_file_does_not_hide_the_others(check):
    status, output, errors = check(json.dumps(SPLIT_HISTORY), "missing", ".", "saved", "--json")
    assert (status, len(found(output)), len(json.loads(output)["errors"])) == (2, 2, 2)
    assert "missing: cannot be read" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["saved", "--fix", "out"], "one input at a time"),
        (["--fix", "."], "regular file"),
        (["--fix", "-"], "regular file"),
        (["--fix", "no/such/folder"], "cannot be written"),
        (["--enable", "nope"], "The kinds are"),
    ],
)
def test_bad_options_are_explained(check, arguments, message):
    status, _, errors = check(json.dumps(SPLIT_HISTORY), *arguments)
    assert (status, message in errors) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit")
def test_running_out_of_memory_is_a_refusal(tmp_path):
    (tmp_path / "large").write_text("[" + "{}," * 3_000_000 + "{}]")
    program = """
import resource, sys
import otel_reasoning.cli.check
limit = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 80_000_000
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
sys.exit(otel_reasoning.cli.main(["check", sys.argv[1]]))
"""
    [complaint] = python("-c", program, str(tmp_path / "large"), status=2).stderr.splitlines()
    assert "too large for the memory" in complaint
