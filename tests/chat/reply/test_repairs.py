"""Repairs and anomalies of replies. cases/ has more, each after a bug report."""

import openai
import pytest

from otel_reasoning.kinds import KINDS
from otel_reasoning.reasoning.tags import CLOSING
from tests.support import wire
from tests.support.strategies import BUSY_STREAM
from tests.support.wire import (
    added_up,
    assistant,
    call,
    calling,
    chunk,
    completion,
    detail,
    encrypted,
    stream,
    text_part,
    thinking,
    user,
)


def seen(rig, reply, messages=None, url=wire.GATEWAY, **options):
    return added_up(rig.ask(rig.client(url, **options), messages, reply))


def texts(rig, reply, *arguments, **options):
    outcome = seen(rig, reply, *arguments, **options)
    return outcome["reasoning"], outcome["content"]


@pytest.mark.parametrize(("opening", "closing"), CLOSING.items())
def test_a_block_that_opens_the_answer_is_reasoning(rig, saying, opening, closing):
    assert texts(rig, saying(f"\n{opening} a<b {closing}\n\nSoon. ")) == (" a<b ", "Soon. ")
    assert (rig.repairs, rig.anomalies) == ({"extracted_think_tags": 1}, {})


def test_a_run_of_blocks_is_one_thought(rig, saying):
    assert texts(rig, saying("<reasoning>a</reasoning><reasoning>b</reasoning>Soon.")) == ("ab", "Soon.")


@pytest.mark.parametrize(
    "text", ["  Soon.", "\n", "<thin>x", "<think", "[1]", "So <think>a</think>", "`</think>` ends it"]
)
def test_other_text_stays_byte_for_byte(rig, saying, text):
    assert texts(rig, saying(text)) == ("", text)
    assert not rig.repairs
    assert not rig.anomalies["leaked_markup"]


@pytest.mark.parametrize(
    ("prompt", "opening", "extracted"),
    [
        ("Wrap it in <think> tags.", "<think>", False),
        ("I think so.", "<think>", True),
        ("Give your Reasoning first.", "<reasoning>", False),
        ("Be thoughtful.", "<thought>", True),
        ("Use <thinking> tags.", "<think>", True),
    ],
)
def test_a_tag_that_the_prompt_asks_for_is_the_callers(rig, saying, prompt, opening, extracted):
    text = f"{opening}a{CLOSING[opening]}b"
    assert texts(rig, saying(text), [user([text_part(prompt)])]) == (("a", "b") if extracted else ("", text))


def test_tags_in_an_earlier_answer_are_not_a_prompt(rig, saying):
    assert texts(rig, saying("<think>a</think>b"), [assistant("<think>x</think>y"), user()]) == ("a", "b")


def test_openais_own_host_keeps_its_tags_and_its_chunks(rig):
    reply = stream(" ", "<think>a</think>b")
    assert rig.ask(rig.client(wire.OPENAI), None, reply) == reply


def test_a_block_cut_by_the_budget_is_reasoning(rig, saying):
    assert texts(rig, saying("<think>a</th", "length")) == ("a</th", "")
    assert rig.anomalies == {"reasoning_exhausted_budget": 1}


def test_only_a_possible_tag_is_held_and_reasoning_comes_with_empty_content(rig):
    chunks = rig.ask(rig.client(), None, stream("<think>a<", "b</", "think>", "c<"))
    assert [each["choices"][0]["delta"] for each in chunks] == [
        {"role": "assistant", "content": "", "reasoning_content": "a"},
        {"content": "", "reasoning_content": "<b"},
        {"content": ""},
        {"content": "c<"},
        {},
    ]


def test_held_text_comes_before_an_error_in_the_stream(rig):
    rig.reply([*stream("<thi", finish=None), {"error": {"message": "Gone."}}])
    chunks = rig.client().chat.completions.create(model="m", messages=[], stream=True)
    _, released = next(chunks), next(chunks)
    assert (released.id, released.choices[0].delta.content) == ("c1", "<thi")
    with pytest.raises(openai.APIError, match="Gone"):
        next(chunks)
    assert (rig.outcomes, rig.anomalies) == ({"failed": 1}, {})


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        (assistant("a</think>\nb"), ("a", "b")),
        (assistant("Soon."), ("", "Soon.")),
        (assistant("Use <think> and </think>."), ("", "Use <think> and </think>.")),
        (assistant("b</think>c", reasoning="a"), ("a", "b</think>c")),
    ],
)
def test_an_unopened_block_is_taken_only_when_it_is_one(rig, message, wanted):
    assert texts(rig, completion(message), enable=["extracted_unopened_think"]) == wanted


