"""A chat request's history, as the call engine sees it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from ..findings import RepairedHistory
from ..jsontypes import Json
from ..kinds import Kind, switched_off
from ..reasoning.saved import SavedReasoning
from ..rules import names
from ..rules.cures import Cure, Diagnosis
from ..rules.names import Rules
from .conversation import ChatConversation
from .history import repair_history
from .history.diagnosis import Diagnoser
from .refused_signatures import signature_cures, signatures_by_key


class ChatHistory:
    """A request's `messages`, with what the memory holds for them: reasoning, and which signatures were refused."""

    def __init__(self, body: Json, conversation: ChatConversation, rules: Rules) -> None:
        messages = body.get("messages")
        self.written: list[Any] = messages if isinstance(messages, list) else []
        self._body, self._known_rules = body, rules
        self._conversation = conversation
        if conversation.rich_turns:
            conversation.refusal_keys = partial(signatures_by_key, turns=conversation.rich_turns)
        self._recalled: Mapping[int, SavedReasoning] = {}
        self._refused: frozenset[str] = frozenset()

    @cached_property
    def _signatures(self) -> dict[str, str]:
        return signatures_by_key(self._conversation.scope, self._conversation.rich_turns)

    def refusal_keys(self) -> list[str]:
        return list(self._signatures)

    def recall(self, refused: frozenset[str]) -> None:
        self._recalled = self._conversation.saved_reasoning()
        self._refused = refused | self._conversation.refused_earlier

    def repair(self, rules: Rules, off: frozenset[Kind], refused: frozenset[str] = frozenset()) -> RepairedHistory:
        if self._conversation.sends_blocks and names.TAKES_BLOCKS_BACK in rules:
            rules = rules.plus(names.READS_BLOCKS)
        recalled, keys_of = self._recalled, self._conversation.keys_of
        if refused:
            recalled = {position: turn for position, turn in recalled.items() if refused.isdisjoint(keys_of(position))}
        signatures = refused | self._refused
        if signatures:
            signatures = frozenset(self._signatures[key] for key in signatures if key in self._signatures)
        return self._conversation.explained(repair_history(self.written, rules, off, recalled, signatures), off)

    def diagnose(self, error: str, sent: RepairedHistory, rules: Rules) -> Diagnosis | None:
        def cured(cure: Cure) -> RepairedHistory:
            return self.repair(rules.plus(*cure.rules), switched_off(), cure.refused)

        for_signatures = partial(signature_cures, sent, self._signatures, self._recalled, self._conversation.keys_of)
        is_strict = bool(rules.refused_fields - self._known_rules.refused_fields)
        return Diagnoser(self._body, sent, cured, for_signatures, is_strict=is_strict).diagnose(error)

    def release(self) -> None:
        self.written, self._body, self._recalled, self._signatures = [], {}, {}, {}
