"""What one call asks of the memory, and what it leaves there."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..chat.keys import Conversation
from ..reasoning.saved import FinishedTurn, SavedReasoning
from ..rules.providers import Provider


class Recollection:
    def __init__(self, provider: Provider, endpoint: str, model: str, credential: str, messages: Sequence[Any]) -> None:
        self._provider = provider
        self._conversation = Conversation(endpoint, model, credential, messages, text_turns=provider.wants_text_turns)
        self._learns_blocks = provider.learns_blocks and provider.reads != "blocks"

    def keys(self) -> list[str]:
        keys = self._conversation.keys()
        return [*keys, self._conversation.sends_blocks_key] if keys and self._learns_blocks else keys

    def apply(self, stored: Mapping[str, SavedReasoning]) -> tuple[Provider, dict[int, SavedReasoning]]:
        """The provider's rules in the light of what was found, and the turns by position in the history."""
        sends_blocks = self._learns_blocks and self._conversation.sends_blocks_key in stored
        provider = replace(self._provider, reads="blocks") if sends_blocks else self._provider
        return provider, self._conversation.by_position(stored) if stored else {}

    def entries(self, finished: Iterable[FinishedTurn]) -> dict[str, SavedReasoning]:
        entries = {}
        for reply in finished:
            turn = reply.turn
            if reply.calls or turn.blocks or turn.tagged or self._provider.can_want_text_turns:
                entries[self._conversation.key_of_reply(reply)] = turn
            if turn.blocks and self._provider.learns_blocks:
                entries[self._conversation.sends_blocks_key] = SavedReasoning()
        return entries
