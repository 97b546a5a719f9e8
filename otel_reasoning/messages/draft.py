"""A request's history while it is being repaired."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from ..findings import Finding, RepairedHistory, finding_of
from ..jsontypes import Json
from ..kinds import Kind
from .blocks import blocks_of, is_thinking, string_at, type_of


@dataclass(slots=True, eq=False)
class DraftMessage:
    """A message, and its blocks so far. They are replaced and never edited, since they may be the caller's."""

    position: int
    role: str
    original: Any
    blocks: list[Any]
    is_changed: bool = False

    @classmethod
    def added(cls, position: int, role: str, blocks: list[Any]) -> DraftMessage:
        return cls(position, role, {"role": role}, blocks, is_changed=True)

    def as_json(self) -> Any:
        return {**self.original, "content": self.blocks} if self.is_changed else self.original


Run = list[DraftMessage]
"""Neighbouring messages of one role, which the API joins. The assistant's is a turn."""


class Draft:
    """The messages so far, and what was done to them."""

    def __init__(self, body: Json, messages: list[Any], since: Mapping[str, int], off: frozenset[Kind]) -> None:
        self.body, self.off = body, off
        self.since = since
        """The rules in force, each with the first position that it may change."""
        self._written = messages
        self.fields: Json = {}
        """The body's other fields that have changed."""
        self.mended: dict[str, int] = {}
        """The rules that have changed something, each with the first position at which it did."""
        self._findings: dict[Finding, None] = {}

    @cached_property
    def messages(self) -> list[DraftMessage]:
        """Made when a repair first asks, which for most requests none does."""
        return [
            DraftMessage(at, string_at(each, "role"), each, blocks_of(each)) for at, each in enumerate(self._written)
        ]

    def is_changed(self) -> bool:
        return bool(self._findings)

    def runs(self) -> list[Run]:
        return [list(run) for _, run in groupby(self.messages, attrgetter("role"))]

    def turns(self) -> list[Run]:
        return [run for run in self.runs() if run[0].role == "assistant"]

    def applies(self, rule: str, message: DraftMessage) -> bool:
        return rule in self.since and self.since[rule] <= message.position

    def under(self, rule: str) -> list[DraftMessage]:
        """The messages that a rule may change."""
        return [each for each in self.messages if self.applies(rule, each)] if rule in self.since else []

    def report(self, kind: Kind, position: int | None, rule: str = "") -> bool:
        """Counts a kind, once for a position. False means that it is off: do not make the repair."""
        if kind in self.off:
            return False
        self._findings[finding_of(kind, position, False)] = None
        if rule:
            self.mended[rule] = min(position or 0, self.mended.get(rule, position or 0))
        return True

    def edit(self, message: DraftMessage, blocks: list[Any], kind: Kind, rule: str = "") -> None:
        """Gives a message these blocks, if they are new and the kind is on."""
        if blocks != message.blocks and self.report(kind, message.position, rule):
            message.blocks, message.is_changed = blocks, True

    def edit_turn(self, turn: Run, blocks: list[Any], kind: Kind, rule: str = "") -> None:
        """The same for a turn. Its first message gets them all."""
        if blocks != blocks_in(turn) and self.report(kind, turn[0].position, rule):
            for message in turn:
                message.blocks, message.is_changed = blocks if message is turn[0] else [], True

    def result(self) -> RepairedHistory:
        if not self._findings:
            return RepairedHistory(list(self._written), [], list(range(len(self._written))))
        messages, positions = [each.as_json() for each in self.messages], [each.position for each in self.messages]
        return RepairedHistory(messages, list(self._findings), positions, self.fields)


def blocks_in(run: Run) -> list[Any]:
    return run[0].blocks if len(run) == 1 else [block for message in run for block in message.blocks]


def thinking_in(run: Run) -> list[Json]:
    return list(filter(is_thinking, blocks_in(run)))


def has_block(run: Run, kind: str) -> bool:
    return kind in map(type_of, blocks_in(run))


def open_loop(runs: list[Run]) -> Iterator[Run]:
    """The turns since the user last spoke without giving a tool's result, the latest first."""
    for run in reversed(runs):
        if run[0].role == "assistant":
            yield run
        elif run[0].role == "user" and not has_block(run, "tool_result"):
            return
