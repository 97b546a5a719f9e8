"""Decoded JSON: its type, and ways to read it that trust no value to have the shape that it should."""

from __future__ import annotations

import json
from collections.abc import Container
from functools import reduce
from operator import getitem
from typing import Any, NoReturn

Json = dict[str, Any]
ABSENT: Any = object()
"""Among changes to an object, the value of a field that is to go."""


def as_object(value: object) -> Json:
    """The value if it is an object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def value_at(value: Any, *path: Any) -> Any:
    """What is at a path in some JSON, or None."""
    try:
        return reduce(getitem, path, value)
    except (LookupError, TypeError):
        return None


def without(holder: Json, fields: Container[str]) -> Json:
    """A copy of an object that lacks these fields."""
    return {field: value for field, value in holder.items() if field not in fields}


def changed(holder: Json, changes: Json) -> Json:
    """A copy of an object with these fields set, or left out where they are `ABSENT`."""
    return {field: value for field, value in {**holder, **changes}.items() if value is not ABSENT}


def object_text(value: object) -> str | None:
    """The text of the JSON object that a value is or spells, or None if there is none. A blank one is `{}`."""
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return "{}" if value is None else None
    try:
        # Numbers stay text, since Python refuses to convert very long ones.
        return value if isinstance(json.loads(value, parse_constant=_refuse, parse_int=str), dict) else None
    except (ValueError, RecursionError):
        return None if value.strip() else "{}"


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")
