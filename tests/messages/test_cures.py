"""Each refusal, in several hosts' words, and what is sent after it."""

import json

import pytest
from anthropic import BadRequestError

from otel_reasoning.messages.shapes import NO_OUTPUT, NO_TEXT
from otel_reasoning.messages.thinking import PLACEHOLDER
from otel_reasoning.pairing import NO_QUESTION, NO_RESULT, STAND_IN_NAME
from tests.proxy.peers import ask, whole

from .agent import ADAPTIVE, ENABLED, create
from .host import BOUND, TOOLS, assistant, call, error, message_of, result, text, thinking, thinking_in, user

SHORT, LONG = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}
REDACTED = {"type": "redacted_thinking", "data": "c2VjcmV0"}
SIX, PAD = text("At six."), {"type": "thinking", "thinking": PLACEHOLDER}
STAND_IN = call(name=STAND_IN_NAME, input={})
DONE = whole(message_of(SIX))


def between(*turn):
    return [user(), assistant(*turn), user()]


def loop(*turn):
    return [user(), assistant(*turn), user(result())]


CURES = {
    "a named signature": (
        [*between(thinking(), REDACTED, SIX), *between(thinking("Own.", "b3du"), SIX)[1:]],
        [*between(SIX), *between(thinking("Own.", "b3du"), SIX)[1:]],
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "The signature of the block at messages[1].content[0] could not be verified",
        "messages.1.content.1: Invalid `data` in `redacted_thinking` block",
    ),
    "signatures before an open loop": (
        [*between(thinking(), SIX), *between(REDACTED, SIX)[1:], *loop(thinking("Own.", "b3du"), call())[1:]],
        [*between(SIX), *between(SIX)[1:], *loop(thinking("Own.", "b3du"), call())[1:]],
        "Corrupted thought signature.",
        "thinking block signature verification failed",
        "thinking 块格式无效",
    ),
    "unsigned thinking": (
        [*between(thinking(signature=""), SIX), *between(thinking(), SIX)[1:]],
        [*between(SIX), *between(thinking(), SIX)[1:]],
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "messages.1.content.0.thinking.signature: Field required",
        "Failed to deserialize the JSON body: missing field `signature`",
        "***.***.***.***.***.***.str: Input should be a valid string",
    ),
    "changed prefix": (
        [*between(thinking(), SIX, thinking("Two.", "dHdv"), SIX), *between(REDACTED, SIX)[1:]],
        [*between(thinking(), SIX, SIX), *between(SIX)[1:]],
        f"messages.1.content.2: {BOUND}",
    ),
    "modified thinking that is not remembered": (
        [*between(REDACTED, SIX), *between(thinking(), SIX, thinking("Two.", "dHdv"), SIX)[1:]],
        [*between(REDACTED, SIX), *between(SIX, SIX)[1:]],
        "messages.3.content.2: `thinking` or `redacted_thinking` blocks in the latest message cannot be modified.",
        "messages.3.content.0.thinking: each thinking block must contain thinking",
    ),
    "text first": (
        loop(SIX, thinking(), call()),
        loop(thinking(), SIX, call()),
        "messages.1.content.0: the first block must be `thinking` or `redacted_thinking`. Found `text`.",
        "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `text`.",
    ),
    "trailing thinking": (
        between(thinking()),
        [user(), user()],
        "The final block in an assistant message cannot be `thinking`.",
    ),
    "missing thinking": (
        loop(call()),
        loop(PAD, call()),
        "The `content[].thinking` in the thinking mode must be passed back to the API.",
        "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2",
    ),
    "unanswered call": (
        between(call()),
        [user(), assistant(call()), user(result(content=NO_RESULT), text("When is high tide?"))],
        "messages.1: `tool_use` ids were found without `tool_result` blocks immediately after: toolu_1.",
        "an assistant message with 'tool_calls' must be followed by tool messages",
        "invalid params, tool call result does not follow tool call (2013)",
    ),
    "result that opens the history": (
        [user(result())],
        [user(text(NO_QUESTION)), assistant(STAND_IN), user(result())],
        "messages.0.content.0: unexpected `tool_use_id` found in `tool_result` blocks: toolu_1.",
        "invalid params, tool result's tool id(toolu_1) not found (2013)",
    ),
    "displaced result": (
        [user(), assistant(call()), user(SIX), assistant(SIX), user(result()), user()],
        [user(), assistant(call()), user(result(), SIX), assistant(SIX), user()],
        "Each `tool_use` block must have a corresponding `tool_result` block in the next message.",
    ),
    "a displaced result that was the user's last turn": (
        [user(), assistant(call()), user(SIX), assistant(SIX), user(result())],
        [user(), assistant(call()), user(result(), SIX), assistant(SIX), user(text(NO_TEXT))],
        "`tool_result` block(s) provided when previous message does not contain any `tool_use` blocks",
    ),
    "a trimmed history": (
        [assistant(SIX), user()],
        [user(text(NO_QUESTION)), assistant(SIX), user()],
        'messages: first message must use the "user" role',
    ),
    "input as text": (
        loop(call(input='{"port": "Brest"}')),
        loop(call()),
        "messages.1.content.0.tool_use.input: Input should be a valid dictionary",
        "***.***.***.***.***.input: Input should be a valid dictionary",
    ),
    "blank text, with markers and within a result": (
        [user(), assistant(call(), text(" ", cache_control=SHORT)), user(result(content=[text(""), SIX]))],
        [user(), assistant(call(cache_control=SHORT)), user(result(content=[SIX]))],
        "messages: text content blocks must contain non-whitespace text",
        "messages.1.content.1.text: cache_control cannot be set for empty text blocks",
    ),
    "blank text after thinking": (
        between(thinking(), text("")),
        [user(), user()],
        "messages: text content blocks must be non-empty",
    ),
    "an empty last message": (
        [user(), assistant(SIX), {"role": "user", "content": ""}],
        [user(), assistant(SIX), user(text(NO_TEXT))],
        "messages.2: all messages must have non-empty content except for the optional final assistant message",
    ),
    "a field of one type of block": (
        loop(text("So.", index=0), call(index=1)),
        loop(text("So.", index=0), call()),
        "messages.1.content.1.tool_use.index: Extra inputs are not permitted",
        "messages.1.content.1.tool_use.index: Additional input is not allowed",
    ),
    "a field in camel case": (
        loop(call(providerOptions={"a": 1})),
        loop(call()),
        "messages.1.content.0.tool_use.providerOptions: Extra inputs are not permitted",
        "***.***.***.***.***.providerOptions: Extra inputs are not permitted",
        "unknown field `providerOptions`",
    ),
    "a field of a message": (
        [user(), {**assistant(SIX), "id": "msg_1"}, user()],
        between(SIX),
        "messages.1.id: Extra inputs are not permitted",
        "***.***.id: Extra inputs are not permitted",
    ),
    "a marker on thinking": (
        between({**thinking(), "cache_control": SHORT}, text("So.", cache_control=SHORT)),
        between(thinking(), text("So.", cache_control=SHORT)),
        "messages.1.content.0.thinking.cache_control: Extra inputs are not permitted",
        "cache_control cannot be set for thinking blocks",
        "***.***.***.***.***.cache_control: Extra inputs are not permitted",
    ),
    "a marker within a result": (
        [user(), assistant(call()), user(result(content=[text("So.", cache_control=LONG), SIX]))],
        [user(), assistant(call()), user(result(content=[text("So."), SIX], cache_control=LONG))],
        "messages.2.content.0.tool_result.content.0.cache_control: cache_control may not be specified within "
        "`tool_result.content`. Instead, place it directly on `tool_result`",
    ),
    "a failed tool with no output": (
        [user(), assistant(call()), user(result(content=[text("")], is_error=True))],
        [user(), assistant(call()), user(result(content=NO_OUTPUT, is_error=True))],
        "messages.2.content.0.tool_result: content cannot be empty if `is_error` is true",
        "The content field at messages.2.content.0.toolResult cannot be empty when status value is error.",
        "messages: text content blocks must be non-empty",
    ),
    "a marker in a message that is all blank": (
        [user(), assistant(SIX, thinking(), SIX), user(text("", cache_control=SHORT)), user(SIX)],
        [user(), assistant(SIX, thinking(), {**SIX, "cache_control": SHORT}), user(SIX)],
        "messages.2.content.0.text: cache_control cannot be set for empty text blocks",
    ),
    "edited thinking before an open loop": (
        [*between(thinking(""), SIX), *loop(thinking("Own.", "b3du"), call())[1:]],
        [*between(SIX), *loop(thinking("Own.", "b3du"), call())[1:]],
        "messages.1.content.0.thinking: each thinking block must contain thinking",
    ),
}


