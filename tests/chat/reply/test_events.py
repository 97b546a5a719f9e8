"""Events that are no part of the reply, and what the reply's machine promises to the call engine."""

import pytest
from openai.lib.streaming.chat import _completions as helper_module

from otel_reasoning.chat.reply import Expectations, ReplyRepair
from otel_reasoning.findings import Findings
from otel_reasoning.kinds import switched_off
from otel_reasoning.rules.names import Rules
from tests.support import wire
from tests.support.wire import USAGE, added_up, assistant, chunk, completion, stream

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")
# The oldest SDKs' helper reads every event, bare or wrapped.
HELPER_SKIPS_OTHER_EVENTS = hasattr(helper_module, "_is_valid_chat_completion_chunk_weak")


@pytest.fixture
def machine():
    return ReplyRepair(Expectations({}, Rules()), Findings(switched_off()))


@pytest.mark.parametrize(
    ("place", "event"),
    [
        (0, {"object": "ping", "id": "ping-1"}),
        (0, chunk(object="ping", id="ping-1")),
        (2, {"object": "billing.summary", "id": "bill-1", "choices": [], "usage": {"cost": 1}}),
        (2, completion(assistant("Soon."))),
        (1, completion(assistant("Soon."))),
        (2, chunk({"content": "Soon."}, "stop", object="chat.completion.done")),
        (1, chunk({"content": "Soon."}, "stop", object="chat.completion.done")),
    ],
)
def test_an_event_of_another_object_passes_untouched(rig, place, event):
    reply = stream("Soon.", usage=USAGE)
    reply.insert(place, event)
    assert rig.ask(rig.client(), None, reply) == rig.ask(rig.bare(), None, reply)
    assert (rig.repairs, rig.spans[0].attributes["gen_ai.response.id"]) == ({}, "c1")
    if HELPER_SKIPS_OTHER_EVENTS:
        (final,) = rig.ask(rig.client(), None, reply, helper=True)
        assert (final["id"], final["usage"], added_up([final])["content"]) == ("c1", USAGE, "Soon.")


@pytest.mark.parametrize("label", [None, "", "chat.completion"])
def test_a_stream_that_is_mislabelled_throughout_is_read_whole(rig, label):
    reply = [{**each, "object": label} for each in (*stream("ha", "ha"), chunk(choices=[], usage=USAGE))]
    (final,) = rig.ask(rig.client(), None, reply, helper=True)
    assert (added_up([final])["content"], final["usage"]) == ("haha", USAGE)


@pytest.mark.parametrize(
    "error", [{"error": {"message": "No."}, "id": "e"}, chunk({"role": "x"}, "ERROR", error="No.")]
)
def test_an_error_event_comes_untouched_behind_what_was_held(machine, error):
    machine.feed(chunk(assistant("<thi")))
    held, delivered = machine.feed(error)
    assert (added_up([held])["content"], held["id"], machine.failed) == ("<thi", "c1", True)
    assert delivered is error
    assert not machine.finish(complete=True)


def test_what_needs_no_repair_is_the_same_object(machine):
    deltas = [{"content": ""}, {"reasoning": "Hm."}, "So", {}, "on.", {"tool_calls": [wire.call(index=0)]}]
    for each in stream(*deltas, finish="tool_calls", usage=USAGE):
        assert machine.feed(each)[0] is each


def test_so_is_a_whole_reply(machine):
    reply = completion(wire.calling(reasoning="Hm."), "tool_calls")
    assert machine.repair_body(reply) is reply


@pytest.mark.parametrize("delta", [{"content": "<"}, {"reasoning": "a"}, {"tool_calls": [wire.call(index=0)]}])
def test_output_begins_after_the_role(machine, delta):
    machine.feed(chunk(assistant("", reasoning_details=[])))
    assert not machine.has_output
    machine.feed(chunk(delta))
    assert machine.has_output


@pytest.mark.parametrize("content", [{"odd": 1}, [wire.text_part("a"), {"type": "new"}]])
@pytest.mark.parametrize(
    "shape", [lambda content: completion(assistant(content)), lambda content: stream({"content": content})]
)
def test_with_unknown_content_off_it_stays_where_it_is(rig, content, shape):
    reply = shape(content)
    assert rig.ask(rig.client(disable=["unknown_content"]), None, reply) == rig.ask(rig.bare(), None, reply)
    assert (rig.repairs, rig.anomalies) == ({}, {})
