"""The shortcut for replies: pydantic validates a well-formed one directly, and anything odd is left to the SDK."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import openai
import pydantic
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from ..jsontypes import Json
from ..models import IS_PYDANTIC_2
from .internals import passes
from .patches import patch_in

Build = Callable[[Any], Any]
"""Makes a model of a reply's JSON. A validator returns None where it declines."""

_DELTAS = (
    "response.output_text.delta",
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
    "response.function_call_arguments.delta",
)
"""Nearly all of a long Responses stream. The SDK looks for each event's class in a union of dozens."""


def validated_reply(process: Any, cast_to: Any, data: Any) -> Any:
    """What `process`, the SDK's own `_process_response_data`, would make of an unstreamed completion, or None."""
    validate = _checked_validator(process, cast_to) if cast_to is ChatCompletion else None
    return validate(data) if validate else None


def chunk_builder(client: Any, cast_to: Any, response: Any) -> Build:
    """A function that makes the SDK's model of each of one stream's events."""
    # Our patch is there only if the shortcuts are on, and is on top only if nobody else wants to see the events.
    patch = patch_in(vars(client).get("_process_response_data"))
    if not (process := patch.sdk_method() if patch else None):
        return lambda data: client._process_response_data(data=data, cast_to=cast_to, response=response)
    validate_chunk = _checked_validator(process, cast_to) if cast_to is ChatCompletionChunk else None
    delta_validator = cache(partial(_checked_validator, process, cast_to))

    def build(data: Any) -> Any:
        validate = validate_chunk
        if cast_to is not ChatCompletionChunk and type(data) is dict and data.get("type") in _DELTAS:
            validate = delta_validator(data["type"])
        model = validate(data) if validate else None
        return process(data=data, cast_to=cast_to, response=response) if model is None else model

    return build


def _checked_validator(process: Any, cast_to: Any, kind: str | None = None) -> Build | None:
    """The validator for a chat model, or for one kind of delta, if it builds what this client would."""
    if not IS_PYDANTIC_2 or getattr(process.__self__, "_strict_response_validation", True):
        return None
    if not passes(kind or cast_to.__name__, (process.__func__, cast_to), _builds_the_same, process, cast_to, kind):
        return None
    return _delta_validator(cast_to, kind) if kind else _chat_validator(cast_to)


@cache
def _delta_validator(events: Any, kind: str) -> Build:
    """Raises unless `events` is an `Annotated` union with just one class for this kind, which fails the self-check."""
    variants = typing.get_args(typing.get_args(events)[0])
    (model,) = (each for each in variants if typing.get_args(each.model_fields["type"].annotation) == (kind,))
    model.model_rebuild()
    validate = model.__pydantic_validator__.validate_python

    def validated(data: Any) -> Any:
        try:
            return validate(data, strict=True)
        except pydantic.ValidationError:
            return None

    return validated


@cache
def _chat_validator(model: type[pydantic.BaseModel]) -> Build:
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


def _builds_the_same(process: Any, cast_to: Any, kind: str | None) -> bool:
    validate = _delta_validator(cast_to, kind) if kind else _chat_validator(cast_to)
    return all(
        anatomy(validate(probe)) == anatomy(process(data=probe, cast_to=cast_to, response=None))
        for probe in _probes(cast_to, kind)
    )


def _probes(cast_to: Any, kind: str | None) -> list[Json]:
    """Replies with unknown fields at every level, since that is where the two ways most differ."""
    unknown: Json = {"unknown": {"a": [1, None]}}
    logprobs = [{"token": "a", "logprob": 0, "bytes": [97], "top_logprobs": [], **unknown}]
    if kind:
        place = {"item_id": "m", "output_index": 0, "content_index": 1, "summary_index": 2, "sequence_number": 3}
        event = {"type": kind, **place, "delta": " é\n", "logprobs": []}
        return [event, {**event, "logprobs": logprobs, **unknown}]
    name, part = ("chat.completion", "message") if cast_to is ChatCompletion else ("chat.completion.chunk", "delta")
    call = {"index": 0, "id": "c", "type": "function", "function": {"name": "f", "arguments": "{}", **unknown}}
    choice = {"index": 0, "finish_reason": "stop"}
    answering = {**choice, part: {"role": "assistant", "content": " é\n", **unknown}, **unknown}
    calling = {**choice, part: {"role": "assistant", "content": None, "tool_calls": [{**call, **unknown}]}}
    counts = {"prompt_tokens": 1, "completion_tokens": 2, "total_tokens": 3}
    usage = {**counts, "completion_tokens_details": {"reasoning_tokens": 1, **unknown}, **unknown}
    envelope = {"id": "r", "object": name, "created": 1, "model": "m"}
    return [
        {**envelope, "choices": [{**calling, "logprobs": {"content": logprobs}}]},
        {**envelope, "choices": [answering], "usage": usage, **unknown},
        {**envelope, "choices": [], "usage": None},
    ]


def anatomy(value: Any) -> Any:
    """All that can be told about a value: types, order, and a model's fields set and extras, at every level."""
    if isinstance(value, pydantic.BaseModel):
        parts = (vars(value), value.__pydantic_extra__, value.__pydantic_private__)
        return type(value), sorted(value.model_fields_set), [anatomy(part) for part in parts]
    if isinstance(value, dict):
        return type(value), [(key, anatomy(item)) for key, item in value.items()]
    if isinstance(value, list):
        return type(value), [anatomy(item) for item in value]
    return type(value), repr(value)
