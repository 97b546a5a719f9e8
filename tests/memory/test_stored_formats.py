"""What users have in their stores still opens: entries, keys and files."""

import sqlite3
from contextlib import closing

import pytest

from otel_reasoning import RedisMemory, SQLiteMemory
from otel_reasoning.memory import codec
from otel_reasoning.reasoning.saved import SavedReasoning, Tagged
from tests.memory.pinned import HISTORY, VERSION_1, VERSION_2, converse, pinned_client, restored
from tests.support.wire import RANDOM_ID, call, calling, completion, result, thinking, user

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
        b'{"version":1,"fields":{},"calls":[{}],"blocks":[]}',
    ],
)
def test_anything_else_is_refused(stored):
    with pytest.raises(ValueError, match=r"entry|Expecting|decode"):
        codec.decode(stored)


class Server(dict):
    """Stands for a redis-py client, as far as RedisMemory uses one."""

    def pipeline(self, transaction):
        self.replies = []
        return self

    def getex(self, key, px):
        self.replies.append(self.get(key))

    def set(self, key, value, px):
        self[key] = value

    def execute(self, raise_on_error):
        return self.replies


def client_on(rig, server, way="sync", **arguments):
    return pinned_client(rig, RedisMemory(server, timeout=10), way, **arguments)


@pytest.mark.parametrize("stored", [VERSION_1, VERSION_2])
def test_each_versions_keys_are_found(rig, way, stored):
    assert restored(rig, client_on(rig, Server(stored), way)) == ["One.", "Two.", "Three."]


def test_only_the_latest_versions_keys_are_written(rig):
    server = Server()
    converse(rig, client_on(rig, server))
    assert server == VERSION_2
    assert not server.keys() & VERSION_1.keys()


@pytest.mark.parametrize(("stored", "expected"), [(VERSION_1, ["Two."]), (VERSION_2, [" "])])
def test_an_id_alone_opens_only_a_version_1_entry(rig, stored, expected):
    stranger = client_on(rig, Server(stored), api_key="other")
    assert restored(rig, stranger, [user("Other."), calling(call(RANDOM_ID)), result(RANDOM_ID)]) == expected


def test_the_rest_of_version_1_needs_the_same_credential(rig):
    assert restored(rig, client_on(rig, Server(VERSION_1), api_key="other")) == [" ", "Two.", " "]


def test_a_new_entry_wins_over_a_version_1_entry(rig):
    client = client_on(rig, Server(VERSION_1))
    rig.ask(client, HISTORY[:3], completion({**HISTORY[3], "reasoning_content": "New."}))
    assert restored(rig, client) == ["One.", "New.", "Three."]


def test_a_file_of_version_1_opens(rig, tmp_path):
    with closing(sqlite3.connect(tmp_path / "memory.db")) as file, file:
        file.executescript("""
            CREATE TABLE entries (id INTEGER PRIMARY KEY, expires_at REAL NOT NULL);
            CREATE TABLE bodies (id INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, body TEXT NOT NULL);
            CREATE TABLE keys (
                key TEXT PRIMARY KEY, entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE
            ) WITHOUT ROWID;
            PRAGMA application_id = 1330926157;
            PRAGMA user_version = 1;
        """)
        for number, (key, body) in enumerate(VERSION_2.items()):
            file.execute("INSERT INTO entries VALUES (?, 1e12)", (number,))
            file.execute("INSERT INTO bodies VALUES (?, ?)", (number, body.decode()))
            file.execute("INSERT INTO keys VALUES (?, ?)", (key.removeprefix("otel_reasoning:"), number))
    client = pinned_client(rig, SQLiteMemory(tmp_path / "memory.db", timeout=10))
    assert (restored(rig, client), rig.anomalies) == (["One.", "Two.", "Three."], {})


def test_a_turn_that_was_refused_does_not_come_back_from_version_1(rig):
    refused = dict.fromkeys(VERSION_2, b'{"version":1,"record":{"refused":true}}')
    assert restored(rig, client_on(rig, Server({**VERSION_1, **refused}))) == [" "] * 3
