"""Between the SDK's pydantic models and plain dicts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import pydantic

IS_PYDANTIC_2 = not str(pydantic.VERSION).startswith("1.")
SCALARS = frozenset({str, int, float, bool, type(None)})


def as_received(value: Any) -> Any:
    """The JSON that a reply's model was built from.

    `model_dump` would warn or raise on the very values that need repair, which are not of their declared types.
    """
    if type(value) is list:
        return [as_received(item) if _is_model(item) else item for item in value]
    if not _is_model(value):
        return value
    given = value.model_fields_set
    fields = {
        name: item if type(item) in SCALARS else as_received(item)
        for name, item in vars(value).items()
        if name in given
    }
    extras = value.__pydantic_extra__ if IS_PYDANTIC_2 else None
    return {**fields, **extras} if extras else fields


def _is_model(value: Any) -> bool:
    """`isinstance` would go through pydantic's metaclass, which is slow."""
    return pydantic.BaseModel in type(value).__mro__


def plain_messages(messages: Iterable[Any]) -> list[Any]:
    """Messages as dicts. Those in `extra_body` or given to `post` have not been through the SDK's transform."""
    plain = list(messages)
    for position, message in enumerate(plain):
        is_dict = type(message) is dict
        is_only_text = is_dict and type(message.get("content")) is str and "tool_calls" not in message
        if not (is_only_text or (is_dict and _has_plain_lists(message))):
            plain[position] = _plain(message, 3)
    return plain


def _has_plain_lists(message: dict[str, Any]) -> bool:
    for items in (message.get("tool_calls"), message.get("content")):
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
