"""Decides which call a streamed fragment belongs to, and knows how far along the calls are."""

from __future__ import annotations

from ...jsontypes import Json
from .arguments import Arguments, is_whole

MAX_ITEMS = 16_384
"""Tool calls, or reasoning details, in one streamed choice."""


class TrackedCall:
    """What has come of one tool call."""

    __slots__ = ("arguments", "changes_id", "id", "index", "is_custom", "name", "signatures")

    def __init__(self, index: int) -> None:
        self.index = index
        self.id = self.name = ""
        self.arguments = Arguments()
        self.signatures: Json = {}
        self.is_custom = False
        self.changes_id = False
        """Its header has come again under a new id, so a new id is no sign of another call."""

    def is_malformed(self) -> bool:
        return not (self.is_custom or (self.name and self.arguments.is_json()))

    def is_complete(self) -> bool:
        return self.is_custom or (bool(self.name) and (self.arguments.is_closed() or self.arguments.is_blank()))


class CallTracker:
    """One choice's calls. It answers without a walk over them, since a finish reason may follow every one."""

    def __init__(self) -> None:
        self.all: list[TrackedCall] = []
        self.current: TrackedCall | None = None
        self.incomplete: dict[int, TrackedCall] = {}
        self.blank: dict[int, TrackedCall] = {}
        """Those that have a name and no arguments."""
        self.owed: dict[int, TrackedCall] = {}
        """Those that lack an id, or have arguments held back."""
        self._by_index: dict[int, TrackedCall] = {}
        self._by_id: dict[str, TrackedCall] = {}

    def begin(self) -> TrackedCall:
        self.all.append(TrackedCall(len(self.all)))
        return self.all[-1]

    def select(self, call: TrackedCall, index: int | None) -> None:
        """Notes that the latest fragment, which the provider gave this index, was this call's."""
        self.current = call
        if index is not None and len(self._by_index) <= MAX_ITEMS:
            self._by_index[index] = call

    def identify(self, call: TrackedCall, call_id: str) -> str:
        call.id = call_id
        self._by_id[call_id] = call
        return call_id

    def update(self, call: TrackedCall) -> None:
        """Files a call that has changed."""
        for group, belongs in (
            (self.incomplete, not call.is_complete()),
            (self.blank, call.name and not call.is_custom and call.arguments.is_blank()),
            (self.owed, not call.id or call.arguments.is_holding()),
        ):
            if belongs:
                group[call.index] = call
            else:
                group.pop(call.index, None)

    def continued_by(self, index: int | None, call_id: str, name: str, arguments: str) -> TrackedCall | None:
        """The call that a fragment belongs to, or None if it starts one.

        Neither index nor id decides alone: servers number every call 0, send no index, give each fragment a new
        id, or give every call the same one.
        """
        call = self.current if index is None else self._by_index.get(index)
        known = self._by_id.get(call_id)
        if call is None:
            if name or self.current is None:
                return None
            runs_on = not call_id and arguments and not self.current.arguments.is_closed()
            return known or (self.current if runs_on else None)
        if known is not None and call.id != call_id:
            call = known
        if name and call.name:
            if _starts_another(call, call_id, name, arguments):
                return None
            call.changes_id |= _has_other_id(call, call_id)
        return call


def _has_other_id(call: TrackedCall, call_id: str) -> bool:
    return bool(call_id and call.id) and call_id != call.id


def _starts_another(call: TrackedCall, call_id: str, name: str, arguments: str) -> bool:
    """Whether a named fragment that lands on a named call is a call of its own."""
    opens = arguments.lstrip().startswith("{")
    if _has_other_id(call, call_id):
        if name != call.name:
            return True
        if call.arguments.is_blank():
            return not arguments or is_whole(arguments)
        if not call.changes_id:
            return opens or call.is_complete()
    if not call.arguments.is_closed():
        return False
    return name != call.name or (opens and (not call_id or call.arguments.differs_from(arguments)))
