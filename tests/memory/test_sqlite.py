"""SQLiteMemory, on real files and across real processes."""

import asyncio
import os
import signal
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from otel_reasoning import SQLiteMemory
from otel_reasoning.memory import sqlite
from tests.memory.pinned import converse, pinned_client, restored
from tests.memory.signals import time_limit
from tests.support.processes import python
from tests.support.rig import eventually

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
THOUGHTS, PLACEHOLDERS = ["One.", "Two.", "Three."], [" "] * 3


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


def patient(path, **options):
    """A busy test machine must not be taken for a locked file."""
    return SQLiteMemory(path, **options, timeout=20)


def query(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        yield


def forked(work):
    """The id of a child that exits with 0 if `work` returns."""
    if (child := os.fork()) == 0:
        try:
            signal.alarm(60)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_a_conversation_outlives_its_process(rig, path):
    program = f"""
from otel_reasoning import SQLiteMemory
from tests.memory.pinned import converse, pinned_client
from tests.support.rig import Rig

rig = Rig()
converse(rig, pinned_client(rig, SQLiteMemory({str(path)!r}, timeout=20), "async"))
"""
    python("-c", program)
    assert (restored(rig, pinned_client(rig, patient(path))), rig.anomalies) == (THOUGHTS, {})


def test_an_entry_is_stored_once_and_goes_when_its_last_key_is_replaced(path):
    memory, first = patient(path), {"text": "first"}
    for entries, rows in (({"a": first, "b": first}, (1, 2)), ({"a": {}}, (2, 2)), ({"b": {"c": 1}}, (2, 2))):
        memory.write(entries)
        assert query(path, "SELECT (SELECT count(*) FROM bodies), count(*) FROM keys") == [rows]


@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_its_files(path, exists):
    mask = os.umask(0)
    try:
        if exists:
            path.touch(0o666)
        memory = patient(path)
        memory.write({"key": {}})
    finally:
        os.umask(mask)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    assert modes == dict.fromkeys(["memory.db", "memory.db-wal", "memory.db-shm"], 0o600)


def test_the_file_stays_within_its_bound_and_the_least_recently_used_go_first(path):
    memory = patient(path, max_bytes=400_000)
    for number in range(100):
        memory.write({str(number): {"text": "x" * 20_000}, "too big": {"text": "x" * 100_001}})
        memory.read(["0"])
    assert sorted(memory.read(["0", "1", "50", "98", "99", "too big"]).entries) == ["0", "98", "99"]
    assert path.stat().st_size <= 410_000
    assert sum(file.stat().st_size for file in path.parent.iterdir()) <= 650_000


def test_the_lifetime_counts_from_the_last_use_and_expired_text_is_erased(path, monkeypatch):
    memory = patient(path, lifetime=10)
    monkeypatch.setattr(sqlite, "time", iter([0, 9, 18, 29, 30]).__next__)
    memory.write({"used": {"text": "private"}, "unused": {}})
    memory.read(["used"])
    assert list(memory.read(["used", "unused"]).entries) == ["used"]
    assert memory.read(["used"]).entries == {}
    memory.write({"later": {}})
    query(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    assert b"private" not in path.read_bytes()


def churn(memory, name):
    for number in range(40):
        entries = {f"{name} {number}": {"text": f"{name} {number}" * 100}}
        memory.write(entries)
        assert memory.read(list(entries)).entries == entries


def all_churned(memory, names):
    keys = [f"{name} {number}" for name in names for number in range(40)]
    return len(memory.read(keys).entries) == len(keys)


def test_processes_that_start_together_lose_nothing(path):
    children = [forked(lambda name=name: churn(patient(path), name)) for name in "abcd"]
    assert list(map(exit_code, children)) == [0] * 4
    assert all_churned(patient(path), "abcd")


def test_threads_and_children_forked_among_them_lose_nothing(path):
    memory = patient(path)
    with ThreadPoolExecutor(2) as pool:
        threads = [pool.submit(churn, memory, name) for name in "ab"]
        children = [forked(lambda name=name: churn(memory, name)) for name in "cd"]
    assert ([thread.result() for thread in threads], list(map(exit_code, children))) == ([None] * 2, [0] * 2)
    assert all_churned(memory, "abcd")
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_kill_in_mid_write_leaves_whole_writes_only(path):
    memory = patient(path)

    def write_for_ever(name):
        for number in range(10**6):
            memory.write({key: {"key": key, "write": [name, number], "text": "x" * 500_000} for key in "ab"})

    for name in range(3):
        child = forked(lambda name=name: write_for_ever(name))
        eventually(lambda name=name: memory.read(["a"]).entries.get("a", {}).get("write", [None])[0] == name)
        os.kill(child, signal.SIGKILL)
        assert exit_code(child) == -signal.SIGKILL
        first, second = patient(path).read(["a", "b"]).entries.values()
        assert first["write"] == second["write"]
    assert query(path, "PRAGMA integrity_check") == [("ok",)]


def test_a_locked_file_is_still_read_and_a_write_to_it_is_given_up(rig, way, path):
    converse(rig, pinned_client(rig, patient(path)))
    client = pinned_client(rig, SQLiteMemory(path), way)
    with locked(path):
        assert restored(rig, pinned_client(rig, SQLiteMemory(path, timeout=1), way)) == THOUGHTS
        converse(rig, client)
        assert rig.anomalies == {"internal_error": 4}
    eventually(lambda: restored(rig, client) == THOUGHTS)


def test_the_event_loop_runs_while_a_write_waits(path):
    memory = patient(path)

    async def main():
        with locked(path):
            write = asyncio.ensure_future(memory.write_async({"key": {}}))
            await asyncio.sleep(0.05)
            assert not write.done()
        await write
        return await memory.read_async(["key"])

    assert asyncio.run(main()).entries == {"key": {}}


def test_what_a_signal_handler_raises_during_the_wait_reaches_the_caller(rig, path):
    client = pinned_client(rig, patient(path))
    with locked(path), time_limit(0.3), pytest.raises(TimeoutError, match="the job"):
        converse(rig, client)


def test_a_full_disk_fails_no_call_and_loses_no_entry(rig, path):
    resource = pytest.importorskip("resource")
    client = pinned_client(rig, patient(path))
    converse(rig, client)

    def with_no_room():
        assert restored(rig, client) == THOUGHTS
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
        converse(rig, client)
        assert rig.anomalies == {"internal_error": 3}

    assert exit_code(forked(with_no_room)) == 0
    assert restored(rig, client) == THOUGHTS


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b"Not a database. " * 1000),
        lambda path: query(path, "CREATE TABLE theirs (name)"),
        lambda path: (patient(path), query(path, "PRAGMA user_version = 2")),
    ],
)
def test_a_file_that_it_cannot_read_is_a_miss_and_is_left_alone_until_it_is_removed(rig, way, path, spoil):
    spoil(path)
    before = path.read_bytes()
    client = pinned_client(rig, patient(path), way)
    converse(rig, client)
    assert (restored(rig, client), rig.anomalies) == (PLACEHOLDERS, {"internal_error": 4})
    assert path.read_bytes() == before
    path.unlink()
    converse(rig, client)
    assert restored(rig, client) == THOUGHTS


