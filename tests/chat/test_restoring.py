"""What a provider sent goes back to it, in the form it came, and to no other conversation."""

import pytest

from otel_reasoning import LocalMemory, wrap
from tests.support import wire
from tests.support.wire import (
    RANDOM_ID,
    assistant,
    call,
    calling,
    completion,
    detail,
    encrypted,
    result,
    stream,
    text_part,
    thinking,
    user,
)

THOUGHTFUL = completion(calling(reasoning_content="Hm."), "tool_calls")


def replayed(rig, client, reply, message, *, before=None, client_again=None, **request):
    """What goes on the wire for `message` when it stands for `reply` in the next request."""
    rig.ask(client, [user()], reply, **request)
    history = [*(before or [user()]), message, *[result(each["id"]) for each in message.get("tool_calls", [])], user()]
    rig.ask(client_again or client, history, completion(), **request)
    return next(each for each in reversed(rig.sent[0]) if each["role"] == "assistant")


def streamed_call(*deltas, finish="tool_calls", **fields):
    return stream(*deltas, {"tool_calls": [call(index=0)]}, finish=finish, **fields)


def summary(text, **fields):
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text, **fields}]}


@pytest.mark.parametrize(
    ("deltas", "restored"),
    [
        ([{"reasoning": "H"}, {"reasoning": "m."}], {"reasoning": "Hm."}),
        ([{"reasoning": "Hm.", "reasoning_content": "Hm."}], {"reasoning_content": "Hm."}),
        (["\n<thi", "nk>\nHm.\n</think>\n", "\n"], {"content": "\n<think>\nHm.\n</think>\n\n"}),
        ([{"content": "<think>Hm.</think>", "reasoning_content": "Hm."}], {"content": "<think>Hm.</think>"}),
        (
            [{"content": [thinking("H")]}, {"content": [thinking("m.", signature="s")]}],
            {"content": [thinking("Hm.", signature="s")]},
        ),
        (
            [{"content": [summary("Hm.")]}, {"content": [summary("", signature="s")]}],
            {"content": [summary("Hm.", signature="s")]},
        ),
        (
            [
                {"reasoning_details": [detail("H")]},
                {"reasoning_details": [detail("m.", signature="s"), encrypted("e")]},
            ],
            {"reasoning_details": [detail("Hm.", signature="s"), encrypted("e")]},
        ),
        (
            [
                {"thinking_blocks": [{"type": "thinking", "thinking": "Hm."}]},
                {"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "s"}]},
            ],
            {"thinking_blocks": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]},
        ),
        (
            [{"extra_content": {"google": {"thought_signature": "s"}}}],
            {"extra_content": {"google": {"thought_signature": "s"}}},
        ),
    ],
)
def test_it_goes_back_in_the_form_it_came(rig, way, deltas, restored):
    assert replayed(rig, rig.client(way=way), streamed_call(*deltas), calling()) == {**calling(), **restored}
    assert rig.repairs["restored_reasoning"] == 1


@pytest.mark.parametrize(
    "content",
    [
        "<think>\nHm.\n</think>\n\nSoon.",
        [thinking("Hm.", signature="s"), text_part("Soon.")],
        [text_part("Soon."), {"type": "reference"}],
    ],
)
@pytest.mark.parametrize("url", [wire.GATEWAY, wire.MISTRAL])
def test_a_caller_that_echoes_our_message_sends_the_providers(rig, url, content):
    client = rig.client(url)
    rig.reply(completion(assistant(content)))
    message = client.chat.completions.create(model="m", messages=[user()]).choices[0].message
    rig.ask(client, [user(), message, user()], completion())
    assert rig.sent[0][1] == assistant(content)


def test_reasoning_that_the_caller_kept_or_edited_is_left_alone(rig):
    for kept in (calling(reasoning_content="Mine."), calling(reasoning="Hm.")):
        assert replayed(rig, rig.client(), THOUGHTFUL, kept) == kept
    edited = calling(reasoning_content="Mine.")
    assert replayed(rig, rig.client(), streamed_call("<think>Hm.</think>"), edited) == edited


def test_the_real_thing_replaces_another_layers_placeholder(rig):
    assert replayed(rig, rig.client(), THOUGHTFUL, calling(reasoning_content=" "))["reasoning_content"] == "Hm."
    real, bypass = (
        calling(call(extra_content={"google": {"thought_signature": each}}))
        for each in ("s", "skip_thought_signature_validator")
    )
    assert replayed(rig, rig.client(wire.GEMINI), completion(real), bypass) == real


