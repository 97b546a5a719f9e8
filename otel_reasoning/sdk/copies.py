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


def wrapping_copies(original: object, reduced: Any, wrap_copy: Callable[[Any], Any]) -> Any:
    """Changes the result of `__reduce_ex__` so that `copy` and `deepcopy` give their new object to `wrap_copy`."""
    if not isinstance(reduced, tuple):
        return reduced
    state = reduced[2] if len(reduced) > 2 and type(reduced[2]) is dict else {}
    return _Constructor(reduced[0], lambda copy: wrap_copy(_with_own_resources(copy, original, state))), *reduced[1:]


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


def _with_own_resources(copy: Any, original: object, state: dict[str, Any]) -> Any:
    """Makes the original's resources anew, or they would send with its key. The copy is about to be given `state`."""
    for name, value in list(state.items()):
        is_view = name in ("with_raw_response", "with_streaming_response")
        home = "openai._client" if is_view else "openai.resources."
        if type(value).__module__.startswith(home) and (is_view or getattr(value, "_client", None) is original):
            # A resource binds the `post` that it finds, which may be a mock.
            vars(copy).update(state)
            vars(copy)[name] = type(state.pop(name))(copy)
    return copy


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
