"""The memory keys of a chat's turns. `memory.keys` has the rule; this file says what each message adds to the prompt.

Keys are stored outside the process, so changing what a message adds loses users' entries.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from typing import Any

from ..jsontypes import Json
from ..memory.base import Entry
from ..memory.digests import digest_of_arguments, digest_of_earlier_answer, digest_of_json
from ..memory.ids import looks_random
from ..memory.keys import Prompt, digest_of_id, record
from ..reasoning.saved import FinishedTurn, SavedReasoning
from ..rules import names
from ..rules.names import Rules
from ..wire_format import Scope
from .key_parts import TEXT_TURN, answer_of, attachments_of, labels_of, other_answer_of
from .keys_version_1 import version_1_keys
from .messages import calls_of, is_assistant, name_and_arguments, text_of

_DOCUMENT_FIELDS = frozenset({"documents", "data_sources", "files", "system", "images", "attachments"})
"""What servers put into the prompt besides content: on a request, on its template's arguments, or on a message."""
_Calls = tuple[bytes, tuple[str, ...], bytes]


class Conversation:
    """The keys of a history's turns, and of the reply that will follow it."""

    def __init__(self, scope: Scope, body: Json, rules: Rules) -> None:
        self._scope = record("scope", scope.endpoint, scope.model)
        self._takes_blocks_back = names.TAKES_BLOCKS_BACK in rules
        self._prompt = Prompt(scope.endpoint, scope.model, scope.caller)
        self._keys: dict[int, list[str]] = {}
        self._version_1_keys: dict[int, list[str]] = {}
        # The text turns since anyone else spoke, each with the prompt before it. A call that follows owns them.
        self._open_text_turns: list[tuple[int, bytes]] = []
        if scope.keeps_reasoning and isinstance(messages := body.get("messages"), list):
            for holder in (body, body.get("chat_template_kwargs")):
                if isinstance(holder, dict) and not _DOCUMENT_FIELDS.isdisjoint(holder):
                    self._add_documents(holder)
            self._add_messages(messages)
            if scope.version_1_credential is not None and self._keys:
                self._version_1_keys = version_1_keys(self._scope, scope.version_1_credential, messages)

    @property
    def sends_blocks_key(self) -> str:
        """The key that has an entry once this model has answered in thinking blocks."""
        return sha256(self._scope + record("sends blocks")).hexdigest()

    def keys(self) -> list[str]:
        """Every key to read. Text turns are read on any host, since a rule that wants them may yet be learned."""
        keys = list(chain(*self._keys.values(), *self._version_1_keys.values()))
        return [*keys, self.sends_blocks_key] if keys and self._takes_blocks_back else keys

    def by_position(self, entries: Mapping[str, Entry]) -> dict[int, SavedReasoning]:
        """The saved reasoning of each turn, by its position in the history."""
        found: dict[int, Entry] = {}
        # Version 1's rule is looser, so it comes first and any other match replaces it.
        for position, keys in chain(self._version_1_keys.items(), self._keys.items()):
            for key in keys:
                if key in entries:
                    found[position] = entries[key]
                    break
        # Any other entry marks the turn as refused, and so hides the looser matches too.
        return {position: entry for position, entry in found.items() if isinstance(entry, SavedReasoning)}

    def keys_of(self, position: int) -> list[str]:
        """The keys under which one turn's reasoning may be saved, the conversation's own first."""
        return self._keys.get(position, [])

    def has_sent_blocks(self, entries: Mapping[str, Entry]) -> bool:
        """Whether this model is known to answer in thinking blocks, on a host that takes them back."""
        return self._takes_blocks_back and self.sends_blocks_key in entries

    def entries_for(self, turns: Sequence[FinishedTurn]) -> dict[str, Entry]:
        """What to write to the memory for a reply's finished turns."""
        entries: dict[str, Entry] = {}
        for finished in turns:
            if finished.calls:
                turn, random_ids, _ = _identify(finished.calls)
                # One id is enough, since a history is looked up by all that it has.
                keys = self._prompt.keys_of_calls(turn, random_ids[:1])
            else:
                keys = self._prompt.keys_of_text(TEXT_TURN + finished.answer_digest)
            entries.update(dict.fromkeys(keys, finished.turn))
            if finished.turn.blocks and self._takes_blocks_back:
                entries[self.sends_blocks_key] = SavedReasoning()
        return entries

    def _add_documents(self, holder: Json) -> None:
        for field in sorted(_DOCUMENT_FIELDS.intersection(holder)):
            if holder[field]:
                self._prompt.add(record(field, digest_of_json(holder[field])))

    def _add_messages(self, messages: list[Any]) -> None:
        add = self._prompt.add
        for position, message in enumerate(messages):
            if not isinstance(message, dict):
                add(record("unknown", repr(message)))
            elif message.get("role") == "assistant":
                self._add_assistant(position, messages)
                continue
            else:
                if type(content := message.get("content")) is str:
                    add(record(labels_of(message), content.strip()))
                else:
                    # A string and its text parts mean the same.
                    attachments = attachments_of(content)
                    rest = "" if attachments is None else digest_of_json(attachments)
                    add(record(labels_of(message), text_of(content).strip(), rest))
                if not _DOCUMENT_FIELDS.isdisjoint(message):
                    self._add_documents(message)
            if self._open_text_turns:
                self._open_text_turns.clear()

    def _add_assistant(self, position: int, messages: list[Any]) -> None:
        message = messages[position]
        content = message.get("content") or ""
        # Text that opens with a word has no think block.
        is_only_words = type(content) is str and (not content or content[0].isalnum())
        answer = content if is_only_words else answer_of(message)
        if "tool_calls" in message and (calls := calls_of(message)):
            self._add_calls(position, calls, answer)
        elif answer:
            if position + 1 < len(messages) and is_assistant(messages[position + 1]):
                self._open_text_turns.append((position, self._prompt.digest()))
            self._keys[position] = self._prompt.add_text(TEXT_TURN + digest_of_earlier_answer(answer))
        elif other := other_answer_of(message):
            self._prompt.add(record("other", digest_of_json(other)))
            self._open_text_turns.clear()

    def _add_calls(self, position: int, calls: list[Json], answer: str) -> None:
        """The text beside a call does not identify its turn: frameworks drop it, or split it off before the call."""
        turn, random_ids, part = _identify(calls)
        before_text = None
        while self._open_text_turns:
            text_at, before_text = self._open_text_turns.pop()
            del self._keys[text_at]
        self._keys[position] = self._prompt.keys_of_calls(turn, random_ids, before_text)
        if answer:
            self._prompt.add(TEXT_TURN + digest_of_earlier_answer(answer))
        self._prompt.add(part, has_random_id=bool(random_ids))


def _identify(calls: list[Json]) -> _Calls:
    """What identifies a turn's calls, their random ids, and what they add to the prompt."""
    if len(calls) == 1:
        return _identify_one(calls[0])
    identities, random_ids, parts = zip(*map(_identify_one, calls), strict=True)
    return b"".join(sorted(identities)), tuple(chain(*random_ids)), b"".join(sorted(parts))


def _identify_one(call: Json) -> _Calls:
    name, arguments = name_and_arguments(call)
    call_id, name = str(call.get("id") or ""), str(name or "")
    # A history is resent with every turn, so the same calls come again and again.
    describe = _describe if len(call_id) + len(name) < 256 else _describe.__wrapped__
    return describe(call_id, name, digest_of_arguments(arguments))


@lru_cache(maxsize=4096)
def _describe(call_id: str, name: str, arguments_digest: str) -> _Calls:
    """A random id stands without its arguments, which a framework may have edited. Later turns still depend on them."""
    part = record(f"call {name}", call_id, arguments_digest)
    if not looks_random(call_id, name):
        return part, (), part
    return record("call", call_id, name), (digest_of_id(call_id, name),), part
