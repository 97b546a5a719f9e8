"""Encodes a long history with pydantic's JSON writer, which is several times quicker than the one that the SDK uses.

The two write the same bytes for all but floats, so a list that holds one is left to the SDK's.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import openai

from ...call import format_at
from ...jsontypes import Json
from ...models import IS_PYDANTIC_2, changed_copy
from ..patches import Arguments
from . import probes
from .self_check import passes

LONG_HISTORY = 32
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def build_with_encoded_body(
    build: Callable[..., Any], client: Any, args: tuple[Any, ...], kwargs: Arguments
) -> Callable[[], Any] | None:
    """A function that does what `client._build_request(options)` does, or None."""
    if len(args) != 1 or not _has_long_list((options := args[0]).json_data) or format_at(str(options.url)) is None:
        return None
    # Azure's client, or a user's subclass, may look into the body.
    if type(client) not in (openai.OpenAI, openai.AsyncOpenAI) or not IS_PYDANTIC_2:
        return None
    if _is_multipart(client, options) or not passes("bodies", build, _builds_the_same, build, client, options):
        return None
    encoded = _with_encoded_body(options)
    return None if encoded is None else lambda: build(client, encoded, **kwargs)


def _has_long_list(body: Any) -> bool:
    for value in body.values() if type(body) is dict else ():
        if type(value) is list and len(value) >= LONG_HISTORY:
            return True
    return False


def _is_multipart(client: Any, options: Any) -> bool:
    """The SDK sends such a body as a form, whose fields it must be able to read."""
    headers = {**client._custom_headers, **(options.headers or {})}
    return bool(options.files) or any(str(value).startswith("multipart/") for value in headers.values())


def _with_encoded_body(options: Any) -> Any:
    body: Json = {**options.json_data, **(options.extra_json or {})}
    parts: list[bytes] = []
    try:
        for name, value in body.items():
            parts += (b"," if parts else b"{", _encode(str.__str__(name)).encode(), b":", _encoded(value))
    except (TypeError, ValueError, RecursionError):
        # The SDK may know how to encode this. If not, the error is its own to raise.
        return None
    return changed_copy(options, json_data=b"".join([*parts, b"}"]), extra_json=None)


def _encoded(value: Any) -> bytes:
    from pydantic_core import ValidationError, to_json

    if type(value) is list:
        with suppress(ValidationError):
            return to_json(_objects_without_floats()(value))
    return _encode(value).encode()


@cache
def _objects_without_floats() -> Callable[[Any], Any]:
    """A function that returns a plain copy of a list of JSON objects, and raises on a float or any other value."""
    from pydantic_core import SchemaValidator
    from pydantic_core import core_schema as schema

    value, text = schema.definition_reference_schema("value"), schema.str_schema(strict=True)
    an_object, a_list = schema.dict_schema(text, value, strict=True), schema.list_schema(value, strict=True)
    numbers = [schema.bool_schema(strict=True), schema.int_schema(strict=True)]
    union = schema.union_schema([text, an_object, a_list, *numbers], mode="left_to_right")
    objects = schema.list_schema(an_object, strict=True)
    return SchemaValidator(
        schema.definitions_schema(objects, [schema.nullable_schema(union, ref="value")])
    ).validate_python


def _builds_the_same(build: Callable[..., Any], client: Any, like: Any) -> bool:
    """The self-check. Building a request does not send it."""
    options = changed_copy(like, json_data=probes.body(), extra_json={"extra": 1, "model": "n"})
    ours, theirs = build(client, _with_encoded_body(options)), build(client, options)
    return bool((ours.url, ours.headers, ours.content) == (theirs.url, theirs.headers, theirs.content))
