"""Chunks add up to the completion that the same reply would have been unstreamed."""

import copy

from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning.chat.accumulate import Accumulator, add_up, as_chunks
from tests.support.wire import (
    USAGE,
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
)

NAMES = st.sampled_from(["content", "tool_calls", "reasoning_details", "index", "type", "text", "thinking", "id", "x"])
ANY_JSON = st.recursive(
    st.sampled_from([None, True, 0, 1, "", "text", "thinking", "reasoning.text"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=12,
)


def message_of(*deltas):
    return add_up(stream(*deltas))["choices"][0]["message"]


def test_text_usage_and_unknown_fields_are_kept():
    chunks = stream({"reasoning": "H", "note": "a"}, {"reasoning": "m.", "note": "b", "content": None}, "Do", "ne.")
    chunks += [{**chunk(usage=USAGE, provider="p"), "choices": []}, chunk(usage=None)]
    assert add_up(chunks) == completion(assistant("Done.", reasoning="Hm.", note="ab"), usage=USAGE, provider="p")


def test_interleaved_calls_are_joined_by_index():
    signed = {"extra_content": {"google": {"thought_signature": "sig"}}}
    pieces = [
        {"index": 0, **call("a", '{"port":', **signed)},
        {"index": 1, **call("b", "{}")},
        {"index": 0, "id": "a", "type": "function", "function": {"name": None, "arguments": '"Brest"}'}, **signed},
    ]
    assert message_of(*({"tool_calls": [piece]} for piece in pieces)) == calling(call("a", **signed), call("b", "{}"))


def test_details_are_joined_though_two_share_an_index():
    fragments = [detail("H", format="f"), detail("m.", format="f"), detail(signature="s"), encrypted("e")]
    details = message_of(*({"reasoning_details": [each]} for each in fragments))["reasoning_details"]
    assert details == [detail("Hm.", format="f", signature="s"), encrypted("e")]


def test_thinking_blocks_and_the_text_after_them_make_one_list():
    message = message_of("", {"content": [thinking("H")]}, {"content": [thinking("m.")]}, "Do", "ne.", "")
    assert message["content"] == [thinking("Hm."), text_part("Done.")]


def test_each_choice_has_its_own_text_and_logprobs():
    def piece(index, token):
        logprobs = {"content": [{"token": token}], "refusal": None}
        return {"choices": [{"index": index, "delta": {"content": token}, "logprobs": logprobs}]}

    first, second = add_up([piece(1, "x"), piece(0, "a"), piece(0, "b")])["choices"]
    assert (first["message"], second["message"]) == (assistant("ab"), assistant("x"))
    assert first["logprobs"] == {"content": [{"token": "a"}, {"token": "b"}], "refusal": None}


def test_a_closing_copy_and_a_ping_add_nothing():
    assert add_up([*stream("Done."), completion(), {"object": "ping", "id": "p1"}]) == completion()


def test_events_with_no_choice_are_no_completion():
    assert add_up([{"type": "ping"}, None]) is None


def test_a_completion_can_be_read_while_it_grows():
    accumulator, texts = Accumulator(), []
    for each in stream("a", "b", finish=None):
        accumulator.add(each)
        texts.append(accumulator.completion()["choices"][0]["message"]["content"])
    assert texts == ["a", "ab"]


def test_a_completion_survives_becoming_a_chunk():
    whole = completion(calling(call("a"), call("b"), reasoning="Hm."), "tool_calls", usage=USAGE)
    (only,) = as_chunks(whole)
    assert [piece["index"] for piece in only["choices"][0]["delta"]["tool_calls"]] == [0, 1]
    assert add_up([only]) == add_up([whole]) == whole
    assert as_chunks(only) == as_chunks(completion(finish=None)) == []


@given(st.lists(st.dictionaries(NAMES, ANY_JSON, max_size=3), min_size=1, max_size=4))
def test_deltas_of_any_shape_add_up_and_are_not_changed(deltas):
    chunks = [chunk(delta) for delta in deltas]
    before = copy.deepcopy(chunks)
    assert add_up(chunks)["choices"][0]["message"].keys() >= {name for delta in deltas for name in delta}
    assert chunks == before
