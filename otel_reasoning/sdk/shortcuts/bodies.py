"""Encodes a long history with pydantic's JSON writer, which is several times quicker than the one that the SDK uses.

The two write the same bytes for all but floats, so a history that holds one is left to the SDK.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache
from typing import Any

import openai

from ...jsontypes import Json
from ...models import IS_PYDANTIC_2, changed_copy
from ..patches import Arguments
from . import probes
from .self_check import passes

LONG_HISTORY = 32
_FIELDS = ("messages", "input")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def build_with_encoded_body(
    build: Callable[..., Any], client: Any, args: tuple[Any, ...], kwargs: Arguments
) -> Callable[[], Any] | None:
    """A function that does what `client._build_request(options)` does, or None."""
    # Azure's client, or a user's subclass, may look into the body.
    if len(args) != 1 or type(client) not in (openai.OpenAI, openai.AsyncOpenAI) or not IS_PYDANTIC_2:
        return None
    options = args[0]
    if type(body := options.json_data) is not dict or not str(options.url).endswith(("/completions", "/responses")):
        return None
    field = next((name for name in _FIELDS if type(body.get(name)) is list and len(body[name]) >= LONG_HISTORY), None)
    if field is None or not passes("bodies", build, _builds_the_same, build, client, options):
        return None
    encoded = _with_encoded_body(options, field)
    return None if encoded is None else lambda: build(client, encoded, **kwargs)


def _with_encoded_body(options: Any, field: str) -> Any:
    from pydantic_core import to_json

    body: Json = {**options.json_data, **(options.extra_json or {})}
    parts: list[bytes] = []
    try:
        for name, value in body.items():
            text = to_json(_json_without_floats()(value)) if name == field else _encode(value).encode()
            parts += (b"," if parts else b"{", _encode(str.__str__(name)).encode(), b":", text)
    except (TypeError, ValueError, RecursionError):
        # The SDK may know how to encode this. If not, the error is its own to raise.
        return None
    return changed_copy(options, json_data=b"".join([*parts, b"}"]), extra_json=None)


@cache
def _json_without_floats() -> Callable[[Any], Any]:
    """A function that returns a plain copy of its argument, and raises ValueError on any other kind of value."""
    from pydantic_core import SchemaValidator
    from pydantic_core import core_schema as schema

    value, text = schema.definition_reference_schema("value"), schema.str_schema(strict=True)
    containers = [schema.dict_schema(text, value, strict=True), schema.list_schema(value, strict=True)]
    scalars = [schema.none_schema(), schema.bool_schema(strict=True), schema.int_schema(strict=True)]
    union = schema.union_schema([text, *containers, *scalars], mode="left_to_right", ref="value")
    return SchemaValidator(schema.definitions_schema(value, [union])).validate_python


def _builds_the_same(build: Callable[..., Any], client: Any, like: Any) -> bool:
    """The self-check. Building a request does not send it."""
    options = changed_copy(like, json_data=probes.body(), extra_json={"extra": 1, "model": "n"})
    ours, theirs = build(client, _with_encoded_body(options, "messages")), build(client, options)
    return bool((ours.url, ours.headers, ours.content) == (theirs.url, theirs.headers, theirs.content))
