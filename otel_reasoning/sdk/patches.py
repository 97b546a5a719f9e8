"""One method, replaced on one instance."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import wrapt

from .internals import class_attribute

Arguments = dict[str, Any]


class Patch:
    def __init__(self, owner: object, name: str, around: Callable[[Patch, tuple[Any, ...], Arguments], Any]) -> None:
        self.owner, self.name = owner, name
        self.earlier = vars(owner).get(name)
        """Somebody else's patch on the same instance."""
        self._wrapper = wrapt.FunctionWrapper(
            getattr(owner, name), lambda _, __, args, kwargs: around(self, args, kwargs)
        )
        setattr(owner, name, self._wrapper)

    def below(self) -> Any:
        """Looked up at each call, or an instrumentor that patches the class later would be bypassed."""
        if self.earlier is not None:
            return self.earlier
        method = class_attribute(self.owner, self.name)
        return method.__get__(self.owner, type(self.owner)) if hasattr(type(method), "__get__") else method

    def remove(self) -> None:
        """If somebody has patched over us, we stay under them and do nothing."""
        if vars(self.owner).get(self.name) is self._wrapper:
            delattr(self.owner, self.name)
            if self.earlier is not None:
                setattr(self.owner, self.name, self.earlier)
