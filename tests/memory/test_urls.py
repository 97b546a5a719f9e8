"""A memory that is named by a setting."""

import traceback

import pytest

from otel_reasoning import RedisMemory, SQLiteMemory
from otel_reasoning.memory.urls import SHARED_MEMORY, memory_at
from tests.support.processes import python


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


def test_options_do_not_become_part_of_a_files_name(tmp_path):
    with pytest.raises(ValueError, match="takes no options"):
        memory_at(f"sqlite:///{tmp_path}/memory.db?timeout=5")
    assert not list(tmp_path.iterdir())
