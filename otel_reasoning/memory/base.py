"""What a call needs from a memory."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from ..jsontypes import Json
from ..reasoning.saved import SavedReasoning

DAY = 24 * 60 * 60.0


class Origin(NamedTuple):
    """The request that produced a turn, and what the turn said, as digests."""

    model: str
    caller: str | None
    prompt: str
    said: tuple[str, ...]


class Remembered(NamedTuple):
    """A turn, and the reasoning that came with it, if any."""

    origin: Origin
    reasoning: SavedReasoning | Json | None


Entry = Remembered | SavedReasoning | Json
"""What a key holds. Nobody edits one after it is written or read."""


class Recalled(NamedTuple):
    """What a read found."""

    entries: dict[str, Entry]
    fault: Exception | None = None
    """Why some entries that exist could not be read."""


class Memory(ABC):
    """A store of entries that expire. One entry may have several keys."""

    max_entry_bytes: int
    serves_sync_clients = True
    old_key_versions: tuple[int, ...] = ()
    """The versions of the keys under which earlier releases may have written here."""

    @abstractmethod
    def read(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        """Finds the entries under these keys, and renews their lifetime unless told not to."""

    @abstractmethod
    def write(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        """Stores entries, skipping any that is too big. A claim is stored only if its key is free, in one step.

        Returns what holds the keys that were not free.
        """

    async def read_async(self, keys: Sequence[str], *, renew: bool = True) -> Recalled:
        return self.read(keys, renew=renew)

    async def write_async(self, entries: Mapping[str, Entry], claims: Mapping[str, Entry] = {}) -> Mapping[str, Entry]:
        return self.write(entries, claims)


def positive(name: str, value: float | timedelta) -> float:
    """The setting called `name` as a number, if it is one above zero."""
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{name}= takes a number, not {type(value).__name__}")
    if not 0 < number < math.inf:
        raise ValueError(f"{name}= must be above zero and finite, not {value!r}")
    return number
