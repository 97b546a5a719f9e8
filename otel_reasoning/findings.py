"""What the repairs report, and the ledger that one call's reports go to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

from .jsontypes import Json
from .kinds import Direction, Kind

Cause = Literal["none_sent", "other_model", "history_changed", "unknown_caller", "not_remembered"]
MAX_POSITIONS = 32
_SORT = attrgetter("kind", "lossy", "cause")


@dataclass(frozen=True, slots=True)
class Finding:
    """One repair or anomaly. It never holds message text."""

    kind: str
    lossy: bool
    direction: Direction
    position: int | None
    """The message's index in the caller's history, the choice's index in the reply, or None for the whole call."""
    explanation: str
    cause: Cause | None = None
    """Why reasoning could not be restored, where that is the reason for this finding."""


@lru_cache(maxsize=4096)
def finding_of(kind: Kind, position: int | None, lossy: bool, cause: Cause | None = None) -> Finding:
    """The finding of a kind at a position. It is cached: histories are resent, and a frozen record is slow to make."""
    return Finding(kind.name, kind.lossy or lossy, kind.direction, position, kind.explanation, cause)


@dataclass(frozen=True)
class RepairedHistory:
    """A history after its repairs, with what they found."""

    messages: list[Any]
    """A new list. Messages that needed no repair are the caller's own objects."""
    findings: list[Finding]
    positions: list[int]
    """For each message, its index in the history that was given."""
    fields: Json = field(default_factory=dict)
    """The body's other fields that the repairs changed, such as `system`."""


class Findings:
    """Says which kinds are switched on, and counts those that occur. Its size does not grow with a stream."""

    def __init__(self, off: frozenset[Kind], listener: Callable[[Finding], object] | None = None) -> None:
        self.off = off
        self.counts: dict[tuple[str, bool], int] = {}
        """How often each kind occurred, by its name and whether it was lossy."""
        self.causes: dict[tuple[str, bool], dict[Cause, int]] = {}
        """How many of those had each cause."""
        self.positions: dict[str, dict[int, None]] = {}
        """Where each kind first occurred, by its name. The inner dict is an ordered set."""
        self.advice: dict[Kind, str] = {}
        """What the operator could set about a kind that occurred. It is logged when the call ends."""
        self._listener = listener
        self._reported: set[tuple[Kind, int | None]] = set()

    def report(self, kind: Kind, position: int | None, *, again: bool = False) -> bool:
        """Count a kind, once per position unless `again`. False means that it is off: do not make the repair."""
        if kind in self.off:
            return False
        if again or (kind, position) not in self._reported:
            self._reported.add((kind, position))
            self.add(finding_of(kind, position, False))
        return True

    def totals(self) -> Counter[str]:
        """How often each kind occurred, lossy or not."""
        totals: Counter[str] = Counter()
        for (kind, _), count in self.counts.items():
            totals[kind] += count
        return totals

    def causes_of(self, kind: str) -> list[Cause]:
        """The causes that a kind had."""
        return list({**self.causes.get((kind, True), {}), **self.causes.get((kind, False), {})})

    def add(self, *found: Finding) -> None:
        """Counts findings that were made elsewhere, such as those of a repaired history."""
        for (kind, lossy, cause), run in groupby(found, _SORT):
            alike, key = list(run), (kind, lossy)
            if cause is not None:
                causes = self.causes.setdefault(key, {})
                causes[cause] = causes.get(cause, 0) + len(alike)
            self.counts[key] = self.counts.get(key, 0) + len(alike)
            positions = self.positions.setdefault(kind, {})
            for finding in alike[: MAX_POSITIONS - len(positions)]:
                if finding.position is not None:
                    positions[finding.position] = None
        if self._listener is not None:
            for finding in found:
                self._listener(finding)
