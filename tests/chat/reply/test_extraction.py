"""When call markup becomes a call. chat/markup has the tests of each family's syntax."""

import html
import json
import uuid
from urllib.parse import quote

import pytest

from tests.chat.test_markup import M3
from tests.chat.test_markup import MARKUP as FAMILIES
from tests.support.wire import TOOLS, added_up, assistant, call, calling, completion, result, stream, text_part, user

MARKUP = '<tool_call>{"name": "tide", "arguments": {"port": "Brest"}}</tool_call>'
COMMENTARY = (
    '<|start|>assistant<|channel|>commentary to=functions.tide <|constrain|>json<|message|>{"port":"Brest"}<|call|>'
)
OTHER = {"type": "function", "function": {"name": "other"}}


@pytest.fixture
def client(rig):
    return rig.client(enable=["extracted_tool_call"])


def calls_in(seen):
    return [(each["name"], json.loads(each["arguments"])) for each in seen["tool_calls"]]


@pytest.mark.parametrize("helper", [False, True])
@pytest.mark.parametrize(
    ("text", "reasoning", "content", "count"),
    [
        (f"Checking.\n{MARKUP}\n", "", "Checking.\n", 1),
        (f"{MARKUP}\n{MARKUP}", "", "", 2),
        (f"```\n{MARKUP}\n```\nSo `x`: {MARKUP}", "", f"```\n{MARKUP}\n```\nSo `x`: ", 1),
        (f"<think>Hm.{MARKUP}</think>\n", "Hm.", "", 1),
        (f"<think>{MARKUP}?</think>{MARKUP}", f"{MARKUP}?", "", 1),
        (f"<|channel|>analysis<|message|>Hm.<|end|>{COMMENTARY}", "Hm.", "", 1),
        (f"<|channel|>commentary<|message|>Looking.<|end|>{COMMENTARY}", "", "Looking.", 1),
        (' to=functions.tide<|channel|>commentary json<|message|>{"port":"Brest"}', "", " ", 1),
        (f"Not to=functions.tide but {MARKUP}", "", "Not to=functions.tide but ", 1),
        (f"<think>Hm.{MARKUP}", "Hm.", "", 1),
    ],
)
def test_markup_that_ends_the_reply_becomes_calls(rig, client, saying, helper, text, reasoning, content, count):
    seen = added_up(rig.ask(client, None, saying(text), helper=helper, extra_body={"tools": TOOLS}))
    assert (seen["reasoning"], seen["content"], seen["finish_reason"]) == (reasoning, content, "tool_calls")
    assert calls_in(seen) == [("tide", {"port": "Brest"})] * count
    assert len({each["id"] for each in seen["tool_calls"]}) == count
    assert rig.repairs["extracted_tool_call"] == 1


