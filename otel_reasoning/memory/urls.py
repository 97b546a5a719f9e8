"""Opens the memory that a setting names."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from .base import Memory
from .local import LocalMemory
from .redis import RedisMemory
from .redis_clients import SCHEMES
from .sqlite import SQLiteMemory

SHARED_MEMORY = LocalMemory()
"""The default. The whole process shares it, since many services build a client for each request."""

_FORMS = "local, none, sqlite:///relative/path, sqlite:////absolute/path, " + ", ".join(f"{s}://..." for s in SCHEMES)
_SECONDS: dict[str, float] = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_BYTES: dict[str, float] = {"": 1, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_UNITS = {"lifetime": _SECONDS, "timeout": _SECONDS, "max_bytes": _BYTES}
_opened: dict[object, Memory] = {}


def memory_at(text: str) -> Memory | None:
    """The memory at a URL, or the one called `local` or `none`. A process has one instance for each URL.

    The query gives the memory's own arguments. No error quotes the text: a mistyped URL still holds its password.
    """
    address, _, query = text.strip().partition("?")
    scheme, separator, rest = address.partition("://")
    scheme = scheme.lower()
    if address.lower() == "none" and not query:
        return None
    if address.lower() == "local":
        return _open(LocalMemory, _only(query, "lifetime", "max_bytes")) if query else SHARED_MEMORY
    if scheme == "sqlite" and rest.startswith("/") and rest != "/":
        path = os.path.abspath(os.path.expanduser(unquote(rest[1:])))
        return _open(SQLiteMemory, _only(query, "lifetime", "max_bytes", "timeout"), path)
    if separator and scheme in SCHEMES:
        options, theirs = _options(query, "lifetime", "timeout", "namespace")
        return _open(_redis_memory, options, f"{address}?{'&'.join(theirs)}" if theirs else address)
    raise ValueError(f"Unknown memory. The valid forms are: {_FORMS}")


def _open(make: Callable[..., Memory], options: dict[str, Any], *address: str) -> Memory:
    key = (make, address, frozenset(options.items()))
    return _opened.get(key) or _opened.setdefault(key, make(*address, **options))


def _redis_memory(url: str, **options: Any) -> Memory:
    """redis-py would refuse an unknown option only as it connects, during a call."""
    memory = RedisMemory(url, **options)
    if "?" in url:
        from redis import ConnectionPool

        scheme, separator, rest = url.partition("://")
        try:
            ConnectionPool.from_url(scheme.lower().replace("valkey", "redis") + separator + rest).make_connection()
        except TypeError:
            raise ValueError("Unknown option. The options are: lifetime, timeout, namespace, and redis-py's") from None
    return memory


def _only(query: str, *names: str) -> dict[str, Any]:
    options, others = _options(query, *names)
    if others:
        raise ValueError(f"Unknown option. The options are: {', '.join(names)}")
    return options


def _options(query: str, *names: str) -> tuple[dict[str, Any], list[str]]:
    """The values of these options, and the query's other fields as they were written."""
    options: dict[str, Any] = {}
    others = []
    for field in filter(None, query.split("&")):
        name, _, value = map(unquote, field.partition("="))
        if name in options:
            raise ValueError(f"{name}= is given twice")
        if name in names:
            options[name] = _amount(name, value) if name in _UNITS else value
        else:
            others.append(field)
    return options, others


def _amount(name: str, text: str) -> float:
    units, found = _UNITS[name], re.fullmatch(r"(\d{1,15}(?:\.\d*)?|\.\d+)([a-z]*)", text.lower(), re.ASCII)
    if found is None or found[2] not in units:
        example = (
            "seconds, as in 90 or 3d; the units are ms, s, m, h and d" if units is _SECONDS else "bytes, as in 512MiB"
        )
        raise ValueError(f"{name}= takes a number of {example}")
    amount = float(found[1]) * units[found[2]]
    if name == "timeout" and amount > _SECONDS["d"]:
        raise ValueError("timeout= takes at most a day")
    return amount
