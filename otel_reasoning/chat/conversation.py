"""A chat's turns, and what each message adds to the prompt. Changing that loses users' stored entries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any

from ..findings import Cause
from ..jsontypes import Json
from ..memory.base import Entry
from ..memory.conversation import Conversation, Scope
from ..memory.digests import CACHE_MARKERS, beside_text, digest_of_json, record, texts_in
from ..memory.turns import Turn, turn_of_answer, turn_of_call, turn_of_calls, turn_of_text
from ..reasoning.blocks import is_thinking
from ..reasoning.saved import FinishedTurn, SavedReasoning
from ..reasoning.tags import after_block
from ..rules import names
from ..rules.names import Rules
from .messages import FIELDS_OF_REASONING, blocks_of, calls_of, name_and_arguments, text_of

_READ_APART = frozenset({"role", "content", "name", "tool_call_id", *CACHE_MARKERS})
_REASONING = (*sorted(FIELDS_OF_REASONING), "reasoning_opaque", "reasoning_text")
_PLAIN_TURN = frozenset({"role", "content", "tool_calls"})
_NOT_IN_A_TURN = _PLAIN_TURN.union(
    CACHE_MARKERS, _REASONING, {"annotations", "extra_content", "provider_specific_fields", "thought_signature"}
)
"""An assistant's fields that are read apart, or that frameworks keep for a while and then drop."""


class ChatConversation(Conversation):
    """The turns of a request's `messages`."""

    def __init__(self, body: Json, scope: Scope, rules: Rules) -> None:
        super().__init__(scope, scope.fields)
        self.sends_blocks = False
        """This model is known to answer in thinking blocks, on a host that takes them back."""
        self._blocks_key = None
        if names.TAKES_BLOCKS_BACK in rules:
            self._blocks_key = sha256(record("scope", scope.endpoint, scope.model) + record("sends blocks")).hexdigest()
        self._body = body
        self.rich_turns: list[Json] = []
        """The assistant's messages that may hold more than words."""
        if isinstance(messages := body.get("messages"), list):
            self._walk(messages)

    def saved_reasoning(self) -> dict[int, SavedReasoning]:
        """What the provider sent with each turn, by its position. Any other entry marks a turn as refused."""
        return {position: found[0] for position, found in self.recalled.items() if isinstance(found[0], SavedReasoning)}

    def keys(self) -> list[str]:
        keys = super().keys()
        return [*keys, self._blocks_key] if keys and self._blocks_key else keys

    def recall(self, entries: Mapping[str, Entry]) -> list[str]:
        self.sends_blocks = self._blocks_key in entries
        return super().recall(entries)

    def identify(self, finished: FinishedTurn) -> tuple[Turn, SavedReasoning | None]:
        saved = finished.turn
        turn = _turn_of(finished.calls) or turn_of_answer(finished.answer_digest)
        return turn, saved if saved.fields or saved.calls or saved.blocks or saved.tagged else None

    def cause_of(self, position: int) -> Cause:
        cause = super().cause_of(position)
        # If the reasoning that came under this model's name will not do, a gateway has put another behind that name.
        has_reasoning = isinstance(self.recalled.get(position, [None])[0], SavedReasoning)
        return "other_model" if cause == "none_sent" and has_reasoning else cause

    def pieces_of(self, kept: Any) -> Sequence[Any]:
        if not isinstance(kept, SavedReasoning):  # An earlier release's mark of a refused turn.
            return ()
        return (*kept.fields.values(), *kept.blocks, "".join(kept.tagged or ()))

    def entries_for(self, finished: Iterable[FinishedTurn]) -> tuple[dict[str, Entry], dict[str, Entry]]:
        entries, claims = super().entries_for(finished)
        if self._blocks_key and any(each.turn.blocks for each in finished):
            entries[self._blocks_key] = SavedReasoning()
        return entries, claims

    def old_keys(self, version_1: str | None, version_2: str | None) -> dict[int, list[str]]:
        from .old_keys import old_keys

        return old_keys(self.scope, self._body, version_1, version_2)

    def release(self) -> None:
        super().release()
        self._body, self.rich_turns = {}, []

    def _walk(self, messages: list[Any]) -> None:
        text_turns: list[int] = []  # Since anyone else spoke. A call that follows owns them.
        loose: list[Any] = []  # Reasoning in messages of its own. A turn that follows owns it.
        for position, message in enumerate(messages):
            if not isinstance(message, dict):
                self.add(record("unknown", repr(message)))
                text_turns = []
                continue
            role, content = message.get("role"), message.get("content")
            if role != "assistant":
                if loose:
                    self._add_loose(loose)
                    loose = []
                if type(content) is str and _READ_APART.issuperset(message):
                    part = record(labels_of(message), content.strip())
                else:  # A string and its text parts mean the same.
                    part = record(labels_of(message), text_of(content).strip(), _rest(message, content, _READ_APART))
                self.add(part, is_instruction=role in ("system", "developer"))
                text_turns = []
                continue
            reasoning, loose = loose, []
            if len(message) == 2 and type(content) is str and content[:1].isalnum():
                text, turn, rest = content, None, ""
            else:
                self.rich_turns.append(message)
                (text, rest), turn = _read_assistant(message, content, reasoning), _turn_of(calls_of(message))
            answer = turn_of_text(text) if text and not text.isspace() else None
            if turn:
                self.add_turn(position, turn, reasoning, answer, rest, text_turns)
                text_turns = []
            elif answer:
                self.add_turn(position, answer, reasoning, None, rest)
                text_turns.append(position)
            else:  # A blank message is no turn.
                loose = reasoning
                if rest and _rest(message, content, _NOT_IN_A_TURN | {"name"}):
                    self.add(record("rest", rest))
        self._add_loose(loose)

    def _add_loose(self, reasoning: list[Any]) -> None:
        """Reasoning that belongs to no turn is simply part of the prompt."""
        if texts := reasoning and texts_in(reasoning):
            self.add(record("reasoning", digest_of_json(texts)))


def labels_of(message: Json) -> str:
    """Who a message is from, and which call it answers."""
    return f"{message.get('role')}\0{message.get('name') or ''}\0{message.get('tool_call_id') or ''}"


def _read_assistant(message: Json, content: Any, reasoning: list[Any]) -> tuple[str, str]:
    """A message's answer, and a digest of its `_rest`. Its reasoning, in any form, is added to the list."""
    whole, rest = content or "", ""
    if type(whole) is not str or not _NOT_IN_A_TURN.issuperset(message):
        whole, rest = text_of(content), _rest(message, content, _NOT_IN_A_TURN)
    if (text := whole and after_block(whole)) is not whole:
        reasoning.append(whole[: len(whole) - len(text)])
    if isinstance(content, list):
        reasoning += blocks_of(message)
    if not _PLAIN_TURN.issuperset(message):
        reasoning += filter(None, map(message.get, _REASONING))
    return text, rest


def _turn_of(calls: list[Json]) -> Turn | None:
    """The turn that makes these calls, if there are any."""
    return turn_of_calls([turn_of_call(call.get("id"), *name_and_arguments(call)) for call in calls]) if calls else None


def _rest(message: Json, content: Any, known: frozenset[str]) -> str:
    """A digest of a message's attachments and unknown fields, any of which a server may show the model."""
    attachments = None if isinstance(content, str) else content
    if isinstance(content, list):
        attachments = beside_text(part for part in content if not is_thinking(part))
    fields = {name: value for name, value in message.items() if value and name not in known}
    return digest_of_json([attachments, fields]) if attachments or fields else ""
