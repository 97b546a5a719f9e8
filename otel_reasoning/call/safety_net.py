"""Provider rules drift. A repair that keeps being rejected is suspended, so that it does not double every request."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from time import monotonic
from typing import NamedTuple

from ..kinds import Kind
from ..memory.base import Memory

REJECTIONS_IN_A_ROW = 5
SUSPENSION_SECONDS = 600.0
_MAX_TARGETS = 1024


class _Record(NamedTuple):
    rejections: int
    suspended_until: float


class Suspensions:
    """By target: an endpoint and a model.

    A target's records are replaced and never edited, so there is no lock to hold across a fork; a race loses a count.
    """

    def __init__(self) -> None:
        self._targets: dict[int, dict[Kind, _Record]] = {}

    def suspended(self, target: int) -> set[Kind]:
        records = self._targets.get(target)
        return {kind for kind, record in records.items() if monotonic() < record.suspended_until} if records else set()

    def rejected(self, target: int, made: Iterable[Kind]) -> None:
        records = dict(self._targets.get(target, {}))
        for kind in made:
            rejections = records.get(kind, _Record(0, 0)).rejections + 1
            suspend = rejections >= REJECTIONS_IN_A_ROW
            records[kind] = _Record(rejections, monotonic() + SUSPENSION_SECONDS if suspend else 0)
        if target not in self._targets and len(self._targets) >= _MAX_TARGETS:
            self._targets = {}
        self._targets[target] = records

    def clear(self, target: int, cleared: set[Kind]) -> None:
        """These were accepted, or a request without them was refused: they are not the trouble."""
        if records := self._targets.get(target):
            self._targets[target] = {kind: record for kind, record in records.items() if kind not in cleared}


_without_memory = Suspensions()
_by_memory: weakref.WeakKeyDictionary[Memory, Suspensions] = weakref.WeakKeyDictionary()


def suspensions_for(memory: Memory | None) -> Suspensions:
    """Clients that share a memory share what is learned, so a service with a client per request learns too."""
    if memory is None:
        return _without_memory
    return _by_memory.get(memory) or _by_memory.setdefault(memory, Suspensions())
