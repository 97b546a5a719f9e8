"""Decides, at a shortcut's first use, whether it gives what the installed SDK gives."""

from __future__ import annotations

import logging
from collections.abc import Callable, Hashable
from typing import Any

import pydantic

from ...call.faults import raise_if_interrupt

_logger = logging.getLogger("otel_reasoning")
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
            _logger.info("The shortcut for %s is off: this release of openai does something else there.", shortcut)
    return verdict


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