@pytest.mark.parametrize(
    ("deltas", "reasoning"),
    [
        ([{"reasoning": "ab"}, {"reasoning_content": "a"}, {"reasoning_content": "bc"}, {"reasoning": "c"}], "abc"),
        ([{"reasoning": "a b"}, {"content": "<think>\na"}, {"content": " b\n</think>"}], "a b"),
        ([{"content": "<think>a b</think>"}, {"reasoning_content": "a b"}], "a b"),
        ([{"reasoning": "I see."}, {"content": "<think>I "}, {"content": "don't.</think>"}], "I see.I don't."),
        ([{"reasoning": "ha"}, {"reasoning": "ha"}], "haha"),
        ([{"reasoning": "a"}, {"reasoning_content": "a"}, {"reasoning_content": "b"}], "ab"),
        ([{"reasoning_content": "a", "reasoning": " "}], "a "),
    ],
)
def test_the_same_reasoning_is_delivered_once_and_different_reasoning_whole(rig, deltas, reasoning):
    assert texts(rig, stream(*deltas, "Soon.")) == (reasoning, "Soon.")


def test_deltas_are_never_guessed_to_be_cumulative(rig):
    assert texts(rig, stream("15", "150", "1500")) == ("", "151501500")


def test_a_blocks_signature_and_unknown_blocks_reach_the_caller(rig):
    (reply,) = rig.ask(
        rig.client(), None, completion(assistant([thinking("Hm.", signature="s"), {"type": "new"}, text_part("a")]))
    )
    assert reply["choices"][0]["message"] == assistant(
        "a", reasoning_content="Hm.", reasoning_signature="s", unknown_content=[{"type": "new"}]
    )


@pytest.mark.parametrize(
    "block", [{"type": "reasoning", "content": [text_part("Hm.")]}, {**thinking("Hm."), "text": "So."}]
)
def test_a_thinking_block_with_text_in_an_unknown_place_is_set_aside_whole(rig, block):
    (reply,) = rig.ask(rig.client(), None, completion(assistant([block, text_part("a")])))
    assert reply["choices"][0]["message"] == assistant("a", unknown_content=[block])


def piece(index=None, call_id=None, name=None, arguments=None):
    function = {key: value for key, value in (("name", name), ("arguments", arguments)) if value is not None}
    return {
        key: value for key, value in (("index", index), ("id", call_id), ("function", function)) if value is not None
    }


@pytest.mark.parametrize("in_one_delta", [False, True])
@pytest.mark.parametrize("helper", [False, True])
@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        pytest.param([piece(-1, "a", "f", "{}")], ["a f {}"], id="negative index"),
        pytest.param(
            [piece(1, "a", "f", "{"), piece(3, "b", "g", "[]"), piece(1, None, None, "}")],
            ["a f {}", "b g []"],
            id="gaps",
        ),
        pytest.param(
            [piece(None, "a", "f", "{"), piece(arguments="}"), piece(None, "b", "f", "{}")],
            ["a f {}", "b f {}"],
            id="no index",
        ),
        pytest.param([piece(0, "a", "f", "{"), piece(0, "a", "f", "}")], ["a f {}"], id="header repeated"),
        pytest.param(
            [piece(0, "a", "f", "{"), piece(0, "b", "", "}"), piece(0, "c", "", "")], ["a f {}"], id="new id each time"
        ),
        pytest.param([piece(0, "a", "f", "{}"), piece(0, "a", "f", "{}")], ["a f {}"], id="whole call repeated"),
        pytest.param(
            [piece(0, "a", "f", '{"x":1}'), piece(0, "a", "f", "{}")], ['a f {"x":1}', "a f {}"], id="one id for all"
        ),
        pytest.param(
            [piece(0, "a", "f", '{"x":"}'), piece(0, "a", "f", '{"}')], ['a f {"x":"}{"}'], id="brace in a string"
        ),
        pytest.param(
            [piece(0, "a", "f"), piece(0, "b", "g"), piece(0, "a", None, "{}"), piece(0, "b", None, "[]")],
            ["a f {}", "b g []"],
            id="interleaved",
        ),
        pytest.param([piece(0, "a", "f", "{"), piece(1, None, None, "}")], ["a f {}"], id="index counts fragments"),
        pytest.param([piece(0, None, "f", ""), piece(0, "a", None, "{}")], ["a f {}"], id="id comes late"),
        pytest.param([piece(0, "a", "f", {"x": "é"})], ['a f {"x": "é"}'], id="arguments as an object"),
    ],
)
def test_tool_calls_come_out_as_openais(rig, pieces, calls, helper, in_one_delta):
    deltas = [{"tool_calls": pieces}] if in_one_delta else [{"tool_calls": [each]} for each in pieces]
    outcome = added_up(rig.ask(rig.client(), None, stream(*deltas, finish="tool_calls"), helper=helper))
    assert ["{id} {name} {arguments}".format(**each) for each in outcome["tool_calls"]] == calls
    assert rig.repairs == {"normalized_tool_call": 1}


