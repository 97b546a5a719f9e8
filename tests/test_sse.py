"""The reader of server-sent events."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_reasoning.sse import EventReader, event_of, json_objects

FRAGMENTS = [
    b"data: ",
    b"data:",
    b"event: a",
    b"id: 1",
    b": ",
    b"{}",
    "潮".encode(),
    b"\xef\xbb\xbf",
    b"\n",
    b"\r",
    b"\r\n",
]
STREAMS = st.lists(st.sampled_from([*FRAGMENTS, b"\n\n", b"\r\n\r\n"]), max_size=30).map(b"".join)


def read(*pieces, limit=None):
    reader = EventReader(limit)
    return [event for piece in pieces for event in reader.feed(piece)] + reader.finish()


def cut(stream, places):
    return [stream[start:end] for start, end in pairwise([0, *sorted(places), None])]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_fields_are_read_with_any_line_ending(start, newline):
    stream = b"event: tide\ndata:  one\ndata:two\nid: 7\nretry: 5\n\n: ping\n\nwhat\n\ndata\n\ndata: last"
    events = read(start + stream.replace(b"\n", newline))
    assert [(event.name, event.data, event.id, event.retry, event.stray) for event in events] == [
        ("tide", b" one\ntwo", b"7", b"5", b""),
        (None, None, None, None, b""),
        (None, None, None, None, b"what"),
        (None, b"", None, None, b""),
        (None, b"last", None, None, b""),
    ]


@pytest.mark.parametrize("ending", [b"\n\n", b"\r\n\r\n", b"\r\r"])
def test_an_event_comes_with_its_last_byte(ending):
    reader, stream = EventReader(), b"data: 1" + ending
    assert reader.feed(stream[:-1]) == []
    assert [event.raw for event in reader.feed(stream[-1:])] == [stream]
    assert reader.finish() == []


def test_only_cr_and_lf_end_a_line():
    text = "a\u2028b\x0bc\x85d".encode()
    assert [event.data for event in read(b"id: 1\ndata: " + text + b"\n\n")] == [text]


@given(STREAMS, st.lists(st.integers(0, 100)))
def test_any_cut_gives_the_same_events_and_keeps_every_byte(stream, places):
    events = read(stream)
    assert b"".join(event.raw for event in events) == stream
    assert read(*cut(stream, places)) == events
    assert read(*cut(stream, range(len(stream)))) == events


@given(STREAMS, st.lists(st.integers(0, 100)), st.integers(0, 20))
def test_a_limit_changes_only_the_events_that_are_past_it(stream, places, limit):
    events = read(*cut(stream, places), limit=limit)
    assert b"".join(event.raw for event in events) == stream
    assert [event for event in events if not event.oversized] == [e for e in read(stream) if len(e.raw) <= limit]
    assert all(event.data is None for event in events if event.oversized)


def test_an_event_past_the_limit_is_not_held():
    reader = EventReader(limit=100)
    passed = [event.raw for _ in range(50) for event in reader.feed(b"x" * 60)]
    assert len(b"".join(passed)) > 50 * 60 - 10


def test_a_written_event_reads_back():
    written = event_of(b"one\ntwo", "tide")
    assert read(written.raw) == [written]


@pytest.mark.parametrize(
    ("data", "objects"),
    [
        (b'\xef\xbb\xbf {"a": "[DONE]"}\n\ndata: [DONE]\n', [{"a": "[DONE]"}]),
        (b"{}{}[DONE]", [{}, {}]),
        (b"{} and more", []),
        (b"[1]", []),
        (b'{"a": "\xff"}', []),
        pytest.param(b"[" * 200_000, [], id="deep"),
    ],
)
def test_json_objects(data, objects):
    assert json_objects(data) == objects
