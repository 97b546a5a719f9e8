"""Faulty streams, as the real client's accumulator reads them."""

import pytest
from anthropic import APIStatusError

from tests.proxy.peers import CUT, Gate, ask, streamed, whole
from tests.support.rig import eventually

from .agent import create
from .host import call, delta, events_of, framed, message_of, start, stop, stream_of, text, thinking, user

FIRST, *_, END, LAST = events_of(message_of())
TEXT, THINKING, CALL = text(""), thinking("", ""), call(input={})
WHOLE = message_of(thinking(), {"type": "redacted_thinking", "data": "c2VjcmV0"}, text("Looking."), call())
BODY = b'{"model": "m", "stream": true, "messages": [{"role": "user", "content": "Tide?"}]}'


def raw(client):
    return ask(str(client.base_url), BODY, target="/v1/messages")


@pytest.mark.parametrize(
    ("events", "content", "repairs"),
    [
        pytest.param(
            [start(0, TEXT), delta(0, text="So."), start(0, THINKING), delta(0, thinking="Hm."), stop(0)],
            [text("So."), thinking(signature="")],
            {"added_missing_event", "renumbered_block"},
            id="an open index is reused",
        ),
        pytest.param(
            [start(1, TEXT), delta(1, text="So."), stop(1), start(1, CALL), delta(1, partial_json="{}"), stop(1)],
            [text("So."), CALL],
            {"renumbered_block"},
            id="indexes start at one",
        ),
        pytest.param(
            [start(0, THINKING), delta(0, thinking="Hm."), delta(0, text="So."), delta(0, signature="cw=="), stop(0)],
            [thinking(signature="cw=="), text("So.")],
            {"added_missing_event", "renumbered_block"},
            id="text in a thinking block, before its signature",
        ),
        pytest.param(
            [
                start(0, CALL),
                delta(0, partial_json='{"port"'),
                delta(0, text="So."),
                delta(0, partial_json=':"Brest"}'),
            ],
            [call(), text("So.")],
            {"added_missing_event", "renumbered_block"},
            id="text in the middle of a call",
        ),
        pytest.param(
            [start(0, TEXT), delta(0, text="So"), delta(0, thinking=""), delta(0, text="."), stop(0), stop(0)],
            [text("So.")],
            {"normalized_envelope"},
            id="an empty delta of another type, and a second stop",
        ),
        pytest.param([delta(0, text="So.")], [text("So.")], {"added_missing_event"}, id="no start or stop"),
        pytest.param(
            [start(0, thinking("H", "cw==")), delta(0, thinking="m."), stop(0)],
            [thinking(signature="cw==")],
            {"added_missing_event"},
            id="thinking in the start",
        ),
        pytest.param(
            [start(0, {"type": "text"}), delta(0, text="So."), stop(0)],
            [text("So.")],
            {"normalized_envelope"},
            id="a start with no text",
        ),
    ],
)
def test_faulty_blocks_add_up(upstream, connect, rig, events, content, repairs):
    upstream.replies = [stream_of(FIRST, *events, END, LAST)]
    assert create(connect(upstream), [user()], stream=True)["content"] == content
    assert set(eventually(lambda: rig.repairs)) == repairs


def test_a_stream_with_no_first_event_gets_one(upstream, connect):
    upstream.replies = [stream_of(*events_of(WHOLE)[1:])]
    assert create(connect(upstream), [user()], stream=True)["content"] == WHOLE["content"]


def test_invented_usage_reaches_the_client_and_not_the_span(upstream, connect, rig):
    first = {**FIRST, "message": {**FIRST["message"], "usage": {"input_tokens": 12}}}
    upstream.replies = [stream_of(first, *events_of(WHOLE)[1:-2], {**END, "usage": None}, LAST)]
    assert create(connect(upstream), [user()], stream=True)["usage"] == {"input_tokens": 12, "output_tokens": 0}
    (span,) = eventually(lambda: rig.spans)
    assert {name: count for name, count in span.attributes.items() if ".usage." in name} == {
        "gen_ai.usage.input_tokens": 12
    }
    assert eventually(lambda: rig.repairs) == {"padded_usage": 1}


