"""OpenRouter's `reasoning_details`: which fragments make one detail."""

from __future__ import annotations

import zlib
from typing import Any, NamedTuple

from ..jsontypes import Json
from .text import TextBuffer, is_words, utf8

_TEXT_FIELD = {"reasoning.text": "text", "reasoning.summary": "summary"}
DETAIL_LABELS = ("type", "index", "id", "format")


def seal_of(detail: Any) -> str | None:
    """The signature or encrypted payload: the part that only the provider can make."""
    seal = (detail.get("signature") or detail.get("data")) if isinstance(detail, dict) else None
    return seal if isinstance(seal, str) else None


def is_blank_detail(detail: Any) -> bool:
    if not isinstance(detail, dict):
        return not detail
    payload = [value for key, value in detail.items() if value and key not in DETAIL_LABELS]
    return not any(is_words(value) or not isinstance(value, str) for value in payload)


def text_of_details(details: Any) -> str:
    if not isinstance(details, list):
        return ""
    texts = (item.get("text") or item.get("summary") for item in details if isinstance(item, dict))
    return "".join(text for text in texts if isinstance(text, str))


def join_details(details: list[Any]) -> list[Any]:
    if len(details) < 2 or not all(isinstance(detail, dict) for detail in details):
        return details
    joiner = DetailJoiner(keep_text=True)
    for fragment in details:
        joiner.add(fragment)
    if len(joiner) == len(details):
        return details
    # Only once it is whole can a detail be seen to repeat another.
    joined = {_signed_text(detail) or place: detail for place, detail in enumerate(joiner.joined())}
    return join_details(list(joined.values()))


def _signed_text(detail: Json) -> tuple[str, str] | None:
    signature = detail.get("signature")
    return (signature, text_of_details([detail])) if signature and isinstance(signature, str) else None


class _Detail:
    """One detail, added up from its fragments."""

    def __init__(self, slot: int, text_field: str | None) -> None:
        self.slot = slot
        self.text_field = text_field
        self.fields: Json = {}
        self.text = TextBuffer()
        self.length = 0
        self.checksum = 0

    def add(self, text: str, keep: bool) -> None:
        self.length += len(text)
        self.checksum = zlib.crc32(utf8(text), self.checksum)
        if keep:
            self.text.add(text)

    def continues_with(self, fragment: Json, text: str) -> bool:
        for label in ("id", "signature"):
            if self.fields.get(label) and fragment.get(label) and self.fields[label] != fragment[label]:
                return False
        # A signature covers the text before it, so later text is another detail.
        return not (text and self.length and self.fields.get("signature") and not fragment.get("signature"))

    def is_repeated_by(self, fragment: Json, text: str) -> bool:
        signed = bool(self.fields.get("signature") and fragment.get("signature"))
        return signed and len(text) == self.length and zlib.crc32(utf8(text)) == self.checksum


class _Run(NamedTuple):
    """The latest fragment of a detail that is being streamed: its shape without the text, and what it became."""

    detail: _Detail
    text_field: str
    labels: Json
    piece: Json


class DetailJoiner:
    """Assigns each fragment to a detail. Two types can share an index, so the index alone does not say."""

    def __init__(self, *, keep_text: bool) -> None:
        self.keep_text = keep_text
        self._details: list[_Detail] = []
        self._open: dict[tuple[str, int | None], _Detail] = {}
        self._sealed: set[tuple[str, int, int]] = set()
        self._run: _Run | None = None

    def __len__(self) -> int:
        return len(self._details)

    def add(self, fragment: Json) -> Json | None:
        """Returns what the fragment adds, with its detail's place in the list as `index`; None for a repeat."""
        self._run = None
        kind = fragment.get("type") or (self._details[-1].fields.get("type") if self._details else None)
        index = fragment["index"] if isinstance(fragment.get("index"), int) else None
        text_field = _TEXT_FIELD.get(kind) if isinstance(kind, str) else None
        text = fragment.get(text_field or "")
        if text_field is None or not (text is None or isinstance(text, str)):
            return self._add_whole(fragment, index)
        text = text or ""
        detail = self._open.get((text_field, index))
        if detail is None or not detail.continues_with(fragment, text):
            detail = self._open[text_field, index] = self._begin(text_field)
        elif detail.is_repeated_by(fragment, text):
            return None
        detail.add(text, self.keep_text)
        # Whoever adds fragments up would concatenate a repeated `format` or `id`.
        fresh = {key: value for key, value in fragment.items() if not detail.fields.get(key)}
        detail.fields.update(fresh)
        kept = {key: fragment[key] for key in ("type", text_field) if key in fragment}
        piece = {**fresh, **kept, "index": detail.slot}
        if text and "type" in fragment and not detail.fields.get("signature") and not any(fresh.values()):
            self._run = _Run(detail, text_field, {**fragment, text_field: ""}, piece)
        return piece

    def continue_run(self, fragment: Any) -> tuple[Json, str] | None:
        """A quick `add` for a fragment that differs from the last only in its text. Returns the piece and the text."""
        if self._run is None or type(fragment) is not dict:
            return None
        detail, field, labels, piece = self._run
        text = fragment.get(field)
        if type(text) is not str or {**fragment, field: ""} != labels:
            return None
        detail.add(text, self.keep_text)
        return {**piece, field: text}, text

    def joined(self) -> list[Json]:
        return [
            {**detail.fields, detail.text_field: detail.text.text()}
            if detail.text_field and detail.length
            else detail.fields
            for detail in self._details
        ]

    def _add_whole(self, item: Json, index: int | None) -> Json | None:
        if seal := seal_of(item):
            label = item.get("id")
            identity = (label if isinstance(label, str) else "", len(seal), hash(seal))
            if identity in self._sealed:
                return None
            self._sealed.add(identity)
            # An encrypted item ends the summary of it.
            self._open.pop(("summary", index), None)
        detail = self._begin(None)
        if self.keep_text:
            detail.fields = item
        return {**item, "index": detail.slot}

    def _begin(self, text_field: str | None) -> _Detail:
        self._details.append(_Detail(len(self._details), text_field))
        return self._details[-1]
