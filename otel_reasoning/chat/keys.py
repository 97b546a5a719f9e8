"""Which remembered turn is which. One conversation must never get another's reasoning: when in doubt, miss.

Keys are stored in Redis, so changing how one is computed loses users' entries.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from ..jsontypes import Json
from ..memory.base import Entry
from ..reasoning.blocks import is_thinking, text_of_part
from ..reasoning.saved import FinishedTurn, SavedReasoning
from ..reasoning.tags import after_block
from ..reasoning.text import digest_of_answer
from ..rules import names
from ..rules.names import Rules
from ..wire_format import Scope
from .messages import calls_of, field_reasoning, name_and_arguments, text_of

_RANDOM_LENGTH = 16
_TEXT_TURN = b"text "
"""Goes before a digest of fixed length. Every other record starts with a digit."""
_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+)[0-9]{0,6}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")


class Conversation:
    """The keys of a history's turns, and of the reply that will follow it."""

    def __init__(self, scope: Scope, body: Json, rules: Rules) -> None:
        messages = body["messages"] if scope.keeps_reasoning and isinstance(body.get("messages"), list) else []
        self._scope = _record("scope", scope.endpoint, scope.model)
        self._so_far = hashlib.sha256(self._scope + _record("credential", scope.caller or ""))
        self._takes_blocks_back = names.TAKES_BLOCKS_BACK in rules
        self._before_text: Any = None
        self._text_turns = names.WANTS_TEXT_TURNS in rules
        self._candidates: dict[int, list[str]] = {}
        self._open_text_turns: list[int] = []
        for position, message in enumerate(messages):
            if not isinstance(message, dict):
                self._close_turn(_record("unknown", repr(message)))
            elif (role := message.get("role")) == "assistant":
                self._add_assistant(position, message)
            elif len(message) == 2 and type(content := message.get("content")) is str:
                self._close_turn(_record(f"{role}\0\0", content.strip()))
            else:
                labels = f"{role}\0{message.get('name') or ''}\0{message.get('tool_call_id') or ''}"
                self._close_turn(_record(labels, *_meaning(message.get("content"))))

    @property
    def sends_blocks_key(self) -> str:
        """Has an entry once this model has answered in thinking blocks."""
        return hashlib.sha256(self._scope + _record("sends blocks")).hexdigest()

    def keys(self) -> list[str]:
        keys = list(dict.fromkeys(chain.from_iterable(self._candidates.values())))
        return [*keys, self.sends_blocks_key] if keys and self._takes_blocks_back else keys

    def by_position(self, entries: Mapping[str, Entry]) -> dict[int, SavedReasoning]:
        """The saved reasoning of each turn, by its position in the history."""
        found = {}
        for position, keys in self._candidates.items() if entries else ():
            for key in keys:
                if isinstance(entry := entries.get(key), SavedReasoning):
                    found[position] = entry
                    break
        return found

    def keys_of(self, position: int) -> list[str]:
        """The keys under which one turn's reasoning may be saved."""
        return self._candidates.get(position, [])

    def has_sent_blocks(self, entries: Mapping[str, Entry]) -> bool:
        return self._takes_blocks_back and self.sends_blocks_key in entries

    def entries_for(self, turns: Sequence[FinishedTurn]) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for finished in turns:
            entries[self._key_of_reply(finished)] = finished.turn
            if finished.turn.blocks and self._takes_blocks_back:
                entries[self.sends_blocks_key] = SavedReasoning()
        return entries

    def _key_of_reply(self, finished: FinishedTurn) -> str:
        if not finished.calls:
            return _extended(self._so_far, _TEXT_TURN + finished.answer_digest)
        unique, record = self._identify(finished.calls)
        return unique[0] if unique else _extended(self._so_far, record)

    def _add_assistant(self, position: int, message: Json) -> None:
        if "tool_calls" in message and (calls := calls_of(message)):
            # The text beside a call is left out: frameworks drop it, trim it, or split it off before the call.
            unique, record = self._identify(calls)
            starts = (self._so_far, self._before_text)
            self._candidates[position] = unique or [_extended(start, record) for start in starts if start]
            for split_off in self._open_text_turns:
                self._candidates.pop(split_off, None)
            self._close_turn(record)
        elif (text := after_block(text_of(message.get("content")))).strip():
            self._before_text = self._before_text or self._so_far.copy()
            self._so_far.update(_TEXT_TURN + digest_of_answer(text))
            if self._text_turns or field_reasoning(message):
                self._candidates[position] = [self._so_far.hexdigest()]
                self._open_text_turns.append(position)
        elif other := message.get("function_call") or message.get("refusal") or message.get("audio"):
            self._close_turn(_record("other", _canonical(other)))

    def _close_turn(self, record: bytes) -> None:
        self._so_far.update(record)
        self._before_text = None
        self._open_text_turns.clear()

    def _identify(self, calls: list[Json]) -> tuple[list[str], bytes]:
        """The keys that the calls' ids give on their own, and the calls as part of a conversation."""
        unique, described = [], []
        for call in calls:
            name, arguments = name_and_arguments(call)
            call_id, name = str(call.get("id") or ""), str(name or "")
            if _identifies_its_turn(call_id, name):
                described.append(_record("call", call_id, name))
                unique.append(hashlib.sha256(self._scope + described[-1]).hexdigest())
            else:
                described.append(_record(f"reusable call {name}", call_id, _canonical_arguments(arguments)))
        return unique, b"".join(sorted(described))


