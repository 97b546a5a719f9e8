"""The Responses API goes through the same adapter."""

import json

import openai
import pytest

from otel_reasoning.sse import EventReader
from tests.support import wire
from tests.support.proxy import proxying
from tests.support.rig import eventually

from .peers import ask, streamed, whole

TARGET = "/v1/responses"
REASONING = {"type": "reasoning", "id": "rs_0a41c7e9b2d85f36", "summary": [], "encrypted_content": "sealed"}
CALL = {"type": "function_call", "id": "fc_0a41c7e9b2d85f36", "call_id": wire.RANDOM_ID, "name": "f", "arguments": "{}"}
RESULT = {"type": "function_call_output", "call_id": wire.RANDOM_ID, "output": "06:10"}
PART = {"type": "output_text", "text": "Yes", "annotations": []}
MESSAGE = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [PART]}


def request(*items, **fields):
    return json.dumps({"model": "m", "input": [wire.user(), *items], **fields}).encode()


def response(*output, status="completed"):
    return {"id": "resp_1", "object": "response", "model": "m", "status": status, "output": list(output)}


def event(name, **fields):
    return f"event: response.{name}\ndata: {json.dumps({'type': f'response.{name}', **fields})}\n\n".encode()


def test_reasoning_that_the_caller_dropped_is_restored(upstream, rig):
    upstream.replies = [whole(response(REASONING, CALL)), whole(response(MESSAGE))]
    with proxying(upstream.url, rig, provider="openai") as url:
        ask(url, request(), target=TARGET)
        assert json.loads(ask(url, request(CALL, RESULT), target=TARGET).body) == response(MESSAGE)
    assert upstream.requests[1].json["input"] == [wire.user(), REASONING, CALL, RESULT]
    assert [span.attributes["otel_reasoning.outcome"] for span in rig.spans] == ["clean", "repaired"]


def test_events_that_a_repair_adds_or_changes_are_named(url, upstream, rig):
    created = event("created", response=response(status="in_progress"))
    delta = event("output_text.delta", item_id="msg_1", output_index=0, content_index=0, delta="Yes")
    done = event("output_item.done", output_index=0, item=MESSAGE)
    upstream.replies = [streamed(created, delta, done, event("completed", response=response()))]
    events = EventReader().feed(ask(url, request(stream=True), target=TARGET).body)
    assert [each.name for each in events] == [json.loads(each.data)["type"] for each in events]
    assert [each.name for each in events[1:3]] == ["response.output_item.added", "response.content_part.added"]
    assert (events[0].raw, json.loads(events[-1].data)["response"]["output"]) == (created, [MESSAGE])
    assert {"added_missing_event", "filled_final_output"} <= set(eventually(lambda: rig.repairs))


def cut_off(whole_event, before):
    return whole_event[: whole_event.index(before)] + b"\n\n"


STARTED = {**response(status="in_progress"), "tools": [{"name": "f"}], "instructions": 'Say "}", then wait.'}
CREATED, IN_PROGRESS = event("created", response=STARTED), event("in_progress", response=STARTED)
OPENINGS = {
    "a ping": b"event: ping\n\ndata: keep-alive\n\n" + CREATED,
    "created, in a text": cut_off(CREATED, b" then") + IN_PROGRESS,
    "created, behind a brace": cut_off(CREATED, b'], "instructions'),
    "created, with no name": cut_off(CREATED, b" then").partition(b"\n")[2],
    "created, with no blank line": cut_off(CREATED, b" then")[:-1] + IN_PROGRESS,
    "in progress, behind a brace": CREATED + cut_off(IN_PROGRESS, b'], "instructions'),
    "in progress, in its id": CREATED + cut_off(IN_PROGRESS, b'_1"'),
    "in progress, in its type": CREATED + cut_off(IN_PROGRESS, b'progress", "response'),
}


@pytest.mark.skipif(not hasattr(openai.OpenAI, "responses"), reason="this release has no Responses API")
@pytest.mark.parametrize("door", ["proxy", "wrapper"])
@pytest.mark.parametrize("name", OPENINGS)
def test_a_broken_opening_does_not_break_the_helper(url, upstream, rig, name, door):
    delta = event("output_text.delta", item_id="msg_1", output_index=0, content_index=0, delta="Yes")
    done = event("output_item.done", output_index=0, item=MESSAGE)
    upstream.replies = [streamed(OPENINGS[name], delta, done, event("completed", response=response(MESSAGE)))]
    client = openai.OpenAI(base_url=url if door == "proxy" else upstream.url, api_key="k")
    with client, (client if door == "proxy" else rig.wrap(client)).responses.stream(model="m", input="Hi") as stream:
        assert stream.get_final_response().output_text == "Yes"
    assert eventually(lambda: rig.repairs)["normalized_framing"] == 1


def test_a_ping_that_holds_an_object_keeps_its_bytes(url, upstream):
    upstream.replies = [streamed(body := CREATED + b'event: ping\ndata: {"type":  "ping"}\n\n')]
    assert ask(url, request(stream=True), target=TARGET).body == body


def test_an_event_with_output_that_is_cut_off_is_not_hidden(url, upstream):
    cut = cut_off(event("output_text.delta", item_id="msg_1", delta="Yes"), b"Yes")
    upstream.replies = [streamed(CREATED, cut)]
    assert ask(url, request(stream=True), target=TARGET).body == CREATED + cut


def test_a_whole_response_for_a_streamed_request_becomes_named_events(url, upstream):
    upstream.replies = [whole(response(MESSAGE))]
    received = ask(url, request(stream=True), target=TARGET)
    events = EventReader().feed(received.body)
    assert (events[0].name, events[-1].name) == ("response.created", "response.completed")
    assert received.headers["content-type"] == "text/event-stream"
