"""Validates a Responses delta with its own class. The SDK looks for that class in a union of dozens, for each event."""

from __future__ import annotations

import typing
from collections.abc import Callable
from functools import cache
from typing import Any

import pydantic

from . import probes
from .self_check import anatomy, passes

_KINDS = (
    "response.output_text.delta",
    "response.reasoning_summary_text.delta",
    "response.reasoning_text.delta",
    "response.function_call_arguments.delta",
)
"""Nearly all of a long stream's events are of these types."""


def delta_builder(
    process: Callable[..., Any], client: Any, events: Any, build_slowly: Callable[[Any], Any]
) -> Callable[[Any], Any]:
    """A function that builds one stream's events. `events` is the union of their classes."""
    validators: dict[str, Callable[..., Any] | None] = {}

    def build(data: Any) -> Any:
        if type(data) is dict and (kind := data.get("type")) in _KINDS:
            if kind not in validators:
                agrees = passes(kind, (process, events), _builds_the_same, process, client, events, kind)
                validators[kind] = _validator(events, kind) if agrees else None
            if validate := validators[kind]:
                try:
                    return validate(data, strict=True)
                except pydantic.ValidationError:
                    pass
        return build_slowly(data)

    return build


def _builds_the_same(process: Callable[..., Any], client: Any, events: Any, kind: str) -> bool:
    validate = _validator(events, kind)
    return all(
        anatomy(validate(probe, strict=True)) == anatomy(process(client, data=probe, cast_to=events, response=None))
        for probe in probes.delta_events(kind)
    )


@cache
def _validator(events: Any, kind: str) -> Callable[..., Any]:
    """Raises unless `events` is an `Annotated` union with just one class for this type, which fails the self-check."""
    variants = typing.get_args(typing.get_args(events)[0])
    (model,) = (each for each in variants if typing.get_args(each.model_fields["type"].annotation) == (kind,))
    model.model_rebuild()
    validate: Callable[..., Any] = model.__pydantic_validator__.validate_python
    return validate
