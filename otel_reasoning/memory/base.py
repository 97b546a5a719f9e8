"""What a call needs from a memory."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from ..reasoning.saved import SavedReasoning

DAY = 24 * 60 * 60.0


class Recalled(NamedTuple):
    turns: dict[str, SavedReasoning]
    fault: Exception | None = None
    """Why some entries that exist could not be read."""


class Memory(ABC):
    max_entry_bytes: int
    serves_sync_clients = True

    @abstractmethod
    def read(self, keys: Sequence[str]) -> Recalled:
        """Reading an entry renews its lifetime."""

    @abstractmethod
    def write(self, turns: Mapping[str, SavedReasoning]) -> None:
        """An entry that is too big is skipped."""

    async def read_async(self, keys: Sequence[str]) -> Recalled:
        return self.read(keys)

    async def write_async(self, turns: Mapping[str, SavedReasoning]) -> None:
        self.write(turns)


def positive(name: str, value: float | timedelta) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise TypeError(f"{name}= takes a number, not {type(value).__name__}")
    if not 0 < number < math.inf:
        raise ValueError(f"{name}= must be above zero and finite, not {value!r}")
    return number
