"""Lets plain-JSON messages and tools skip the SDK's parameter transform, which walks them slowly and changes nothing.

The SDK's own `create` still runs. For each list it is given a generator of the items that are not plain, such as
pydantic models, and the plain ones are put back on the way to `_post`. So the lists are read when the SDK would read
them: for an async client, at the await.
"""

from __future__ import annotations

import typing
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from openai.types.chat.completion_create_params import CompletionCreateParamsBase

from ..models import SCALARS
from ..patches import Arguments
from . import probes
from .self_check import anatomy, passes

_SKIPPED_PARAMETERS = ("messages", "tools")
_LEFT_TO_THE_SDK = object()


def create_without_transform(
    create: Callable[..., Any], completions: Any, args: tuple[Any, ...], arguments: Arguments
) -> Callable[[], Any] | None:
    """A function that does what `completions.create(**arguments)` does, or None."""
    if args or not passes("parameters", create, _posts_the_same, create):
        return None
    return _prepared(create, completions, arguments)


def _prepared(create: Callable[..., Any], completions: Any, arguments: Arguments) -> Callable[[], Any]:
    copies: dict[str, list[Any]] = {name: [] for name in _SKIPPED_PARAMETERS if type(arguments.get(name)) is list}
    rest = {name: _not_plain(arguments[name], copy) for name, copy in copies.items()}
    return partial(create, _StandIn(completions, copies), **{**arguments, **rest})


def _not_plain(items: list[Any], copy: list[Any]) -> Iterator[Any]:
    """Yields the items that need the transform, and fills `copy` with the others."""
    for item in items:
        try:
            plain = _plain_copy(item)
        except (_NotPlainError, RecursionError):
            plain = _LEFT_TO_THE_SDK
        copy.append(plain)
        if plain is _LEFT_TO_THE_SDK:
            yield item


class _StandIn:
    """The `self` of the SDK's `create`. From `_post` down, whoever is watching sees the body as it would have been."""

    def __init__(self, completions: Any, copies: dict[str, list[Any]]) -> None:
        self._completions, self._copies = completions, copies

    def _post(self, *args: Any, body: dict[str, Any], **rest: Any) -> Any:
        for name, copy in self._copies.items():
            if body[name]:
                transformed = iter(body[name])
                copy = [next(transformed) if item is _LEFT_TO_THE_SDK else item for item in copy]
            body[name] = copy
        return self._completions._post(*args, body=body, **rest)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._completions, name)


class _NotPlainError(Exception):
    """A value holds something other than dicts, lists and scalars."""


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


# The self-check


def _posts_the_same(create: Callable[..., Any]) -> bool:
    """Probes cannot find a renamed field that they do not know of, so the SDK's types are read too."""
    hints = typing.get_type_hints(CompletionCreateParamsBase, include_extras=True)
    if _has_annotations([hints[name] for name in _SKIPPED_PARAMETERS]):
        return False
    return all(
        _posted(partial(partial, create, **probes.request(stream=stream)))
        == _posted(partial(_prepared, create, arguments=probes.request(stream=stream)))
        for stream in (False, True)
    )


def _has_annotations(pending: list[Any]) -> bool:
    """Whether any of these types, or a type in them, is `Annotated`: that is how the SDK renames or formats a field."""
    seen = []
    while pending:
        if typing.get_origin(hint := pending.pop()) is typing.Annotated:
            return True
        if hint not in seen:
            seen.append(hint)
            is_typed_dict = isinstance(hint, type) and hasattr(hint, "__total__")
            pending += typing.get_type_hints(hint, include_extras=True).values() if is_typed_dict else ()
            pending += typing.get_args(hint)
    return False


class _Posted(BaseException):
    """Stops a probe where the request would be made, and carries what was to be posted."""


class _Unconnected:
    """A resource with no client behind it."""

    def _post(self, *args: Any, **kwargs: Any) -> None:
        raise _Posted(anatomy([list(args), kwargs]))


def _posted(prepare: Callable[[Any], Callable[[], Any]]) -> Any:
    try:
        # Only an async `create` returns. Its transform never waits, so it needs no event loop.
        prepare(_Unconnected())().send(None)
    except _Posted as posted:
        return posted.args
    raise ValueError("create did not post")
