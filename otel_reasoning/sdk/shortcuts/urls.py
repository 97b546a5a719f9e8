"""Joins a path to the base URL once. The SDK parses three URLs on every call to do so."""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ..clients import is_azure
from .self_check import passes

_PATHS = ("/chat/completions", "/responses")


class KeptUrls:
    """Keeps the SDK's own results for as long as a client has that base URL. URLs are immutable."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Any, Any]] = {}

    def joined(self, prepare_url: Callable[..., Any], client: Any, args: tuple[Any, ...], _: object) -> Any:
        """The URL for a path. None for one that is no call's, and for Azure, whose URLs depend on the deployment."""
        if len(args) != 1 or (path := args[0]) not in _PATHS or is_azure(client):
            return None
        if not passes("URLs", prepare_url, _needs_only_the_base, prepare_url, client):
            return None
        base_url, (kept_for, url) = client.base_url, self._kept.get(path, (None, None))
        if kept_for is not base_url:
            url = prepare_url(client, path)
            self._kept[path] = (base_url, url)
        return url


def _needs_only_the_base(prepare_url: Callable[..., Any], client: Any) -> bool:
    only_the_base = SimpleNamespace(base_url=client.base_url)
    return all(prepare_url(only_the_base, path) == prepare_url(client, path) for path in _PATHS)
