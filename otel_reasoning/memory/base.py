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

Entry = SavedReasoning | Json
"""A chat turn's reasoning, or any JSON object. Nobody edits one after it is written or read."""


class Recalled(NamedTuple):
    """What a read found."""

    entries: dict[str, Entry]
    fault: Exception | None = None
    """Why some entries that exist could not be read."""


class Memory(ABC):
    """A store of entries that expire. A call reads it once, for all its keys, and one entry may have several keys."""

    max_entry_bytes: int
    serves_sync_clients = True
    may_hold_version_1_keys = False
    """An earlier release may have written here, under keys that cost time to compute."""

    @abstractmethod
    def read(self, keys: Sequence[str]) -> Recalled:
        """Finds the entries under these keys, and renews their lifetime."""

    @abstractmethod
    def write(self, entries: Mapping[str, Entry]) -> None:
        """Stores entries, skipping any that is too big."""

    async def read_async(self, keys: Sequence[str]) -> Recalled:
        return self.read(keys)

    async def write_async(self, entries: Mapping[str, Entry]) -> None:
        self.write(entries)


def positive(name: str, value: float | timedelta) -> float:
    """The setting called `name` as a number, if it is one above zero."""
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{name}= takes a number, not {type(value).__name__}")
    if not 0 < number < math.inf:
        raise ValueError(f"{name}= must be above zero and finite, not {value!r}")
    return number