def test_a_lost_format_comes_back_to_its_detail(rig):
    sent, kept = (calling(reasoning_details=[detail("Hm.", format=each, signature="s")]) for each in ("f", None))
    assert replayed(rig, rig.client(), completion(sent), kept) == sent


def test_a_lost_signature_comes_back_to_its_detail(rig):
    reply = streamed_call({"reasoning_details": [detail("Hm."), detail(signature="s")]})
    message = replayed(
        rig, rig.client(wire.OPENROUTER), reply, calling(reasoning_details=[detail("Hm.")]), model="anthropic/claude"
    )
    assert message["reasoning_details"] == [detail("Hm.", signature="s")]


@pytest.mark.parametrize(
    ("url", "model", "empty", "restored"),
    [
        (wire.DEEPSEEK, "m", {"reasoning_content": ""}, True),
        (wire.OPENROUTER, "deepseek/v4", {"reasoning_details": []}, True),
        (wire.OPENROUTER, "openai/gpt", {"reasoning_details": [], "reasoning": ""}, False),
    ],
)
def test_empty_reasoning_comes_back_where_it_is_needed(rig, url, model, empty, restored):
    assert replayed(rig, rig.client(url), streamed_call(empty), calling(), model=model) == calling(
        **(empty if restored else {})
    )


@pytest.mark.parametrize(
    ("url", "extra", "restored"),
    [
        (wire.DEEPSEEK, {}, False),
        (wire.DEEPSEEK, {"tools": wire.TOOLS}, True),
        ("https://api.z.ai/api/paas/v4", {}, False),
        ("https://api.z.ai/api/paas/v4", {"thinking": {"clear_thinking": False}}, True),
        ("https://api.z.ai/api/coding/paas/v4", {}, True),
        ("https://dashscope.aliyuncs.com/compatible-mode/v1", {"preserve_thinking": True}, True),
        ("https://api.fireworks.ai/inference/v1", {"reasoning_history": "preserved"}, True),
    ],
)
def test_text_turns_get_it_back_where_the_host_asks(rig, url, extra, restored):
    reply = stream({"reasoning_content": "Hm."}, "At ", "six.\n")
    message = replayed(rig, rig.client(url), reply, assistant([text_part("At six.")]), extra_body=extra)
    assert message.get("reasoning_content") == ("Hm." if restored else None)


def test_mistral_takes_blocks_for_a_model_that_has_sent_them(rig):
    reply, stranger = completion(assistant([thinking("Hm."), text_part("Soon.")])), assistant("Other.", reasoning="So.")
    assert replayed(rig, rig.client(wire.MISTRAL), reply, stranger)["content"] == [thinking("So."), text_part("Other.")]


@pytest.mark.parametrize(
    ("before", "message"),
    [
        ([user([text_part("When is high tide?", cache_control={"type": "ephemeral"})])], calling()),
        ([user()], calling(call(arguments='{ "port" : "Br\\u0065st" }'), content="Let me look.")),
        ([user(), assistant(reasoning=""), assistant("Let me look.")], calling()),
    ],
)
def test_a_reusable_id_matches_by_meaning(rig, before, message):
    assert replayed(rig, rig.client(), THOUGHTFUL, message, before=before)["reasoning_content"] == "Hm."


@pytest.mark.parametrize(
    ("before", "message"),
    [
        ([user("When is low tide?")], calling()),
        ([{**user(), "name": "somebody"}], calling()),
        ([user([text_part("When is high tide?"), {"type": "image_url", "image_url": {"url": "u"}}])], calling()),
        ([user("When is "), user("high tide?")], calling()),
        ([user()], calling(call(arguments='{"port":"Cork"}'))),
        ([user()], calling(call(), call("call_1"))),
    ],
)
def test_a_reusable_id_misses_in_any_other_conversation(rig, before, message):
    assert replayed(rig, rig.client(), THOUGHTFUL, message, before=before) == message


@pytest.mark.parametrize(
    ("call_id", "identifies"),
    [
        (RANDOM_ID, True),
        ("BgmJlIfqJnTEdHBD", True),
        ("fc_0b6ab1d4-3748-4def-9886-fa1c5e0e7b2d", True),
        ("function-call-21392045118397310", True),
        ("functions.search_the_whole_knowledge_base:0", False),
        ("getCurrentWeatherForecast12", False),
        ("call_00000000000000000000000012345", False),
        ("call_20261225110924_01", False),
        ("toolu_sanitized_by_gateway_1", False),
        ("gSIMJiOkT", False),
    ],
)
def test_only_a_random_id_identifies_its_turn_alone(rig, call_id, identifies):
    reply = completion(calling(call(call_id), reasoning="Hm."))
    assert (
        "reasoning" in replayed(rig, rig.client(), reply, calling(call(call_id)), before=[user("Trimmed.")])
    ) == identifies