def test_a_sound_stream_keeps_its_bytes(upstream, connect, rig):
    """Blocks may overlap, a message may open with content, and a block of an unknown type may get any delta."""
    first = {**FIRST, "message": {**FIRST["message"], "content": [call()]}}
    events = [first, {"type": "ping"}, start(1, TEXT), start(2, {"type": "chart"}), delta(1, text="So.")]
    events += [delta(2, text="▁▅"), delta(1, citation={}), stop(1), stop(2), {"type": "forecast"}, END, LAST]
    pieces = [framed(event).replace(b"}\n", b"}  \n") for event in events]
    upstream.replies = [streamed(*pieces)]
    assert raw(connect(upstream)).body == b"".join(pieces)
    eventually(lambda: rig.outcomes)
    assert not rig.repairs + rig.anomalies


@pytest.mark.parametrize("options", [{"mode": "observe"}, {"disable": ["renumbered_block"]}])
def test_a_faulty_stream_can_be_left_alone(upstream, connect, options):
    upstream.replies = [stream_of(FIRST, start(0, TEXT), start(0, THINKING), delta(0, text="So."), END, LAST)]
    assert raw(connect(upstream, **options)).body == b"".join(upstream.replies[0].pieces)


def test_events_go_out_as_they_arrive(upstream, connect):
    gate = Gate()
    upstream.replies = [stream_of(FIRST, start(0, TEXT), delta(0, thinking="Hm."), gate, stop(0), END, LAST)]
    with connect(upstream).messages.stream(model="m", max_tokens=9, messages=[user()]) as events:
        assert next(event for event in events if event.type == "thinking").thinking == "Hm."
        gate.open()


@pytest.mark.parametrize("ending", [[], [CUT]], ids=["ended", "cut"])
def test_a_stream_that_stops_short_gets_no_ending(upstream, connect, rig, ending):
    events = [FIRST, start(0, TEXT), delta(0, text="At 06")]
    upstream.replies = [stream_of(*events, *ending)]
    response = raw(connect(upstream))
    assert (response.body, response.was_cut) == (b"".join(map(framed, events)), bool(ending))
    assert eventually(lambda: rig.outcomes).keys() != {"clean"}
    assert "error.type" in rig.spans[0].attributes if ending else rig.anomalies == {"missing_finish_reason": 1}


def test_an_error_event_reaches_the_client(upstream, connect, rig):
    upstream.replies = [stream_of(FIRST, {"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}})]
    with pytest.raises(APIStatusError, match="Busy"):
        create(connect(upstream), [user()], stream=True)
    assert "error.type" in eventually(lambda: rig.spans)[0].attributes


def test_a_reply_in_the_other_form_is_converted(upstream, connect, stream):
    upstream.replies = [whole(WHOLE) if stream else stream_of(*events_of(WHOLE))]
    reply = create(connect(upstream), [user()], stream=stream)
    assert {field: reply[field] for field in WHOLE} == WHOLE


@pytest.mark.parametrize(
    ("message", "anomaly"),
    [
        (message_of(thinking(), stop_reason="max_tokens"), "reasoning_exhausted_budget"),
        (message_of(thinking(), text(" ")), "empty_answer"),
        (message_of(text("So."), stop_reason="tool_use"), "empty_answer"),
        (message_of(text("Hm.</think>So.")), "leaked_markup"),
        (message_of(call(name="")), "malformed_tool_call"),
    ],
)
def test_a_reply_that_is_no_answer_is_counted(upstream, connect, rig, stream, message, anomaly):
    upstream.replies = [stream_of(*events_of(message)) if stream else whole(message)]
    create(connect(upstream), [user()], stream=stream)
    assert eventually(lambda: rig.anomalies) == {anomaly: 1}
