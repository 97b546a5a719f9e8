"""The file behind a SQLiteMemory: its tables, its permissions, and a connection that never crosses a fork."""

from __future__ import annotations

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, sleep
from typing import Any

APPLICATION_ID = int.from_bytes(b"OTRM", "big")
VERSION = 1

_PAGE_BYTES = 4096
_OWNER_ONLY = 0o600
_RETRY_SECONDS = 0.001
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, expires_at REAL NOT NULL);
-- Apart from the times, which every read rewrites.
CREATE TABLE IF NOT EXISTS bodies (id INTEGER PRIMARY KEY REFERENCES entries ON DELETE CASCADE, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS keys (
    key TEXT PRIMARY KEY, entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS entries_by_age ON entries (expires_at);
CREATE INDEX IF NOT EXISTS keys_by_entry ON keys (entry);
CREATE TRIGGER IF NOT EXISTS drop_replaced AFTER UPDATE ON keys BEGIN
    DELETE FROM entries WHERE id = old.entry AND NOT EXISTS (SELECT 1 FROM keys WHERE entry = old.entry);
END;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_IDENTITY = """
SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)
FROM pragma_application_id, pragma_user_version"""


class Database:
    """One SQLite file. `with database as connection` lends its connection to one thread at a time.

    It waits `patience` seconds for another process's lock, and keeps the write-ahead log near `log_bytes`.
    """

    def __init__(self, path: str | os.PathLike[str], patience: float, log_bytes: int) -> None:
        self._connection: sqlite3.Connection | None = None
        self._path = _usable(path)
        self._inode: int | None = None
        self._patience = patience
        self._log_bytes = log_bytes
        self._lock = threading.Lock()
        _instances.add(self)
        # Connect now, so that no call waits for the tables to be made. If that fails, so will a call, which counts it.
        with suppress(sqlite3.Error), self:
            pass

    def __enter__(self) -> sqlite3.Connection:
        self._lock.acquire()
        try:
            # A file that was removed would go on working, but for this process alone.
            if _inode_at(self._path) != self._inode:
                self._close()
            return self._connection or self._connect()
        except BaseException:
            self._release(close=True)
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # Opening it afresh is what picks up a damaged file's replacement.
        self._release(close=error is not None)

    def __del__(self) -> None:
        self._close()

    def when_unlocked(self, execute: Callable[..., sqlite3.Cursor], *statement: object) -> list[Any]:
        """A statement's rows, once no other process's lock is in its way.

        SQLite's own wait grows to 100 ms between tries, which starves one worker while the others write.
        """
        give_up_at = monotonic() + self._patience
        while True:
            try:
                return execute(*statement).fetchall()
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or monotonic() > give_up_at:
                    raise
            sleep(_RETRY_SECONDS)

    def trim_log(self, connection: sqlite3.Connection) -> None:
        """Empties a write-ahead log that has overgrown. SQLite does so only in a pause, which workers may not leave."""
        with suppress(OSError, sqlite3.OperationalError):
            if os.path.getsize(self._path + "-wal") > 2 * self._log_bytes:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _connect(self) -> sqlite3.Connection:
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        _create(self._path)
        self._inode = _inode_at(self._path)
        connection = sqlite3.connect(self._path, timeout=0, isolation_level=None, check_same_thread=False)
        self._connection = connection
        ((application, version, tables),) = self.when_unlocked(connection.execute, _IDENTITY)
        if tables and (application, version) != (APPLICATION_ID, VERSION):
            raise sqlite3.DatabaseError("The file belongs to another program, or to a later release")
        for suffix in ("", "-wal", "-shm"):  # SQLite gives any that it makes later the first one's mode.
            with suppress(FileNotFoundError):
                os.chmod(self._path + suffix, _OWNER_ONLY)
        settings = f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON;
            PRAGMA wal_autocheckpoint = {self._log_bytes // _PAGE_BYTES + 1};
            PRAGMA journal_size_limit = {self._log_bytes};
        """
        self.when_unlocked(connection.executescript, settings if tables else settings + _SCHEMA)
        return connection

    def _release(self, *, close: bool) -> None:
        try:
            if close:
                self._close()
        finally:
            self._lock.release()

    def _close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()


def _usable(path: str | os.PathLike[str]) -> str:
    """The file's real path, once it exists and can be written."""
    name = os.fspath(path)
    if os.path.basename(name) in ("", ":memory:"):
        raise ValueError(f"SQLiteMemory takes the path of a file, not {name!r}")
    real = os.path.realpath(os.path.expanduser(name))
    try:
        _create(real)
    except OSError as error:
        raise ValueError(f"SQLiteMemory cannot create {real}: {error.strerror}") from error
    if not (os.path.isfile(real) and os.access(real, os.R_OK | os.W_OK) and os.access(os.path.dirname(real), os.W_OK)):
        raise ValueError(f"SQLiteMemory needs a file that it can write, in a folder that it can write: {real}")
    if hasattr(os, "geteuid") and os.geteuid() not in (0, os.stat(real).st_uid):
        raise ValueError(f"SQLiteMemory needs a file of its own, and another user owns {real}")
    return real


def _create(path: str) -> None:
    """A file that exists is not opened: closing it would drop every lock that this process has on it."""
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, _OWNER_ONLY))


def _inode_at(path: str) -> int | None:
    try:
        return os.stat(path).st_ino
    except OSError:
        return None


def _close_for_fork() -> None:
    """A child inherits SQLite's record of its locks but not the locks, and so could corrupt a file that was open."""
    _forking.acquire()
    for database in list(_instances):
        database._lock.acquire()
        _held.append(database)
        database._close()


def _resume_after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _forking.release()


_instances: weakref.WeakSet[Database] = weakref.WeakSet()
_held: list[Database] = []
_forking = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_close_for_fork, after_in_parent=_resume_after_fork, after_in_child=_resume_after_fork)
