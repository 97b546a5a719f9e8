"""What follows a timeout, which Redis and SQLite share."""

import threading

import pytest

from otel_reasoning.memory import deadline
from otel_reasoning.memory.deadline import Deadline


@pytest.fixture
def clock(monkeypatch):
    now = [100.0]
    monkeypatch.setattr(deadline, "monotonic", lambda: now[0])
    return now


@pytest.fixture
def stuck():
    released = threading.Event()
    yield released.wait
    released.set()


def test_a_silent_store_is_left_alone_for_a_second(clock, stuck):
    store = Deadline(0.5, threads=2)
    with pytest.raises(TimeoutError, match="in time"):
        store.run(stuck)
    with pytest.raises(TimeoutError, match="left alone"):
        store.run(lambda: "answer")
    clock[0] += 1
    assert store.run(lambda: "answer") == "answer"


def test_one_late_answer_among_others_starts_no_pause(clock, stuck):
    store = Deadline(0.5, threads=2)
    store.run(lambda: "answer")
    with pytest.raises(TimeoutError, match="in time"):
        store.run(stuck)
    assert store.run(lambda: "answer") == "answer"
