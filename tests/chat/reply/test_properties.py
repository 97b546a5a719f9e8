import json
import re

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from otel_reasoning.chat.reply import Expectations, ReplyRepair
from otel_reasoning.findings import Findings
from otel_reasoning.kinds import switched_off
from otel_reasoning.reasoning.tags import CLOSING
from otel_reasoning.rules.names import Rules
from tests.support import strategies, wire
from tests.support.rig import Rig, read
from tests.support.strategies import cut, plain_text, tagged_text, tricky_text
from tests.support.wire import added_up

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
any_text = tricky_text | tagged_text()


@st.composite
def replies(draw, texts=any_text, openai_shaped=False):
    """The same reply, unstreamed and cut into chunks."""
    text = draw(texts)
    # `{}` waits a chunk on other hosts than OpenAI's, in case real arguments follow.
    arguments = strategies.arguments.filter(lambda each: texts is any_text or each != "{}")
    calls = [wire.call(f"call_{n}", each) for n, each in enumerate(draw(st.lists(arguments, max_size=2)))]
    finish = "tool_calls" if calls and openai_shaped else draw(st.sampled_from(["stop", "length"]))
    message, deltas = wire.assistant(text), [{"content": piece} for piece in draw(cut(text))]
    if not openai_shaped:
        message, deltas = draw(with_reasoning(message, deltas))
    index = (
        (lambda n: n)
        if openai_shaped
        else draw(st.sampled_from([lambda n: n, lambda n: n + 1, lambda n: 0, lambda n: None]))
    )
    for number, call in enumerate(calls):
        first, *rest = draw(cut(call["function"]["arguments"]))
        deltas.append({"tool_calls": [wire.call(call["id"], first, index=index(number))]})
        deltas += [{"tool_calls": [{"index": index(number), "function": {"arguments": piece}}]} for piece in rest]
    message.update({"tool_calls": calls} if calls else {})
    return wire.completion(message, finish, usage=wire.USAGE), wire.stream(*deltas, finish=finish, usage=wire.USAGE)


@st.composite
def with_reasoning(draw, message, deltas):
    thought, form = (
        draw(st.text("xyz \n", max_size=8)),
        draw(st.sampled_from(["none", "field", "both", "blocks", "details"])),
    )
    if form == "none":
        return message, deltas
    shapes = {
        "field": lambda text: {"reasoning": text},
        "both": lambda text: {"reasoning": text, "reasoning_content": text},
        "blocks": lambda text: {"content": [wire.thinking(text)]},
        "details": lambda text: {"reasoning_details": [wire.detail(text, format="f")]},
    }
    whole, deltas = {**message, **shapes[form](thought)}, [*map(shapes[form], draw(cut(thought))), *deltas]
    if form == "blocks":
        whole["content"] = [wire.thinking(thought, signature="SEAL"), wire.text_part(message["content"])]
        deltas.append({"content": [wire.thinking("", signature="SEAL")]})
    if form == "details":
        whole["reasoning_details"][0]["signature"] = "SEAL"
        deltas.append({"reasoning_details": [wire.detail(signature="SEAL", format="f")]})
    return whole, deltas


def repaired(reply, url=wire.GATEWAY, **options):
    rig = Rig()
    objects = rig.ask(rig.client(url), None, reply, **options)
    assert not rig.anomalies["internal_error"]
    return objects


@given(replies())
def test_any_cut_gives_what_the_unstreamed_reply_gives(pair):
    whole, chunks = pair
    wanted = repaired(whole)
    seen = added_up(wanted)
    unclosed_block_stays = (
        seen["finish_reason"] == "stop"
        and not seen["tool_calls"]
        and seen["content"].lstrip().startswith(tuple(CLOSING))
    )
    assume(not unclosed_block_stays)
    assert added_up(repaired(chunks, helper=True)) == seen


@given(st.data(), tagged_text() | strategies.channel_text)
def test_any_cut_of_tags_or_channels_gives_the_same_reasoning_to_the_byte(data, text):
    whole, chunks = wire.completion(wire.assistant(text), "length"), wire.stream(*data.draw(cut(text)), finish="length")
    assert added_up(repaired(chunks)) == added_up(repaired(whole))


@given(st.data(), strategies.garbled_arguments, st.sampled_from(["stop", "tool_calls", "length"]))
def test_any_cut_of_arguments_gives_the_same_call(data, text, finish):
    pieces = [
        wire.call(arguments="", index=0),
        *({"index": 0, "function": {"arguments": each}} for each in data.draw(cut(text))),
    ]
    chunks = wire.stream(*({"tool_calls": [piece]} for piece in pieces), finish=finish)
    whole = wire.completion(wire.calling(wire.call(arguments=text)), finish)
    assert added_up(repaired(chunks)) == added_up(repaired(whole))


