"""Keeps our patches out of pickles and copies. A copy that shared them would send with the original's key and URL.

Settings hold providers and connections, which cannot be pickled. So a copy is wrapped anew, and a pickle is bare.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from .patches import Arguments, Patch, WatchedAttributes, patch_in

HOOK_ATTRIBUTE = "_otel_reasoning_hook"
_DEEPEST_STATE = 4


def reduce_bare(patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    """Goes around `__reduce_ex__`, so that the class's own way of pickling decides what is kept."""
    return _without_patches(patch.below()(*args, **kwargs), _DEEPEST_STATE)


def wrapping_copies(reduced: Any, wrap_copy: Callable[[Any], Any]) -> Any:
    """Changes the result of `__reduce_ex__` so that `copy` and `deepcopy` give their new object to `wrap_copy`."""
    return (_Constructor(reduced[0], wrap_copy), *reduced[1:]) if isinstance(reduced, tuple) else reduced


def drop_inherited(client: object) -> None:
    """Removes the patches that a subclass's own way of copying has carried over from another client."""
    attributes = vars(client)
    for name, value in list(attributes.items()):
        if (patch := patch_in(value)) and patch.owner is not client:
            del attributes[name]
            if patch.earlier is not None:
                attributes[name] = patch.earlier


def follow_own_copy_method(client_class: Any, after: Callable[[Any, Any], Any]) -> None:
    """Passes a subclass's `__copy__` through `after(original, copy)`. No patch on an instance can reach that method."""
    method = getattr(client_class, "__copy__", None)
    if method is not None and not hasattr(method, "otel_reasoning_follows"):

        @wraps(method)
        def copy(client: object) -> Any:
            return after(client, method(client))

        copy.otel_reasoning_follows = True  # type: ignore[attr-defined]
        client_class.__copy__ = copy


class _Constructor:
    """The function that makes the new object. `copy` calls it, while `pickle` stores the plain one in its place."""

    def __init__(self, construct: Callable[..., Any], wrap_copy: Callable[[Any], Any]) -> None:
        self._construct, self._wrap_copy = construct, wrap_copy

    def __call__(self, *args: Any) -> Any:
        return self._wrap_copy(self._construct(*args))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self._construct,)


def _without_patches(value: Any, depth: int) -> Any:
    """Looks for an instance's attributes wherever the class has put them. The same object if there are none."""
    if depth and type(value) is tuple:
        items = tuple(_without_patches(item, depth - 1) for item in value)
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    if depth and type(value) in (dict, WatchedAttributes):
        kept = {}
        for name, item in value.items():
            if patch := patch_in(item):
                if patch.earlier is not None:
                    kept[name] = patch.earlier
            elif name != HOOK_ATTRIBUTE:
                kept[name] = _without_patches(item, depth - 1)
        return value if all(name in kept and kept[name] is item for name, item in value.items()) else kept
    return value
