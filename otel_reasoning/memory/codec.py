"""An entry as it is stored outside the process. Every released version must stay readable."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ..jsontypes import Json
from ..reasoning.saved import SavedReasoning, Tagged
from .base import Entry, Origin, Recalled, Remembered

VERSION = 1
MAX_BYTES = 4 * 1024 * 1024


def encode_all(entries: Mapping[str, Entry], max_bytes: int) -> dict[bytes, list[str]]:
    """Each distinct entry that is small enough, encoded once, with the keys that it goes under."""
    distinct = {id(entry): entry for entry in entries.values()}
    encoded = {identity: encode(entry) for identity, entry in distinct.items()}
    keys: dict[bytes, list[str]] = {}
    for key, entry in entries.items():
        if len(stored := encoded[id(entry)]) <= max_bytes:
            keys.setdefault(stored, []).append(key)
    return keys


def decode_all(found: Iterable[tuple[str, bytes | str | Exception | None]]) -> Recalled:
    """Decodes what a store answered for each key; copies are decoded once. A bad entry costs no other."""
    entries, fault = {}, None
    decoded: dict[bytes | str, Entry] = {}
    for key, stored in found:
        if isinstance(stored, Exception):
            fault = stored
        elif stored is not None:
            try:
                entries[key] = decoded[stored] = decoded.get(stored) or decode(stored)
            except (ValueError, RecursionError) as error:
                fault = error
    return Recalled(entries, fault)


def encode(entry: Entry) -> bytes:
    """An entry as JSON."""
    return json.dumps({"version": VERSION, **_as_json(entry)}, separators=(",", ":")).encode()


def decode(stored: bytes | str) -> Entry:
    """The entry that was stored. Raises ValueError for anything that `encode` did not write."""
    entry = json.loads(stored)
    if not isinstance(entry, dict) or entry.get("version") != VERSION:
        raise ValueError("not an entry of a known version")
    if "origin" not in entry:
        return _contents(entry)
    match entry:
        case {"origin": [str(model), str() | None as caller, str(prompt), said]} if _all_are(str, said):
            reasoning = _contents(entry) if entry.keys() & {"record", "fields"} else None
            return Remembered(Origin(model, caller, prompt, tuple(said)), reasoning)
    raise ValueError("an entry whose origin is of the wrong type")


def _as_json(entry: Entry | None) -> Json:
    if isinstance(entry, Remembered):
        return {"origin": entry.origin, **_as_json(entry.reasoning)}
    if isinstance(entry, SavedReasoning):
        return {"fields": entry.fields, "calls": entry.calls, "blocks": entry.blocks, "tagged": entry.tagged}
    return {} if entry is None else {"record": entry}


def _contents(entry: Json) -> SavedReasoning | Json:
    if isinstance(record := entry.get("record"), dict):
        return record
    fields, calls, blocks, tagged = (entry.get(key) for key in ("fields", "calls", "blocks", "tagged"))
    if not (isinstance(fields, dict) and isinstance(calls, list) and isinstance(blocks, list)):
        raise ValueError("an entry with parts missing")
    well_formed = (
        _all_are(dict, calls + blocks)
        and _all_are(str, [call.get("id") for call in calls])
        and (tagged is None or (_all_are(str, tagged) and len(tagged) == len(Tagged._fields)))
    )
    if not well_formed:
        raise ValueError("an entry with parts of the wrong type")
    return SavedReasoning(fields, calls, blocks, Tagged(*tagged) if tagged else None)


def _all_are(kind: type, items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, kind) for item in items)