@pytest.mark.parametrize(
    "reply",
    [
        completion(calling(call(""), call(None)), "tool_calls"),
        stream({"tool_calls": [piece(0, None, "f", "{}"), piece(0, None, "f", "{}")]}, finish="tool_calls"),
        stream({"tool_calls": [piece(0, None, "f"), piece(1, None, "g")]}, finish=None),
        [chunk({"tool_calls": [piece(0, None, "f"), piece(1, None, "g")]}, "tool_calls")],
    ],
)
def test_calls_without_ids_get_distinct_ones(rig, reply):
    assert len({each["id"] for each in seen(rig, reply)["tool_calls"]} - {""}) == 2


def test_the_helper_adds_details_up_to_whole_ones(rig):
    fragments = [
        detail("a", format="f", id="r"),
        detail("b", format="f", id="r"),
        encrypted("e"),
        detail(signature="s", format="f"),
        encrypted("e"),
    ]
    reply = stream(*({"reasoning_details": [each]} for each in fragments), "Soon.")
    assert added_up(rig.ask(rig.client(), None, reply, helper=True))["details"] == [
        detail("ab", format="f", id="r", signature="s"),
        encrypted("e", 1),
    ]


@pytest.mark.parametrize(("given", "delivered"), [("annotations", "annotations"), ("content", "unknown_content")])
def test_the_helper_adds_other_lists_up(rig, given, delivered):
    reply = stream({given: [{"type": "x", "n": 1}, {"type": "x", "n": 2}]}, {given: [{"type": "x", "n": 3}]}, "Soon.")
    (final,) = rig.ask(rig.client(), None, reply, helper=True)
    assert [each["n"] for each in final["choices"][0]["message"][delivered]] == [1, 2, 3]


def test_the_envelope_is_mended(rig):
    odd = {
        "id": "c1",
        "object": "chat.completion",
        "choices": [{"delta": {"role": "model", "content": "a"}, "logprobs": -0.5, "finish_reason": ""}],
    }
    choice = {"index": 0, "delta": {"role": "assistant", "content": "a"}, "logprobs": None, "finish_reason": None}
    assert rig.ask(rig.client(), None, [odd])[0] == {"id": "c1", "object": "chat.completion.chunk", "choices": [choice]}
    assert rig.repairs == {"normalized_envelope": 1}


def test_azures_filter_report_is_not_made_to_look_like_the_reply(rig):
    report = {"id": "", "object": "", "created": 0, "model": "", "choices": [], "prompt_filter_results": []}
    assert rig.ask(rig.client(), None, [report, *stream("a")])[0] == report


@pytest.mark.parametrize(
    ("message", "given", "tool_choice", "wanted"),
    [
        (assistant("a"), "end_turn", "auto", "stop"),
        (assistant("a"), "MAX_TOKENS", "auto", "length"),
        (assistant("a"), "something_new", "auto", "something_new"),
        (calling(), "STOP", "auto", "tool_calls"),
        (calling(), "stop", "required", "stop"),
        (calling(), "length", "auto", "length"),
        (calling(), None, "auto", None),
        (calling(call(), call("b", '{"port":')), "stop", "auto", "stop"),
    ],
)
def test_finish_reasons(rig, message, given, tool_choice, wanted):
    (reply,) = rig.ask(rig.client(), None, completion(message, given), tool_choice=tool_choice)
    assert reply["choices"][0]["finish_reason"] == wanted
    assert rig.repairs["corrected_finish_reason"] == (given != wanted)


