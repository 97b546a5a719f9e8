"""What the memory keeps of a turn, and under which keys. Changing how a key is made loses users' entries.

An entry is an outline of the response's output: its reasoning items whole, and of the others only an id and a digest.

    {"stored": true, "ids": ["rs_1", "fc_1"], "items": [{"type": "reasoning", ...}, {"id": "fc_1", "digest": ...}]}
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import deepcopy
from hashlib import sha256
from itertools import islice
from typing import Any

from ..jsontypes import Json, without
from ..memory.base import Entry
from ..memory.digests import digest_of_arguments, digest_of_json
from ..memory.ids import looks_random
from ..memory.keys import Prompt, digest_of_id, record
from ..reasoning.text import digest_of_answer
from ..wire_format import Scope
from .items import CALLS, Step, blob_of, id_of, span_of, text_of, type_of

_TEXT_PARTS = ("input_text", "output_text", "text")


class SavedTurns:
    """The keys of an input's turns, and of the response that will follow it."""

    def __init__(self, scope: Scope, body: Json, turns: Sequence[Sequence[Step]]) -> None:
        self._is_stored = body.get("store") is not False
        self._prompt = Prompt(scope.endpoint, scope.model, scope.caller)
        held = [body.get(field) for field in ("previous_response_id", "conversation", "prompt")]
        self._prompt.add(record("responses", text_of(body.get("instructions")), repr(held)))
        self._keys: dict[int, list[str]] = {}
        items = body.get("input")
        items = items if isinstance(items, list) else [{"role": "user", "content": items}]
        end = 0
        for turn in turns:
            span = span_of(turn)
            self._add_from_caller(items[end : span.start])
            end = span.stop
            self._keys[span.start] = self._add_turn(items[span.start : end])
        self._add_from_caller(items[end:])

    def keys(self) -> list[str]:
        return [key for keys in self._keys.values() for key in keys]

    def by_position(self, entries: Mapping[str, Entry]) -> dict[int, list[Json]]:
        """The entries that may be each turn's, best first, by the index where it starts."""
        found: dict[int, list[Json]] = {}
        for position, keys in self._keys.items() if entries else ():
            for key in keys:
                if isinstance(entry := entries.get(key), dict) and "items" in entry:
                    found.setdefault(position, []).append(entry)
        return found

    def entries_for(self, output: Sequence[Json]) -> dict[str, Entry]:
        """What to write to the memory for a response's output: nothing, unless it has reasoning."""
        if not any(type_of(item) == "reasoning" for item in output):
            return {}
        entry = {"stored": self._is_stored, "ids": list(map(id_of, output)), "items": list(map(_outline, output))}
        return dict.fromkeys(self._add_turn(output, is_reply=True), entry)

    def _add_from_caller(self, items: Sequence[Any]) -> None:
        for item in items:
            kind = type_of(item)
            if kind == "message":
                self._prompt.add(record(str(item.get("role")), *_meaning(item.get("content"))))
            elif kind.endswith("_call_output"):
                self._prompt.add(record(f"result {item.get('call_id')}", *_meaning(item.get("output"))))
            else:
                self._prompt.add(record("other", digest_of_json(without(item, ["id"]) if kind else item)))

    def _add_turn(self, items: Sequence[Json], *, is_reply: bool = False) -> list[str]:
        """Returns the turn's keys. Reasoning and item ids are no part of the prompt, since callers drop them."""
        calls, call_ids, text = [], [], ""
        for item in items:
            kind = type_of(item)
            if kind in CALLS:
                calls.append(_call_record(item))
                if looks_random(call_id := str(item.get("call_id")), str(item.get("name"))):
                    call_ids.append(digest_of_id("call", call_id))
            elif kind == "message":
                text += text_of(item.get("content"))
            elif kind in ("item_reference", "compaction"):
                self._prompt.add(record(kind, id_of(item), blob_of(item)))
        # The text beside a call is left out: frameworks drop it or move it.
        turn = b"".join(calls) or record("text", digest_of_answer(text).hex())
        # A turn is saved under every id that it has, so that any one of them finds it.
        random_ids = call_ids or (
            digest_of_id("item", item_id) for item_id in map(id_of, items) if looks_random(item_id)
        )
        random_ids = list(islice(random_ids, None if is_reply else 1))
        keys = self._prompt.keys_of_calls(turn, random_ids) if calls or random_ids else []
        if not calls and (is_reply or not random_ids):
            keys += self._prompt.keys_of_text(turn)
        self._prompt.add(turn, has_random_id=bool(call_ids))
        return keys


def digest_of(item: Json) -> str:
    """Stands for what a message or a call says, however a framework has rebuilt it."""
    kind = type_of(item)
    if kind == "message":
        return digest_of_answer(text_of(item.get("content"))).hex()
    return sha256(_call_record(item) if kind in CALLS else record(kind, str(item.get("call_id") or ""))).hexdigest()


def _outline(item: Json) -> Json:
    if type_of(item) != "reasoning":
        return {"type": type_of(item), "id": id_of(item), "digest": digest_of(item)}
    kept = {field: item[field] for field in ("id", "summary", "content", "encrypted_content") if item.get(field)}
    return {"type": "reasoning", "summary": [], **deepcopy(kept)}


def _call_record(call: Json) -> bytes:
    arguments = digest_of_arguments(call.get("arguments", call.get("input")))
    return record(f"call {call.get('name')}", str(call.get("call_id")), arguments)


def _meaning(content: Any) -> tuple[str, str]:
    """The text, and a digest of the rest. A string and text parts mean the same."""
    if isinstance(content, str):
        return content.strip(), ""
    parts = content if isinstance(content, list) else [content]
    others = [part for part in parts if not (isinstance(part, dict) and part.get("type") in _TEXT_PARTS)]
    return text_of(content).strip(), digest_of_json(others) if others else ""