@given(st.data(), strategies.markup_text, st.sampled_from(["content", "reasoning"]))
def test_any_cut_of_markup_calls_only_declared_tools_and_keeps_all_other_text(data, text, field):
    def outcome(reply):
        rig = Rig()
        seen = added_up(rig.ask(rig.client(enable=["extracted_tool_call"]), None, reply, tools=wire.TOOLS))
        assert not rig.anomalies["internal_error"]
        return seen[field], [each["name"] for each in seen["tool_calls"]], seen["finish_reason"]

    kept, called, finish = outcome(wire.completion(wire.assistant(**{field: text})))
    assert outcome(wire.stream(*({field: piece} for piece in data.draw(cut(text))))) == (kept, called, finish)
    assert text.startswith(kept)
    taken = text[len(kept) :]
    assert called == ["tide"] * sum(map(taken.count, strategies.DECLARED_MARKUP))
    assert not re.sub("|".join(map(re.escape, strategies.DECLARED_MARKUP)), "", taken).strip()
    assert bool(taken) == bool(called)


@given(
    st.data(),
    st.text("xyz ", min_size=1, max_size=12).filter(str.strip),
    st.sampled_from(["reasoning", "reasoning_content"]),
)
def test_mirrored_reasoning_comes_once_however_the_copies_interleave(data, thought, field):
    copies = [
        [{field: piece} for piece in data.draw(cut(thought))],
        list(data.draw(cut(f"<think>\n{thought}\n</think>Soon."))),
    ]
    order = data.draw(st.permutations([side for side, pieces in enumerate(copies) for _ in pieces]))
    seen = added_up(repaired(wire.stream(*(copies[side].pop(0) for side in order))))
    assert (seen["reasoning"].strip(), seen["content"]) == (thought.strip(), "Soon.")


@given(st.data(), st.text("xyz ", max_size=12))
def test_so_does_reasoning_under_both_names(data, thought):
    copies = [[{field: piece} for piece in data.draw(cut(thought))] for field in ("reasoning", "reasoning_content")]
    order = data.draw(st.permutations([side for side, pieces in enumerate(copies) for _ in pieces]))
    assert added_up(repaired(wire.stream(*(copies[side].pop(0) for side in order))))["reasoning"] == thought


@given(replies(), st.booleans())
def test_no_text_usage_or_signature_is_lost(pair, streamed):
    message, objects = pair[0]["choices"][0]["message"], repaired(pair[streamed])
    text = message["content"] if isinstance(message["content"], str) else message["content"][1]["text"]
    seen = added_up(objects)
    assert text.endswith(seen["content"])
    assert (seen["reasoning"] + seen["content"]).count("b") == text.count("b")
    assert objects[-1]["usage"] == wire.USAGE
    assert json.dumps(objects).count("SEAL") == json.dumps(message).count("SEAL")


@given(replies(), st.booleans())
def test_repairing_twice_equals_repairing_once(pair, streamed):
    once = repaired(pair[streamed])
    first, second = added_up(once), added_up(repaired(once if streamed else once[0]))
    # A stream whose tags left no answer has its text as reasoning and as content, and the content is read again.
    if streamed and first["content"].lstrip().startswith(tuple(CLOSING)):
        second["reasoning"] = second["reasoning"][: len(first["reasoning"])]
    assert second == first


@given(replies(openai_shaped=True), replies(plain_text.map("A{}".format), openai_shaped=True), st.booleans())
def test_openai_shaped_traffic_is_unchanged(anything, untagged, streamed):
    for url, pair in ((wire.OPENAI, anything), (wire.GATEWAY, untagged)):
        assert repaired(pair[streamed], url) == (pair[1] if streamed else [pair[0]])


@given(
    strategies.mutated(strategies.BUSY_STREAM)
    | strategies.mutated(wire.completion(strategies.BUSY_MESSAGE, usage=wire.USAGE)),
    st.booleans(),
)
def test_any_json_in_any_field_raises_nothing_that_the_bare_client_would_not(reply, captures):
    def error_from(client):
        rig.reply(reply)
        try:
            read(client, model="m", messages=[wire.user()], stream=isinstance(reply, list))
        except Exception as error:
            return type(error)
        return None

    rig = Rig()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY" if captures else "")
        assert error_from(rig.client(enable=["extracted_unopened_think"] * captures)) in (None, error_from(rig.bare()))
    assert (len(rig.spans), rig.anomalies["internal_error"]) == (1, 0)


GATEWAY_STREAM = wire.stream(
    *(wire.assistant("", reasoning=text, reasoning_details=[wire.detail(text, format="f")]) for text in "abcde"),
    *(wire.assistant(text, reasoning=None, reasoning_details=[]) for text in "xyz"),
)


@given(
    replies() | st.tuples(st.none(), strategies.mutated(strategies.BUSY_STREAM) | strategies.mutated(GATEWAY_STREAM))
)
def test_the_fast_path_changes_nothing(pair):
    def outcome():
        findings = Findings(switched_off())
        machine = ReplyRepair(Expectations({"tools": wire.TOOLS}, Rules()), findings, remember_up_to=10_000)
        return [*map(machine.feed, pair[1]), machine.finish(complete=True)], machine.take_turns(), findings.counts

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("otel_reasoning.chat.reply.tool_calls.new_id", lambda: "invented")
        fast = outcome()
        patch.setattr(ReplyRepair, "_feed_plain", lambda self, chunk: None)
        assert outcome() == fast
