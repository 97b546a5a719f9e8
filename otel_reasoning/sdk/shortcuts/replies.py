"""Validates a well-formed chunk or completion directly with pydantic, and leaves anything odd to the SDK."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import pydantic
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from ..models import IS_PYDANTIC_2
from .self_check import is_as_proven

_MISSES_IN_A_ROW = 4
# The SDK passes a dict's keys to `construct` as arguments, where these mean something else.
_RESERVED_KEYS = frozenset({"_fields_set", "cls", "__cls", "_BaseModel__cls"})


def may_validate(client: Any) -> bool:
    lax = not getattr(client, "_strict_response_validation", True)
    return IS_PYDANTIC_2 and lax and is_as_proven(client, "_process_response_data")


def validated_completion(data: Any) -> ChatCompletion | None:
    completion: ChatCompletion | None = _validated(_validator(ChatCompletion), data, "message")
    return completion


def chunk_builder(client: Any, cast_to: Any, response: Any) -> Callable[[Any], Any]:
    def build_slowly(data: Any) -> Any:
        return client._process_response_data(data=data, cast_to=cast_to, response=response)

    if not (cast_to is ChatCompletionChunk and may_validate(client)):
        return build_slowly
    validate, misses = _validator(ChatCompletionChunk), 0

    def build(data: Any) -> Any:
        nonlocal misses
        # A provider whose every chunk is odd should not pay for two attempts at each.
        if misses < _MISSES_IN_A_ROW:
            if (chunk := _validated(validate, data, "delta")) is not None:
                misses = 0
                return chunk
            misses += 1
        return build_slowly(data)

    return build


@cache
def _validator(model: type[pydantic.BaseModel]) -> Callable[..., Any]:
    model.model_rebuild()
    return model.__pydantic_validator__.validate_python


def _validated(validate: Callable[..., Any], data: Any, part_name: str) -> Any:
    try:
        reply = validate(data, strict=True)
    except pydantic.ValidationError:
        return None
    if reply.__pydantic_extra__ and not _unset_extras(reply):
        return None
    for choice in reply.choices:
        if choice.__pydantic_extra__ and not _unset_extras(choice):
            return None
        part = getattr(choice, part_name)
        if part.__pydantic_extra__ and not _unset_extras(part):
            return None
    return reply


def _unset_extras(model: Any) -> bool:
    """At the three top levels the SDK leaves unknown fields out of `model_fields_set`."""
    extras = model.__pydantic_extra__
    model.__pydantic_fields_set__.difference_update(extras)
    return _RESERVED_KEYS.isdisjoint(extras)
