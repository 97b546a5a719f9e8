"""Refused parameters: what is changed, what never is, who learns it, and what the log says.

A row with an `owner/repo#n` has the wording of that GitHub thread. The expected values are model-labelled.
"""

# ruff: noqa: E501
import json
from contextlib import suppress

import openai
import pytest

from tests.call.hosts import NO, bodies
from tests.support.wire import completion, refusal, user

CAP, EFFORT = {"max_tokens": 200_000}, {"reasoning_effort": "medium"}
RENAME = refusal("Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'.")
NO_TEMPERATURE = refusal("Unsupported parameter: 'temperature' is not supported with this model.")
# fmt: off
LIMITS = [
    ("max_tokens is too large: 200000. This model supports at most 4096 completion tokens", 4096),  # diffbot/code-gpt-docs#284
    ("<400> InternalError.Algo.InvalidParameter: Range of max_tokens should be [1, 8192]", 8192),  # open-webui/open-webui#10507
    ("max_tokens (current value: 200000) must be between 0 and 4000 ", 4000),  # neavo/KeywordGacha#111
    ("field MaxTokens invalid, should be in [1, 65536]", 65536),  # agentscope-ai/QwenPaw#5065
    ("max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens for claude", 64000),
    ("It has a maxOutputTokens value of 200000 but the supported range is from 1 (inclusive) to 8193 (exclusive)", 8192),
    ("The maximum tokens you requested exceeds the model limit of 8192", 8192),  # charmbracelet/crush#946
    ("200000 is greater than the maximum of 16,384 - 'max_tokens'", 16384),
    ('[{"loc": ["body", "max_tokens"], "msg": "Input should be less than 4097", "input": 200000}]', 4096),
    ("max_tokens参数非法：限制数值范围[1,98304]", 98304),  # noqa: RUF001
]
CURES = [
    *((CAP, words, {"max_tokens": limit}) for words, limit in LIMITS),
    (CAP, "body.maxTokens: property 'body.maxTokens' is unsupported", {"max_completion_tokens": 200_000}),  # anomalyco/opencode#6648
    ({**CAP, "max_completion_tokens": 9}, "Setting max_tokens and max_completion_tokens at the same time is not supported", {"max_completion_tokens": 9}),
    ({"reasoning_effort": "max"}, 'level "max" not supported, valid levels: low, medium, high, xhigh', {"reasoning_effort": "xhigh"}),  # nguyenphutrong/quotio#287
    ({"reasoning_effort": "xhigh"}, "reasoning_effort: expected one of 'low' | 'medium' | 'high', received 'xhigh'", {"reasoning_effort": "high"}),
    ({"reasoning_effort": "low"}, "reasoning_effort must be one of `none` or `high`", {"reasoning_effort": "high"}),
    (EFFORT, "`reasoning_effort` must be one of `none` or `default`", {"reasoning_effort": "default"}),  # Alishahryar1/free-claude-code#1348
    ({"reasoning": {"effort": "none"}}, "Expected one of ('minimal', 'low', 'medium', 'high', 'max') at 'reasoning.effort', got 'none'", {"reasoning": {"effort": "minimal"}}),  # Oaklight/llm-rosetta#243
    ({"reasoning_effort": "xhigh"}, """invalid reasoning value: 'xhigh' (must be "high", "medium", "low", "max", or "none")""", {"reasoning_effort": "high"}),  # diegosouzapw/OmniRoute#10160
    (EFFORT, "`reasoning_effort` is not supported with this model", {}),  # Lazarus-AI/clearwing#65
    ({"max_completion_tokens": 800}, "[{'type': 'extra_forbidden', 'loc': ('body', 'max_completion_tokens'), 'msg': 'Extra inputs are not permitted', 'input': 800}]", {"max_tokens": 800}),  # 1Panel-dev/MaxKB#2912
    ({"top_k": 4}, json.dumps({"loc": ["body", "top_k"], "type": "extra_forbidden", "msg": "No."}, indent=1), {}),
    ({"top_k": 4}, '{"type":"extra_forbidden","loc":["body","top_k"],"msg":"No."}', {}),
    (EFFORT, "property 'reasoning_effort' is unsupported, did you mean 'reasoning_format'?", {}),  # Aider-AI/aider#3572
    (EFFORT, '"qwen3-14b-high-reasoning:latest" does not support thinking', {}),  # continuedev/continue#10857
    (EFFORT, "Thinking level is not supported for this model.", {}),  # Kilo-Org/kilocode#12063
    (EFFORT, "Model grok-4 does not support parameter reasoningEffort.", {}),
    ({"reasoning": {"effort": "low", "exclude": True}}, "Unknown parameter: 'reasoning'.", {"reasoning_effort": "low"}),
    ({"chat_template_kwargs": {"enable_thinking": False}}, "chat_template_kwargs: property 'chat_template_kwargs' is unsupported", {}),  # OpenWhispr/openwhispr#831
    ({"enable_thinking": False}, "body.enableThinking: property 'body.enableThinking' is unsupported", {}),  # mengxi-ream/read-frog#1146
    ({"think": False}, "property 'think' is unsupported", {}),  # fathah/hermes-desktop#863
    ({"thinking": {"type": "enabled"}}, "Extra inputs are not permitted, field: 'thinking'", {}),  # FlowiseAI/Flowise#2866
    ({"presence_penalty": 0.2, "top_p": 0.5}, "Penalty is not enabled for this model", {"top_p": 0.5}),  # google-gemini/cookbook#1290
    ({"temperature": 0.2, "top_p": 0.5}, "`temperature` and `top_p` cannot both be specified for this model.", {"temperature": 0.2}),  # Vali-98/ChatterUI#564
    ({"temperature": 0.2, "top_p": 0.5}, "invalid top_p: only 0.95 is allowed for this model", {"temperature": 0.2}),
    ({"temperature": 0.2}, "`temperature` may only be set to 1 when thinking is enabled.", {}),
    ({"temperature": 0.2}, "This model doesn't support the temperature field. Remove temperature and try again.", {}),
    ({"top_k": 4, "min_p": 0.1, "seed": 1}, "Unrecognized request arguments supplied: min_p, top_k", {"seed": 1}),
    ({"top_k": 4, "seed": 1}, "unknown field `top_k`, expected one of `model`, `seed`, `temperature`", {"seed": 1}),
    ({"top_k": 4}, "litellm.UnsupportedParamsError: openai does not support parameters: ['top_k'], for model=m", {}),
]
INCURABLE = [
    ({"reasoning": {"effort": "minimal"}}, "The following tools cannot be used with reasoning.effort 'minimal': file_search."),  # dimagi/open-chat-studio#2583
    ({"reasoning": {"summary": "auto"}}, "Your organization must be verified to generate reasoning summaries."),  # continuedev/continue#9607
    (CAP, "'max_tokens' is too large: 200000. The maximum context length is 32768 and your request has 900 input tokens"),
    (CAP, "Prompt token count of 4662 exceeds max token count of 4095."),
    (CAP, "The input token count (2845475) exceeds the maximum number of tokens allowed (104857)."),
    ({"max_tokens": 5}, "Invalid 'max_tokens': integer below minimum value. Expected a value >= 16, but got 5 instead."),
    ({"max_tokens": 0}, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
    ({"temperature": 5}, "Unsupported value: temperature must be between 0 and 2"),
    ({"temperature": 1.5}, "temperature: Input should be less than or equal to 1"),
    ({"temperature": 1.5}, "temperature must be 0 to 1"),
    ({"top_p": 0}, "top_p must be in (0, 1], got 0."),
    (EFFORT, "Invalid combination of reasoning_effort and thinking type: medium + disabled"),  # RooCodeInc/Roo-Code#11395
    (EFFORT, "reasoning_effort=medium is not supported for this model."),
    (EFFORT, "reasoning_effort is not supported with function tools."),
    (EFFORT, "Unsupported value: 'reasoning_effort' does not support 'medium'. Supported values are: 'none'."),
    ({"enable_thinking": True}, "parameter.enable_thinking must be set to false for non-streaming calls"),
    ({"thinking": {"type": "adaptive"}}, "adaptive thinking is not supported on this model"),
    ({"thinking": {"type": "enabled"}, "tool_choice": "required"}, "Thinking is not allowed when tool_choice forces tool use."),
    ({"thinking": {"type": "enabled"}}, '"thinking.type.enabled" is not supported for this model.'),
    ({"reasoning": {"effort": "low"}}, "'messages.1' : property 'reasoning' is unsupported"),
    ({"chat_template_kwargs": {"documents": ["A deed."]}}, "property 'chat_template_kwargs' is unsupported"),
    ({"logit_bias": {"1": 5}, "temperature": 0}, "Unsupported parameter: 'logit_bias' is not supported with this model."),
    ({"stream_options": {}}, "Extra inputs are not permitted, field: 'stream_options'"),  # FlowiseAI/Flowise#2866
]
# fmt: on


def ask(rig, parameters, *replies, client=None, messages=None):
    with suppress(openai.APIStatusError):
        rig.ask(client or rig.client(), messages, *replies, completion(), extra_body=parameters)
    return bodies(rig)


@pytest.mark.parametrize(("written", "words", "cured"), CURES, ids=[row[1][:50] for row in CURES])
def test_the_parameter_that_an_error_names_is_adjusted_and_learned(rig, written, words, cured):
    assert ask(rig, written, refusal(words)) == [written, cured]
    assert ask(rig, written, messages=[user("Another")]) == [cured]
    assert (set(rig.repairs), rig.anomalies) == ({"adjusted_parameter"}, {"cured_refusal": 1})


@pytest.mark.parametrize(("written", "words"), INCURABLE, ids=[row[1][:50] for row in INCURABLE])
def test_a_callers_bug_or_choice_is_left_alone(rig, written, words):
    assert ask(rig, written, refusal(words)) == [written]


def test_an_error_that_quotes_the_prompt_names_no_parameter(rig):
    question = "Why do I get: Unsupported parameter: temperature?"
    assert len(ask(rig, {"temperature": 0}, refusal(f"Blocked: {question}"), messages=[user(question)])) == 1


def test_a_lesson_is_for_that_callers_requests_with_the_same_parameters(rig):
    written = {"temperature": 0, **EFFORT}
    ask(rig, written, NO_TEMPERATURE)
    assert ask(rig, written, client=rig.wrap(rig.bare(api_key="another"))) == [written]
    for other in ({**written, "reasoning_effort": "none"}, {**written, "temperature": 1}, {**written, "user": "u"}):
        assert ask(rig, other) == [other]
    assert ask(rig, written) == [EFFORT]


def test_a_learned_limit_never_raises_a_cap(rig):
    ask(rig, CAP, RENAME, refusal("max_completion_tokens must be at most 4096"))
    assert [ask(rig, {"max_tokens": cap}) for cap in (9, 5000)] == [[{"max_completion_tokens": n}] for n in (9, 4096)]


@pytest.mark.parametrize("contradiction", [refusal("Unknown parameter: 'max_completion_tokens'."), NO])
def test_a_lesson_yields_at_once(rig, contradiction):
    ask(rig, CAP, RENAME)
    assert ask(rig, CAP, contradiction) == [{"max_completion_tokens": 200_000}, CAP]
    assert ask(rig, CAP) == [CAP]


def test_a_lesson_expires_after_a_day(rig, wait):
    ask(rig, CAP, RENAME)
    wait(25 * 3600)
    assert ask(rig, CAP) == [CAP]


def test_a_cap_is_never_given_a_name_that_the_host_may_ignore(rig):
    rig.reply(refusal("Unsupported parameter: max_output_tokens"))
    with pytest.raises(openai.BadRequestError):
        rig.client().post("/responses", body={"model": "m", "input": "Hi", "max_output_tokens": 99}, cast_to=object)
    assert [json.loads(request.content)["max_output_tokens"] for request in rig.requests] == [99]


def test_a_servers_error_costs_no_parameter(rig):
    assert ask(rig, {"temperature": 0}, {**NO_TEMPERATURE, "status": 500, "body": "temperature unsupported"}) == [
        {"temperature": 0}
    ]


def test_a_lossy_change_is_logged_once_and_the_span_has_what_was_sent(rig, caplog):
    for replies in ([RENAME, NO_TEMPERATURE], [], []):
        ask(rig, {"temperature": 0, "top_p": 0.5, **CAP}, *replies)
    assert sum("temperature" in line for line in caplog.messages) == 1
    assert rig.counts("otel_reasoning.repairs", "otel_reasoning.lossy") == {True: 3, False: 3}
    for span in rig.spans:
        assert "gen_ai.request.temperature" not in span.attributes
        assert span.attributes["gen_ai.request.top_p"] == 0.5


def test_the_log_gives_the_choices_for_a_parameter_with_no_cure(rig, caplog):
    ask(rig, {"temperature": 0, "stop": ["PRIVATE"]}, NO_TEMPERATURE, refusal("Unsupported parameter: 'stop'."))
    (line,) = caplog.messages
    assert "parameter stop" in line
    assert "another model" in line
    assert "PRIVATE" not in line
    assert rig.anomalies == {}


@pytest.mark.parametrize("options", [{"disable": ["adjusted_parameter"]}, {"mode": "observe"}])
def test_it_can_be_switched_off_and_the_log_names_the_cure(rig, caplog, options):
    assert ask(rig, CAP, RENAME, client=rig.client(**options)) == [CAP]
    assert "max_tokens is renamed to max_completion_tokens" in caplog.text
    ask(rig, CAP, RENAME)
    assert ask(rig, CAP, client=rig.client(**options)) == [CAP]
    assert rig.repairs == {"adjusted_parameter": 1 + ("mode" in options)}


def test_workers_that_share_a_file_share_each_lesson(rig, tmp_path):
    def worker():
        return rig.client(memory=f"sqlite:///{tmp_path}/memory.db")

    ask(rig, CAP, RENAME, client=worker())
    ask(rig, {"temperature": 0}, NO_TEMPERATURE, client=worker())
    assert ask(rig, CAP, client=worker()) == [{"max_completion_tokens": 200_000}]
    assert ask(rig, {"temperature": 0}, client=worker()) == [{}]
