"""Two faster ways to get the SDK's own results, which pay for the repairs.

tests/test_shortcuts.py proves each equal to the SDK's path. On any other version of the SDK they stay off.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import openai
import pydantic
from openai.types.chat import ChatCompletionChunk

from .internals import class_attribute, is_sdk_function
from .models import IS_PYDANTIC_2

PROVEN_VERSIONS = frozenset({"1.58.1", "1.109.1", "2.54.0", "3.76.1"})
_MISSES_IN_A_ROW = 4
# The SDK passes a dict's keys to `construct` as arguments, where these mean something else.
_RESERVED_KEYS = frozenset({"_fields_set", "cls", "__cls", "_BaseModel__cls"})
_SCALARS = frozenset({str, int, float, bool, type(None)})
_SKIPPED_PARAMETERS = ("messages", "tools")


def is_proven() -> bool:
    return openai.__version__ in PROVEN_VERSIONS


def chunk_builder(client: Any, cast_to: Any, response: Any) -> Callable[[Any], Any]:
    """Validates a well-formed chunk directly with pydantic, and leaves anything odd to the SDK."""

    def build_slowly(data: Any) -> Any:
        return client._process_response_data(data=data, cast_to=cast_to, response=response)

    if not (cast_to is ChatCompletionChunk and _builds_chunks_as_proven(client)):
        return build_slowly
    ChatCompletionChunk.model_rebuild()
    validate = ChatCompletionChunk.__pydantic_validator__.validate_python
    misses = 0

    def build(data: Any) -> Any:
        nonlocal misses
        # A provider whose every chunk is odd should not pay for two attempts at each.
        if misses < _MISSES_IN_A_ROW:
            try:
                chunk = validate(data, strict=True)
            except pydantic.ValidationError:
                chunk = None
            if chunk is not None and _unset_extras(chunk):
                misses = 0
                return chunk
            misses += 1
        return build_slowly(data)

    return build


def create_without_transform(completions: Any, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
    """A `self` and arguments for the SDK's `create` with which it does not walk a plain-JSON history.

    None if an instrumentor has wrapped `create`: it would not see the messages.
    """
    if not is_proven() or not is_sdk_function(class_attribute(completions, "create")):
        return None
    try:
        skipped = {
            name: _plain_copy(value) for name in _SKIPPED_PARAMETERS if type(value := arguments.get(name)) is list
        }
    except (_NotPlainError, RecursionError):
        return None
    return _Reinserting(completions, skipped), {**arguments, **dict.fromkeys(skipped, ())}


class _Reinserting:
    """Stands in for the `Completions` resource. From `_post` down, the body is as it would have been."""

    def __init__(self, completions: Any, skipped: dict[str, Any]) -> None:
        self._completions, self._skipped = completions, skipped

    def _post(self, path: str, *, body: dict[str, Any], **rest: Any) -> Any:
        return self._completions._post(path, body={**body, **self._skipped}, **rest)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._completions, name)


class _NotPlainError(Exception):
    pass


def _plain_copy(value: Any) -> Any:
    """A copy, as the transform makes: the caller may edit its history while a retry waits."""
    if type(value) is dict:
        return {key: item if type(item) in _SCALARS else _plain_copy(item) for key, item in value.items()}
    if type(value) is list:
        return [item if type(item) in _SCALARS else _plain_copy(item) for item in value]
    raise _NotPlainError


def _builds_chunks_as_proven(client: Any) -> bool:
    return (
        IS_PYDANTIC_2
        and is_proven()
        and not getattr(client, "_strict_response_validation", True)
        and "_process_response_data" not in vars(client)
        and is_sdk_function(class_attribute(client, "_process_response_data"))
    )


def _unset_extras(chunk: Any) -> bool:
    """At these three levels the SDK leaves unknown fields out of `model_fields_set`."""
    parts = [chunk]
    for choice in chunk.choices:
        parts += (choice, choice.delta)
    for part in parts:
        if extra := part.__pydantic_extra__:
            if not _RESERVED_KEYS.isdisjoint(extra):
                return False
            part.__pydantic_fields_set__.difference_update(extra)
    return True
