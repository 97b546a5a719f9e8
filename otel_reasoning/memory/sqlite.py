"""A memory in a file, for agents that restart and for several workers on one machine."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from time import time
from typing import TYPE_CHECKING, Any

from . import codec
from .base import DAY, Entry, Memory, Recalled, positive
from .deadline import PAUSE_SECONDS, Deadline

if TYPE_CHECKING:
    from sqlite3 import Connection

# One row in all, because Python gives up the GIL for each row, and a busy process is slow to hand it back.
_READ = """
SELECT json_group_array(json_array(id, json(keys), body)) FROM (
    SELECT id, json_group_array(key) AS keys FROM keys JOIN entries ON id = entry
    WHERE key IN (SELECT value FROM json_each(?)) AND expires_at > ? GROUP BY id
) JOIN bodies USING (id)"""
_RENEW = "UPDATE entries SET expires_at = ? WHERE id IN (SELECT value FROM json_each(?))"
_ADD_ENTRY = "INSERT INTO entries (expires_at) VALUES (?)"
_ADD_BODY = "INSERT INTO bodies VALUES (?, ?)"
_ADD_KEYS = """
INSERT INTO keys SELECT value, ? FROM json_each(?) WHERE true
ON CONFLICT (key) DO UPDATE SET entry = excluded.entry"""
_DROP_EXPIRED = "DELETE FROM entries WHERE id IN (SELECT id FROM entries WHERE expires_at <= ? LIMIT 100)"
_DROP_OLDEST = "DELETE FROM entries WHERE id = (SELECT id FROM entries ORDER BY expires_at LIMIT 1)"
_BYTES_USED = """
SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class SQLiteMemory(Memory):
    """Keeps turns in the file at `path`, within `max_bytes`, for `lifetime` seconds since their last use.

    Reasoning text is stored there, so only the file's owner can read it. Any number of threads and processes may share
    it. No call waits longer than `timeout` seconds for a read or a write.
    """

    old_key_versions = (2,)

    def __init__(
        self,
        path: str | os.PathLike[str],
        max_bytes: int = 256 * 1024 * 1024,
        lifetime: float | timedelta = DAY,
        *,
        timeout: float | timedelta = 0.25,
    ) -> None:
        from .database import Database  # Loads sqlite3, which most programs never need and some Pythons lack.

        self._max_bytes = int(positive("max_bytes", max_bytes))
        self._lifetime = positive("lifetime", lifetime)
        self.max_entry_bytes = max(1, min(codec.MAX_BYTES, self._max_bytes // 4))
        seconds = positive("timeout", timeout)
        self._deadline = Deadline(seconds, threads=1)
        # A wait for a lock outlasts our own, so that a locked file starts the deadline's pause.
        self._database = Database(path, patience=seconds + PAUSE_SECONDS / 2, log_bytes=self.max_entry_bytes)

    def read(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        return self._deadline.run(lambda: self._read(keys, renew))

    async def read_async(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        return await self._deadline.run_in_thread(lambda: self._read(keys, renew))

    def write(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        return self._deadline.run(lambda: self._write(entries, claims))

    async def write_async(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        return await self._deadline.run_in_thread(lambda: self._write(entries, claims))

    def _read(self, keys: Sequence[str], renew: bool) -> Recalled:
        now = time()
        with self._database as connection:
            rows = self._rows(connection, keys, now)
            if rows and renew:
                # Not worth waiting for a lock, nor failing for if the disk is full: the next turn will try again.
                with suppress(connection.OperationalError):
                    connection.execute(_RENEW, (now + self._lifetime, json.dumps([row[0] for row in rows])))
        return _decoded(rows)

    def _write(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry]) -> Mapping[str, Entry]:
        encoded = codec.encode_all({**entries, **claims}, self.max_entry_bytes)
        with self._database as connection, connection:
            self._database.trim_log(connection)
            self._database.when_unlocked(connection.execute, "BEGIN IMMEDIATE")
            now = time()
            holders = _decoded(self._rows(connection, list(claims), now)).entries if claims else {}
            connection.execute(_DROP_EXPIRED, (now,))
            self._make_room(connection, sum(map(len, encoded)))
            for body, keys in encoded.items():
                if free := [key for key in keys if key not in holders]:
                    entry = connection.execute(_ADD_ENTRY, (now + self._lifetime,)).lastrowid
                    connection.execute(_ADD_BODY, (entry, body.decode()))
                    connection.execute(_ADD_KEYS, (entry, json.dumps(free)))
        return holders

    def _rows(self, connection: Connection, keys: Sequence[str], now: float) -> Any:
        """Each entry's id, those of the keys that lead to it, and its body."""
        ((found,),) = self._database.when_unlocked(connection.execute, _READ, (json.dumps(keys), now))
        return json.loads(found)

    def _make_room(self, connection: Connection, needed: int) -> None:
        """Drops the entries that were used least recently."""
        while connection.execute(_BYTES_USED).fetchall()[0][0] + needed > self._max_bytes:
            if not connection.execute(_DROP_OLDEST).rowcount:
                return


def _decoded(rows: Any) -> Recalled:
    return codec.decode_all((key, body) for _, keys, body in rows for key in keys)
