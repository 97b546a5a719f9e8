"""gpt-oss's and Gemma's channels, a closing tag with nothing before it, and tags that are the caller's own."""

import gc
import weakref

import pytest

from otel_reasoning.chat.format import CHAT
from otel_reasoning.findings import Findings
from otel_reasoning.responses.format import RESPONSES
from otel_reasoning.rules.names import Rules
from tests.support import wire
from tests.support.wire import added_up, assistant, call, calling, completion, result, user

ANALYSIS = "<|channel|>analysis<|message|>"
FINAL = "<|start|>assistant<|channel|>final<|message|>"
PREAMBLE = "<|start|>assistant<|channel|>commentary<|message|>"
KIMI_THOUGHT = "<|open|>think<|sep|>Hm."
KIMI_ANSWER = "<|open|>response<|sep|>Soon.<|close|>response<|sep|>"


def texts(rig, reply, messages=None, url=wire.GATEWAY, **request):
    seen = added_up(rig.ask(rig.client(url), messages, reply, **request))
    return seen["reasoning"], seen["content"]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"{ANALYSIS}Hm.<|end|>{FINAL}Soon.", ("Hm.", "Soon.")),
        (f"{ANALYSIS}Hm.{FINAL} Soon.<|return|>", ("Hm.", " Soon.")),
        (f"{ANALYSIS}a<|end|><|start|>assistant{ANALYSIS}b<|end|>{FINAL}c<|ret", ("ab", "c<|ret")),
        ("<|channel|>final<|message|>`<|end|>` ends it", ("", "`<|end|>` ends it")),
        (f"{PREAMBLE}Looking.<|end|>{FINAL}Soon.<|call|>", ("", "Looking.\nSoon.")),
        (f"{KIMI_THOUGHT}<|close|>think<|sep|>{KIMI_ANSWER}", ("Hm.", "Soon.")),
        (f"{KIMI_THOUGHT}{KIMI_ANSWER}<|close|>message<|sep|><|end_of_msg|>", ("Hm.", "Soon.")),
        ("<|channel|>final <|constrain|>json<|message|>{}", ("", "{}")),
        ("<|channel>thought\nHm.\n<channel|>Soon.", ("Hm.\n", "Soon.")),
        ("<|channel>thought\n<channel|>Soon.", ("", "Soon.")),
        ("\n</think>\n\nSoon.", ("", "Soon.")),
        ("<channel|>Soon.", ("", "Soon.")),
        (f"{ANALYSIS}Hm.<|end|>{PREAMBLE}Looking.<|end|>", ("Hm.", "Looking.")),
        (f"{PREAMBLE}Looking. <|end|>{ANALYSIS}Hm.<|end|>{FINAL}Soon.", ("Hm.", "Looking. Soon.")),
        ("<seed:think>Hm.</seed:think>Soon.", ("Hm.", "Soon.")),
        ("<think>Hm.</think>\n\n    a = 1\n    b = 2", ("Hm.", "    a = 1\n    b = 2")),
        ("<think>Hm.</think>    \n Soon.", ("Hm.", "Soon.")),
    ],
)
def test_channels_and_a_leading_closing_tag_leave_the_answer(rig, saying, text, wanted):
    assert texts(rig, saying(text)) == wanted
    assert (rig.repairs, rig.anomalies) == ({"extracted_think_tags": 1}, {})


@pytest.mark.parametrize("text", [f"It writes {ANALYSIS}a", "<|channel|>other<|message|>a", "a</think>b"])
def test_other_tokens_stay_and_are_counted(rig, saying, text):
    assert texts(rig, saying(text)) == ("", text)
    assert (rig.repairs, rig.anomalies) == ({}, {"leaked_markup": 1})


@pytest.mark.parametrize(
    ("messages", "text"),
    [
        ([user("Repeat this: <|channel|>final")], "<|channel|>final<|message|>a"),
        ([user("Start with </think>.")], "</think>a"),
        ([user(), assistant("<think>Hm.")], "</think>a"),
    ],
)
def test_a_token_that_the_caller_expects_stays(rig, saying, messages, text):
    assert texts(rig, saying(text), messages) == ("", text)


