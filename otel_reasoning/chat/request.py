"""A chat request's history, as the call engine sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..findings import RepairedHistory
from ..jsontypes import Json
from ..kinds import Kind
from ..memory.base import Entry
from ..reasoning.saved import SavedReasoning
from ..rules import names
from ..rules.names import Rules
from ..wire_format import Diagnosis, Scope
from .history import has_turns, repair_history
from .history.refusals import diagnose
from .keys import Conversation
from .messages import text_of


class ChatHistory:
    """A request's `messages`, with the reasoning that the memory holds for its turns."""

    def __init__(self, body: Json, scope: Scope, rules: Rules) -> None:
        messages = body.get("messages")
        self.written: list[Any] = messages if isinstance(messages, list) else []
        self._body = body
        self._conversation = Conversation(scope, body, rules)
        self._recalled: Mapping[int, SavedReasoning] = {}
        self._sends_blocks = False

    def memory_keys(self) -> list[str]:
        return self._conversation.keys()

    def recall(self, entries: Mapping[str, Entry]) -> None:
        self._recalled = self._conversation.by_position(entries)
        self._sends_blocks = self._conversation.has_sent_blocks(entries)

    def repair(self, rules: Rules, off: frozenset[Kind], refused: frozenset[str] = frozenset()) -> RepairedHistory:
        if not has_turns(self.written):
            return RepairedHistory(self.written, [], list(range(len(self.written))))
        if self._sends_blocks and names.TAKES_BLOCKS_BACK in rules:
            rules = rules.plus(names.READS_BLOCKS)
        return repair_history(self.written, rules, off, self._recalled)

    def diagnose(self, error: str, sent: RepairedHistory, rules: Rules) -> Diagnosis | None:
        return diagnose(error, self._body, sent)

    def opening(self) -> str:
        asked = (message for message in self.written if isinstance(message, dict) and message.get("role") == "user")
        return text_of(next(asked, {}).get("content"))

    def release(self) -> None:
        self.written, self._body, self._recalled = [], {}, {}

    def entries_for(self, turns: Sequence[Any]) -> Mapping[str, Entry]:
        return self._conversation.entries_for(turns)
