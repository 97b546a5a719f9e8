"""Reads a request's target. No spelling of one can name another host, or a path outside the base path."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote

from .errors import ProxyError

BASE_PATH = "/v1"
# Some servers read a backslash as a slash, and some end a segment at a semicolon or a space.
_PARENT_SEGMENT = re.compile(r"[/\\]\.\.(?:[/\\;?#\x00-\x20]|$)")
_MAX_DECODINGS = 4


class Target(NamedTuple):
    """What a request asks for under the base URL, still encoded as the caller wrote it."""

    path: str
    """Empty, or with one slash at its start."""
    query: str


def read_target(raw: str) -> Target:
    if not raw.startswith("/"):
        raise ProxyError(400, "invalid_path", "This is not a forward proxy. Use it as the client's base URL.")
    path, _, query = raw.partition("#")[0].partition("?")
    if not f"{path}/".startswith(f"{BASE_PATH}/"):
        raise ProxyError(404, "not_found", f"Nothing is served here. The client's base URL must end in {BASE_PATH}.")
    path = path.removeprefix(BASE_PATH)
    if _may_climb(path):
        raise ProxyError(400, "invalid_path", f"The path must stay under {BASE_PATH}.")
    # A base URL with a slash at its end leaves two here, and a server may take what follows them for a host.
    return Target(path and f"/{path.lstrip('/')}", query)


def _may_climb(path: str) -> bool:
    """Each server on the way may decode the path once more."""
    for _ in range(_MAX_DECODINGS):
        if (decoded := unquote(path)) == path:
            return _PARENT_SEGMENT.search(path) is not None
        path = decoded
    return True
