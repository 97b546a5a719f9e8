"""A turn as it is stored outside the process. Every released version must stay readable."""

from __future__ import annotations

import json
from typing import Any

from ..reasoning.saved import SavedReasoning, Tagged
from .base import Entry

VERSION = 1


def encode(turn: Entry) -> bytes:
    if isinstance(turn, dict):
        return json.dumps({"version": VERSION, "record": turn}, separators=(",", ":")).encode()
    entry = {"version": VERSION, "fields": turn.fields, "calls": turn.calls, "blocks": turn.blocks}
    return json.dumps({**entry, "tagged": turn.tagged}, separators=(",", ":")).encode()


def decode(stored: bytes | str) -> Entry:
    """Raises ValueError for anything that `encode` did not write."""
    entry = json.loads(stored)
    if not isinstance(entry, dict) or entry.get("version") != VERSION:
        raise ValueError("not an entry of a known version")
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