@pytest.mark.parametrize("text", [f"{ANALYSIS}Hm.<|end|>", "<|channel>thought\nHm.<channel|>"])
@pytest.mark.parametrize(
    ("url", "field"), [(wire.GATEWAY, "reasoning_content"), ("https://api.groq.com/openai/v1", "reasoning")]
)
def test_a_channel_goes_back_in_a_field_and_never_as_tokens(rig, text, url, field):
    client = rig.client(url)
    rig.ask(client, None, completion(calling(content=text), "tool_calls"))
    rig.ask(client, [user(), calling(), result()], completion())
    assert rig.sent[0][1] == calling(**{field: "Hm."})


@pytest.mark.parametrize(
    ("messages", "extra"),
    [
        ([user("把过程写在reasoning标签里")], {}),
        ([user("Reasoning을 먼저 쓰세요")], {}),
        ([user(), assistant("<reasoning>x</reasoning>y"), user()], {}),
        ([user(), calling(), result(text="Answer as <reasoning>…</reasoning>")], {}),
        ([user(), calling(call(arguments='{"format":"<reasoning>"}')), result()], {}),
        ([user(), calling(), result(text='{"format":"\\u003creasoning\\u003e"}')], {}),
        ([user(), calling(), result(text="<p>Use &lt;reasoning&gt;</p>")], {}),
        ([user()], {"guided_regex": r"\<reasoning\>.*"}),
        ([user()], {"structured_outputs": {"grammar": 'root ::= "<reasoning>" text'}}),
        ([user()], {"documents": [{"text": "</reasoning>"}]}),
    ],
)
def test_an_ordinary_word_as_a_tag_is_the_callers_on_any_sign(rig, saying, messages, extra):
    text = "<reasoning>a</reasoning>b"
    assert texts(rig, saying(text), messages, extra_body=extra) == ("", text)
    assert not rig.anomalies


def test_the_bare_word_outside_a_prompt_is_no_sign(rig, saying):
    messages = [user(), assistant("My reasoning is sound."), user("Unreasoning!")]
    assert texts(rig, saying("<reasoning>a</reasoning>b"), messages, extra_body={"reasoning": {}}) == ("a", "b")


@pytest.mark.parametrize(("model", "answer"), [("openai.gpt-oss-20b-1:0", "b"), ("nova", "<reasoning>a</reasoning>b")])
def test_bedrocks_gpt_oss_is_known_to_think_in_such_tags(rig, saying, model, answer):
    messages, url = (
        [user(), assistant("<reasoning>x</reasoning>y"), user()],
        "https://bedrock-runtime.us-west-2.amazonaws.com/openai/v1",
    )
    assert texts(rig, saying("<reasoning>a</reasoning>b"), messages, url, model=model)[1] == answer


@pytest.mark.parametrize("wire_format", [CHAT, RESPONSES])
@pytest.mark.parametrize(("size", "most"), [(100, 0), (100_000, 16), (2_100_000, 0)])
def test_open_streams_keep_a_bounded_number_of_prompts(wire_format, size, most):
    class Text(str):
        pass

    def opened():
        prompt = Text("a" * size)
        body = {wire_format.history_field: [user(prompt)], "stream": True}
        return weakref.ref(prompt), wire_format.reply(body, Rules(), Findings(frozenset()), 0)

    streams = [opened() for _ in range(most + 2)]
    gc.collect()
    assert sum(alive() is not None for alive, _ in streams) <= most


def test_a_large_prompt_counts_as_it_was_sent(rig):
    rig.reply(wire.stream("<think>a</think>b"))
    messages = [user("Use <think> tags. " + "a" * 100_000)]
    chunks = rig.client().chat.completions.create(model="m", messages=messages, stream=True)
    messages.clear()
    assert added_up([each.to_dict() for each in chunks])["content"] == "<think>a</think>b"


@pytest.mark.parametrize(
    ("earlier", "answer"),
    [
        ("<thinking>x</thinking>y", "b"),
        ("<thinking>x</thinking>\n<answer>y</answer>", "<thinking>a</thinking>b"),
    ],
)
def test_an_earlier_thought_is_no_example_unless_its_answer_is_tagged_too(rig, saying, earlier, answer):
    assert texts(rig, saying("<thinking>a</thinking>b"), [user(), assistant(earlier), user()])[1] == answer


def test_gemmas_channel_needs_no_label(rig, saying):
    assert texts(rig, saying("<|channel>Hm.<channel|>Soon.")) == ("Hm.", "Soon.")


