"""LocalMemory, and the settings of every store. servers/test_redis.py has RedisMemory on a real server."""

import os
import signal
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import redis.asyncio

from otel_reasoning import LocalMemory, RedisMemory
from otel_reasoning.memory import local
from otel_reasoning.reasoning.saved import SavedReasoning


def turn(text="Hm."):
    return SavedReasoning({"reasoning": text})


def test_the_least_recently_used_go_first():
    memory = LocalMemory(max_bytes=50_000)
    for number in range(20):
        memory.write({str(number): turn("x" * 10_000)})
        memory.read(["0"])
    assert list(memory.read([str(number) for number in range(20)]).entries) == ["0", "17", "18", "19"]


def test_the_bound_is_one_on_real_bytes():
    tracemalloc.start()
    memory = LocalMemory(max_bytes=200_000)
    for number in range(2000):
        memory.write({f"{number:064}": turn(f"é😀 {number}")})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 50_000 < held <= 200_000


def test_an_entry_that_is_too_big_pushes_nothing_out():
    memory = LocalMemory(max_bytes=20_000)
    memory.write({"small": turn(), "big": turn("x" * 19_000)})
    assert list(memory.read(["small", "big"]).entries) == ["small"]


def test_the_lifetime_counts_from_the_last_use(monkeypatch):
    memory = LocalMemory(lifetime=timedelta(seconds=10))
    monkeypatch.setattr(local, "monotonic", iter([0, 9, 18, 28]).__next__)
    memory.write({"used": turn(), "unused": turn()})
    memory.read(["used"])
    assert list(memory.read(["used", "unused"]).entries) == ["used"]
    assert memory.read(["used"]).entries == {}


def test_threads_keep_the_accounts_straight():
    memory = LocalMemory(max_bytes=30_000)

    def churn(worker):
        for number in range(300):
            key = str((worker + number) % 50)
            memory.write({key: turn(key * number)})
            assert all(set(each.fields["reasoning"]) <= set(key) for each in memory.read([key]).entries.values())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(churn, range(8)))
    fresh = LocalMemory(max_bytes=30_000)
    later = {f"later {number}": turn() for number in range(100)}
    for each in (memory, fresh):
        each.write(later)
    assert 0 < len(memory.read(list(later)).entries) == len(fresh.read(list(later)).entries) < 100


def test_an_entry_under_several_keys_takes_its_room_once_and_until_the_last_goes():
    memory, keys = LocalMemory(max_bytes=50_000), [f"{number}{alias}" for number in range(4) for alias in "abc"]
    for number in range(4):
        memory.write(dict.fromkeys(keys[number * 3 : number * 3 + 3], turn("x" * 10_000)))
    assert list(memory.read(keys).entries) == keys
    memory.write({"0a": turn("y" * 10_000)})
    assert list(memory.read(keys).entries) == ["0a", *keys[3:]]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("locked", [False, True])
def test_a_forked_child_has_a_working_memory(locked):
    memory = LocalMemory()
    memory.write({"parent": turn()})
    if locked:
        memory._lock.acquire()
    if (child := os.fork()) == 0:
        signal.alarm(10)
        memory.write({"child": turn()})
        os._exit(len(memory.read(["parent", "child"]).entries))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (1 if locked else 2)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: LocalMemory(max_bytes=0), ValueError),
        (lambda: LocalMemory(lifetime="1h"), TypeError),
        (lambda: LocalMemory(lifetime=float("nan")), ValueError),
        (lambda: RedisMemory(6379), TypeError),
        (lambda: RedisMemory("http://127.0.0.1"), ValueError),
        (lambda: RedisMemory("redis://127.0.0.1:9", namespace=""), ValueError),
        (lambda: RedisMemory("redis://127.0.0.1:9", timeout=-1), ValueError),
    ],
)
def test_bad_settings_fail_at_once(make, error):
    with pytest.raises(error):
        make()


def test_without_redis_py_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(ImportError, match=r"\[redis\] extra"):
        RedisMemory("redis://127.0.0.1:9")


def test_an_asyncio_redis_client_is_refused_for_a_sync_client(rig):
    with pytest.raises(TypeError, match="only async clients"):
        rig.client(memory=RedisMemory(redis.asyncio.Redis(host="127.0.0.1", port=9)))
