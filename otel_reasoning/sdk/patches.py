"""Methods that are replaced on one instance, in a way that other people's patches and mocks do not notice."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any

from wrapt import FunctionWrapper

from .internals import is_sdk_function

Arguments = dict[str, Any]
Around = Callable[["Patch", tuple[Any, ...], Arguments], Any]


class Patch:
    """One method of one instance, replaced by `around`."""

    def __init__(self, owner: object, name: str, around: Around) -> None:
        self.owner, self.name = owner, name
        self.earlier = vars(owner).get(name)
        """Somebody else's patch on the instance. A copy or a pickle of one of ours leaves the plain method there."""
        if type(self.earlier) is MethodType and self.earlier == MethodType(getattr(type(owner), name), owner):
            self.earlier = None
        # Not `setattr`, which a subclass may have taken over.
        vars(owner)[name] = _Method(self, around)

    def below(self) -> Any:
        """The method that was replaced. It is looked up each time, or a later patch of the class would be bypassed."""
        if self.earlier is not None:
            return self.earlier
        found = next(vars(base)[self.name] for base in type(self.owner).__mro__ if self.name in vars(base))
        return found.__get__(self.owner, type(self.owner)) if hasattr(type(found), "__get__") else found

    def sdk_method(self) -> MethodType | None:
        """The method below, if it is the SDK's own, and not a subclass's, an instrumentor's or a mock."""
        function = getattr(type(self.owner), self.name)
        return MethodType(function, self.owner) if self.earlier is None and is_sdk_function(function) else None

    def wrapped_by(self) -> str:
        """The module of the instrumentor that has wrapped the method below with wrapt; empty if none has."""
        return str(getattr(getattr(self.below(), "_self_wrapper", None), "__module__", ""))

    def remove_from(self, holder: object) -> None:
        """Undoes the patch. If somebody has patched over it, it stays, and `around` must do nothing from now on."""
        attributes = vars(holder)
        if patch_in(attributes.get(self.name)) is self:
            del attributes[self.name]
            if self.earlier is not None:
                attributes[self.name] = self.earlier


class _Method(FunctionWrapper):  # type: ignore[type-arg]
    """What a patch puts on the instance. To `inspect`, `copy` and `pickle` it is the bound method."""

    def __new__(cls, first: Any, second: Any) -> Any:
        """`weakref.WeakMethod` makes a method again by calling its type with the function and the instance."""
        if isinstance(first, Patch):
            return super().__new__(cls)
        # In a partial, since Python would run `__init__` on an instance of this class.
        return partial(getattr(second, first.__name__))

    def __init__(self, patch: Patch, around: Around) -> None:
        super().__init__(getattr(patch.owner, patch.name), lambda _, __, args, kwargs: around(patch, args, kwargs))
        self._self_patch = patch

    def __getattr__(self, name: str) -> Any:
        """Asks what is below now, so that a mock on the class can be asserted on through the instance."""
        if name == "_self_patch":
            raise AttributeError(name)
        return getattr(self._self_patch.below(), name)

    def __reduce_ex__(self, protocol: object) -> Any:
        return getattr, (self._self_patch.owner, self._self_patch.name)

    def __copy__(self) -> _Method:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self._self_patch.below(), memo)


class WatchedAttributes(dict[str, Any]):
    """An instance's `__dict__` that shows `see` each value that a `cached_property` is about to keep in it."""

    see: Callable[[str, Any], None]

    def __setitem__(self, name: str, value: Any) -> None:
        self.see(name, value)
        super().__setitem__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


def patch_in(attribute: object) -> Patch | None:
    """The patch that put this value on an instance, if one of ours did."""
    return attribute._self_patch if type(attribute) is _Method else None
