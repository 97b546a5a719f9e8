"""Generated traffic for the property tests."""

import copy
import json

from hypothesis import strategies as st

from otel_reasoning.reasoning.channels import ANSWER_HEADERS, THOUGHT_HEADERS
from otel_reasoning.reasoning.tags import CLOSING
from otel_reasoning.rules.providers import PROVIDERS

from . import wire

FIELD_NAMES = (
    *("role", "content", "reasoning", "reasoning_content", "reasoning_details", "tool_calls", "function", "name"),
    *("arguments", "id", "type", "index", "text", "thinking", "summary", "signature", "data", "extra_content"),
    *("delta", "message", "choices", "finish_reason", "usage", "logprobs", "annotations", "thinking_blocks", "other"),
)
WORDS = ("", " ", "a", "<think>", "</think>", "assistant", "tool", "user", "text", "thinking", "reasoning.text", "stop")

json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([10**30, 0.5, 1.0, "\ud83d", "é", *WORDS]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELD_NAMES), inner, max_size=4),
    max_leaves=8,
)
providers = st.sampled_from([None, *PROVIDERS])
plain_text = st.text("abc é\n", max_size=10)
tricky_text = st.lists(
    st.sampled_from(["a", "bc", " ", "\n", "<", "</", "<th", "[", "◁", "`", *CLOSING, *CLOSING.values()]), max_size=7
).map("".join)


@st.composite
def tagged_text(draw):
    opening = draw(st.sampled_from(sorted(CLOSING)))
    space = st.text(" \n", max_size=2)
    return draw(space) + opening + draw(tricky_text) + CLOSING[opening] + draw(space) + draw(tricky_text)


channel_text = st.lists(
    st.sampled_from(
        [*THOUGHT_HEADERS, *THOUGHT_HEADERS.values(), *ANSWER_HEADERS[::5], "<|return|>", "</think>", "<|", "a", "\n"]
    ),
    max_size=6,
).map("".join)
DECLARED_MARKUP = ('<tool_call>{"name": "tide", "arguments": {}}</tool_call>', "<function=tide>\n</function>")
markup_text = st.lists(
    st.sampled_from(DECLARED_MARKUP)
    | st.sampled_from([markup.replace("tide", "wipe") for markup in DECLARED_MARKUP])
    | st.sampled_from(["a", " ", "    ", "\n", "`", "```", "~~~", "<", "<tool_call>", "to", "]<"]),
    max_size=5,
).map("".join)


@st.composite
def cut(draw, text):
    """The text in pieces, some of them empty."""
    points = sorted(draw(st.lists(st.integers(0, len(text)), max_size=8)))
    return [text[start:end] for start, end in zip([0, *points], [*points, len(text)], strict=True)]


@st.composite
def mutated(draw, value):
    """A copy with any JSON put into a few of its fields, old or new."""
    value = copy.deepcopy(value)
    for _ in range(draw(st.integers(1, 3))):
        holders, pending = [], [value]
        while pending:
            if isinstance(holder := pending.pop(), dict | list) and holder:
                holders.append(holder)
                pending += holder.values() if isinstance(holder, dict) else holder
        holder = draw(st.sampled_from(holders))
        keys = st.sampled_from(list(holder)) | st.sampled_from(FIELD_NAMES) if isinstance(holder, dict) else None
        holder[draw(st.integers(0, len(holder) - 1) if keys is None else keys)] = draw(json_values)
    return value


arguments = st.dictionaries(st.sampled_from("ab"), st.text('x"\\{}', max_size=4) | st.integers(0, 9), max_size=2).map(
    json.dumps
)
garbled_arguments = st.lists(arguments | st.sampled_from(["{}", " ", "{", '"', "[]"]), max_size=4).map("".join)
_ids = st.sampled_from(["call_0", "call_1", "abcDEF123", wire.RANDOM_ID, "x" * 70])
_thoughts = st.sampled_from([None, "", " ", "One.", "Two."])
_details = st.lists(
    st.builds(wire.detail, st.sampled_from([None, "", "One.", "Two."]), st.integers(0, 1))
    | st.builds(
        wire.detail, st.sampled_from([None, "One."]), st.integers(0, 1), signature=st.sampled_from(["s1", "s2"])
    )
    | st.builds(wire.encrypted, st.sampled_from(["e1", "e2"])),
    max_size=3,
)
_parts = (
    st.builds(wire.text_part, st.sampled_from(["", "Soon."]))
    | st.builds(wire.text_part, st.sampled_from(["", "Soon."]), reasoning=_thoughts)
    | st.builds(wire.thinking, st.sampled_from(["", "One."]))
)
_assistants = st.fixed_dictionaries(
    {"role": st.just("assistant")},
    optional={
        "content": st.sampled_from([None, None, "", " ", "Soon.", "<think>One.</think>Soon."])
        | st.lists(_parts, max_size=2),
        "reasoning": _thoughts,
        "reasoning_content": _thoughts,
        "reasoning_details": _details,
        "tool_calls": st.lists(st.builds(wire.call, _ids), max_size=2),
    },
)
histories = st.lists(_assistants | _assistants | st.just(wire.user()) | st.builds(wire.result, _ids), max_size=7)
requests = st.fixed_dictionaries(
    {"model": st.sampled_from(["m", "magistral", "codestral", "anthropic/claude", "moonshotai/kimi", "zai-glm"])},
    optional={"tools": st.just(wire.TOOLS), "thinking": st.just({"keep": "all"})},
)

BUSY_MESSAGE = wire.calling(
    wire.call(extra_content={"google": {"thought_signature": "s"}}),
    content=[wire.thinking("Hm.", signature="s"), wire.text_part("<think>So.</think>Soon.")],
    reasoning="Hm.",
    reasoning_details=[wire.detail("Hm.", signature="s"), wire.encrypted("e")],
)
BUSY_STREAM = wire.stream(
    {"content": "<thi", "reasoning_details": [wire.detail("H", format="f")], "annotations": [{"url": "u"}]},
    {"content": [wire.text_part("nk>Hm.</think>So"), wire.thinking("x")], "reasoning_content": "Hm."},
    {"tool_calls": [wire.call(index=0, arguments='{"a"')], "annotations": [{"url": "v"}]},
    {"tool_calls": [{"index": 0, "function": {"arguments": ":1}"}}], "thinking_blocks": [wire.thinking("t")]},
    usage=wire.USAGE,
)
