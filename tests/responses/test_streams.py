"""The repairs to a stream's events, and the anomalies of a response."""

import json
import re
from pathlib import Path

import pytest

from otel_reasoning.responses.reply import streamed_items

from . import wire
from .wire import GATEWAY, ask, call, event, message, reasoning, response, stream, without

pytestmark = wire.needs_responses
WHOLE = response(reasoning(), message("High tide."), call())
EVENTS = stream(WHOLE)
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
INDEXES = ("output_index", "content_index")


def read(rig, events, way="sync", **options):
    return ask(rig, rig.client(GATEWAY, way, **options), "Hi", events)


def lacking(*names):
    """The events, but for the message's that have these names."""
    return [each for each in EVENTS if not (each["type"].endswith(names) and each.get("output_index") == 1)]


def ending_with(**fields):
    return [*EVENTS[:-1], {**EVENTS[-1], "response": {**WHOLE, **fields}}]


def outline(events):
    return [(each["type"], *map(each.get, INDEXES)) for each in events]


BROKEN = {
    "no indexes": ([without(each, *INDEXES) for each in EVENTS], {"normalized_envelope": 1}),
    "no indexes or item ids": ([without(each, *INDEXES, "item_id") for each in EVENTS], {"normalized_envelope": 1}),
    "one index for all": (
        [{**each, "output_index": 0} if "output_index" in each else each for each in EVENTS],
        {"normalized_envelope": 1},
    ),
    "a content index that runs on": (
        [{**each, "content_index": 3} if "content_index" in each else each for each in EVENTS],
        {"normalized_envelope": 1},
    ),
    "no part announced": (lacking("content_part.added"), {"added_missing_event": 1}),
    "no item announced": (lacking("output_item.added"), {"added_missing_event": 1}),
    "nothing announced": (lacking(".added"), {"added_missing_event": 1}),
    "an item announced twice": ([*EVENTS[:2], *EVENTS[1:]], {"normalized_envelope": 1}),
    "an empty final output": (ending_with(output=[]), {"filled_final_output": 1}),
    "a null final output": (ending_with(output=None), {"filled_final_output": 1}),
}


@pytest.mark.parametrize(("events", "repairs"), BROKEN.values(), ids=BROKEN)
def test_a_broken_stream_comes_out_as_openai_would_send_it(rig, way, events, repairs):
    received = read(rig, events, way)
    assert (outline(received), received[-1]["response"]["output"]) == (outline(EVENTS), WHOLE["output"])
    assert (rig.repairs, rig.anomalies) == (repairs, {})


@pytest.mark.parametrize("events", [events for events, _ in BROKEN.values()], ids=BROKEN)
def test_the_sdks_helper_reads_it(rig, events):
    wire.script(rig, events)
    with rig.client(GATEWAY).responses.stream(model="m", input="Hi") as helper:
        snapshots = [each.snapshot for each in helper if each.type.endswith(".delta")]
        assert helper.get_final_response().output_text == "High tide."
    assert snapshots == ["Hi", "High tide.", call()["arguments"]]


@pytest.mark.parametrize(("events", "repairs"), BROKEN.values(), ids=BROKEN)
def test_it_passes_as_it_came_if_the_repair_is_off(rig, events, repairs):
    assert read(rig, events, disable=list(repairs)) == ask(rig, rig.bare(GATEWAY), "Hi", events)


def test_what_clients_append_to_is_supplied(rig):
    events = [event("created", response=without(WHOLE, "output"))]
    events += [
        event("output_item.added", item=without(item, "content", "summary", "arguments")) for item in WHOLE["output"]
    ]
    events += [
        event("content_part.added", part={"type": "output_text"}),
        event("reasoning_summary_text.delta", delta="a"),
    ]
    created, thought, answer, called, part, summary = read(rig, events)
    assert (created["response"]["output"], thought["item"]["summary"], answer["item"]["content"]) == ([], [], [])
    assert (called["item"]["arguments"], part["part"]["text"], summary["summary_index"]) == ("", "", 0)


def test_an_item_that_only_ends_is_announced(rig):
    events = [each for each in EVENTS if "output_index" not in each or each["type"] == "response.output_item.done"]
    added = [each["item"] for each in read(rig, events) if each["type"] == "response.output_item.added"]
    assert added == [reasoning(), {**message(), "content": []}, call()]


