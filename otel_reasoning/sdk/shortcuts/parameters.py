"""Lets a plain-JSON history and tools skip the SDK's parameter transform, which walks them slowly and changes nothing.

The SDK's own `create` still runs. Each of these lists shows it only the items that are not plain, such as pydantic
models, and the plain ones are put back on the way to `_post`. So the lists are read when the SDK would read them: for
an async client, at the await.
"""

from __future__ import annotations

import importlib
import typing
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ...models import SCALARS
from ..patches import Arguments
from . import probes
from .self_check import Unconnected, has_annotations, passes, posted_by

_LEFT_TO_THE_SDK = object()


class Resource(NamedTuple):
    """One of a client's resources, whose `create` can take this shortcut."""

    path: tuple[str, ...]
    """The attributes that lead to it from the client."""
    skipped: tuple[str, ...]
    """The parameters that skip the transform."""
    types: tuple[str, str]
    """The module and the name of the `TypedDict` that declares them."""
    probe: Callable[[], Arguments]


RESOURCES = (
    Resource(
        ("chat", "completions"),
        ("messages", "tools"),
        ("openai.types.chat.completion_create_params", "CompletionCreateParamsBase"),
        probes.chat_request,
    ),
    Resource(
        ("responses",),
        ("input", "tools"),
        ("openai.types.responses.response_create_params", "ResponseCreateParamsBase"),
        probes.responses_request,
    ),
)


def create_without_transform(
    resource: Resource, create: Callable[..., Any], instance: Any, args: tuple[Any, ...], arguments: Arguments
) -> Callable[[], Any] | None:
    """A function that does what `instance.create(**arguments)` does, or None."""
    if args or not passes("parameters", create, _posts_the_same, resource, create):
        return None
    return _prepared(resource, create, instance, arguments)


def _prepared(resource: Resource, create: Callable[..., Any], instance: Any, arguments: Arguments) -> Callable[[], Any]:
    lists = {name: _Sieve(items) for name in resource.skipped if type(items := arguments.get(name)) is list}
    return partial(create, _StandIn(instance, lists), **{**arguments, **lists})


class _Sieve(list[Any]):
    """A list that gives its reader only the items that need the transform, and keeps a copy of the others."""

    def __init__(self, items: list[Any]) -> None:
        super().__init__(items)
        self._items = items
        self._copies: list[Any] | None = None

    def __iter__(self) -> Iterator[Any]:
        self._copies = []
        if _are_flat_dicts(self._items):
            self._copies += map(dict.copy, self._items)
            return
        for item in self._items:
            try:
                plain = _plain_copy(item)
            except (_NotPlainError, RecursionError):
                plain = _LEFT_TO_THE_SDK
            self._copies.append(plain)
            if plain is _LEFT_TO_THE_SDK:
                yield item

    def merged_with(self, transformed: list[Any]) -> list[Any]:
        """The whole list, given what the transform made of its share."""
        if self._copies is None:  # Somebody has replaced the transform with one that does not walk the list.
            return self._items if transformed is self else transformed
        if not transformed:
            return self._copies
        theirs = iter(transformed)
        return [next(theirs) if item is _LEFT_TO_THE_SDK else item for item in self._copies]


class _StandIn:
    """The `self` of the SDK's `create`. From `_post` down, whoever is watching sees the body as it would have been."""

    def __init__(self, instance: Any, lists: dict[str, _Sieve]) -> None:
        self._instance, self._lists = instance, lists

    def _post(self, *args: Any, body: dict[str, Any], **rest: Any) -> Any:
        for name, sieve in self._lists.items():
            body[name] = sieve.merged_with(body[name])
        return self._instance._post(*args, body=body, **rest)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._instance, name)


class _NotPlainError(Exception):
    """A value holds something other than dicts, lists and scalars."""


def _are_flat_dicts(items: list[Any]) -> bool:
    """Whether these are dicts of scalars, as text turns are. That is quick to tell, since the loops run in C."""
    values = chain.from_iterable(map(dict.values, items))
    return {dict}.issuperset(map(type, items)) and SCALARS.issuperset(map(type, values))


def _plain_copy(value: Any) -> Any:
    """A copy, as the transform makes: the caller may edit its history while a retry waits."""
    if type(value) is dict:
        copy = value.copy()
        for key, item in value.items():
            if type(item) not in SCALARS:
                copy[key] = _plain_copy(item)
        return copy
    if type(value) is list:
        return [item if type(item) in SCALARS else _plain_copy(item) for item in value]
    raise _NotPlainError


def _posts_the_same(resource: Resource, create: Callable[..., Any]) -> bool:
    """The self-check. Probes cannot find a renamed field that they do not know of, so it reads the SDK's types too."""
    module, name = resource.types
    hints = typing.get_type_hints(getattr(importlib.import_module(module), name), include_extras=True)
    if has_annotations([hints[name] for name in resource.skipped]):
        return False
    for stream in (False, True):
        arguments = {**resource.probe(), "stream": stream}
        ours = posted_by(_prepared(resource, create, Unconnected(), arguments))
        if ours != posted_by(partial(create, Unconnected(), **arguments)):
            return False
    return True