@pytest.mark.parametrize(
    ("reply", "anomaly"),
    [
        ({"error": {"message": "No."}}, "error_in_success"),
        (completion(assistant(""), "error"), "error_in_success"),
        (stream("a", x_groq={"error": "over_capacity"}), "error_in_success"),
        (completion(assistant(" \n")), "empty_answer"),
        (completion(choices=[]), "empty_answer"),
        ([], "missing_finish_reason"),
        (stream(*"So <|channel|>final"), "leaked_markup"),
        (stream(*"x" * 250, *"<tool_call>"), "leaked_markup"),
        (stream("So <think>a"), "leaked_markup"),
        (completion(assistant(""), "length", usage=wire.USAGE), "reasoning_exhausted_budget"),
        (completion(assistant(""), "length"), None),
        (completion(assistant(refusal="No.")), None),
        (completion(assistant(audio={"id": "a"})), None),
        (completion(assistant(), "content_filter"), None),
        (completion(assistant("So", reasoning="Hm."), "length"), None),
    ],
)
def test_anomalies(rig, reply, anomaly):
    rig.ask(rig.client(), None, reply)
    assert rig.anomalies == ({anomaly: 1} if anomaly else {})


def test_a_stream_that_the_caller_leaves_is_no_anomaly(rig):
    rig.reply(stream({"reasoning": "Hm."}, "Soon."))
    with rig.client().chat.completions.create(model="m", messages=[], stream=True) as chunks:
        next(chunks)
    assert (rig.anomalies, rig.outcomes) == ({}, {"clean": 1})


def test_with_every_repair_off_the_reply_is_the_providers_own(rig):
    repairs = [name for name, kind in KINDS.items() if not kind.anomaly]
    assert rig.ask(rig.client(disable=repairs), None, BUSY_STREAM) == rig.ask(rig.bare(), None, BUSY_STREAM)
    assert not rig.repairs


LEAKS = [
    "Soon.<|fin_de_tour|>",
    "Soon.<turn|>",
    "<｜new▁model｜>Soon.",
    "<acme:tool_call>now</acme:tool_call>",
    "Hm.</acme:think>Soon.",
    '{"name": "tide", "parameters": {"port": "Brest"}}',
    'So [{"arguments": {"port": "Brest"}, "name": "tide"}]',
    '<acme:invoke name="tide">',
    '[tide(port="Brest")]',
    "```\ncode\n```\n<|im_end|>",
]
ORDINARY = [
    '<form><input name="tide"><search>a</search><label for="x">b</label></form>',
    '<?xml version="1.0"?><rss><dc:title>a</dc:title><tool id="1"/><function name="sum"/><syscall name="tide"/></rss>',
    "| a | b |\n|---|---|\n|<b>1</b>|<br>|\n[tide](https://example.com) [x] <a|b> <|x|> <@U1|ann> <start|stop>",
    '{"name": "tide", "height": 4} {"name": "other", "arguments": {}}',
    '{"name": "tide", "parameters": {"type": "object"}}',
    'I used tide(port="Brest").',
    "Write `a <|im_end|>` or\n```\n<tool_call>\n```",
]


@pytest.mark.parametrize("text", LEAKS + ORDINARY)
def test_leaked_markup_is_known_by_its_shape(rig, saying, text):
    assert added_up(rig.ask(rig.client(), None, saying(text), tools=wire.TOOLS))["content"] == text
    assert rig.anomalies == ({"leaked_markup": 1} if text in LEAKS else {})


@pytest.mark.parametrize("text", LEAKS)
def test_markup_that_a_tool_has_shown_is_no_leak(rig, saying, text):
    rig.ask(rig.client(), [user(), calling(), wire.result(text=text)], saying(text), tools=wire.TOOLS)
    assert not rig.anomalies


@pytest.mark.parametrize(("text", "count"), [("<|im_end|>", 1), (" call:tide{", 1), ("`<|im_end|>`", 0)])
def test_a_leak_is_found_wherever_a_long_answer_is_cut(rig, text, count):
    lengths = range(1525, 1545)
    for length in lengths:
        answer = ("x" * length + text).ljust(3000)
        rig.ask(rig.client(), None, stream(*(answer[at : at + 8] for at in range(0, 3000, 8))), tools=wire.TOOLS)
    assert rig.anomalies["leaked_markup"] == count * len(lengths)


