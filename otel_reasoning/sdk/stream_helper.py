"""Adds chunks up as the SDK's own `.stream()` helper does, so that `check` can show what a bare client gets."""

from __future__ import annotations

import warnings
from typing import Any

from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from ..jsontypes import Json


def read_with_helper(chunks: list[Any]) -> tuple[list[Json], str | None]:
    """Returns the choices that the helper ends with, or else the error that it raises."""
    state: ChatCompletionStreamState[None] = ChatCompletionStreamState()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for chunk in chunks:
                if chunk.get("object") == "chat.completion.chunk":
                    state.handle_chunk(ChatCompletionChunk.construct(**chunk))
            return [choice.to_dict() for choice in state.current_completion_snapshot.choices], None
    except Exception as crash:
        return [], f"{type(crash).__name__}: {crash}"
