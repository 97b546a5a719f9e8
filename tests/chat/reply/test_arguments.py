"""Arguments that come twice, after `{}` or never; and finish reasons that come before them."""

import pytest

from tests.support import wire
from tests.support.wire import USAGE, added_up, call, calling, chunk, completion, stream

PORT = '{"port": "Århus", "n": 1}'


def header(arguments="", call_id="a", index=0, **fields):
    return {"tool_calls": [call(call_id, arguments, index=index, **fields)]}


def more(arguments):
    return {"tool_calls": [{"index": 0, "function": {"arguments": arguments}}]}


def arguments_of(objects):
    return [each["arguments"] for each in added_up(objects)["tool_calls"]]


@pytest.fixture(params=["whole", "in the header", "by character"])
def calling_with(request):
    return {
        "whole": lambda text, finish: completion(calling(call(arguments=text)), finish),
        "in the header": lambda text, finish: stream(header(text), finish=finish),
        "by character": lambda text, finish: stream(header(), *map(more, text), finish=finish),
    }[request.param]


@pytest.mark.parametrize(
    ("given", "finish", "wanted"),
    [
        (PORT * 3, "tool_calls", PORT),
        (PORT + '{"n":1,"port":"\\u00c5rhus"}', "tool_calls", PORT),
        ("{}" + PORT, "tool_calls", PORT),
        (PORT + "{}", "tool_calls", PORT),
        ("{} {}", "tool_calls", "{}"),
        ("", "tool_calls", "{}"),
        ("", "stop", "{}"),
        ('{}{"po', "length", '{"po'),
        ("{}", "tool_calls", "{}"),
        ("{}", "length", "{}"),
        ("", "length", ""),
        ("", "content_filter", ""),
        ('{"a":1}{"a":true}', "tool_calls", '{"a":1}{"a":true}'),
        ('{"a":1}{"a', "length", '{"a":1}{"a'),
        ('{"a":"{}\\"}{}"}', "tool_calls", '{"a":"{}\\"}{}"}'),
        ("{} and more", "tool_calls", "{} and more"),
    ],
)
def test_arguments_come_as_one_value_and_are_never_completed(rig, calling_with, given, finish, wanted):
    assert arguments_of(rig.ask(rig.client(), None, calling_with(given, finish))) == [wanted]
    assert rig.repairs["normalized_tool_call"] == (given != wanted)


@pytest.mark.parametrize("given", [PORT * 2, "{}" + PORT, ""])
def test_with_the_kind_off_they_come_as_they_are(rig, calling_with, given):
    reply = calling_with(given, "tool_calls")
    assert rig.ask(rig.client(disable=["normalized_tool_call"]), None, reply) == rig.ask(rig.bare(), None, reply)


@pytest.mark.parametrize(
    ("deltas", "wanted"),
    [
        ([header(PORT), header('{"n":1,"port":"Århus"}')], [PORT]),
        ([header(PORT), header(), *map(more, PORT)], [PORT]),
        ([header(PORT), header(PORT[:5]), more(PORT[5:])], [PORT]),
        ([header("{}"), header(PORT)], [PORT]),
        ([header(PORT), header(), more("{}")], [PORT, "{}"]),
        ([header(PORT), header('{"n"'), more(":2}")], [PORT, '{"n":2}']),
        ([header(PORT), header(PORT, "b", 1)], [PORT, PORT]),
    ],
)
@pytest.mark.parametrize("helper", [False, True])
def test_a_call_that_is_sent_again_runs_once(rig, deltas, wanted, helper):
    assert arguments_of(rig.ask(rig.client(), None, stream(*deltas, finish="tool_calls"), helper=helper)) == wanted


@pytest.mark.parametrize("field", ["extra_content", "provider_specific_fields"])
def test_a_repeat_brings_its_signature_once(rig, field):
    signed = header(PORT, **{field: {"signature": "s"}})
    (final,) = rig.ask(rig.client(), None, stream(header(PORT), signed, signed, finish="tool_calls"), helper=True)
    assert [each[field] for each in final["choices"][0]["message"]["tool_calls"]] == [{"signature": "s"}]


def test_a_held_empty_object_comes_before_the_next_call(rig):
    chunks = rig.ask(rig.client(), None, stream(header("{}"), header(PORT, "b", 1), finish="tool_calls"))
    assert arguments_of(chunks[:2]) == ["{}", PORT]


@pytest.mark.parametrize(("url", "tools"), [(wire.OPENAI, []), (wire.GATEWAY, wire.TOOLS)])
def test_an_empty_object_that_must_be_the_last_is_not_held(rig, url, tools):
    reply = stream(header(), more("{}"), finish="tool_calls")
    assert rig.ask(rig.client(url), None, reply, tools=tools) == reply


def test_a_stream_that_is_cut_gives_a_call_no_arguments(rig):
    assert arguments_of(rig.ask(rig.client(), None, stream(header(), finish=None))) == [""]


@pytest.mark.parametrize("finish", ["stop", "tool_calls"])
def test_a_finish_reason_before_the_arguments_is_not_the_end(rig, finish):
    chunks = rig.ask(rig.client(), None, [*stream(header(), finish=finish), chunk(more(PORT)), chunk(finish=finish)])
    assert [each["choices"][0]["finish_reason"] for each in chunks] == [None, None, None, "tool_calls"]
    assert (arguments_of(chunks), rig.repairs["corrected_finish_reason"]) == ([PORT], 1)


def test_an_early_finish_reason_that_is_the_only_one_moves_to_the_end(rig):
    chunks = rig.ask(rig.client(), None, [*stream(header(), finish="tool_calls"), chunk(more(PORT))])
    assert (chunks[-1]["choices"][0]["finish_reason"], arguments_of(chunks)) == ("tool_calls", [PORT])
    assert rig.repairs == {"corrected_finish_reason": 1}