ERRORS = [
    {"code": "quota_spent", "message": "Used up."},
    {"detail": [{"loc": ["body"], "msg": "No."}]},
    {"object": "error", "code": 400},
    {"success": False, "errors": [{"code": 7}], "result": None},
    {"id": "c1", "choices": None, "base_resp": {"status_code": 1008, "status_msg": "No balance."}},
    {"data": {"Error": {"Code": "Throttled"}}},
]


@pytest.mark.parametrize("error", [*ERRORS, [{"error": {"code": 500}}]])
def test_an_error_in_any_envelope_passes_and_is_counted(rig, error):
    rig.reply({"status": 200, "body": error})
    raw = rig.client().chat.completions.with_raw_response.create(model="m", messages=[user()])
    raw.parse()
    assert (rig.repairs, rig.anomalies) == ({}, {"error_in_success": 1})


@pytest.mark.parametrize("error", ERRORS)
def test_in_a_stream_it_is_an_error_only_if_the_reply_does_not_go_on(rig, error):
    first, *rest = stream("a", "b")
    rig.ask(rig.client(), None, [first, error, *rest])
    assert not rig.anomalies
    rig.ask(rig.client(), None, [first, error])
    assert rig.anomalies == {"error_in_success": 1}


@pytest.mark.parametrize("body", [{}, {"request_id": "r"}, {"code": 0, "msg": "Done.", "data": completion()}])
def test_other_bodies_are_no_errors(rig, body):
    rig.ask(rig.client(), None, body)
    assert rig.anomalies == {"empty_answer": 1}


def test_a_finish_that_promises_calls_and_brings_none_is_counted(rig, saying):
    assert texts(rig, saying("Looking.", "tool_calls")) == ("", "Looking.")
    assert rig.anomalies == {"empty_answer": 1}


@pytest.mark.parametrize("streamed", [False, True])
def test_blocks_that_stay_as_they_came_are_still_remembered(rig, streamed):
    client = rig.client("https://api.mistral.ai/v1", disable=["unpacked_array_delta", "unpacked_array_content"])
    blocks = [thinking("Hm."), text_part("So")]
    reply = stream({"content": blocks}, "on.") if streamed else completion(assistant([*blocks, text_part("on.")]))
    rig.ask(client, None, reply, model="magistral-medium")
    rig.ask(client, [user(), assistant("Soon."), user()], completion(), model="magistral-medium")
    assert rig.sent[0][1]["content"] == [thinking("Hm."), text_part("Soon.")]


@pytest.mark.parametrize(
    "text",
    [
        "Soon.</s>",
        "Soon.<seed:eos>\n",
        "Soon.[e~[",
        "<unused12>Soon.",
        "analysisHm.assistantfinalSoon.",
        'tide(port="Brest")',
        '[Calling tool: tide({"port": "Brest"})]',
        'functions.tide:0{"port": "Brest"}',
        "Well.\n<think>Hm.</think>Soon.",
        "<think>Hm.</think><answer>Soon.</answer>",
    ],
)
def test_markup_in_other_shapes_is_counted(rig, saying, text):
    rig.ask(rig.client(), None, saying(text), tools=wire.TOOLS)
    assert rig.anomalies == {"leaked_markup": 1}


@pytest.mark.parametrize(
    "text",
    [
        "Now 4, not <s>5</s>",
        "<day><end_of_shift>17:00</end_of_shift></day>",
        "<step><think>Plan.</think></step>",
        "<answer>4</answer>",
        "ChatML uses <|im_start|> to open a turn, and closes it with <|im_end|>.",
        'Set {"eos_token": "<|endoftext|>"}, or try **[/INST]** or </s>',
        "R1 opens with <think> and then writes</think>",
        'I ran tide(port="Brest") for you.',
    ],
)
def test_ordinary_text_and_talk_about_tokens_are_not(rig, saying, text):
    assert added_up(rig.ask(rig.client(), None, saying(text), tools=wire.TOOLS))["content"] == text
    assert rig.anomalies == {}


@pytest.mark.parametrize(
    ("reply", "anomalies"),
    [
        (completion(error={"code": 0, "message": ""}), {}),
        (completion(assistant(""), base_resp={"status_code": 1027, "status_msg": "Blocked."}), {"error_in_success": 1}),
        (completion(assistant(""), base_resp={"status_code": 0, "status_msg": ""}), {"empty_answer": 1}),
    ],
)
def test_an_error_beside_the_choices_counts_if_it_says_something(rig, reply, anomalies):
    rig.ask(rig.client(), None, reply)
    assert rig.anomalies == anomalies
