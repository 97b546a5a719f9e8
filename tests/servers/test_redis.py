"""RedisMemory on a real Valkey server."""

import asyncio
import gc
import json
import re
import signal
import threading
from contextlib import ExitStack
from unittest.mock import ANY

import pytest
import redis
import redis.asyncio

from otel_reasoning import RedisMemory
from otel_reasoning.memory.urls import memory_at
from tests.memory import pinned
from tests.memory.signals import time_limit
from tests.support import wire
from tests.support.processes import python
from tests.support.rig import eventually
from tests.support.wire import DEEPSEEK, added_up, call, calling, completion, result, stream, user

from .programs import free_port, installed, listens, running

REPLY = stream({"reasoning_content": "Hm."}, {"tool_calls": [call(index=0)]}, finish="tool_calls")
FOLLOW_UP = [user(), calling(), result()]


def valkey(port, *options):
    options = ["--bind", "127.0.0.1", "--port", port, "--save", "", *options]
    return running(installed("valkey-server"), *options, ready=lambda: listens(port))


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def server(port):
    with valkey(port) as process:
        yield process


@pytest.fixture
def url(server, port):
    return f"redis://127.0.0.1:{port}"


@pytest.fixture
def store(url):
    with redis.Redis.from_url(url) as client:
        yield client


def patient(server, **options):
    """A busy test machine must not be taken for a slow server."""
    return RedisMemory(server, **options, timeout=10)


def restored(rig, client):
    assert added_up(rig.ask(client, FOLLOW_UP, completion()))["content"] == "Done."
    return rig.sent[0][1]["reasoning_content"]


def test_one_process_gets_the_reply_and_another_restores_it(rig, way, url):
    program = f"""
from otel_reasoning import RedisMemory
from tests.support.rig import Rig

rig = Rig()
rig.ask(rig.client({DEEPSEEK!r}, {way!r}, memory=RedisMemory({url!r}, timeout=10)), None, {REPLY!r})
"""
    client = rig.client(DEEPSEEK, way, memory=patient(url))
    assert restored(rig, client) == " "
    python("-c", program)
    assert (restored(rig, client), rig.anomalies) == ("Hm.", {})
    assert restored(rig, rig.client(DEEPSEEK, way, memory=patient(url, namespace="other"))) == " "


@pytest.mark.parametrize("decoding", [False, True])
def test_it_takes_a_client(rig, url, decoding):
    client = rig.client(DEEPSEEK, memory=patient(redis.Redis.from_url(url, decode_responses=decoding)))
    rig.ask(client, None, REPLY)
    assert restored(rig, client) == "Hm."


def test_it_takes_an_asyncio_client(rig, url):
    async def main():
        async with redis.asyncio.Redis.from_url(url) as server:
            completions = rig.client(DEEPSEEK, "async", memory=patient(server)).chat.completions
            rig.reply(completion(calling(reasoning_content="Hm.")))
            for history in ([user()], FOLLOW_UP):
                await completions.create(model="m", messages=history)

    asyncio.run(main())
    assert (rig.sent[1][1]["reasoning_content"], rig.anomalies) == ("Hm.", {})


def test_keys_are_hashes_and_entries_are_versioned_json_that_lives_on_while_used(rig, url, store):
    client = rig.client(DEEPSEEK, memory=patient(url, namespace="tides", lifetime=600))
    rig.ask(client, None, REPLY)
    assert all(re.fullmatch(rb"tides:(seen:)?[0-9a-f]+", key) for key in store.keys("*"))
    (key,) = store.keys("tides:" + "?" * 96)
    assert json.loads(store.get(key)) == {
        "version": 1,
        "origin": ANY,
        "fields": {"reasoning_content": "Hm."},
        "calls": [],
        "blocks": [],
        "tagged": None,
    }
    assert 500 < store.ttl(key) <= 600
    store.expire(key, 100)
    restored(rig, client)
    assert store.ttl(key) > 500


@pytest.mark.parametrize(("turns", "trips"), [(1, 2), (30, 3)])
def test_a_call_reads_once_or_twice_if_it_misses_and_writes_once_off_the_callers_thread(
    rig, way, url, monkeypatch, turns, trips
):
    client, threads = rig.client(DEEPSEEK, way, memory=patient(url)), []
    rig.ask(client, None, REPLY)
    send = redis.connection.AbstractConnection.send_packed_command

    def counted(*arguments, **options):
        threads.append(threading.current_thread())
        return send(*arguments, **options)

    monkeypatch.setattr(redis.connection.AbstractConnection, "send_packed_command", counted)
    rig.ask(
        client, [user(), *[calling(), result()] * turns], [*REPLY, wire.chunk(finish="tool_calls", usage=wire.USAGE)]
    )
    assert len(threads) == trips
    assert threading.current_thread() not in threads


@pytest.mark.parametrize(
    "spoil",
    [lambda store, key: store.set(key, b"\x80pickle"), lambda store, key: (store.delete(key), store.lpush(key, 1))],
)
def test_an_unreadable_entry_is_a_miss_for_that_turn_alone(rig, url, store, spoil):
    client = rig.client(DEEPSEEK, memory=patient(url))
    rig.ask(client, None, REPLY)
    spoil(store, *store.keys("otel_reasoning:" + "?" * 96))
    rig.ask(client, FOLLOW_UP, REPLY)
    rig.ask(client, [*FOLLOW_UP, calling(), result()], completion())
    assert [message["reasoning_content"] for message in rig.sent[0][1::2]] == [" ", "Hm."]
    assert rig.anomalies == {"internal_error": 2}