def test_stray_reasoning_deltas_which_the_helper_ignores_pass_as_they_came(rig):
    stray = [event("reasoning_summary_text.delta", item_id=f"rs_{n}", output_index=0, delta="a") for n in range(2)]
    created, *rest = stream(response(message()))
    assert (read(rig, [created, *stray, *rest]), rig.outcomes) == ([created, *stray, *rest], {"clean": 1})


def test_parts_that_an_item_is_announced_with_keep_their_places(rig):
    at = {"item_id": message()["id"], "output_index": 0}
    events = [
        EVENTS[0],
        event("output_item.added", output_index=0, item=message()),
        event("output_text.delta", **at, content_index=0, delta="a"),
        event("content_part.added", **at, content_index=1, part={"type": "output_text", "text": ""}),
    ]
    assert (read(rig, events), rig.repairs) == (events, {})


def test_two_items_with_one_id_stay_apart(rig):
    events = stream(response(message("First."), message("Second.")))
    assert (read(rig, events), rig.outcomes) == (events, {"clean": 1})


def test_ids_that_change_are_counted_and_left_alone(rig):
    events = [{**each, "item_id": f"id{n}"} if "item_id" in each else each for n, each in enumerate(EVENTS)]
    assert (read(rig, events), rig.repairs, rig.anomalies) == (events, {}, {"unstable_item_id": 2})


