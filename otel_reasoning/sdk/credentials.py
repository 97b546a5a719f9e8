"""What a client and a request's options say of who is calling."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from ..call import Credentials

_MAPPING = (dict, Mapping)
_SECRET_NAME = re.compile(r"auth|key|token|cookie|secret|credential", re.IGNORECASE)
_FIXED_CREDENTIALS = ("api_key", "_azure_ad_token", "organization", "project")
_CREDENTIAL_SOURCES = ("_api_key_provider", "_azure_ad_token_provider", "_workload_identity_auth", "_provider_runtime")
_source_names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def credentials_of(client: Any, options: Any) -> Credentials:
    return Credentials(version_1=_credential(client, options))


def _credential(client: Any, options: Any) -> str:
    """Everything that can say who is calling. It is only ever hashed."""
    state = vars(client)
    http = state.get("_client")
    parts = [getattr(client, name, None) for name in _FIXED_CREDENTIALS]
    if state.get("_api_key_provider") is not None:
        # `api_key` is then whatever the function returned last time, which may have been for somebody else.
        parts[0] = None
    for source in (*map(state.get, _CREDENTIAL_SOURCES), getattr(http, "auth", None)):
        if source is not None:
            parts.append(_name_of(source))
    named = [*getattr(getattr(http, "headers", None), "raw", ())]
    for carrier in (state.get("_custom_headers"), state.get("_custom_query"), options.headers, options.params):
        if carrier and isinstance(carrier, _MAPPING):
            named += carrier.items()
    secrets = [f"{name.lower()!r} {value!r}" for name, value in named if _is_secret(name) and value]
    return repr((parts, sorted(secrets)))


@lru_cache(maxsize=256)
def _is_secret(name: str | bytes) -> bool:
    return _SECRET_NAME.search(str(name)) is not None and "idempotency" not in str(name).lower()


def _name_of(source: Any) -> str:
    """A key that a function supplies is not known before the request, so the function itself stands for it."""
    name = os.urandom(16).hex()
    try:
        return _source_names.setdefault(source, name)
    except TypeError:
        return name