def test_calls_go_on_when_the_server_stops_and_it_is_used_again_when_it_returns(rig, way, server, url, port):
    client = rig.client(DEEPSEEK, way, memory=patient(url))
    rig.ask(client, None, REPLY)
    server.kill()
    server.wait()
    assert (restored(rig, client), rig.anomalies) == (" ", {"internal_error": 1})
    assert added_up(rig.ask(client, None, REPLY))["reasoning"] == "Hm."
    with valkey(port):
        rig.ask(client, None, REPLY)
        assert restored(rig, client) == "Hm."


def test_a_frozen_server_is_a_miss_even_for_a_client_that_would_wait_for_ever(rig, way, server, url):
    rig.ask(rig.client(DEEPSEEK, memory=patient(url)), None, REPLY)
    client = rig.client(DEEPSEEK, way, memory=RedisMemory(redis.Redis.from_url(url, socket_timeout=None)))
    server.send_signal(signal.SIGSTOP)
    assert [restored(rig, client) for _ in range(3)] == [" "] * 3
    assert rig.anomalies == {"internal_error": 3}
    server.send_signal(signal.SIGCONT)
    eventually(lambda: restored(rig, client) == "Hm.")


def test_what_an_earlier_release_stored_still_opens(rig, way, url, store):
    store.mset(pinned.VERSION_2)
    assert pinned.restored(rig, pinned.pinned_client(rig, patient(url), way)) == ["One.", "Two.", "Three."]
    assert {store.ttl(key) for key in pinned.VERSION_2} == {-1}


def test_workers_notice_a_host_that_repeats_an_id(rig, way, url):
    def turn_after(question):
        history = [user(question), calling(wire.call(wire.RANDOM_ID)), result(wire.RANDOM_ID)]
        rig.ask(rig.client(DEEPSEEK, way, memory=patient(url)), history, completion())
        return rig.sent[0][1]["reasoning_content"]

    for question, when_trimmed in (("One.", "One."), ("Two.", " ")):
        reply = completion(calling(wire.call(wire.RANDOM_ID), reasoning_content=question))
        rig.ask(rig.client(DEEPSEEK, way, memory=patient(url)), [user(question)], reply)
        assert (turn_after(question), turn_after("Trimmed.")) == (question, when_trimmed)


def test_a_valkey_url_is_taken(rig, url):
    memory = memory_at(url.replace("redis", "valkey"))
    client = rig.client(DEEPSEEK, memory=memory)
    eventually(lambda: rig.ask(client, None, REPLY) and restored(rig, client) == "Hm.")


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_asyncio_client_serves_one_event_loop_after_another(rig, url):
    client = rig.client(DEEPSEEK, "async", memory=patient(redis.asyncio.Redis.from_url(url)))
    rig.ask(client, None, REPLY)
    assert ([restored(rig, client) for _ in range(3)], rig.anomalies) == (["Hm."] * 3, {})
    del client
    gc.collect()  # Nobody can close a connection whose loop has ended.


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The URL of one of two nodes, which has only the first half of the slots."""
    with ExitStack() as stack:
        nodes = []
        for slots in ((0, 8191), (8192, 16383)):
            port, bus = free_port(), free_port()
            options = ["--cluster-enabled", "yes", "--cluster-port", bus, "--dir", tmp_path_factory.mktemp("node")]
            stack.enter_context(valkey(port, *options))
            nodes.append(stack.enter_context(redis.Redis("127.0.0.1", port)))
            nodes[-1].execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
        nodes[0].execute_command("CLUSTER", "MEET", "127.0.0.1", port, bus)
        eventually(lambda: all("cluster_state:ok" in str(node.execute_command("CLUSTER", "INFO")) for node in nodes))
        yield f"redis://127.0.0.1:{port}"


@pytest.mark.parametrize("given", [str, redis.RedisCluster.from_url])
def test_it_works_on_a_cluster(rig, way, cluster, given):
    namespace = f"{way} {given.__name__}"
    pinned.converse(rig, pinned.pinned_client(rig, patient(given(cluster), namespace=namespace), way))
    client = pinned.pinned_client(rig, patient(given(cluster), namespace=namespace), way)
    assert (pinned.restored(rig, client), rig.anomalies) == (["One.", "Two.", "Three."], {})


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_an_asyncio_cluster_client_names_the_fault_on_a_second_event_loop(rig, cluster, caplog):
    server = redis.asyncio.RedisCluster.from_url(cluster)
    client = rig.client(DEEPSEEK, "async", memory=patient(server, namespace="loops"))

    async def first_loop():
        rig.reply(completion(calling(reasoning_content="Hm.")))
        for history in ([user()], FOLLOW_UP):
            await client.chat.completions.create(model="m", messages=history)
        await server.aclose()

    asyncio.run(first_loop())
    assert (rig.sent[1][1]["reasoning_content"], rig.anomalies) == ("Hm.", {})
    assert (restored(rig, client), rig.anomalies) == (" ", {"internal_error": 1})
    assert "SecondEventLoopError" in caplog.text


def test_with_the_manuals_eviction_policy_a_full_server_keeps_taking_writes(url, store):
    store.config_set("maxmemory", store.info("memory")["used_memory"] + 1_000_000)
    store.config_set("maxmemory-policy", "volatile-lru")
    memory = patient(url)
    for number in range(100):
        memory.write({str(number): {"text": "x" * 50_000}})
    assert "99" in memory.read(["99"]).entries
    assert store.info("stats")["evicted_keys"] > 0


def test_what_a_signal_handler_raises_during_the_wait_reaches_the_caller(rig, server, url):
    client = rig.client(DEEPSEEK, memory=patient(url))
    server.send_signal(signal.SIGSTOP)
    with time_limit(0.2), pytest.raises(TimeoutError, match="the job"):
        restored(rig, client)
