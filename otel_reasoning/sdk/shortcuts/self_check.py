"""Decides, at a shortcut's first use, whether it gives what the installed SDK gives."""

from __future__ import annotations

import typing
from collections.abc import Callable, Hashable
from typing import Any

import pydantic

from ...call.internal_errors import describe_internal_error, raise_if_interrupt
from ...call.log import logger, warn

_verdicts: dict[Hashable, bool] = {}


def passes(shortcut: str, subject: Hashable, agrees: Callable[..., bool], *arguments: Any) -> bool:
    """Whether `agrees(*arguments)` held, the first time that this shortcut was wanted for this part of the SDK.

    A check builds a few probes both ways, on the SDK's plain functions: it sends nothing, and no patch sees it. It has
    no side effects, so there is no lock; two threads may both run it.
    """
    verdict = _verdicts.get((shortcut, subject))
    if verdict is None:
        try:
            verdict = agrees(*arguments)
        except Exception as error:
            raise_if_interrupt(error)
            verdict = False
        _verdicts[shortcut, subject] = verdict
        if not verdict:
            logger.info("The shortcut for %s is off: this release of openai does something else there.", shortcut)
    return verdict


def log_fault(error: Exception) -> None:
    """Logs a fault in a stand-in that all clients share, which then leaves the work to the SDK."""
    raise_if_interrupt(error)
    warn(describe_internal_error("a shortcut", error))


def anatomy(value: Any) -> Any:
    """All that can be told about a value: types, order, and a model's fields set and extras, at every level."""
    if isinstance(value, pydantic.BaseModel):
        parts = (vars(value), value.__pydantic_extra__, value.__pydantic_private__)
        return type(value), sorted(value.model_fields_set), [anatomy(part) for part in parts]
    if isinstance(value, dict):
        return type(value), [(key, anatomy(item)) for key, item in value.items()]
    if isinstance(value, list):
        return type(value), [anatomy(item) for item in value]
    return type(value), repr(value)


def has_annotations(hints: list[Any]) -> bool:
    """Whether any of these types, or a type in them, is `Annotated`: that is how the SDK renames or formats a field."""
    pending, seen = list(hints), {}
    while pending:
        if typing.get_origin(hint := pending.pop()) is typing.Annotated:
            return True
        if id(hint) not in seen:
            seen[id(hint)] = hint
            is_typed_dict = isinstance(hint, type) and hasattr(hint, "__total__")
            pending += typing.get_type_hints(hint, include_extras=True).values() if is_typed_dict else ()
            pending += typing.get_args(hint)
    return False


class Unconnected:
    """Stands in for a resource. It has no client, and stops a `create` where the request would be made."""

    def _post(self, *args: Any, **kwargs: Any) -> None:
        raise _PostedError(anatomy([list(args), kwargs]))


class _PostedError(Exception):
    """Carries what was to be posted."""


def posted_by(create: Callable[[], Any]) -> Any:
    """The anatomy of what a `create`, sync or async, posts through an `Unconnected`."""
    try:
        # Only an async `create` returns. Its transform never waits, so it needs no event loop.
        create().send(None)
    except _PostedError as posted:
        return posted.args
    raise ValueError("create did not post")
