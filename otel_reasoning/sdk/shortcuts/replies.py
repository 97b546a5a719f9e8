"""Validates a well-formed chunk or completion directly with pydantic, and leaves anything odd to the SDK."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

import openai
import pydantic
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from ...models import IS_PYDANTIC_2
from ..patches import Arguments, patch_in
from . import probes
from .deltas import delta_builder
from .self_check import anatomy, passes

Build = Callable[[Any], Any]
"""Makes a model of a reply's JSON. A shortcut's returns None where it declines."""

_MISSES_IN_A_ROW = 4


def validated_reply(process: Callable[..., Any], client: Any, _: object, arguments: Arguments) -> Any:
    """What the SDK's `_process_response_data` would make of an unstreamed completion, or None."""
    if (
        arguments.get("cast_to") is ChatCompletion
        and _may_validate(client)
        and _agrees(process, client, ChatCompletion)
    ):
        return _validator(ChatCompletion)(arguments.get("data"))
    return None


def chunk_builder(client: Any, cast_to: Any, response: Any) -> Build:
    """A function that makes the SDK's model of each of one stream's events."""

    # Our patch is there only if the shortcuts are on, and is on top only if nobody else wants to see the events.
    patch = patch_in(vars(client).get("_process_response_data"))
    process = method.__func__ if patch and (method := patch.sdk_method()) else None

    def build_slowly(data: Any) -> Any:
        if process:
            return process(client, data=data, cast_to=cast_to, response=response)
        return client._process_response_data(data=data, cast_to=cast_to, response=response)

    if not (process and _may_validate(client)):
        return build_slowly
    if cast_to is not ChatCompletionChunk:
        return delta_builder(process, client, cast_to, build_slowly)
    if not _agrees(process, client, cast_to):
        return build_slowly
    validate, misses = _validator(cast_to), 0

    def build(data: Any) -> Any:
        nonlocal misses
        # A provider whose every chunk is odd should not pay for two attempts at each.
        if misses < _MISSES_IN_A_ROW:
            if (chunk := validate(data)) is not None:
                misses = 0
                return chunk
            misses += 1
        return build_slowly(data)

    return build


def _may_validate(client: Any) -> bool:
    return IS_PYDANTIC_2 and not getattr(client, "_strict_response_validation", True)


def _agrees(process: Callable[..., Any], client: Any, model: Any) -> bool:
    return passes(model.__name__, process, _builds_the_same, process, client, model)


def _builds_the_same(process: Callable[..., Any], client: Any, model: Any) -> bool:
    validate = _validator(model)
    return all(
        anatomy(validate(probe)) == anatomy(process(client, data=probe, cast_to=model, response=None))
        for probe in (probes.completions() if model is ChatCompletion else probes.chunks())
    )


@cache
def _validator(model: type[pydantic.BaseModel]) -> Build:
    model.model_rebuild()
    validate = model.__pydantic_validator__.validate_python
    part_name = "message" if model is ChatCompletion else "delta"
    # The SDK passes a dict's keys to `construct` as arguments, where the names of its parameters mean something else.
    reserved = frozenset(inspect.signature(vars(openai.BaseModel)["construct"].__func__).parameters)

    def unset_extras(part: Any) -> bool:
        """At the three top levels the SDK leaves unknown fields out of `model_fields_set`."""
        extras = part.__pydantic_extra__
        part.__pydantic_fields_set__.difference_update(extras)
        return reserved.isdisjoint(extras)

    def validated(data: Any) -> Any:
        try:
            reply = validate(data, strict=True)
        except pydantic.ValidationError:
            return None
        if reply.__pydantic_extra__ and not unset_extras(reply):
            return None
        for choice in reply.choices:
            if choice.__pydantic_extra__ and not unset_extras(choice):
                return None
            part = getattr(choice, part_name)
            if part.__pydantic_extra__ and not unset_extras(part):
                return None
        return reply

    return validated
