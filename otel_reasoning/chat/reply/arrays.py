"""Reads a `content` that is a list of blocks, where a string belongs."""

from __future__ import annotations

from typing import Any, NamedTuple

from ...jsontypes import Json
from ...reasoning.blocks import has_unread_text, is_thinking, read_thought, text_of_part


class Unpacked(NamedTuple):
    """What a list of blocks holds, sorted by where each part is delivered."""

    text: str
    reasoning: str
    signature: str
    blocks: list[Json]
    unknown: list[Any]


def unpack(content: list[Any]) -> Unpacked:
    """Sorts the blocks that Mistral and Databricks send. One of an unknown type is set aside, never made text."""
    texts, thoughts, blocks, unknown = [], [], [], []
    for block in content:
        if (text := text_of_part(block)) is not None:
            texts.append(text)
        elif is_thinking(block) and not has_unread_text(block):
            thoughts.append(read_thought(block))
            blocks.append(block)
            unknown += thoughts[-1].unknown
        else:
            unknown.append(block)
    return Unpacked(
        "".join(texts),
        "".join(thought.text for thought in thoughts),
        "".join(thought.signature for thought in thoughts),
        blocks,
        unknown,
    )
