"""A memory inside the process."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from time import monotonic
from typing import NamedTuple

from ..reasoning.saved import SavedReasoning
from .base import DAY, Entry, Memory, Recalled, positive

_BOOKKEEPING_BYTES = 900


class _Entry(NamedTuple):
    turn: Entry
    size: int
    used_at: float


class LocalMemory(Memory):
    """Keeps turns for `lifetime` seconds since their last use, within `max_bytes`; the least recently used go first.

    It is safe across threads. A forked child starts with a copy.
    """

    def __init__(self, max_bytes: int = 64 * 1024 * 1024, lifetime: float | timedelta = DAY) -> None:
        self._max_bytes = int(positive("max_bytes", max_bytes))
        self._lifetime = positive("lifetime", lifetime)
        # One huge turn must not push out every other conversation.
        self.max_entry_bytes = max(1, self._max_bytes // 4)
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()
        _instances.add(self)

    def read(self, keys: Sequence[str]) -> Recalled:
        turns = {}
        with self._lock:
            now = monotonic()
            self._evict(now)
            for key in keys:
                if (entry := self._entries.get(key)) is not None:
                    self._entries[key] = _Entry(entry.turn, entry.size, now)
                    self._entries.move_to_end(key)
                    turns[key] = entry.turn
        return Recalled(turns)

    def write(self, turns: Mapping[str, Entry]) -> None:
        sizes = {key: _BOOKKEEPING_BYTES + _size(turn) for key, turn in turns.items()}
        with self._lock:
            now = monotonic()
            for key, turn in turns.items():
                if (replaced := self._entries.pop(key, None)) is not None:
                    self._bytes -= replaced.size
                if sizes[key] <= self.max_entry_bytes:
                    self._entries[key] = _Entry(turn, sizes[key], now)
                    self._bytes += sizes[key]
            self._evict(now)

    def _evict(self, now: float) -> None:
        while self._entries:
            oldest = next(iter(self._entries.values()))
            if self._bytes <= self._max_bytes and now - oldest.used_at < self._lifetime:
                return
            self._entries.popitem(last=False)
            self._bytes -= oldest.size

    def _recover_from_fork(self) -> None:
        """The thread that held the lock does not exist in the child, and may have left a change half made."""
        if self._lock.locked():
            self._entries, self._bytes, self._lock = OrderedDict(), 0, threading.Lock()


def _size(entry: Entry) -> int:
    total = 0
    pending: list[object] = [entry]
    if isinstance(entry, SavedReasoning):
        pending = [*entry.fields.values(), *entry.calls, *entry.blocks, *(entry.tagged or ())]
    while pending:
        value = pending.pop()
        total += sys.getsizeof(value)
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
    return total


def _recover_all() -> None:
    for memory in _instances:
        memory._recover_from_fork()


_instances: weakref.WeakSet[LocalMemory] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_recover_all)