def test_a_long_streamed_block_with_no_answer_is_delivered(rig):
    pieces = ["<think>", *["tide " * 20_000] * 8]
    assert texts(rig, wire.stream(*pieces))[1] == "".join(pieces)


@pytest.mark.parametrize(
    ("messages", "extra"),
    [
        ([user(), calling(), result(text="R1 writes <think> first.")], {}),
        ([user(), calling(), result(text='{"page": "\\u003c\\/think\\u003e"}')], {}),
        ([user(), calling(), result(text=[wire.text_part("&lt;thi"), wire.text_part("nk&gt;")])], {}),
        ([user()], {"tools": [{"type": "function", "function": {"name": "f", "description": "Strips <think>."}}]}),
    ],
)
def test_a_think_tag_that_the_request_shows_anywhere_is_quoted_text(rig, saying, messages, extra):
    assert texts(rig, saying("<think>a</think>b"), messages, extra_body=extra) == ("", "<think>a</think>b")
    assert (rig.repairs, rig.anomalies) == ({}, {})


@pytest.mark.parametrize("helper", [False, True])
@pytest.mark.parametrize(
    ("text", "is_closed"),
    [
        ("<think> is the tag.", False),
        ("\n<thought>I think, therefore I am.</thought>\n", True),
        ("[THINK]a[/THINK] [THINK]b[/THI", False),
        ("</think>", True),
        (f"{ANALYSIS}Hm.<|end|>{FINAL}<|return|>", True),
        ("<|channel>thought\nHm.", False),
        (KIMI_THOUGHT, False),
    ],
)
def test_a_reply_that_the_tags_would_leave_empty_comes_as_it_was(rig, saying, helper, text, is_closed):
    seen = added_up(rig.ask(rig.client(), None, saying(text), helper=helper))
    assert (seen["content"], seen["finish_reason"]) == (text, "stop")
    assert rig.anomalies == {"leaked_markup": 1, **({"empty_answer": 1} if is_closed else {})}


@pytest.mark.parametrize("disable", [[], ["corrected_finish_reason"]])
def test_in_a_stream_it_comes_no_later_than_the_finish_reason_and_the_usage(rig, disable):
    *_, last = rig.ask(rig.client(disable=disable), None, wire.stream("<think>", "a", usage=wire.USAGE))
    (choice,) = last["choices"]
    assert (choice["delta"], choice["finish_reason"], last["usage"]) == ({"content": "<think>a"}, "stop", wire.USAGE)


def test_a_stop_after_every_chunk_does_not_end_the_thought(rig):
    reply = [wire.chunk(assistant(text), "stop") for text in ("<think>a", "b</think>", "c")]
    assert texts(rig, reply) == ("ab", "c")


def test_such_a_reply_does_not_go_back_twice(rig, saying):
    client = rig.client("https://api.deepseek.com")
    rig.ask(client, None, saying("<think>Soon."), tools=wire.TOOLS)
    rig.ask(client, [user(), assistant("<think>Soon."), user()], completion(), tools=wire.TOOLS)
    assert str(rig.sent).count("Soon.") == 1


def test_kimis_thought_may_have_been_opened_by_the_prompt(rig, saying):
    client = rig.client(enable=["extracted_unopened_think"])
    seen = added_up(rig.ask(client, None, saying(f"Hm.<|close|>think<|sep|>{KIMI_ANSWER}")))
    assert (seen["reasoning"], seen["content"], rig.anomalies) == ("Hm.", "Soon.", {})


def test_an_indented_answer_goes_back_as_it_came(rig):
    client, text = rig.client(), "<think>Hm.</think>\n\ta = 1"
    seen = added_up(rig.ask(client, None, completion(calling(content=text), "tool_calls")))
    rig.ask(client, [user(), calling(content=seen["content"]), result()], completion())
    assert (seen["content"], rig.sent[0][1]["content"]) == ("\ta = 1", text)


def test_held_white_space_does_not_come_after_a_call(rig):
    chunks = rig.ask(rig.client(), None, wire.stream("\n\n", {"tool_calls": [call(index=0)]}, finish="tool_calls"))
    assert (added_up(chunks[:2])["content"], chunks[-1]["choices"][0]["delta"]) == ("\n\n", {})