@pytest.mark.parametrize(
    "difference",
    [
        {"api_key": "other"},
        {"default_headers": {"X-Api-Key": "other"}},
        {"default_query": {"key": "other"}},
        {"project": "other"},
    ],
)
def test_a_reusable_id_misses_under_another_credential(rig, difference):
    assert (
        replayed(rig, rig.client(), THOUGHTFUL, calling(), client_again=rig.wrap(rig.bare(**difference))) == calling()
    )


def test_a_credential_in_the_requests_own_headers_counts(rig):
    client = rig.client()
    rig.ask(client, [user()], THOUGHTFUL, extra_headers={"Authorization": "Bearer a", "Idempotency-Key": "1"})
    for token, restored in (("b", False), ("a", True)):
        rig.ask(client, [user(), calling(), result()], completion(), extra_headers={"Authorization": f"Bearer {token}"})
        assert ("reasoning_content" in rig.sent[0][1]) == restored


def test_nothing_matches_across_models(rig):
    rig.ask(rig.client(), [user()], completion(calling(call(RANDOM_ID), reasoning="Hm.")), model="one")
    rig.ask(rig.client(), history := [user(), calling(call(RANDOM_ID)), result(RANDOM_ID)], completion(), model="two")
    assert rig.sent == [history]


def test_of_identical_conversations_the_latest_wins(rig):
    rig.ask(rig.client(), [user()], completion(calling(reasoning_content="Earlier.")))
    assert replayed(rig, rig.client(), THOUGHTFUL, calling())["reasoning_content"] == "Hm."


def test_each_choice_is_remembered(rig):
    choices = [
        {"index": n, "message": calling(call(f"call_{n}"), reasoning=f"Way {n}."), "finish_reason": "tool_calls"}
        for n in range(2)
    ]
    assert (
        replayed(rig, rig.client(), completion(choices=choices), calling(call("call_1")), n=2)["reasoning"] == "Way 1."
    )


@pytest.mark.parametrize(
    ("reply", "remembered"),
    [
        (streamed_call({"reasoning": "Hm."}, finish=None), False),
        (streamed_call({"reasoning": "Hm."}, finish="error"), False),
        ([*streamed_call({"reasoning": "Hm."}, finish=None), wire.chunk(choices=[], usage=wire.USAGE)], True),
    ],
)
def test_a_stream_that_did_not_finish_is_not_remembered(rig, reply, remembered):
    assert ("reasoning" in replayed(rig, rig.client(), reply, calling())) == remembered


def test_a_caller_may_stop_at_the_finish_reason_and_edit_its_history_meanwhile(rig):
    client, history = rig.client(), [user()]
    rig.reply(streamed_call({"reasoning": "Hm."}))
    chunks = client.chat.completions.create(model="m", messages=history, stream=True)
    history += [calling(), result()]
    while not next(chunks).choices[0].finish_reason:
        pass
    rig.ask(client, history, completion())
    assert rig.sent[0][1]["reasoning"] == "Hm."


def test_a_signature_after_the_finish_reason_is_not_missed(rig):
    reply = [
        *streamed_call({"reasoning_details": [detail("Hm.")]}),
        wire.chunk({"reasoning_details": [detail(signature="s")]}),
    ]
    assert replayed(rig, rig.client(), reply, calling())["reasoning_details"] == [detail("Hm.", signature="s")]


def test_editing_a_reply_does_not_edit_the_memory(rig):
    client = rig.client()
    rig.reply(completion(calling(reasoning_details=[detail("Hm.")])))
    client.chat.completions.create(model="m", messages=[user()]).choices[0].message.reasoning_details[0]["text"] = (
        "Edited."
    )
    rig.ask(client, [user(), calling(), result()], completion())
    assert rig.sent[0][1]["reasoning_details"] == [detail("Hm.")]


def test_a_turn_too_big_to_keep_does_not_harm_the_call(rig):
    client, reply = rig.client(memory=LocalMemory(max_bytes=8000)), streamed_call(*[{"reasoning": "x" * 100}] * 50)
    assert len(wire.added_up(rig.ask(client, None, reply))["reasoning"]) == 5000
    assert (replayed(rig, client, reply, calling()), rig.anomalies) == (calling(), {})


def test_the_default_memory_is_shared_by_the_process_and_none_keeps_nothing(rig):
    assert "reasoning_content" in replayed(
        rig, wrap(rig.bare()), THOUGHTFUL, calling(), client_again=wrap(rig.bare()), model="shared"
    )
    assert replayed(rig, rig.client(memory=None), THOUGHTFUL, calling()) == calling()
