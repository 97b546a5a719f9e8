"""Tokens count once under any span for the same inference. tests/peers has the real packages."""

import pytest

from tests.support.wire import USAGE, completion

CHAT = {"gen_ai.operation.name": "chat"}


def counted(rig, above, **settings):
    """Whether our span has the tokens, and whether the histogram has."""
    with rig.tracer_provider.get_tracer("theirs").start_as_current_span("theirs", attributes=above):
        rig.ask(rig.client(**settings), None, completion(usage=USAGE))
    assert rig.outcomes == {"clean": 1}
    return "gen_ai.usage.input_tokens" in rig.spans[0].attributes, bool(rig.points("gen_ai.client.token.usage"))


@pytest.mark.parametrize(
    ("above", "expected"),
    [
        (CHAT, (False, False)),
        ({**CHAT, "gen_ai.request.model": "router/m"}, (False, False)),
        ({"openinference.span.kind": "LLM"}, (False, True)),
        ({**CHAT, "gen_ai.request.model": "another"}, (True, True)),
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m"}, (True, True)),
        ({"gen_ai.operation.name": "execute_tool"}, (True, True)),
        ({}, (True, True)),
    ],
)
def test_the_current_span_decides(rig, above, expected):
    assert counted(rig, above) == expected


@pytest.mark.parametrize(
    ("above", "variable", "argument", "expected"),
    [(CHAT, "", True, True), (CHAT, "TRUE", None, True), ({}, "false", None, False), ({}, "false", True, True)],
)
def test_an_explicit_setting_wins(rig, monkeypatch, above, variable, argument, expected):
    monkeypatch.setenv("OTEL_REASONING_GEN_AI_TELEMETRY", variable)
    assert counted(rig, above, gen_ai_telemetry=argument) == (expected, expected)


@pytest.mark.parametrize(("variable", "valid"), [("GEN_AI_TELEMETRY", "true, false"), ("LOG", "debug, info")])
def test_a_bad_variable_fails_at_the_start(rig, monkeypatch, variable, valid):
    monkeypatch.setenv(f"OTEL_REASONING_{variable}", "maybe")
    with pytest.raises(ValueError, match=f"OTEL_REASONING_{variable}.*{valid}"):
        rig.client()
