"""A memory inside the process."""

from __future__ import annotations

import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from time import monotonic

from ..reasoning.saved import SavedReasoning
from .base import DAY, Entry, Memory, Recalled, Remembered, positive

_BYTES_PER_ENTRY = 650
_BYTES_PER_KEY = 350
_BYTES_PER_DIGEST = 100
_BYTES_PER_VALUE = 16


@dataclass(slots=True)
class _Stored:
    """An entry, which is kept and counted once however many keys lead to it."""

    entry: Entry
    size: int
    keys: int = 0


class LocalMemory(Memory):
    """Keeps turns for `lifetime` seconds since their last use, within `max_bytes`; the least recently used go first.

    It is safe across threads. A forked child starts with a copy.
    """

    def __init__(self, max_bytes: int = 64 * 1024 * 1024, lifetime: float | timedelta = DAY) -> None:
        self._max_bytes = int(positive("max_bytes", max_bytes))
        self._lifetime = positive("lifetime", lifetime)
        # One huge turn must not push out every other conversation.
        self.max_entry_bytes = max(1, self._max_bytes // 4)
        self._entries: OrderedDict[str, tuple[_Stored, float]] = OrderedDict()  # With the time of last use.
        self._bytes = 0
        self._lock = threading.Lock()
        _instances.add(self)

    def read(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        found = {}
        with self._lock:
            now = monotonic()
            self._evict(now)
            for key in filter(self._entries.__contains__, keys):
                stored = self._entries[key][0]
                found[key] = stored.entry
                if renew:
                    self._entries[key] = (stored, now)
                    self._entries.move_to_end(key)
        return Recalled(found)

    def write(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        sized: dict[int, _Stored] = {}
        for entry in (*entries.values(), *claims.values()):
            if id(entry) not in sized:
                sized[id(entry)] = _Stored(entry, _BYTES_PER_ENTRY + _size(entry))
        holders = {}
        with self._lock:
            now = monotonic()
            for key, entry in {**entries, **claims}.items():
                if key in self._entries:
                    held, used_at = self._entries[key]
                    if key in claims and now - used_at < self._lifetime:
                        holders[key] = held.entry
                        continue
                    self._remove(key)
                if (stored := sized[id(entry)]).size <= self.max_entry_bytes:
                    self._entries[key] = (stored, now)
                    self._bytes += _BYTES_PER_KEY + (0 if stored.keys else stored.size)
                    stored.keys += 1
            if self._bytes > self._max_bytes:
                self._evict(now)
        return holders

    def _evict(self, now: float) -> None:
        while self._entries:
            key = next(iter(self._entries))
            if self._bytes <= self._max_bytes and now - self._entries[key][1] < self._lifetime:
                return
            self._remove(key)

    def _remove(self, key: str) -> None:
        stored, _ = self._entries.pop(key)
        stored.keys -= 1
        self._bytes -= _BYTES_PER_KEY + (0 if stored.keys else stored.size)

    def _recover_from_fork(self) -> None:
        """The thread that held the lock does not exist in the child, and may have left a change half made."""
        if self._lock.locked():
            self._entries, self._bytes, self._lock = OrderedDict(), 0, threading.Lock()


def _size(entry: Entry | None) -> int:
    total = 0
    if isinstance(entry, Remembered):
        total, entry = _BYTES_PER_DIGEST * (3 + len(entry.origin.said)), entry.reasoning
    values: list[object] = [] if entry is None else [entry]
    if isinstance(entry, SavedReasoning):
        values = [*entry.fields.values(), *entry.calls, *entry.blocks, *(entry.tagged or ())]
    for value in values:
        total += value.__sizeof__()
        if isinstance(value, dict):
            values += value
            values += value.values()
        elif isinstance(value, list):
            values += value
    return total + _BYTES_PER_VALUE * len(values)


def _recover_all() -> None:
    for memory in _instances:
        memory._recover_from_fork()


_instances: weakref.WeakSet[LocalMemory] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_all)
