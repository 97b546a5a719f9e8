"""The SDK parses three URLs on every call, to join the same path to the same base."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..internals import is_azure
from .self_check import is_as_proven

_PATH = "/chat/completions"


def may_keep_url(client: Any) -> bool:
    """Azure's depends on more than the base URL."""
    return not is_azure(client) and is_as_proven(client, "_prepare_url")


class KeptUrl:
    """Keeps the SDK's own result for as long as the client has that base URL. URLs are immutable."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._kept: tuple[Any, Any] = (None, None)

    def joined(self, path: str, sdk_method: Callable[[], Callable[[str], Any]]) -> Any:
        base_url, (kept_for, url) = self._client.base_url, self._kept
        if path != _PATH:
            return sdk_method()(path)
        if kept_for is not base_url:
            url = sdk_method()(path)
            self._kept = (base_url, url)
        return url
