"""Runs the SDK's own `create`, on the caller's own arguments, with a quicker parameter transform."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..patches import Arguments
from . import probes
from .rebinding import rebound
from .self_check import Unconnected, passes, posted_by
from .transform import quick_transforms


class Resource(NamedTuple):
    """One of a client's resources, whose `create` can take this shortcut."""

    path: tuple[str, ...]
    """The attributes that lead to it from the client."""
    probe: Callable[[], Arguments]


RESOURCES = (
    Resource(("chat", "completions"), probes.chat_request),
    Resource(("responses",), probes.responses_request),
)


def create_with_quick_transform(
    resource: Resource, create: Callable[..., Any], instance: Any, args: tuple[Any, ...], arguments: Arguments
) -> Callable[[], Any] | None:
    """A function that does what `instance.create(**arguments)` does, or None."""
    if args or not passes("parameters", create, _posts_the_same, resource, create):
        return None
    return partial(rebound(create, quick_transforms), instance, **arguments)


def _posts_the_same(resource: Resource, create: Callable[..., Any]) -> bool:
    """The self-check."""
    ways = (rebound(create, quick_transforms), create)
    for stream in (False, True):
        ours, theirs = (posted_by(partial(way, Unconnected(), **resource.probe(), stream=stream)) for way in ways)
        if ours != theirs:
            return False
    return True