@pytest.mark.parametrize(
    ("text", "finish", "request_fields"),
    [
        pytest.param(MARKUP, "stop", {"tools": [OTHER]}, id="undeclared"),
        pytest.param(MARKUP, "stop", {"tools": []}, id="no tools"),
        pytest.param(MARKUP, "stop", {"tool_choice": "none"}, id="calls forbidden"),
        pytest.param(MARKUP, "stop", {"tools": [*TOOLS, OTHER], "tool_choice": OTHER}, id="another forced"),
        pytest.param(
            MARKUP,
            "stop",
            {"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [OTHER]}}},
            id="not allowed",
        ),
        pytest.param(MARKUP * 2, "stop", {"parallel_tool_calls": False}, id="one too many"),
        pytest.param(MARKUP[:-3], "stop", {}, id="incomplete"),
        pytest.param(f"{MARKUP} is the form.", "stop", {}, id="text after it"),
        pytest.param(MARKUP, "length", {}, id="length"),
        pytest.param(MARKUP, "content_filter", {}, id="filtered"),
    ],
)
def test_otherwise_it_is_text_byte_for_byte(rig, client, saying, text, finish, request_fields):
    seen = added_up(rig.ask(client, None, saying(text, finish), extra_body={"tools": TOOLS, **request_fields}))
    assert (seen["content"], seen["tool_calls"], seen["finish_reason"]) == (text, [], finish)
    assert (rig.repairs, rig.anomalies) == ({}, {"leaked_markup": 1})


@pytest.mark.parametrize("before", ["```xml\n", "~~~~\n~~~\n", "Write `` ` ", "So:\n\n    ", "So:\n\n\tx = "])
def test_markup_in_code_is_neither_a_call_nor_a_leak(rig, client, saying, before):
    seen = added_up(rig.ask(client, None, saying(before + MARKUP), tools=TOOLS))
    assert (seen["content"], seen["tool_calls"], rig.repairs, rig.anomalies) == (before + MARKUP, [], {}, {})


AS_A_TOOL_GIVES_IT = {
    "as it is": str,
    "spaced": lambda text: " \n".join(text),
    "as JSON": lambda text: json.dumps({"page": text}),
    "as Go's JSON, twice": lambda text: json.dumps(json.dumps(text).replace("<", "\\u003c").replace(">", "\\u003e")),
    "as HTML": html.escape,
    "in a URL": quote,
    "with invisible characters": "\u200b".join,
    "in parts": lambda text: list(map(text_part, text)),
    "without its start": lambda text: text[3:],
}


@pytest.mark.parametrize("given", AS_A_TOOL_GIVES_IT.values(), ids=AS_A_TOOL_GIVES_IT)
def test_text_from_a_tool_never_becomes_an_action(rig, client, given):
    tools = [{"type": "function", "function": {"name": "book"}}]
    for markup in FAMILIES.values():
        pieces = stream(markup[:5], markup[5:])
        assert added_up(rig.ask(client, [user(), calling(), result()], pieces, tools=tools))["tool_calls"]
        for reply in (pieces, completion(assistant(markup)), completion(assistant(reasoning=markup))):
            seen = added_up(rig.ask(client, [user(), calling(), result(text=given(markup))], reply, tools=tools))
            assert (seen["tool_calls"], seen["reasoning"] + seen["content"]) == ([], markup)


def test_nor_does_a_call_that_the_model_only_put_tags_around(rig, client, saying):
    messages = [user(), calling(), result(text='Now: {"name":"tide","arguments":{"port":"Brest"}}')]
    seen = added_up(rig.ask(client, messages, saying(MARKUP), tools=TOOLS))
    assert (seen["tool_calls"], rig.anomalies) == ([], {"leaked_markup": 1})


def test_the_models_own_turns_and_tokens_in_an_argument_are_no_quotation(rig, client, saying):
    messages = [user("Is <|im_end|> a port?"), assistant(MARKUP[:-2]), user()]
    seen = added_up(rig.ask(client, messages, saying(MARKUP.replace("Brest", "<|im_end|>")), tools=TOOLS))
    assert calls_in(seen) == [("tide", {"port": "<|im_end|>"})]


@pytest.mark.parametrize("role", ["system", "developer", "user"])
def test_markup_that_a_prompt_shows_is_the_callers(rig, client, saying, role):
    seen = added_up(rig.ask(client, [{"role": role, "content": "End with </tool_call>."}], saying(MARKUP), tools=TOOLS))
    assert (seen["content"], seen["tool_calls"], rig.anomalies) == (MARKUP, [], {})


@pytest.mark.parametrize(
    "reply",
    [
        completion(calling(content=MARKUP), "tool_calls"),
        stream(MARKUP, {"tool_calls": [call(index=0)]}, finish="tool_calls"),
        stream({"tool_calls": [call(index=0)]}, MARKUP, finish="tool_calls"),
    ],
)
def test_a_reply_with_a_call_of_its_own_gets_no_other(rig, client, reply):
    seen = added_up(rig.ask(client, None, reply, tools=TOOLS))
    assert (seen["content"], [each["id"] for each in seen["tool_calls"]]) == (MARKUP, ["call_0"])


@pytest.mark.parametrize(
    "reply", [completion(assistant("No.", reasoning=MARKUP)), stream({"reasoning": MARKUP}, "No.")]
)
def test_markup_in_reasoning_is_only_a_thought_if_an_answer_follows(rig, client, reply):
    seen = added_up(rig.ask(client, None, reply, tools=TOOLS))
    assert (seen["reasoning"], seen["content"], seen["tool_calls"], rig.anomalies) == (MARKUP, "No.", [], {})


@pytest.mark.parametrize("reply", [stream(MARKUP, finish=None), stream(MARKUP, x_groq={"error": "over_capacity"})])
def test_a_stream_that_is_cut_or_fails_calls_nothing(rig, client, reply):
    seen = added_up(rig.ask(client, None, reply, tools=TOOLS))
    assert (seen["content"], seen["tool_calls"]) == (MARKUP, [])


def test_text_before_the_markup_is_not_held_and_the_call_comes_before_the_finish(rig, client):
    choices = [
        each["choices"][0] for each in rig.ask(client, None, stream("So <", "b> <tool", MARKUP[5:]), tools=TOOLS)
    ]
    assert [choice["delta"].get("content") for choice in choices[:3]] == ["So ", "<b> ", ""]
    assert [(bool(each["delta"]), each["finish_reason"]) for each in choices[3:]] == [
        (True, None),
        (False, "tool_calls"),
    ]


def test_markup_past_the_limit_is_delivered_as_text(rig, client, saying, monkeypatch):
    monkeypatch.setattr("otel_reasoning.chat.reply.extraction.MAX_HELD_MARKUP", 20)
    objects = rig.ask(client, None, saying(MARKUP), tools=TOOLS)
    assert added_up(objects[:21])["content"].startswith(MARKUP[:21])
    assert (added_up(objects)["content"], rig.anomalies) == (MARKUP, {"exceeded_limit": 1, "leaked_markup": 1})


@pytest.mark.parametrize("deltas", [[{"reasoning_content": "Hm."}, MARKUP], [{"reasoning_content": "Hm." + MARKUP}]])
def test_an_extracted_call_gets_its_reasoning_back_without_the_markup(rig, client, deltas):
    (made,) = added_up(rig.ask(client, None, stream(*deltas), tools=TOOLS))["tool_calls"]
    turn = calling(call(made["id"], made["arguments"]))
    rig.ask(client, [user(), turn, result(made["id"])], completion(), tools=TOOLS)
    assert rig.sent[0][1] == {**turn, "reasoning_content": "Hm."}


@pytest.mark.parametrize(
    ("text", "warns"), [(MARKUP, True), (f"<think>{MARKUP}</think>", True), (MARKUP.replace("tide", "wipe"), False)]
)
def test_without_the_switch_a_warning_names_it_where_it_would_help(rig, saying, caplog, text, warns):
    # A model of its own, since the warning is given once for each.
    seen = added_up(rig.ask(rig.client(), None, saying(text), tools=TOOLS, model=uuid.uuid4().hex))
    assert (seen["tool_calls"], rig.anomalies["leaked_markup"]) == ([], 1)
    assert ('enable=["extracted_tool_call"]' in caplog.text) == warns
    assert "Brest" not in caplog.text


def test_without_the_switch_nothing_is_held(rig):
    reply = stream("So", *MARKUP)
    assert rig.ask(rig.client(), None, reply, tools=TOOLS) == reply


def test_ordinary_words_are_not_held_back(rig, client):
    reply = stream({"reasoning_content": "Not"}, {"reasoning_content": " that"}, "I want", " to", " wait")
    assert rig.ask(client, None, reply, tools=TOOLS) == reply


PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(
    ("messages", "count"),
    [
        ([user([{"type": "file", "file": {"file_id": "f1"}}])], 0),
        ([user([{"type": "document_url", "document_url": "data:text/plain;base64,AAAA"}])], 0),
        ([user(), calling(), result(text=[PICTURE])], 0),
        ([user([text_part("Where is this?"), PICTURE])], 1),
    ],
)
def test_markup_may_be_quoted_from_a_document_that_cannot_be_searched(rig, client, saying, messages, count):
    seen = added_up(rig.ask(client, messages, saying(MARKUP), tools=TOOLS))
    assert (len(seen["tool_calls"]), seen["content"]) == (count, "" if count else MARKUP)
    assert rig.anomalies == ({} if count else {"leaked_markup": 1})


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (f"The page ends:\n> {MARKUP}", 0),
        ('<tool_call>{"name": "tide", "arguments": {"port": "Brest", "port": "Cork"}}</tool_call>', 0),
        (f" to=tide<|channel|>commentary<|message|>{{}}<|call|>{COMMENTARY}", 2),
        (f" to=browser.open<|channel|>commentary<|message|>{{}}<|call|>{COMMENTARY}", 0),
        ('<tool_call><invoke name="tide"><a><item>1</item></a></invoke></tool_call>'.replace("<", f"{M3}<"), 0),
        ('<function_call> {"name": "tide", "arguments": {}}\n<function_call> {"name": "tide"}', 2),
    ],
)
def test_a_reply_gives_all_of_its_calls_or_stays_whole(rig, client, saying, text, count):
    seen = added_up(rig.ask(client, None, saying(text), tools=TOOLS))
    assert (len(seen["tool_calls"]), seen["content"].strip()) == (count, "" if count else text.strip())