def nested(wording):
    """As a gateway wraps its upstream's error."""
    inner = json.dumps({"type": "error", "error": {"message": wording}})
    return whole({"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": inner}}}, 400)


@pytest.mark.parametrize(
    ("written", "cured", "wording"),
    [
        pytest.param(*case[:2], words, id=f"{name} {n}")
        for name, case in CURES.items()
        for n, words in enumerate(case[2:])
    ],
)
def test_a_refusal_is_cured_once(upstream, connect, written, cured, wording):
    client = connect(upstream)
    for model, refusal in (("direct", error), ("gateway", nested)):
        upstream.requests.clear()
        upstream.replies = [refusal(wording), DONE]
        create(client, written, model=model)
        create(client, [*written, assistant(SIX), user()], model=model)
        sent = [request.json["messages"] for request in upstream.requests]
        assert sent == [written, cured, [*cured, assistant(SIX), user()]]


def marked(*markers):
    return [text("So.", cache_control=marker) if marker else text("So.") for marker in markers]


@pytest.mark.parametrize(
    ("wording", "written", "cured"),
    [
        (
            "A maximum of 4 blocks with cache_control may be provided. Found 6.",
            {"tools": [{**TOOLS[0], "cache_control": SHORT}], "system": marked(*[SHORT] * 4), "cache_control": SHORT},
            {"system": marked(None, None, SHORT, SHORT)},
        ),
        (
            "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block.",
            {"system": marked(LONG, SHORT, LONG), "cache_control": LONG},
            {"system": marked(LONG, SHORT, SHORT), "cache_control": SHORT},
        ),
        (
            "tools.0.custom.cache_control.ephemeral.ttl: Extra inputs are not permitted",
            {"tools": [{**TOOLS[0], "cache_control": LONG}], "system": marked(LONG)},
            {"tools": [{**TOOLS[0], "cache_control": SHORT}], "system": marked(SHORT)},
        ),
        ("system: text content blocks must be non-empty", {"system": [SIX, text("")]}, {"system": [SIX]}),
        ("system: text content blocks must contain non-whitespace text", {"system": " "}, {"system": None}),
        (
            "***.***.***.***.scope: Extra inputs are not permitted",
            {"system": marked({**SHORT, "scope": "global"})},
            {"system": marked(SHORT)},
        ),
        ("`temperature` is deprecated for this model.", {"temperature": 0.2}, {"temperature": None}),
        (
            "`temperature` may only be set to 1 when thinking is enabled.",
            {"temperature": 0.2, "thinking": ENABLED},
            {"temperature": None},
        ),
        (
            "`temperature` and `top_p` cannot both be specified for this model. Please use only one.",
            {"temperature": 0.2, "top_p": 0.9},
            {"top_p": None},
        ),
        (
            '"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".',
            {"thinking": {**ENABLED, "display": "omitted"}},
            {"thinking": {**ADAPTIVE, "display": "omitted"}},
        ),
        (
            "adaptive thinking is not supported on this model",
            {"thinking": ADAPTIVE},
            {"thinking": {**ENABLED, "budget_tokens": 2048}},
        ),
        (
            "thinking: Input tag 'adaptive' found using 'type' does not match any of the expected tags",
            {"thinking": ADAPTIVE},
            {"thinking": {**ENABLED, "budget_tokens": 2048}},
        ),
        (
            "thinking.adaptive.budget_tokens: Extra inputs are not permitted",
            {"thinking": {**ADAPTIVE, "budget_tokens": 2000}},
            {"thinking": ADAPTIVE},
        ),
        (
            "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024",
            {"thinking": {**ENABLED, "budget_tokens": 512}},
            {"thinking": ENABLED},
        ),
        (
            "`max_tokens` must be greater than `thinking.budget_tokens`.",
            {"thinking": {**ENABLED, "budget_tokens": 4096}},
            {"thinking": {**ENABLED, "budget_tokens": 2048}},
        ),
    ],
)
def test_a_refused_field_of_the_body_is_cured_once(upstream, connect, wording, written, cured):
    upstream.replies = [error(wording), DONE]
    client = connect(upstream)
    create(client, [user()], **written)
    create(client, between(SIX), **written)
    first, second, third = (request.json for request in upstream.requests)
    assert second == {name: value for name, value in {**first, **cured}.items() if value is not None}
    assert third == {**second, "messages": between(SIX)}


