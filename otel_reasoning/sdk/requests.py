"""Reads a chat completion out of the SDK's request options, and says how to change them."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

from ..call import Request
from .internals import is_azure
from .models import plain_messages

_PATH = "chat/completions"
_MAPPING = (dict, Mapping)
_SEQUENCE = (list, tuple)
_SECRET_NAME = re.compile(r"auth|key|token|cookie|secret|credential", re.IGNORECASE)
_FIXED_CREDENTIALS = ("api_key", "_azure_ad_token", "organization", "project")
_CREDENTIAL_SOURCES = ("_api_key_provider", "_azure_ad_token_provider", "_workload_identity_auth", "_provider_runtime")
_source_names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def read_request(client: Any, options: Any) -> Request | None:
    """None for anything but a POST of JSON to chat completions."""
    url = str(options.url).partition("?")[0].rstrip("/")
    if not url.endswith(_PATH) or options.method.lower() != "post":
        return None
    data, extra = options.json_data, options.extra_json
    if not isinstance(extra if data is None else data, _MAPPING):
        return None
    body = dict(data or {})
    if isinstance(extra, _MAPPING):
        body = {name: value for name, value in {**body, **extra}.items() if type(value).__name__ != "Omit"}
    if isinstance(body.get("messages"), _SEQUENCE):
        body["messages"] = plain_messages(body["messages"])
    prefix = url[: -len(_PATH)]
    endpoint = prefix if "://" in prefix else str(client.base_url) + prefix.lstrip("/")
    return Request(body, endpoint, *_located(endpoint), is_azure(client), partial(_credential, client, options))


def with_messages(options: Any, messages: list[Any]) -> dict[str, Any]:
    """`extra_body` overrides the body, and an instrumentor below us reads the body, so both get them."""
    holders = {name: getattr(options, name) for name in ("json_data", "extra_json")}
    return {name: {**held, "messages": messages} for name, held in holders.items() if held and "messages" in held}


def with_new_idempotency_key(client: Any, options: Any) -> dict[str, Any]:
    """A server would answer a second body under the first one's key with the first error."""
    headers = options.headers or {}
    renewed = {
        name: f"{value}-unrepaired"
        for name, value in {**client.default_headers, **headers}.items()
        if "idempotency" in name.lower() and isinstance(value, str)
    }
    key = options.idempotency_key and f"{options.idempotency_key}-unrepaired"
    return {"idempotency_key": key, "headers": {**headers, **renewed}}


@lru_cache(maxsize=256)
def _located(endpoint: str) -> tuple[str, int | None, str]:
    url = urlsplit(endpoint)
    return url.hostname or "", url.port or {"http": 80, "https": 443}.get(url.scheme), url.path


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
