"""An input while it is being repaired."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set
from typing import Any

from ...findings import Finding, RepairedHistory, finding_of
from ...jsontypes import Json
from ...kinds import Kind
from ..items import Step, turns_of

Edits = dict[int, Sequence[Any]]
"""By index, the items that take the place of one: none to drop it, and several to insert."""

# What a refusal shows about a caller's account. Unlike a rule, it bears only on conversations that are being mended.
# Each is kept in the memory as a refused step is, under a key of its own.
NOTHING_STORED = "stores_nothing"
"""The account has zero data retention, so every request is treated as if it had `store=false`."""
HOSTED_CALLS_NEED_IDS = "removed_hosted_calls"
"""A hosted tool's item is refused without its id, which is refused without its reasoning."""
LESSONS = (NOTHING_STORED, HOSTED_CALLS_NEED_IDS)


class Draft:
    """The items so far, and what was done to them. It never changes the caller's list or items."""

    def __init__(self, items: list[Any], turns: list[list[Step]], off: frozenset[Kind], lessons: Set[str]) -> None:
        self.items, self.turns = items, turns
        self.steps = [step for turn in turns for step in turn]
        self.positions = list(range(len(items)))
        """Each item's index in the caller's input."""
        self.fields: Json = {}
        """The request's other fields that have changed."""
        self.off, self.lessons = off, lessons
        self._findings: list[Finding] = []

    def report(self, kind: Kind, index: int, *, lossy: bool = False) -> bool:
        """Counts a kind for one item. False means that it is off: do not make the repair."""
        if kind not in self.off:
            self._findings.append(finding_of(kind, self.positions[index], lossy))
        return kind not in self.off

    def edit(self, edits: Mapping[int, Sequence[Any]]) -> None:
        if edits:
            self.rearrange([(at, new) for at, item in enumerate(self.items) for new in edits.get(at, (item,))])

    def rearrange(self, placed: Sequence[tuple[int, Any]]) -> None:
        """Takes the new items in order, each with the index that it comes from."""
        self.items = [item for _, item in placed]
        self.positions = [self.positions[index] for index, _ in placed]
        self.turns = turns_of(self.items)
        self.steps = [step for turn in self.turns for step in turn]

    def result(self) -> RepairedHistory:
        return RepairedHistory(list(self.items), self._findings, self.positions, fields=self.fields)