@pytest.mark.parametrize(
    ("wording", "messages", "fields"),
    [
        ("Expected `thinking` or `redacted_thinking`, but found `tool_use`.", loop(call()), {"thinking": ENABLED}),
        (
            f"messages.1.content.0: {BOUND}",
            between(thinking(), SIX),
            {"thinking": {**ADAPTIVE, "block_binding": {"prefix_mismatch_behavior": "error"}}},
        ),
        (
            "`max_tokens` must be greater than `thinking.budget_tokens`.",
            [user()],
            {"thinking": ENABLED, "max_tokens": 999},
        ),
        ("thinking: Extra inputs are not permitted", [user()], {"thinking": ENABLED}),
        ('"thinking.type.disabled" is not supported. Use adaptive.', [user()], {"thinking": {"type": "disabled"}}),
        ("This model does not support effort level 'xhigh'.", [user()], {"output_config": {"effort": "xhigh"}}),
        ("context_management: Extra inputs are not permitted", [user()], {"context_management": {"edits": []}}),
        (
            "tools.0.custom.defer_loading: Extra inputs are not permitted",
            [user()],
            {"tools": [{"defer_loading": True}]},
        ),
        ("messages.1.content.0.tool_use.input: Extra inputs are not permitted", loop(call()), {}),
        ("messages.0.content.0.text.note: Extra inputs are not permitted", [user(text("So.", note="Mine."))], {}),
        ("messages.0.content.0.tool_result.is_error: not supported", [user(result(is_error=True))], {}),
        ("This model does not support assistant message prefill.", [user(), assistant(SIX)], {}),
        ("messages[1].role: unknown variant `system`", [user(), {"role": "system", "content": "Be brief."}], {}),
        (
            "messages.1.content.0.server_tool_use.id: String should match pattern '^srvtoolu_[a-zA-Z0-9_]+$'",
            between(call("a:1", type="server_tool_use"), SIX),
            {},
        ),
        ("***.***.***.defer_loading: Extra inputs are not permitted", [user()], {"tools": [{"defer_loading": True}]}),
        ("The request signature does not match. Model: claude-thinking", between(thinking(), SIX), {}),
        ("API 调用参数有误", loop(thinking(), call()), {"thinking": ENABLED}),
        ("prompt is too long: 250000 tokens > 200000 maximum", between(thinking(), text("")), {}),
    ],
)
def test_an_error_with_no_cure_reaches_the_caller_as_it_came(upstream, connect, wording, messages, fields):
    upstream.replies = [error(wording), DONE]
    with pytest.raises(BadRequestError) as raised:
        create(connect(upstream), messages, **fields)
    assert (raised.value.response.content, len(upstream.requests)) == (upstream.replies[0].pieces[0], 1)


