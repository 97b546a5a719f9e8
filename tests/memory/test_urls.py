"""A memory that is named by a setting."""

import time
import traceback

import pytest

from otel_reasoning import RedisMemory, SQLiteMemory
from otel_reasoning.memory.urls import SHARED_MEMORY, memory_at
from tests.support.processes import python
from tests.support.wire import DEEPSEEK, calling, completion, result, user


def test_local_is_the_shared_memory_and_none_is_none():
    assert (memory_at("local"), memory_at(" None ")) == (SHARED_MEMORY, None)


def test_three_slashes_are_relative_and_four_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    memory = memory_at("sqlite:///my%20turns.db")
    assert isinstance(memory, SQLiteMemory)
    assert (tmp_path / "my turns.db").exists()
    assert memory is memory_at(f"sqlite:///{tmp_path}/my turns.db")
    assert memory is not memory_at("sqlite:///other.db")


@pytest.mark.parametrize("scheme", ["redis", "rediss", "valkey", "valkeys"])
def test_a_server_url_has_one_instance(scheme):
    memory = memory_at(f"{scheme}://127.0.0.1:9/0")
    assert isinstance(memory, RedisMemory)
    assert memory is memory_at(f"{scheme}://127.0.0.1:9/0")
    assert memory is not memory_at(f"{scheme}://127.0.0.1:9/1")


@pytest.mark.parametrize(
    "text", ["", "turns.db", "sqlite://turns.db", "sqlite:///", "reddis://:sesame@127.0.0.1:9", "redis://me:sesame/1@"]
)
def test_a_bad_one_names_the_valid_forms_and_no_password(text):
    with pytest.raises(ValueError, match="valkey://") as raised:
        memory_at(text)
    assert "sesame" not in "".join(traceback.format_exception(raised.value))


def test_a_store_is_loaded_only_when_it_is_used():
    program = "import sys, otel_reasoning.memory.urls; print({'sqlite3', 'redis'} & set(sys.modules))"
    assert python("-c", program).stdout == "set()\n"


@pytest.mark.parametrize(("lifetime", "restored"), [("3d", 1), ("259200", 1), ("36h", 0), ("1.5m", 0)])
@pytest.mark.parametrize(("address", "clock"), [("local", "local.monotonic"), ("sqlite:///turns.db", "sqlite.time")])
def test_a_turn_outlasts_a_weekend_if_the_lifetime_does(rig, tmp_path, monkeypatch, address, clock, lifetime, restored):
    monkeypatch.chdir(tmp_path)
    now = time.time()
    monkeypatch.setattr(f"otel_reasoning.memory.{clock}", lambda: now)
    url = f"{address}?lifetime={lifetime}&max_bytes=1MiB"
    rig.ask(rig.client(DEEPSEEK, memory=url), None, completion(calling(reasoning_content="Hm."), "tool_calls"))
    now += 2.5 * 86_400
    rig.ask(rig.client(DEEPSEEK, memory=url), [user(), calling(), result()], completion())
    assert rig.repairs["restored_reasoning"] == restored
    assert not list(tmp_path.glob("*lifetime*"))


def test_redis_gets_the_options_that_are_not_ours(monkeypatch):
    made = []
    monkeypatch.setattr("otel_reasoning.memory.urls.RedisMemory", lambda url, **options: made.append((url, options)))
    memory_at("valkey://127.0.0.1:9/2?client_name=a%26b&lifetime=3d&namespace=my%20app&timeout=.5&socket_keepalive=1")
    options = {"lifetime": 259_200, "namespace": "my app", "timeout": 0.5}
    assert made == [("valkey://127.0.0.1:9/2?client_name=a%26b&socket_keepalive=1", options)]


@pytest.mark.parametrize("address", ["local", "sqlite:///turns.db", "redis://:sesame@127.0.0.1:9"])
@pytest.mark.parametrize(
    "query",
    ["lifetime", "lifetime=0", "lifetime=-1", "lifetime=nan", "lifetime=3w", "lifetime=1&lifetime=2", "sesame=1"],
)
def test_a_bad_option_fails_at_the_start_and_makes_no_file(rig, tmp_path, monkeypatch, address, query):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"memory: .*lifetime") as raised:
        rig.client(memory=f"{address}?{query}")
    assert ("sesame" in str(raised.value), list(tmp_path.iterdir())) == (False, [])


def test_a_timeout_may_be_in_milliseconds_and_not_longer_than_a_thread_can_wait(tmp_path):
    url = f"sqlite:///{tmp_path}/turns.db?timeout="
    assert memory_at(url + "500ms") is memory_at(url + "0.5")
    with pytest.raises(ValueError, match="at most a day"):
        memory_at(url + "99999999999999d")
