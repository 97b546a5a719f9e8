"""What a provider sent with one reply that a caller may drop. Reply repairs make it; history repairs put it back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..jsontypes import Json


class Tagged(NamedTuple):
    """A think block, byte for byte. `before` and `after` hold the tags and the white space around them."""

    before: str
    text: str
    after: str


@dataclass(frozen=True, slots=True)
class SavedReasoning:
    """One chat turn's reasoning and signatures, in the forms that they came in."""

    fields: Json = field(default_factory=dict)
    """Fields of the message, under the provider's own names."""
    calls: list[Json] = field(default_factory=list)
    """For each tool call that carried a signature: its `id`, and the fields that held it."""
    blocks: list[Json] = field(default_factory=list)
    tagged: Tagged | None = None


class FinishedTurn(NamedTuple):
    """A turn, with what identifies it when it comes back in a history."""

    turn: SavedReasoning
    calls: list[Json]
    answer_digest: bytes