def test_many_foreign_signatures_take_two_refusals(host, connect):
    turns = [each for number in range(9) for each in between(thinking(signature=f"foreign {number}"), SIX)[1:]]
    create(connect(host), [user(), *turns])
    assert len(host.refusals) == 2


@pytest.mark.parametrize("wording", ["messages.{}.content.0: Invalid `signature`", "thinking cannot be modified"])
def test_a_host_that_blames_its_last_bad_block_is_satisfied(host, connect, wording):
    def last_complaint(body):
        places = [at for at, message in enumerate(body["messages"]) if thinking_in([message])]
        return places and f"{wording.format(places[-1])} in `thinking` block"

    host.rule = last_complaint
    turns = [each for number in range(9) for each in between(thinking(signature=f"foreign {number}"), SIX)[1:]]
    create(connect(host), [user(), *turns])
    assert host.sent[-1]["messages"] == [user(), *[assistant(SIX), user()] * 9]


def test_a_signature_that_was_refused_beside_trimmed_text_is_sent_beside_its_own(upstream, connect):
    upstream.replies = [error("messages.1.content.0: Invalid `signature` in `thinking` block"), DONE]
    client = connect(upstream)
    create(client, between(thinking("Hm."), SIX))
    create(client, between(thinking("Hm.\n"), SIX))
    assert upstream.requests[-1].json["messages"] == between(thinking("Hm.\n"), SIX)