def _identifies_its_turn(call_id: str, function_name: str) -> bool:
    if len(call_id) < _RANDOM_LENGTH:
        return False
    # A history is resent with every turn, so the same ids come again and again.
    is_short = len(call_id) + len(function_name) < 256
    return (_looks_random if is_short else _looks_random.__wrapped__)(call_id, function_name)


@lru_cache(maxsize=4096)
def _looks_random(call_id: str, function_name: str) -> bool:
    """Whether 16 characters are left once the function's name, words, counters and padding are taken out."""
    if len(function_name) > 3:
        call_id = call_id.replace(function_name, "_")
    runs = [run for run in _RUN.findall(call_id) if _HEX.fullmatch(run) or not _WORD.fullmatch(run)]
    rest = "".join(runs)
    # Short numbers side by side are a date and a counter.
    if rest.isdigit():
        rest = max(runs, key=len)
    return len(rest) >= _RANDOM_LENGTH and len(set(rest)) >= 6 and rest.count("0") * 2 < len(rest)


def _record(label: str, text: str = "", rest: str = "") -> bytes:
    """Lengths go first, so that no text can pose as a boundary."""
    return f"{len(label)} {len(text)} {len(rest)} {label}{text}{rest}".encode("utf-8", "surrogatepass")


def _extended(digest: Any, record: bytes) -> str:
    extended = digest.copy()
    extended.update(record)
    return str(extended.hexdigest())


def _meaning(content: Any) -> tuple[str, str]:
    """The text, and the rest. A string and text parts mean the same, wherever a framework puts its cache marks."""
    if isinstance(content, str):
        return content.strip(), ""
    if not isinstance(content, list):
        return "", "" if content is None else _canonical(content)
    others = [part for part in content if text_of_part(part) is None and not is_thinking(part)]
    unmarked = [{**part, "cache_control": None} if isinstance(part, dict) else part for part in others]
    return text_of(content).strip(), _canonical(unmarked) if unmarked else ""


def _canonical_arguments(arguments: Any) -> str:
    if isinstance(arguments, str):
        try:
            arguments = _ARGUMENTS.decode(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return str(arguments)
    return _canonical({} if arguments is None else arguments)


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_ARGUMENTS = json.JSONDecoder(parse_float=_number)
_canonical = json.JSONEncoder(sort_keys=True, default=repr).encode
