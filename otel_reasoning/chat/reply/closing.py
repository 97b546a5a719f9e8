"""The chunks that we add to a stream, to deliver what was held back."""

from __future__ import annotations

from collections.abc import Mapping

from ...jsontypes import Json
from .choice import ChoiceRepair
from .events import CHUNK, choices_of, part_of

_ENVELOPE_FIELDS = ("id", "created", "model", "system_fingerprint", "service_tier")


class Closing:
    """Makes a stream's last chunks. The usage goes with them, since the SDK's helper keeps only the last chunk's."""

    def __init__(self, choices: Mapping[int, ChoiceRepair]) -> None:
        self._choices = choices
        self._usage: Json = {}
        """The latest usage, with the other fields of its chunk if that had no choices."""
        self._owes_usage = False

    def takes_usage_of(self, chunk: Json) -> bool:
        """Whether the chunk's usage is to wait for the last chunk, since more must be delivered before it."""
        has_choices = bool(chunk.get("choices"))
        self._usage = {"usage": chunk["usage"]} if has_choices else chunk
        states = self._choices.values()
        self._owes_usage = any(state.ending.postponed if has_choices else state.is_holding() for state in states)
        return self._owes_usage

    def chunks(self, envelope: Json, held: list[Json]) -> tuple[Json, ...]:
        """The chunks that deliver these choices, and any usage that is owed."""
        owes_usage, self._owes_usage = self._owes_usage, False
        return with_calls_first({**self._usage, **_chunk_like(envelope, held)}) if held or owes_usage else ()


def with_calls_first(chunk: Json) -> tuple[Json, ...]:
    """Splits calls from a finish reason beside them, since a consumer may stop reading where it sees one."""
    choices = choices_of(chunk)
    if not any(choice.get("finish_reason") and part_of(choice).get("tool_calls") for choice in choices):
        return (chunk,)
    deltas = [{"index": choice.get("index"), "delta": part_of(choice), "finish_reason": None} for choice in choices]
    return _chunk_like(chunk, deltas), {**chunk, "choices": [{**choice, "delta": {}} for choice in choices]}


def _chunk_like(envelope: Json, choices: list[Json]) -> Json:
    """A chunk of our own, with the reply's id and model."""
    return {**{key: envelope[key] for key in _ENVELOPE_FIELDS if key in envelope}, "object": CHUNK, "choices": choices}
