"""Turns the pydantic models in a history into plain dicts, on pydantic 1 and 2."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pydantic

IS_PYDANTIC_2 = not str(pydantic.VERSION).startswith("1.")
SCALARS = frozenset({str, int, float, bool, type(None)})


def _is_model(value: Any) -> bool:
    """Whether this is a pydantic model. `isinstance` would go through pydantic's metaclass, which is slow."""
    return pydantic.BaseModel in type(value).__mro__


def plain_messages(messages: Iterable[Any]) -> list[Any]:
    """Messages or input items as dicts. The SDK has not transformed those in `extra_body` or given to `post`."""
    plain = list(messages)
    for position, message in enumerate(plain):
        if type(message) is dict and type(message.get("content")) is str and "tool_calls" not in message:
            continue
        if type(message) is not dict or not _has_plain_lists(message):
            plain[position] = _plain(message, 3)
    return plain


def _has_plain_lists(message: dict[str, Any]) -> bool:
    for items in (message.get("tool_calls"), message.get("content"), message.get("summary")):
        if items is not None and type(items) is not str:
            if type(items) is not list:
                return False
            for item in items:
                if type(item) is not dict or _is_model(item.get("function")):
                    return False
    return True


def _plain(value: Any, depth: int) -> Any:
    if isinstance(value, pydantic.BaseModel):
        excluded = getattr(value, "__api_exclude__", None)
        if not IS_PYDANTIC_2:
            return value.dict(by_alias=True, exclude_unset=True, exclude=excluded)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=excluded, warnings=False)
    if depth and isinstance(value, Mapping):
        return {key: _plain(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_plain(item, depth - 1) for item in value]
    return value


def changed_copy(model: Any, **changes: Any) -> Any:
    return model.model_copy(update=changes) if IS_PYDANTIC_2 else model.copy(update=changes)
