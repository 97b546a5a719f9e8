"""Names for the functions and objects that supply keys.

Such a key is not known before the request, and asking for it twice could use one up, so its source stands for it,
together with the tenant that the source would find in its context.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from types import BuiltinMethodType, CodeType, FunctionType, MethodType
from typing import Any

from ..call.caller import says_who_is_asking
from .ambient import AmbientState, names_in

_DEEPEST_VALUE = 5
_MAX_SEARCHES = 1024
_searches: dict[str, AmbientState] = {}
"""By the source's name, since a search can take longer than a call."""
_names: dict[int, str] = {}
"""By the object's `id`, while it lives: two sources that compare equal may still hold different keys."""


def describe_source(source: Any) -> list[object]:
    """What tells this source from any other in the process. Raises if nothing can."""
    if isinstance(source, BuiltinMethodType) and isinstance(source.__self__, ContextVar):
        return [source.__self__.name, _describe_tenant(source.__self__.get(None))]
    name = _name_of(source)
    if (ambient := _searches.get(name)) is None:
        if len(_searches) >= _MAX_SEARCHES:
            _searches.clear()
        ambient = _searches[name] = AmbientState(source)
    return [name, *map(_describe_tenant, ambient.values())]


def describe_hook(hook: Any) -> list[object] | None:
    """None unless a request hook's code mentions headers, and a name such as `Authorization`. Most hooks only log."""
    names = names_in(hook.__code__) if isinstance(getattr(hook, "__code__", None), CodeType) else frozenset()
    if "headers" not in names or not any(says_who_is_asking(name) for name in names if " " not in name):
        return None
    name, *tenant = describe_source(hook)
    # A function that holds nothing of its own is the same one in every worker.
    holds_nothing = isinstance(hook, FunctionType) and not (hook.__closure__ or hook.__defaults__)
    return [f"{hook.__module__} {hook.__qualname__}" if holds_nothing else name, *tenant]


def _describe_tenant(value: Any) -> object:
    """By content if it is simple, since it is often a new object each time; otherwise by identity."""
    try:
        return _content_of(value, _DEEPEST_VALUE)
    except TypeError:
        return _name_of(value)


def _content_of(value: Any, depth: int) -> object:
    """An object's `repr` is the last resort: it may mask a key, or be an address that is reused."""
    if depth == 0:
        raise TypeError("The value is too deep to compare")
    kind: Any = type(value)
    if issubclass(kind, list | tuple):
        return [_content_of(item, depth - 1) for item in value]
    if issubclass(kind, Mapping):
        return [(repr(name), _content_of(item, depth - 1)) for name, item in value.items()]
    if callable(value):
        return _name_of(value)
    if not issubclass(kind, str | int) and (attributes := getattr(value, "__dict__", None)):
        return _content_of(attributes, depth)
    return _name_of(value) if kind.__repr__ is object.__repr__ else repr(value)


def _name_of(source: Any) -> str:
    # A bound method is a new object each time that it is looked up.
    if isinstance(source, MethodType):
        with suppress(TypeError):
            return _name_of(source.__self__) + _name_of(source.__func__)
    name = _names.get(id(source))
    if name is None:
        weakref.finalize(source, _names.pop, id(source), None)
        name = _names.setdefault(id(source), os.urandom(16).hex())
    return name
