import json

import pytest

from tests.cli.check.files import found, request
from tests.support.wire import (
    MERGED_HISTORY,
    calling,
    result,
    user,
)


@pytest.mark.parametrize(
    ("saved", "arguments", "kind"),
    [
        ({"model": "magistral"}, [], "converted_reasoning"),
        ({"model": "magistral"}, ["--model", "codestral"], "removed_reasoning"),
        ({"extra_body": {"reasoning_effort": "high"}}, [], "converted_reasoning"),
    ],
)
def test_the_rules_follow_the_saved_request_and_the_options(check, saved, arguments, kind):
    output = check(json.dumps({**saved, "messages": MERGED_HISTORY}), "--json", "--provider", "mistral", *arguments)[1]
    assert found(output) == [(1, 1, kind)]


UNSIGNED = [user(), calling(), result()]
PADDED = [(1, 1, "padded_reasoning")]


@pytest.mark.parametrize(
    ("variables", "arguments", "findings"),
    [
        ({}, [], []),
        ({"PROVIDER": "deepseek"}, [], PADDED),
        ({"PROVIDER": "deepseek"}, ["--provider", "groq"], []),
        ({"PROVIDER": "deepseek", "DISABLE": "padded_reasoning"}, [], []),
        ({"CONFIG": "routes.toml"}, [], PADDED),
        ({}, ["--config", "routes.toml"], PADDED),
        ({}, ["--config", "routes.toml", "--model", "other"], []),
    ],
)
def test_the_variables_and_the_file_apply(check, tmp_path, monkeypatch, variables, arguments, findings):
    (tmp_path / "routes.toml").write_text('[[route]]\nmodel = "m"\nprovider = "deepseek"')
    for name, value in variables.items():
        monkeypatch.setenv(f"OTEL_REASONING_{name}", value)
    assert found(check(json.dumps(request(UNSIGNED)), "--json", *arguments)[1]) == findings


def test_a_variable_enables_a_kind_and_a_bad_one_is_named(check, monkeypatch):
    monkeypatch.setenv("OTEL_REASONING_ENABLE", "paired_tool_calls")
    assert found(check(json.dumps([user(), result(), user()]), "--json")[1]) == [(1, 1, "paired_tool_calls")]
    monkeypatch.setenv("OTEL_REASONING_ENABLE", "nope")
    status, _, errors = check(json.dumps(UNSIGNED))
    assert (status, "Unknown kind 'nope' in OTEL_REASONING_ENABLE" in errors) == (2, True)
