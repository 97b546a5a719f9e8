"""Reads a chat completion out of the SDK's request options, and writes a repaired one into a copy of them."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

import openai

from ..call import Request
from .models import changed_copy, plain_messages

_PATH = "chat/completions"
_SECRET_NAME = re.compile(r"auth|key|token|cookie|secret|credential", re.IGNORECASE)
_FIXED_CREDENTIALS = ("api_key", "_azure_ad_token", "organization", "project")
_CREDENTIAL_SOURCES = ("_api_key_provider", "_azure_ad_token_provider", "_workload_identity_auth", "_provider_runtime")
_source_names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def read_request(client: Any, options: Any) -> Request | None:
    """None for anything but a POST of JSON to chat completions."""
    url = str(options.url).partition("?")[0].rstrip("/")
    if not url.endswith(_PATH) or options.method.lower() != "post":
        return None
    sources = [source for source in (options.json_data, options.extra_json) if source is not None]
    if not sources or not all(isinstance(source, Mapping) for source in sources):
        return None
    merged = {name: value for source in sources for name, value in source.items()}
    body = {name: value for name, value in merged.items() if type(value).__name__ not in ("Omit", "NotGiven")}
    if isinstance(body.get("messages"), list | tuple):
        body["messages"] = plain_messages(body["messages"])
    prefix = url[: -len(_PATH)]
    endpoint = prefix if "://" in prefix else str(client.base_url) + prefix.lstrip("/")
    is_azure = isinstance(client, openai.AzureOpenAI | openai.AsyncAzureOpenAI)
    return Request(body, endpoint, *_located(endpoint), is_azure, partial(_credential, client, options))


def with_messages(options: Any, messages: list[Any]) -> Any:
    """`extra_body` overrides the body, and an instrumentor below us reads the body, so both get them."""
    holders = {name: getattr(options, name) for name in ("json_data", "extra_json")}
    changes = {name: {**held, "messages": messages} for name, held in holders.items() if held and "messages" in held}
    return changed_copy(options, **changes)


def with_new_idempotency_key(client: Any, options: Any) -> Any:
    """A server would answer a second body under the first one's key with the first error."""
    headers = _mapping(options.headers)
    renewed = {
        name: f"{value}-unrepaired"
        for name, value in {**client.default_headers, **headers}.items()
        if "idempotency" in name.lower() and isinstance(value, str)
    }
    key = options.idempotency_key and f"{options.idempotency_key}-unrepaired"
    return changed_copy(options, idempotency_key=key, headers={**headers, **renewed})


@lru_cache(maxsize=256)
def _located(endpoint: str) -> tuple[str, int | None, str]:
    url = urlsplit(endpoint)
    return url.hostname or "", url.port or {"http": 80, "https": 443}.get(url.scheme), url.path


def _credential(client: Any, options: Any) -> str:
    """Everything that can say who is calling. It is only ever hashed."""
    http = getattr(client, "_client", None)
    sources = [getattr(client, name, None) for name in _CREDENTIAL_SOURCES] + [getattr(http, "auth", None)]
    fixed = [getattr(client, name, None) for name in _FIXED_CREDENTIALS]
    if sources[0] is not None:
        # `api_key` is then whatever the function returned last time, which may have been for somebody else.
        fixed[0] = None
    carriers = (
        getattr(http, "headers", None),
        getattr(client, "_custom_headers", None),
        getattr(client, "_custom_query", None),
        options.headers,
        options.params,
    )
    return repr((fixed, [_name_of(source) for source in sources if source is not None], sorted(_secrets(carriers))))


def _secrets(carriers: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    for carrier in carriers:
        for name, value in _mapping(carrier).items():
            if isinstance(value, str) and _SECRET_NAME.search(name) and "idempotency" not in name.lower():
                yield name.lower(), value


def _name_of(source: Any) -> str:
    """A key that a function supplies is not known before the request, so the function itself stands for it."""
    name = os.urandom(16).hex()
    try:
        return _source_names.setdefault(source, name)
    except TypeError:
        return name


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}
