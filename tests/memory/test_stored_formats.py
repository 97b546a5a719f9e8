"""What users have in their stores still opens: entries, keys and files."""

import json
import sqlite3
from contextlib import closing

import pytest

from otel_reasoning import RedisMemory, SQLiteMemory
from otel_reasoning.memory import codec
from otel_reasoning.memory.base import Origin, Remembered
from otel_reasoning.reasoning.saved import SavedReasoning, Tagged
from tests.memory.pinned import HISTORY, VERSION_1, VERSION_2, converse, pinned_client, restored
from tests.memory.released import SCENES, STORED_BY_0_2_0, Server, replay
from tests.support.processes import ROOT
from tests.support.wire import RANDOM_ID, TOOLS, call, calling, completion, result, thinking, user

# Users have these in their stores. Add a version's entries when it is released, and never edit them.
STORED = {
    b'{"version":1,"fields":{"reasoning":"\\u00e9\\ud83d"},"calls":[{"id":"a","extra_content":{"s":1}}],'
    b'"blocks":[{"type":"thinking","thinking":[{"type":"text","text":"Hm."}]}],'
    b'"tagged":["<think>","So.","</think>\\n"]}': SavedReasoning(
        {"reasoning": "é\ud83d"},
        [{"id": "a", "extra_content": {"s": 1}}],
        [thinking("Hm.")],
        Tagged("<think>", "So.", "</think>\n"),
    ),
    b'{"version":1,"fields":{},"calls":[],"blocks":[],"tagged":null}': SavedReasoning(),
    b'{"version":1,"record":{"refused":true}}': {"refused": True},
    b'{"version":1,"record":{}}': {},
    b'{"version":1,"origin":["m",null,"p",["a"]]}': Remembered(Origin("m", None, "p", ("a",)), None),
    b'{"version":1,"origin":["m","c","p",[]],"record":{"ids":[]}}': Remembered(Origin("m", "c", "p", ()), {"ids": []}),
}


@pytest.mark.parametrize("stored", STORED)
def test_stored_entries_open_whole(stored):
    assert codec.decode(stored) == STORED[stored] == codec.decode(codec.encode(STORED[stored]))


@pytest.mark.parametrize(
    "stored",
    [
        b"",
        b"\x80\x04pickle",
        b"[]",
        b'{"version":2}',
        b'{"version":1}',
        b'{"version":1,"origin":["m",1,"p",[]]}',
        b'{"version":1,"fields":{},"calls":[{}],"blocks":[]}',
    ],
)
def test_anything_else_is_refused(stored):
    with pytest.raises(ValueError, match=r"entry|Expecting|decode"):
        codec.decode(stored)


def client_on(rig, server, way="sync", **arguments):
    return pinned_client(rig, RedisMemory(server, timeout=10), way, **arguments)


@pytest.mark.parametrize(
    ("stored", "expected"), [(VERSION_1, ["One.", " ", "Three."]), (VERSION_2, ["One.", "Two.", "Three."])]
)
def test_each_versions_keys_are_found_and_not_renewed(rig, way, stored, expected):
    """Version 1 kept the second turn under its id alone."""
    server = Server(stored)
    assert restored(rig, client_on(rig, server, way)) == expected
    assert not server.renewed & stored.keys()


def test_only_the_latest_versions_keys_are_written(rig):
    converse(rig, client_on(rig, server := Server()))
    assert server == json.loads((ROOT / "tests/memory/stored_by_0_3_0.json").read_text())


@pytest.mark.parametrize("stored", [VERSION_1, VERSION_2])
def test_an_id_alone_opens_nothing(rig, stored):
    stranger = client_on(rig, Server(stored), api_key="other")
    assert restored(rig, stranger, [user("Other."), calling(call(RANDOM_ID)), result(RANDOM_ID)]) == [" "]


def test_version_1_needs_the_same_credential(rig):
    assert restored(rig, client_on(rig, Server(VERSION_1), api_key="other")) == [" "] * 3


@pytest.mark.parametrize("scene", SCENES)
def test_what_0_2_0_wrote_to_redis_opens(rig, scene):
    server = Server(STORED_BY_0_2_0["redis"])
    assert replay(rig, RedisMemory(server, timeout=10), scene) == ["One.", "Two.", "Three."]


@pytest.mark.parametrize("scene", SCENES)
def test_what_0_2_0_wrote_to_sqlite_opens_and_is_not_renewed(rig, tmp_path, monkeypatch, scene):
    with closing(sqlite3.connect(tmp_path / "memory.db")) as file:
        file.executescript("\n".join(STORED_BY_0_2_0["sqlite"]))
        before = file.execute("SELECT * FROM entries").fetchall()
        monkeypatch.setattr("otel_reasoning.memory.sqlite.time", lambda: before[0][1] - 60)
        assert replay(rig, SQLiteMemory(tmp_path / "memory.db", timeout=10), scene) == ["One.", "Two.", "Three."]
        assert (file.execute("SELECT * FROM entries").fetchall()[: len(before)], rig.anomalies) == (before, {})


@pytest.mark.parametrize("stored", [VERSION_1, VERSION_2])
@pytest.mark.parametrize("thought", ["New.", None])
def test_a_new_entry_wins_over_an_old_one(rig, stored, thought):
    client = client_on(rig, Server(stored))
    rig.ask(client, HISTORY[:1], completion({**HISTORY[1], "reasoning_content": thought}), tools=TOOLS)
    assert restored(rig, client)[::2] == [thought or " ", "Three."]


def test_a_turn_that_was_refused_does_not_come_back_from_version_1(rig):
    refused = dict.fromkeys(VERSION_2, b'{"version":1,"record":{"refused":true}}')
    assert restored(rig, client_on(rig, Server({**VERSION_1, **refused}))) == [" "] * 3
