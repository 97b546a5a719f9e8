"""Stands in for the SDK's parameter transform, which walks plain JSON slowly and changes nothing in it.

Plain values are copied here. The SDK's transform gets the others, such as the pydantic models in a history.
"""

from __future__ import annotations

import typing
from functools import cache
from itertools import chain
from typing import Any, TypedDict

import openai

from ...jsontypes import Json
from ...models import SCALARS
from ..internals import is_sdk_function
from .rebinding import Namespace
from .self_check import has_annotations, log_fault, passes

_NOT_PLAIN = object()
_UNSET = (openai.NOT_GIVEN, openai.Omit())
_UNSET_TYPES = frozenset(map(type, _UNSET))


class _Declared(TypedDict):
    """Any parameters, for asking the SDK's transform a question."""

    name: str


def quick_transforms(module: Namespace) -> Namespace:
    """What is to replace the two transforms in a resource's module. Somebody's patch of them is never bypassed."""
    theirs, theirs_async = module["maybe_transform"], module["async_maybe_transform"]
    if not (is_sdk_function(theirs) and is_sdk_function(theirs_async)):
        return {}
    # Older releases keep the parameters that were not given, and drop them further on.
    dropped = {type(unset) for unset in _UNSET if not theirs({"name": unset}, _Declared)}

    def transform(body: Json, declared: type) -> Any:
        if not is_sdk_function(theirs.__globals__.get("transform")):
            return theirs(body, declared)
        plain, rest = _split(body, declared, dropped)
        return _merged(plain, rest, theirs(rest, declared)) if rest else plain

    async def transform_async(body: Json, declared: type) -> Any:
        if not is_sdk_function(theirs_async.__globals__.get("async_transform")):
            return await theirs_async(body, declared)
        plain, rest = _split(body, declared, dropped)
        return _merged(plain, rest, await theirs_async(rest, declared)) if rest else plain

    return {"maybe_transform": transform, "async_maybe_transform": transform_async}


def _split(body: Json, declared: type, dropped: set[type]) -> tuple[Json, Json]:
    """A copy of the body with a mark for each value or list item that is not plain, and a body of those alone."""
    plain = {name: value for name, value in body.items() if type(value) not in dropped}
    rest = {}
    try:
        for name, value in plain.items():
            if type(value) in _UNSET_TYPES:
                continue
            if not passes(name, declared, _is_sent_as_given, declared, name):
                return {}, body
            if type(value) is list:
                plain[name], others = _split_items(value)
                if others:
                    rest[name] = others
            elif type(value) not in SCALARS:
                plain[name] = _copy_or_mark(value)
                if plain[name] is _NOT_PLAIN:
                    rest[name] = value
    except Exception as error:
        log_fault(error)
        return {}, body
    return plain, rest


def _merged(plain: Json, rest: Json, transformed: Json) -> Json:
    """The whole body, given what the SDK's transform made of the rest."""
    for name in rest.keys() - transformed.keys():
        plain.pop(name, None)
    for name, value in transformed.items():
        if type(items := plain.get(name)) is list:
            theirs = iter(value)
            plain[name] = [next(theirs) if item is _NOT_PLAIN else item for item in items]
        else:
            plain[name] = value
    return plain


def _is_sent_as_given(declared: type, name: str) -> bool:
    """Probes cannot find a renamed field that they do not know of, so this reads the SDK's types."""
    # Older releases declare a union of the streamed and the unstreamed parameters.
    return not has_annotations([_hints_of(each).get(name) for each in typing.get_args(declared) or [declared]])


@cache
def _hints_of(declared: type) -> dict[str, Any]:
    return typing.get_type_hints(declared, include_extras=True)


def _split_items(items: list[Any]) -> tuple[list[Any], list[Any]]:
    # Text turns are dicts of scalars. That is quick to tell, since these loops run in C.
    values = chain.from_iterable(map(dict.values, items))
    if {dict}.issuperset(map(type, items)) and SCALARS.issuperset(map(type, values)):
        return list(map(dict.copy, items)), []
    copies = list(map(_copy_or_mark, items))
    return copies, [item for item, copy in zip(items, copies, strict=True) if copy is _NOT_PLAIN]


def _copy_or_mark(value: Any) -> Any:
    try:
        return value if type(value) in SCALARS else _plain_copy(value)
    except (_NotPlainError, RecursionError):
        return _NOT_PLAIN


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
