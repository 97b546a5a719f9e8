"""A history under repair. A step replaces an entry's message with a new dict, and never edits one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

from ...findings import RepairedHistory, finding_of
from ...jsontypes import Json
from ...kinds import Kind
from ...reasoning.saved import SavedReasoning
from ...reasoning.text import is_words
from ...rules.names import Rules
from ..messages import has_reasoning, says_something

_MESSAGE, _POSITION = attrgetter("message"), attrgetter("position")


class DraftMessage:
    """One message of a draft, with its position in the caller's history. A placeholder has a neighbour's."""

    __slots__ = ("is_assistant", "is_result", "message", "position", "restored", "role")

    def __init__(self, position: int, message: Any) -> None:
        self.position = position
        self.message = message
        self.role = role = message.get("role") if isinstance(message, dict) else None
        self.is_assistant: bool = role == "assistant"
        self.is_result: bool = role == "tool"
        self.restored = False


class Draft:
    """The messages as the steps so far have left them, and what those steps found."""

    def __init__(
        self,
        messages: Sequence[Any],
        rules: Rules,
        off: frozenset[Kind],
        recalled: Mapping[int, SavedReasoning],
        refused_signatures: frozenset[str],
    ) -> None:
        self.rules = rules
        self.off = off
        self.recalled = recalled
        self.refused_signatures = refused_signatures
        self._found: dict[tuple[Kind, int], bool] = {}
        self.replace(list(map(DraftMessage, range(len(messages)), messages)))

    def replace(self, entries: list[DraftMessage]) -> None:
        """Takes these entries, and notes the few that most steps concern, which spares them a long history."""
        self.entries = entries
        self.assistants: list[DraftMessage] = []
        self.with_parts: list[DraftMessage] = []
        """The assistant messages whose content is a list."""
        self.followed: list[int] = []
        """The index of each assistant message that has another after it."""
        self._silent: list[int] = []
        previous = None
        for index, entry in enumerate(entries):
            if entry.is_assistant:
                self.assistants.append(entry)
                if previous == index - 1:
                    self.followed.append(index - 1)
                previous = index
                message = entry.message
                if isinstance(content := message.get("content"), list):
                    self.with_parts.append(entry)
                if not (message.get("tool_calls") or is_words(content) or says_something(message)):
                    self._silent.append(index)

    def drop(self, dropped: Collection[DraftMessage]) -> None:
        if dropped:
            gone = set(dropped)
            self.replace([entry for entry in self.entries if entry not in gone])

    def drop_emptied(self, trimmed: list[DraftMessage]) -> None:
        """Drops those of the entries that a removal has left blank: we must not make a blank message ourselves."""
        self.drop(
            [
                entry
                for entry in trimmed
                if entry.is_assistant
                and not (says_something(entry.message) or has_reasoning(entry.message) or self.is_prefill(entry))
            ]
        )

    def rewrite(self, kind: Kind, change: Callable[[Json], Json], entries: list[DraftMessage]) -> list[DraftMessage]:
        """Puts each entry's message through a function that returns it or a new one. Returns those that changed."""
        changed = []
        for entry in entries:
            if entry.role and (message := change(entry.message)) is not entry.message and self.report(kind, entry):
                entry.message = message
                changed.append(entry)
        return changed

    def report(self, kind: Kind, entry: DraftMessage, *, lossy: bool = False) -> bool:
        """Counts a kind once per message. False means that it is off: do not make the repair."""
        if kind in self.off:
            return False
        key = (kind, entry.position)
        self._found[key] = lossy or self._found.get(key, False)
        return True

    def result(self) -> RepairedHistory:
        found = [finding_of(kind, position, lossy) for (kind, position), lossy in self._found.items()]
        found.sort(key=_POSITION)
        return RepairedHistory(list(map(_MESSAGE, self.entries)), found, list(map(_POSITION, self.entries)))

    def silent(self) -> Iterator[tuple[int, DraftMessage]]:
        """Assistant messages that hold at most reasoning, with their index. A prefill is meant to be so."""
        for index in self._silent:
            if not self.is_prefill(entry := self.entries[index]):
                yield index, entry

    def assistant_at(self, index: int) -> DraftMessage | None:
        return self.entries[index] if 0 <= index < len(self.entries) and self.entries[index].is_assistant else None

    def is_prefill(self, entry: DraftMessage) -> bool:
        return entry is self.entries[-1] and bool(entry.message.get("prefix") or entry.message.get("partial"))
