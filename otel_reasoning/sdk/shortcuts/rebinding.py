"""Copies of the SDK's functions, to which a global name means something else. The SDK's modules are left alone."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from operator import is_
from types import CellType, FunctionType
from typing import Any, NamedTuple

from ..ambient import names_in

Namespace = dict[str, Any]


class _Copy(NamedTuple):
    """A copy, and what tells whether it is still true to its module."""

    function: Any
    module: Namespace
    names: list[str]
    """The globals that the function uses."""
    values: list[Any]


_copies: dict[object, _Copy] = {}


def rebound(function: Any, replacements: Callable[[Namespace], Namespace]) -> Any:
    """A copy of the function and of its decorators. It is made anew when somebody has patched a global that it uses."""
    copy = _copies.get(function)
    if copy is None or not all(map(is_, map(copy.module.get, copy.names), copy.values)):
        inner = inspect.unwrap(function)
        module = dict(inner.__globals__)
        names = list(names_in(inner.__code__) & module.keys())
        made = _copied(function, {**module, **replacements(module)})
        copy = _copies[function] = _Copy(made, inner.__globals__, names, [module[name] for name in names])
    return copy.function


def _copied(function: FunctionType, namespace: Namespace) -> FunctionType:
    closure = function.__closure__
    if inner := getattr(function, "__wrapped__", None):
        # A decorator's wrapper keeps its own globals, and finds the function that it wraps in its closure.
        copy_of_inner, namespace = CellType(_copied(inner, namespace)), function.__globals__
        closure = closure and tuple(copy_of_inner if cell.cell_contents is inner else cell for cell in closure)
    copy = FunctionType(function.__code__, namespace, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__, copy.__qualname__ = function.__kwdefaults__, function.__qualname__
    return copy
