"""Names for the functions and objects that supply keys.

Such a key is not known before the request, and asking for it twice could use one up, so its source stands for it.
"""

from __future__ import annotations

import os
import weakref
from contextlib import suppress
from contextvars import ContextVar
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

_names: dict[int, str] = {}
"""By the object's `id`, while it lives: two sources that compare equal may still hold different keys."""


def describe_source(source: Any) -> list[object]:
    """What tells this source from any other in the process. Raises TypeError if nothing can."""
    return [_name_of(source), *(variable.get(None) for variable in _context_variables(source))]


def _name_of(source: Any) -> str:
    # A bound method is a new object each time that it is looked up. A context variable is told by its value.
    if isinstance(source, MethodType):
        with suppress(TypeError):
            return _name_of(source.__self__) + _name_of(source.__func__)
    if isinstance(source, BuiltinMethodType) and isinstance(source.__self__, ContextVar):
        return source.__self__.name
    name = _names.get(id(source))
    if name is None:
        weakref.finalize(source, _names.pop, id(source), None)
        name = _names.setdefault(id(source), os.urandom(16).hex())
    return name


def _context_variables(source: Any) -> list[ContextVar[Any]]:
    """The ones that a function names itself, which is how one function usually serves many tenants."""
    owner, function = getattr(source, "__self__", None), getattr(source, "__func__", source)
    seen = [owner]
    if isinstance(function, FunctionType):
        seen += [cell.cell_contents for cell in function.__closure__ or ()]
        for namespace in (function.__globals__, getattr(owner, "__dict__", {})):
            seen += map(namespace.get, function.__code__.co_names)
    return [value for value in seen if type(value) is ContextVar]
