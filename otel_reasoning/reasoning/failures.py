"""Errors that come with status 200, in whatever envelope a server or a gateway puts them."""

from __future__ import annotations

import re
from typing import Any

_FAILURE = re.compile("err(?:or|_?(?:code|msg|no))|exception|fail|fault(?<!default)", re.IGNORECASE)
_EXPLANATION = re.compile("(?:message|msg|detail|reason(?<!_reason))$", re.IGNORECASE)
_ALL_IS_WELL = ("success", "Success", "ok", "OK")
_OUTPUT = ("choices", "output", "content", "candidates")


def is_error(value: Any, depth: int = 3) -> bool:
    """Whether some JSON holds no output, and says that something failed or explains itself instead."""
    if isinstance(value, list):
        return depth > 0 and bool(value) and all(is_error(item, depth - 1) for item in value)
    if not isinstance(value, dict) or not depth or _has_output(value):
        return False
    return any(_tells_of_failure(key, item) or is_error(item, depth - 1) for key, item in value.items())


def says_anything(error: Any) -> bool:
    """Whether an `error` field is filled in. Some gateways send the whole of it, blank, beside every good reply."""
    return any(error.values()) if isinstance(error, dict) else bool(error)


def _has_output(holder: dict[str, Any]) -> bool:
    """One level down too, since some gateways wrap a good reply in a code and a message."""
    holders = (holder, *(item for item in holder.values() if isinstance(item, dict)))
    return any(isinstance(output := each.get(field), list) and output for each in holders for field in _OUTPUT)


def _tells_of_failure(key: str, value: Any) -> bool:
    if key in ("success", "ok"):
        return value is False
    if key in ("object", "type", "status", "code", "status_code", "statusCode"):
        return value >= 400 if type(value) is int else isinstance(value, str) and bool(_FAILURE.search(value))
    is_explained = _EXPLANATION.search(key) and isinstance(value, str | list) and value not in _ALL_IS_WELL
    return bool(value and (is_explained or _FAILURE.search(key)))
