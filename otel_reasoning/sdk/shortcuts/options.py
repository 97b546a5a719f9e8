"""Runs the SDK's own `post`, but has it fill in a copy of blank request options. The SDK deep-copies each default.

Only the class's defaults are kept between calls, and nothing of a caller's.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import openai

from ...models import IS_PYDANTIC_2, SCALARS, changed_copy
from ..internals import is_sdk_function
from ..patches import Arguments
from . import probes
from .rebinding import Namespace, rebound
from .self_check import anatomy, log_fault, passes

_CLASS = "FinalRequestOptions"


def post_with_quick_options(
    post: Callable[..., Any], client: Any, args: tuple[Any, ...], arguments: Arguments
) -> Callable[[], Any] | None:
    """A function that does what `client.post(*args, **arguments)` does, or None."""
    construct = getattr(post.__globals__.get(_CLASS), "construct", None)
    if not (IS_PYDANTIC_2 and is_sdk_function(getattr(construct, "__func__", None))):
        return None
    if not passes("options", post, _constructs_the_same, post):
        return None
    return partial(rebound(post, _quick_options), client, *args, **arguments)


def _quick_options(module: Namespace) -> Namespace:
    return {_CLASS: _QuickOptions(module[_CLASS])}


class _QuickOptions:
    """What `post` takes for the class of request options."""

    def __init__(self, real: Any) -> None:
        self._real, self.blank = real, real.construct(method="", url="")
        self._dicts = [name for name, default in vars(self.blank).items() if isinstance(default, dict)]

    def construct(self, **values: Any) -> Any:
        try:
            if values.keys() <= vars(self.blank).keys():
                return self._filled_in(values)
        except Exception as error:
            log_fault(error)
        return self._real.construct(**values)

    def _filled_in(self, values: dict[str, Any]) -> Any:
        for name, value in values.items():
            if type(value) not in SCALARS and isinstance(value, (dict, Mapping)):
                values[name] = {key: item for key, item in value.items() if not isinstance(item, openai.NotGiven)}
        options = changed_copy(self.blank, **values)
        for name in self._dicts:
            if name not in values:
                vars(options)[name] = dict(vars(options)[name])
        return options


def _constructs_the_same(post: Callable[..., Any]) -> bool:
    """The self-check. The other defaults are shared between calls, so none may be mutable."""
    real = post.__globals__[_CLASS]
    quick = _QuickOptions(real)
    defaults = vars(quick.blank).values()
    shared = (each for default in defaults for each in (default.values() if type(default) is dict else [default]))
    return all(type(each) in {*SCALARS, openai.NotGiven} for each in shared) and all(
        anatomy(quick.construct(**probe)) == anatomy(real.construct(**probe)) for probe in probes.options()
    )