def test_a_stop_on_cut_arguments_stays_a_stop(rig):
    seen = added_up(rig.ask(rig.client(), None, stream(header('{"po'))))
    assert (seen["finish_reason"], rig.repairs, rig.anomalies) == ("stop", {}, {"malformed_tool_call": 1})


@pytest.mark.parametrize(
    "reply",
    [
        stream(header(), usage=USAGE),
        [*stream(header()), chunk(choices=[], usage=USAGE)],
        [*stream(header("{}"), finish=None), chunk(choices=[], usage=USAGE)],
    ],
)
def test_the_usage_comes_once_and_last(rig, reply):
    chunks = rig.ask(rig.client(), None, reply)
    assert [each["usage"] for each in chunks if each.get("usage")] == [USAGE] == [chunks[-1]["usage"]]
    assert arguments_of(chunks) == ["{}"]


def test_a_turn_that_goes_on_after_a_stop_is_remembered_whole(rig):
    client = rig.client(wire.DEEPSEEK)
    reply = [*stream({"reasoning_content": "Hm."}, "So"), chunk({"content": "on."}), chunk(finish="stop")]
    rig.ask(client, None, reply, tools=wire.TOOLS)
    rig.ask(client, [wire.user(), wire.assistant("Soon."), wire.user()], completion(), tools=wire.TOOLS)
    assert rig.sent[0][1]["reasoning_content"] == "Hm."


@pytest.mark.parametrize("helper", [False, True])
def test_a_header_under_a_new_id_on_every_fragment_is_one_call(rig, helper):
    pieces = ["", '{"to":', '{"n":1}', "}", ""]
    reply = stream(*(header(piece, f"id{at}") for at, piece in enumerate(pieces)), finish="tool_calls")
    assert arguments_of(rig.ask(rig.client(), None, reply, helper=helper)) == ['{"to":{"n":1}}']


@pytest.mark.parametrize("second", [[header(PORT, "b")], [header("", "b"), more(PORT)]])
def test_a_call_without_arguments_is_not_merged_with_the_next_under_its_index(rig, second):
    assert arguments_of(rig.ask(rig.client(), None, stream(header(), *second, finish="tool_calls"))) == ["{}", PORT]


@pytest.mark.parametrize("real", [[], [call(arguments=PORT, index=0)]])
@pytest.mark.parametrize("way", ["whole", "stream", "helper"])
def test_an_empty_entry_is_not_made_a_call(rig, real, way):
    entries = [*real, {"index": 1, "id": "", "type": "function", "function": {"name": "", "arguments": ""}}]
    deltas = ({"tool_calls": [entry]} for entry in entries)
    reply = completion(calling(*entries, content="So.")) if way == "whole" else stream("So.", *deltas)
    objects = rig.ask(rig.client(), None, reply, helper=way == "helper")
    assert arguments_of(objects) == [PORT] * len(real)
    assert added_up(objects)["finish_reason"] == ("tool_calls" if real else "stop")
    assert (rig.repairs["normalized_tool_call"], rig.anomalies) == (1, {})


@pytest.mark.parametrize("streamed", [False, True])
def test_a_name_loses_the_channel_that_follows_it(rig, streamed):
    leaked = {**call(index=0), "function": {"name": "tide<|channel|>commentary", "arguments": PORT}}
    reply = stream({"tool_calls": [leaked]}) if streamed else completion(calling(leaked))
    assert [each["name"] for each in added_up(rig.ask(rig.client(), None, reply))["tool_calls"]] == ["tide"]
    assert rig.repairs["normalized_tool_call"] == 1


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('{"a":\n"x\ny\t\\n\\\\\x00"}', '{"a":\n"x\\ny\\t\\n\\\\\\u0000"}'),
        ('{"a": ["\\"\r", "\r"]}', '{"a": ["\\"\\r", "\\r"]}'),
    ],
)
def test_raw_control_characters_in_a_string_are_escaped(rig, calling_with, text, wanted):
    assert arguments_of(rig.ask(rig.client(), None, calling_with(text, "tool_calls"))) == [wanted]
    assert (rig.repairs, rig.anomalies) == ({"normalized_tool_call": 1}, {})


@pytest.mark.parametrize("text", ['{"a":1}{"b":2}', "{a}{b}", "{'a': 1}", '{"a":1} so', '{"a":"\\\n"}', "Brest"])
@pytest.mark.parametrize(("finish", "anomalies"), [("tool_calls", {"malformed_tool_call": 1}), ("length", {})])
def test_arguments_that_stay_invalid_come_as_they_are_and_are_counted(rig, calling_with, text, finish, anomalies):
    assert arguments_of(rig.ask(rig.client(), None, calling_with(text, finish))) == [text]
    assert (rig.repairs, rig.anomalies) == ({}, anomalies)


@pytest.mark.parametrize(
    "reply",
    [
        completion(calling({"id": "a", "name": "tide", "arguments": PORT}), "tool_calls"),
        completion(calling({"id": "a", "function": {"name": "tide"}, "arguments": {"port": "Århus", "n": 1}})),
        stream(
            {"tool_calls": [{"index": 0, "id": "a", "name": "tide", "arguments": ""}]},
            *({"tool_calls": [{"index": 0, "arguments": piece}]} for piece in PORT),
        ),
    ],
)
def test_a_name_and_arguments_outside_function_move_into_it(rig, reply):
    (made,) = added_up(rig.ask(rig.client(), None, reply, helper=True))["tool_calls"]
    assert (made["id"], made["name"], made["arguments"], rig.anomalies) == ("a", "tide", PORT, {})
