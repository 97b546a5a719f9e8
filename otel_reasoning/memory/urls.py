"""Opens the memory that a setting names."""

from __future__ import annotations

import os
from urllib.parse import unquote

from .base import Memory
from .local import LocalMemory
from .redis import RedisMemory
from .redis_clients import SCHEMES
from .sqlite import SQLiteMemory

SHARED_MEMORY = LocalMemory()
"""The default. The whole process shares it, since many services build a client for each request."""

_FORMS = "local, none, sqlite:///relative/path, sqlite:////absolute/path, " + ", ".join(f"{s}://..." for s in SCHEMES)
_opened: dict[str, Memory] = {}


def memory_at(text: str) -> Memory | None:
    """The memory at a URL, or the one called `local` or `none`. A process has one instance for each URL."""
    text = text.strip()
    if text.lower() in ("local", "none"):
        return SHARED_MEMORY if text.lower() == "local" else None
    scheme, separator, rest = text.partition("://")
    scheme = scheme.lower()
    if scheme == "sqlite" and rest.startswith("/") and rest != "/":
        if "?" in rest:
            raise ValueError("A sqlite URL takes no options. For other limits, pass a SQLiteMemory as memory=")
        path = os.path.abspath(os.path.expanduser(unquote(rest[1:])))
        return _opened.get(path) or _opened.setdefault(path, SQLiteMemory(path))
    if separator and scheme in SCHEMES:
        return _opened.get(text) or _opened.setdefault(text, RedisMemory(text))
    # The text is not quoted: a mistyped URL still holds its password.
    raise ValueError(f"Unknown memory. The valid forms are: {_FORMS}")