def test_markers_within_a_search_result_are_counted(upstream, connect):
    upstream.replies = [error("A maximum of 4 blocks with cache_control may be provided. Found 5."), DONE]
    create(connect(upstream), [user({"type": "search_result", "content": marked(*[SHORT] * 5)})])
    (sent,) = upstream.requests[-1].json["messages"][0]["content"]
    assert sent["content"] == marked(SHORT, None, SHORT, SHORT, SHORT)


def test_a_masked_path_names_a_bad_id(upstream, connect):
    upstream.replies = [error("***.***.***.***.***.id: String should match pattern '^[a-zA-Z0-9_-]+$'"), DONE]
    create(connect(upstream), [user(), assistant(call("a:0")), user(result("a:0"))])
    assert b"a:0" not in upstream.requests[-1].body


def test_calls_with_no_id_keep_a_result_each(upstream, connect):
    upstream.replies = [
        error("messages.1.content.0.tool_use.id: String should match pattern '^[a-z]+$'"),
        error("`tool_use` ids must be unique"),
        DONE,
    ]
    create(connect(upstream, provider="openai"), [user(), assistant(call(""), call("")), user(result(""), result(""))])
    _, calls, results = (message["content"] for message in upstream.requests[-1].json["messages"])
    assert [each["id"] for each in calls] == [each["tool_use_id"] for each in results]
    assert len({each["id"] for each in calls}) == 2


@pytest.mark.parametrize("wording", ["`tool_use` ids must be unique", "tool_use.id: String should match pattern"])
def test_a_host_with_one_wording_for_any_bad_id_is_satisfied(host, connect, wording):
    def ids(body):
        return [message["content"][0]["id"] for message in body["messages"][1::2]]

    host.rule = lambda body: len(set(filter(str.isalnum, ids(body)))) < 2 and wording
    create(connect(host), [user(), *[assistant(call("tide:0")), user(result("tide:0"))] * 2])
    assert host.refusals == [wording] * 2


def test_a_history_too_deep_to_read_is_sent_as_it_is(upstream, connect):
    deep = b'{"type": "tool_result", "content": [' * 400 + b"]}" * 400
    body = b'{"model": "m", "messages": [{"role": "user", "content": [%b]}]}' % deep
    upstream.replies = [DONE]
    response = ask(str(connect(upstream).base_url), body, target="/v1/messages")
    assert (response.status, upstream.requests[0].body) == (200, body)


def test_more_faults_than_requests_are_cured_together(host, connect):
    host.rule = lambda body: (
        len(host.sent) > 3 and str(body).count("cache_control") > 4 and "A maximum of 4 blocks with cache_control"
    )
    turns = [assistant(thinking(), text(""), call("a:0", input="{}")), user(result("a:0")), assistant(call("b"))]
    turns.insert(0, user(*marked(*[SHORT] * 5)))
    create(connect(host), [user(), *turns, user(SIX), assistant(call("b")), user(result("b")), assistant(SIX), user()])
    assert 1 < len(host.sent) <= 5


def test_a_host_that_demands_thinking_on_every_turn_gets_it(host, connect):
    host.tolerates = {"signature"}
    host.rule = lambda body: (
        any(each["role"] == "assistant" and each["content"][0]["type"] != "thinking" for each in body["messages"])
        and "The `content[].thinking` in the thinking mode must be passed back to the API."
    )
    create(connect(host), [*between(SIX), *loop(call())[1:]])
    assert host.sent[-1]["messages"] == [*between(PAD, SIX), *loop(PAD, call())[1:]]


@pytest.mark.parametrize(
    "messages",
    [
        None,
        "text",
        [None, 1, {}, {"role": 1}],
        [user(None, 1, {"type": []}, {"type": "text", "text": 1}), assistant(None)],
        [
            {"role": "user", "content": {}},
            assistant({"type": "tool_use"}, {"type": "thinking", "signature": 1}),
            user({"type": "tool_result", "content": 1}),
        ],
    ],
)
def test_a_history_of_any_shape_is_no_internal_error(upstream, connect, rig, messages):
    client = connect(upstream)
    for _, _, *wordings in CURES.values():
        upstream.requests.clear()
        upstream.replies = [error(wordings[0])]
        with pytest.raises(BadRequestError):
            create(client, messages, system=1, tools=[None], thinking="on")
    assert "internal_error" not in rig.anomalies
