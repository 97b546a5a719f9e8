"""A Messages request's history, as the call engine sees it.

A signature may cover all that was sent before it, so each request must begin with what the last one sent. The latest
remembered turn's record says how that was mended. Those rules stay in force whatever is learned or forgotten, and any
other rule starts at that turn, unless a refusal shows that it must reach further back.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..findings import RepairedHistory
from ..jsontypes import Json
from ..kinds import Kind
from ..memory.digests import digest
from ..rules.names import Rules
from ..wire_format import Diagnosis
from . import shapes, thinking, tool_calls
from .blocks import MARKER, signature_of
from .conversation import MessagesConversation, Record
from .draft import Draft
from .refusals import Keys, Refusal


class MessagesHistory:
    """A request's `messages`, with what the memory holds: the records of its turns, and which thinking was refused."""

    def __init__(self, body: Json, conversation: MessagesConversation, rules: Rules) -> None:
        messages = body.get("messages")
        self.written: list[Any] = messages if isinstance(messages, list) else []
        self._body, self._conversation = body, conversation
        self._records: dict[int, Record] = {}
        self._lacks_thinking = False
        """Some remembered turn has come back with other thinking than it had."""
        self._refused: frozenset[str] = frozenset()
        self._mended: list[tuple[RepairedHistory, Mapping[str, int]]] = []
        """The rules that changed each version, for when one is accepted."""
        self._refusals = 0

    @property
    def _keys(self) -> Keys:
        conversation, scope = self._conversation, self._conversation.scope
        return Keys(digest(scope.endpoint, scope.model, scope.caller), conversation.steps, conversation.prefix_of)

    def refusal_keys(self) -> list[str]:
        keys, thinking_at = self._keys, self._conversation.reasoning_at
        return [key for at in keys.turns for block in thinking_at(at) for key in keys.of(at, block)]

    def recall(self, refused: frozenset[str]) -> None:
        self._refused = refused
        if self._conversation.recalled:
            self._records, thinking_at = self._conversation.records(), self._conversation.reasoning_at
            self._lacks_thinking = any(thinking_at(at) != record.thinking for at, record in self._records.items())

    def repair(self, rules: Rules, off: frozenset[Kind], refused: frozenset[str] = frozenset()) -> RepairedHistory:
        """Restoring comes first, so that nothing is removed that could be mended."""
        draft = Draft(self._body, self.written, self._since(rules, refused), off)
        if self._records and (self._lacks_thinking or thinking.REPLACE in draft.since):
            thinking.restore(draft, self._records, is_demanded=self._keys.everywhere(thinking.REPLACE) in refused)
        if left_out := self._refused | refused:
            keys = self._keys
            thinking.leave_out(draft, lambda at, block: not left_out.isdisjoint(keys.of(at, block)))
        if draft.since or draft.is_changed() or not self._conversation.is_paired:
            self._reshape(draft)
        repaired = self._conversation.explained(draft.result(), off)
        self._mended.append((repaired, draft.mended))
        return repaired

    def diagnose(self, error: str, sent: RepairedHistory, rules: Rules) -> Diagnosis | None:
        self._refusals += 1
        return Refusal(error, self._refusals, self._body, sent, self._records, self._keys).diagnosis(
            lambda more: self._mended_by(self.repair(rules.plus(*more), frozenset(), self._keys.all_of(more)))
        )

    def accepted(self, sent: RepairedHistory) -> None:
        """Notes which version the reply's signatures will cover, if it is not the caller's own."""
        if sent.findings:
            self._conversation.note_sent(sent.messages, self._mended_by(sent))

    def release(self) -> None:
        self.written, self._body, self._records, self._mended = [], {}, {}, []
        self._refused = frozenset()

    def _reshape(self, draft: Draft) -> None:
        """The repairs that a rule, a stray call or an earlier repair calls for. What may empty a message goes first."""
        thinking.remove_unsigned(draft)
        shapes.drop_blank_text(draft)
        thinking.put_in_order(draft)
        shapes.drop_empty_messages(draft)
        shapes.let_user_begin(draft)
        tool_calls.decode_inputs(draft)
        if not self._conversation.is_paired:  # No other repair parts a call from its result.
            tool_calls.pair(draft, [at for at, record in self._records.items() if _is_sealed(record)])
        tool_calls.rewrite_ids(draft)
        thinking.pad(draft)
        shapes.remove_fields(draft)
        shapes.limit_markers(draft)

    def _mended_by(self, version: RepairedHistory) -> Mapping[str, int]:
        return next((mended for each, mended in self._mended if each.messages is version.messages), {})

    def _since(self, rules: Rules, refused: frozenset[str]) -> dict[str, int]:
        """The rules in force, each with the first position that it may change."""
        if not (rules or refused or self._records):
            return {}
        start, latest = next(reversed(self._records.items()), (0, None))
        is_fixed = latest is not None and not latest.is_edited and bool(latest.follows or _is_sealed(latest))
        since = dict.fromkeys(rules, start if is_fixed else 0)
        for rule, position in latest.mended.items() if latest else ():
            since[rule] = position if is_fixed else 0
        for rule in (*since, thinking.FILL, thinking.REPLACE):
            is_free = rule in shapes.MARKER_RULES or MARKER in rule  # No signature covers markers.
            if is_free or (refused and self._keys.everywhere(rule) in refused):
                since[rule] = 0
        return since


def _is_sealed(record: Record) -> bool:
    """Whether the turn was signed with all before it as the caller has it now."""
    return not record.is_edited and any(map(signature_of, record.thinking))
