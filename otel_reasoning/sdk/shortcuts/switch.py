"""Whether the shortcuts are wanted, and the patches that put them on a client."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from ..copies import reduce_bare
from ..patches import Arguments, Patch
from .bodies import build_with_encoded_body
from .options import post_with_quick_options
from .parameters import RESOURCES, Resource, create_with_quick_transform
from .replies import validated_reply
from .urls import KeptUrls

VARIABLE = "OTEL_REASONING_SHORTCUTS"


def shortcuts_wanted() -> bool:
    """Reads the variable, and raises ValueError if its value is not a valid one."""
    value = os.environ.get(VARIABLE, "").strip().lower() or "on"
    if value not in ("on", "off"):
        raise ValueError(f"Unknown value {value!r} in {VARIABLE}. The values are: on, off")
    return value == "on"


class Shortcuts:
    """The shortcuts on one client. Where one does not apply, or fails, the SDK's method runs."""

    def __init__(self, client: Any, on_fault: Callable[[Exception], None]) -> None:
        self._client, self._on_fault = client, on_fault
        self._patches: list[Patch] = []
        self._unpatched: tuple[Resource, ...] = RESOURCES
        self._is_removed = False
        self._add(client, "_process_response_data", validated_reply)
        self._add(client, "_prepare_url", KeptUrls().joined)
        self._add(client, "_build_request", build_with_encoded_body, then_call=True)
        self.patch_resources()

    def patch_resources(self) -> None:
        """Patches each resource's `create`, once the caller has made that resource and while it has no mock."""
        for resource in self._unpatched:
            if resource.path[0] not in vars(self._client):
                continue
            instance = reduce(_if_made, resource.path, self._client)
            # A shallow copy of a client shares the original's resources.
            if _if_made(instance, "_client") is self._client and "create" not in vars(instance):
                self._unpatched = tuple(other for other in self._unpatched if other is not resource)
                self._add(instance, "create", partial(create_with_quick_transform, resource), then_call=True)
                self._add(instance, "_post", post_with_quick_options, then_call=True)
                self._patches.append(Patch(instance, "__reduce_ex__", reduce_bare))

    def remove(self) -> None:
        self._is_removed = True
        for patch in reversed(self._patches):
            patch.remove()

    def _add(self, owner: object, name: str, shortcut: Callable[..., Any], *, then_call: bool = False) -> None:
        """A shortcut returns the method's result, or None to decline.

        With `then_call` it returns a function that goes on into the SDK, whose errors are the caller's and not ours.
        """

        def around(patch: Patch, args: tuple[Any, ...], kwargs: Arguments) -> Any:
            result = None
            try:
                if not self._is_removed and (method := patch.sdk_method()):
                    result = shortcut(method.__func__, method.__self__, args, kwargs)
            except Exception as error:
                self._on_fault(error)
            if result is None:
                return patch.below()(*args, **kwargs)
            return result() if then_call else result

        if hasattr(owner, name):
            self._patches.append(Patch(owner, name, around))


def _if_made(owner: object, name: str) -> Any:
    """Reads an attribute that the SDK makes on first use, without making it."""
    return getattr(owner, "__dict__", {}).get(name)