def test_an_unreadable_entry_is_a_miss_for_that_turn_alone(rig, path):
    client = pinned_client(rig, patient(path))
    converse(rig, client)
    query(path, "UPDATE bodies SET body = '{' WHERE body LIKE '%Two.%'")
    assert (restored(rig, client), rig.anomalies) == (["One.", " ", "Three."], {"internal_error": 1})


@pytest.mark.parametrize("name", ["", ".", ":memory:", "missing/memory.db"])
def test_a_bad_path_fails_at_once(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="SQLiteMemory"):
        SQLiteMemory(name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("with_folder", [False, True])
def test_workers_go_on_sharing_after_the_file_or_its_folder_is_removed(tmp_path, with_folder):
    (folder := tmp_path / "cache").mkdir()
    one, other = patient(folder / "memory.db"), patient(folder / "memory.db")
    one.write({"old": {"n": 1}})
    for file in folder.iterdir():
        file.unlink()
    if with_folder:
        folder.rmdir()
    one.write({"new": {"n": 2}})
    assert other.read(["old", "new"]).entries == {"new": {"n": 2}}
    assert stat.S_IMODE((folder / "memory.db").stat().st_mode) == 0o600


def test_a_log_that_overgrew_while_others_used_the_file_is_emptied_by_the_next_write(path):
    memory, log = patient(path, max_bytes=400_000), path.with_name("memory.db-wal")
    with closing(sqlite3.connect(path, isolation_level=None)) as reader:
        reader.executescript("BEGIN; SELECT * FROM entries;")
        for number in range(30):
            memory.write({str(number): {"text": "x" * 20_000}})
        assert log.stat().st_size > 600_000
    memory.write({"next": {}})
    assert log.stat().st_size < 100_000
    assert sorted(memory.read(["29", "next"]).entries) == ["29", "next"]