def test_an_incomplete_response_is_filled_and_keeps_its_name(rig):
    cut = response(status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    last = read(rig, [*EVENTS[:-1], event("incomplete", response=cut)])[-1]
    assert (last["type"], last["response"]["output"]) == ("response.incomplete", WHOLE["output"])


def test_the_helper_keeps_the_text_of_a_message_that_was_cut_off(rig):
    first_delta = next(at for at, each in enumerate(EVENTS) if each["type"].endswith("text.delta"))
    last = event("incomplete", response={**WHOLE, "status": "incomplete", "output": None})
    outputs = []
    for client in (rig.bare(GATEWAY), rig.client(GATEWAY)):
        wire.script(rig, [*EVENTS[: first_delta + 1], last])
        with client.responses.stream(model="m", input="Hi") as helper:
            outputs.append(list(helper)[-1].response.output)
    assert (outputs[1], rig.repairs) == (outputs[0], {})


def test_past_the_limit_the_rest_passes_and_no_partial_output_is_filled_in(rig, monkeypatch):
    monkeypatch.setattr(streamed_items, "MAX_TRACKED", 1)
    assert read(rig, ending_with(output=[])) == ending_with(output=[])
    assert rig.anomalies["exceeded_limit"] == 1


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("whole", "anomaly"),
    [
        (response(reasoning(), message(" \n")), "empty_answer"),
        (response(), "empty_answer"),
        (response(SEARCH), "empty_answer"),
        (response(message("Searching."), SEARCH, message("", 1)), "empty_answer"),
        (response(SEARCH, message()), None),
        (response(message(), SEARCH), None),
        (response(call(arguments='{"a":1}{"b":2}')), "malformed_tool_call"),
        (
            response(reasoning(), status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            "reasoning_exhausted_budget",
        ),
        (response(status="failed", error={"code": "server_error", "message": "No."}), "error_in_success"),
        (response(message(), status="incomplete", incomplete_details={"reason": "max_output_tokens"}), None),
        (response({"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": "AAAA"}), None),
    ],
)
def test_a_response_with_no_answer_is_counted(rig, streamed, whole, anomaly):
    read(rig, stream(whole) if streamed else whole)
    assert (rig.repairs, rig.anomalies) == ({}, {anomaly: 1} if anomaly else {})


@pytest.mark.parametrize(("prompt", "anomalies"), [("Hi", {"leaked_markup": 1}), ("Answer with <tool_call>.", {})])
def test_markup_is_counted_unless_the_prompt_shows_it(rig, prompt, anomalies):
    events = stream(response(message('<tool_call>{"name": "get_tide"}</tool_call>')))
    assert (ask(rig, rig.client(GATEWAY), [wire.user(prompt)], events), rig.anomalies) == (events, anomalies)


def test_a_stream_that_is_cut_is_counted_but_not_one_that_the_caller_leaves(rig):
    wire.script(rig, EVENTS)
    with rig.client(GATEWAY).responses.create(model="m", input="Hi", stream=True) as events:
        next(events)
    assert (len(rig.spans), rig.anomalies) == (1, {})
    read(rig, EVENTS[:-1])
    assert rig.anomalies == {"missing_finish_reason": 1}


def test_a_stream_that_nobody_asked_for_is_added_up(rig):
    wire.script(rig, ending_with(output=[]))
    assert rig.client(GATEWAY).responses.create(model="m", input="Hi").output_text == "High tide."


def test_a_whole_response_is_streamed_if_a_stream_was_asked_for(rig):
    wire.script(rig, WHOLE)
    with rig.client(GATEWAY).responses.stream(model="m", input="Hi") as helper:
        assert [each.snapshot for each in helper if each.type.endswith(".delta")] == ["High tide.", call()["arguments"]]
    assert rig.repairs == {"normalized_framing": 1}


def deltas_of(events, family="output_text"):
    return "".join(each["delta"] for each in events if each["type"] == f"response.{family}.delta")


CREATED, *REST = EVENTS
IN_PROGRESS = {**CREATED, "type": "response.in_progress"}
LIMITS = {"type": "codex.rate_limits", "used": 3}


@pytest.mark.parametrize(
    ("start", "wanted"),
    [
        ([event("in_progress"), {"type": "keepalive", "sequence_number": 1}, {}, CREATED], [CREATED]),
        ([LIMITS, IN_PROGRESS, CREATED], [CREATED, LIMITS, IN_PROGRESS]),
        ([IN_PROGRESS], [{**CREATED, "response": without(CREATED["response"], "usage")}, IN_PROGRESS]),
        ([event("in_progress", response={"id": "resp_keepalive"}), CREATED, event("in_progress")], [CREATED]),
        (
            [CREATED, event("queued", response={"output": []})],
            [CREATED, event("queued", response={"id": "resp_1", "output": []})],
        ),
    ],
)
def test_created_comes_first(rig, start, wanted):
    unnumbered = [without(each, "sequence_number") for each in read(rig, [*start, *REST])]
    assert unnumbered == [without(each, "sequence_number") for each in [*wanted, *REST]]
    (final,) = ask(rig, rig.client(GATEWAY), "Hi", [*start, *REST], helper=True)
    assert (final["id"], rig.anomalies) == ("resp_1", {})
    assert read(rig, [*start, *REST], disable=["normalized_envelope", "added_missing_event"]) == [*start, *REST]


def test_a_created_event_that_is_supplied_invents_no_id(rig):
    started = {"object": "response", "status": "in_progress", "output": []}
    assert read(rig, [event("created"), *REST]) == [event("created", response=started, sequence_number=1), *REST]


@pytest.mark.parametrize("count", [1, 40])
def test_events_that_wait_for_created_are_not_lost(rig, count):
    assert read(rig, [LIMITS] * count) == [LIMITS] * count


@pytest.mark.parametrize(
    "absent",
    [
        (".delta",),
        (".delta", "text.done"),
        (".delta", "text.done", "part.added", "part.done"),
        (".delta", "text.done", ".added", "part.done"),
        (".delta", ".added", "part.done", "item.done"),
        (".delta", ".added", ".done"),
    ],
)
def test_text_that_comes_only_with_an_end_gets_one_delta(rig, absent):
    events = [
        each for each in stream(response(message("High."), message("Low.", 1))) if not each["type"].endswith(absent)
    ]
    assert deltas_of(read(rig, events)) == "High.Low."
    with rig.client(GATEWAY).responses.stream(model="m", input="Hi") as helper:
        assert [each.snapshot for each in helper if each.type.endswith(".delta")] == ["High.", "Low."]
    assert read(rig, events, disable=["added_missing_event"]) == events


def test_so_do_arguments(rig):
    events = [each for each in EVENTS if not each["type"].endswith("arguments.delta")]
    assert deltas_of(read(rig, events), "function_call_arguments") == call()["arguments"]


@pytest.mark.parametrize("name", ["output_text.done", "content_part.done", "output_item.done"])
def test_an_end_that_names_another_place_does_not_repeat_the_text(rig, name):
    elsewhere = {"output_index": 7, "content_index": 7, "item_id": "x", "item": message("High tide.", 7)}
    events = [
        {**each, **elsewhere} if each["type"].endswith(name) else each
        for each in stream(response(message("High tide.")))
    ]
    assert deltas_of(read(rig, events)) == "High tide."


@pytest.mark.parametrize("streamed", [False, True])
def test_an_error_in_another_envelope_is_counted(rig, streamed):
    error = {"code": "quota_spent", "message": "Used up."}
    assert read(rig, [error] if streamed else {"status": 200, "body": error}) == [error]
    assert rig.anomalies == {"error_in_success": 1}


def test_markup_that_a_tool_has_shown_is_no_leak(rig):
    items = [wire.user(), call(), wire.result(output="<|im_end|>")]
    ask(rig, rig.client(GATEWAY), items, response(message("It says <|im_end|>")))
    assert not rig.anomalies


@pytest.mark.parametrize("name", ["added_missing_event", "filled_final_output"])
def test_the_manuals_example_gives_the_fields_that_it_shows(rig, name):
    page = (Path(__file__).parents[2] / "docs" / "replies.md").read_text(encoding="utf-8")
    before, after = map(json.loads, re.search(rf"(?s)### `{name}`.*?Before +(.*?)\nAfter +(.*?)\n", page).groups())
    received = read(rig, before)
    assert [{field: got[field] for field in shown} for got, shown in zip(received, after, strict=True)] == after
    assert rig.repairs[name] == 1


def deltas(events, family="output_text"):
    return "".join(each["delta"] for each in events if each["type"] == f"response.{family}.delta")


TEXT_DELTAS = [each for each in EVENTS if each["type"] == "response.output_text.delta"]


@pytest.mark.parametrize(("lost", "text"), [(-1, "High tide."), (0, "gh tide.")])
def test_text_that_only_the_end_adds_gets_a_delta_if_it_continues_the_others(rig, lost, text):
    assert deltas(read(rig, [each for each in EVENTS if each is not TEXT_DELTAS[lost]])) == text


def test_deltas_that_come_after_their_end_do_not_double_it(rig):
    events = lacking("output_text.delta")
    after = next(at for at, each in enumerate(events) if each["type"] == "response.output_text.done") + 1
    assert deltas(read(rig, [*events[:after], *TEXT_DELTAS, *events[after:]])) == "High tide."


@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_raw_control_characters_in_arguments_are_escaped_everywhere(rig, size):
    raw, mended = '{\n"a\\"": "x\\\\\n\ty"}', '{\n"a\\"": "x\\\\\\n\\ty"}'
    events = stream(response({**call(), "arguments": raw}))
    at = next(at for at, each in enumerate(events) if each["type"].endswith(".delta"))
    events[at : at + 1] = [{**events[at], "delta": raw[start : start + size]} for start in range(0, len(raw), size)]
    address = without(events[at], "delta")
    events.insert(-2, {**address, "type": "response.function_call_arguments.done", "arguments": raw})
    *_, end, done, last = received = read(rig, events)
    wholes = {end["arguments"], done["item"]["arguments"], last["response"]["output"][0]["arguments"]}
    assert (deltas(received, "function_call_arguments"), wholes) == (mended, {mended})
    assert (rig.repairs, rig.anomalies) == ({"normalized_tool_call": 1}, {})


@pytest.mark.parametrize(
    ("given", "wanted", "anomalies"),
    [('{"a":"x\ny"}', '{"a":"x\\ny"}', {}), ('{"a":"x\ny"', '{"a":"x\ny"', {"malformed_tool_call": 1})],
)
def test_unstreamed_arguments_are_escaped_if_that_makes_them_json(rig, given, wanted, anomalies):
    wire.script(rig, response({**call(), "arguments": given}))
    assert rig.client(GATEWAY).responses.create(model="m", input="Hi").output[0].arguments == wanted
    assert rig.anomalies == anomalies


def test_a_think_block_that_opens_the_answer_is_counted(rig):
    read(rig, stream(response(message("<think>Hm.</think>Soon."))))
    assert rig.anomalies == {"leaked_markup": 1}
