"""Lists in a delta, numbered so that the SDK's stream helper adds them up to what a whole reply would hold."""

from __future__ import annotations

from typing import Any

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.details import DetailJoiner
from ..messages import UNKNOWN_FIELD
from .limits import MAX_ITEMS, MAX_LIST_FIELDS


class DeltaLists:
    """Numbers the items of one choice's list fields, other than its calls."""

    def __init__(self, position: int, findings: Findings, details: DetailJoiner) -> None:
        self._position, self._findings, self._details = position, findings, details
        self._lengths: dict[str, int] = {}

    def details(self, fragments: list[Any]) -> list[Any]:
        """Renumbers details: the helper takes `index` for a place in the list, and joins every repeated string."""
        if len(self._details) > MAX_ITEMS:
            self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
            return fragments
        if not all(isinstance(fragment, dict) for fragment in fragments):
            self._findings.report(kinds.UNKNOWN_CONTENT, self._position)
            return fragments
        pieces: dict[int, Json] = {}
        for fragment in fragments:
            if (piece := self._details.add(fragment)) is not None:
                earlier = pieces.get(piece["index"])
                pieces[piece["index"]] = _joined(earlier, piece) if earlier else piece
        repaired = list(pieces.values())
        changed = repaired != fragments and self._findings.report(kinds.NORMALIZED_REASONING_DETAILS, self._position)
        return repaired if changed else fragments

    def numbered(self, field: str, items: list[Any]) -> list[Any]:
        """Numbers later items: the helper takes a field's first list as it is, and then demands an `index`."""
        length = self._lengths.get(field, 0)
        if not length and len(self._lengths) >= MAX_LIST_FIELDS:
            self._findings.report(kinds.EXCEEDED_LIMIT, self._position)
            return items
        repaired = []
        for item in items:
            index = item.get("index") if isinstance(item, dict) else length
            if index is None and field in self._lengths:
                item = {**item, "index": length}
            length = max(length, index + 1) if type(index) is int else length + 1
            repaired.append(item)
        self._lengths[field] = length
        kind = kinds.UNKNOWN_CONTENT if field == UNKNOWN_FIELD else kinds.NORMALIZED_ENVELOPE
        return repaired if repaired != items and self._findings.report(kind, self._position) else items


def _joined(earlier: Json, later: Json) -> Json:
    joined = {**earlier, **later}
    for field in ("text", "summary"):
        if isinstance(earlier.get(field), str):
            joined[field] = earlier[field] + (later[field] if isinstance(later.get(field), str) else "")
    return joined
