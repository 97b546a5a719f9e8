"""Finds the context variables and thread-locals that a function reads. That is how one function serves many tenants.

The function is not run. The search follows the names in its code: to globals, to attributes, and into what it calls.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from types import BuiltinMethodType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from ..models import SCALARS

_CALLS_DEEP = 5
_MOST_OBJECTS = 1000
_CALLED_UNNAMED = frozenset({"__call__", "__getattr__", "auth_flow", "sync_auth_flow", "async_auth_flow"})
_LOCALS = frozenset({"_local", "local", "LocalProxy"})
"""The classes of `threading`, gevent and Werkzeug whose `__dict__` depends on who reads it."""
_NOT_SEARCHED = sys.stdlib_module_names | {"openai", "httpx", "httpx2", "azure", "botocore"}
_NOT_SEARCHED |= {"opentelemetry", "structlog", "loguru", "sentry_sdk", "ddtrace", "otel_reasoning"}
"""These lead only to logging and tracing state, which changes with every request."""


class AmbientState:
    """The context variables and thread-locals within reach of a function, a method or a callable object."""

    def __init__(self, source: Any) -> None:
        self._names = set(_CALLED_UNNAMED)
        reached = {id(source): source}
        # Each round adds the names in the functions that it has found, which lead the next round further.
        for _ in range(_CALLS_DEEP):
            pending = list(reached.values())
            for holder in pending:
                for value in _reached_from(holder, self._names):
                    if id(value) not in reached and len(reached) < _MOST_OBJECTS and _is_searched(value):
                        reached[id(value)] = value
                        pending.append(value)
            names = self._names.union(*(names_in(each.__code__) for each in pending if type(each) is FunctionType))
            if names == self._names:
                break
            self._names = names
        self._variables = [each for each in reached.values() if type(each) is ContextVar]
        self._locals = [each for each in reached.values() if _is_local(type(each))]

    def values(self) -> list[Any]:
        """What they hold for the current thread or task."""
        held = [variable.get(None) for variable in self._variables]
        for local in self._locals:
            with suppress(AttributeError, RuntimeError):  # Flask's are unbound outside a request.
                held += _named(local.__dict__, self._names).values()
        return held


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> frozenset[str]:
    """The globals, attributes and strings that code mentions."""
    inner = (names_in(constant) for constant in code.co_consts if type(constant) is CodeType)
    return frozenset(code.co_names).union((text for text in code.co_consts if type(text) is str), *inner)


def _reached_from(holder: Any, names: Set[str]) -> Iterator[Any]:
    """What code that mentions these names can get from an object. None of the caller's code is run."""
    kind = type(holder)
    if kind is FunctionType:
        yield from _named(holder.__globals__, names_in(holder.__code__)).values()
        yield from holder.__defaults__ or ()
        for cell in holder.__closure__ or ():
            with suppress(ValueError):  # Not yet assigned.
                yield cell.cell_contents
    elif kind is partial:
        yield from (holder.func, *holder.args, *holder.keywords.values())
    elif kind in (MethodType, BuiltinMethodType, classmethod, staticmethod, property):
        yield from (getattr(holder, name, None) for name in ("__self__", "__func__", "fget"))
    elif not _is_local(kind):
        with suppress(AttributeError):
            yield from _named(object.__getattribute__(holder, "__dict__"), names).values()
        for base in (holder if issubclass(kind, type) else kind).__mro__:
            for member in _named(vars(base), names).values():
                with suppress(AttributeError, TypeError):  # An empty slot, or a class's.
                    yield member.__get__(holder) if type(member) is MemberDescriptorType else member


def _named(namespace: Mapping[str, Any], names: Set[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in sorted(namespace.keys() & names)}


def _is_searched(value: Any) -> bool:
    if (kind := type(value)) in (FunctionType, ModuleType):
        module = value.__name__ if kind is ModuleType else value.__globals__.get("__name__", "")
        return module.partition(".")[0] not in _NOT_SEARCHED
    return kind not in SCALARS


def _is_local(kind: type) -> bool:
    return any(base.__name__ in _LOCALS for base in kind.__mro__)
