"""A history under repair. A step replaces an entry's message with a new dict, and never edits one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from ...findings import Finding, finding_of
from ...kinds import Kind
from ...reasoning.saved import SavedReasoning
from ...rules.names import Rules
from ..messages import says_something


class Entry:
    __slots__ = ("is_assistant", "is_result", "message", "position", "restored", "role")

    def __init__(self, position: int, message: Any) -> None:
        self.position = position
        self.message = message
        self.role = role = message.get("role") if isinstance(message, dict) else None
        self.is_assistant: bool = role == "assistant"
        self.is_result: bool = role == "tool"
        self.restored = False


class Draft:
    def __init__(
        self, messages: Sequence[Any], rules: Rules, off: frozenset[Kind], recalled: Mapping[int, SavedReasoning]
    ) -> None:
        self.rules = rules
        self.off = off
        self.recalled = recalled
        self._found: dict[tuple[Kind, int], bool] = {}
        self.replace(list(map(Entry, range(len(messages)), messages)))

    def replace(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.assistants: list[Entry] = []
        self.has_parts = False
        """Whether any assistant message's content is a list."""
        self._silent: list[int] = []
        for index, entry in enumerate(entries):
            if entry.is_assistant:
                self.assistants.append(entry)
                content = entry.message.get("content")
                self.has_parts = self.has_parts or isinstance(content, list)
                if not (type(content) is str and content.strip()) and not says_something(entry.message):
                    self._silent.append(index)

    def drop(self, dropped: Collection[Entry]) -> None:
        if dropped:
            gone = set(dropped)
            self.replace([entry for entry in self.entries if entry not in gone])

    def report(self, kind: Kind, entry: Entry, *, lossy: bool = False) -> bool:
        """Counts a kind once per message. False means that it is off: do not make the repair."""
        if kind in self.off:
            return False
        self._found.setdefault((kind, entry.position), lossy)
        return True

    def findings(self) -> list[Finding]:
        found = [finding_of(kind, position, lossy) for (kind, position), lossy in self._found.items()]
        return sorted(found, key=attrgetter("position"))

    def silent(self) -> Iterator[tuple[int, Entry]]:
        """Assistant messages that hold at most reasoning, with their index. A prefill is meant to be so."""
        for index in self._silent:
            if not self.is_prefill(entry := self.entries[index]):
                yield index, entry

    def assistant_at(self, index: int) -> Entry | None:
        return self.entries[index] if 0 <= index < len(self.entries) and self.entries[index].is_assistant else None

    def is_prefill(self, entry: Entry) -> bool:
        return entry is self.entries[-1] and bool(entry.message.get("prefix") or entry.message.get("partial"))
