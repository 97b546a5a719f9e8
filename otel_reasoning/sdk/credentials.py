"""What a client and a request's options say of who is calling. It is only ever hashed."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from ..call import Credentials
from ..call.internal_errors import raise_if_interrupt
from .internals import is_sdk_function
from .key_sources import describe_hook, describe_source

_MAPPING = (dict, Mapping)
_SOURCES = ("_api_key_provider", "_azure_ad_token_provider", "_workload_identity_auth", "_provider_runtime")
_PREPARING = ("_prepare_options", "_build_request", "_prepare_request")
_VERSION_1_SECRET = re.compile(r"auth|key|token|cookie|secret|credential", re.IGNORECASE)


def credentials_of(client: Any, options: Any) -> Credentials:
    """Everything that will go out with the request and can say who is calling."""
    try:
        fixed = [*_fixed(client), *map(describe_source, _sources(client)), *_hooks(client), *_http_auth(client)]
        return Credentials(_named(client, options), fixed, partial(_version_1, client, options))
    except Exception as error:
        # An SDK that keeps these elsewhere, a subclass's property, or a cookie jar that another thread is changing.
        raise_if_interrupt(error)
        return Credentials(readable=False)


def _fixed(client: Any) -> list[object]:
    key = None if _has_key_function(client) else client.api_key
    return [key, getattr(client, "_azure_ad_token", None), client.organization, client.project]


def _has_key_function(client: Any) -> bool:
    """Whether a function supplies the key. If so, `api_key` is what it returned last, perhaps for someone else."""
    return getattr(client, "_api_key_provider", None) is not None


def _sources(client: Any) -> list[Any]:
    return [source for name in _SOURCES if (source := getattr(client, name, None)) is not None]


def _hooks(client: Any) -> list[Any]:
    """The HTTP client's request hooks and a subclass's methods, if they may say who is calling."""
    hooks = list(client._client.event_hooks["request"])
    for name in _PREPARING:
        if not is_sdk_function(getattr(type(client), name, None)):
            hooks.append(getattr(client, name, None))
    return list(filter(None, map(describe_hook, hooks)))


def _http_auth(client: Any) -> list[object]:
    """Basic auth holds its finished header, and a function is wrapped anew for each HTTP client."""
    auths = (client.custom_auth, client._client.auth)
    return [
        getattr(auth, "_auth_header", None) or describe_source(getattr(auth, "_func", auth))
        for auth in auths
        if auth is not None and type(auth).__name__ != "Auth"  # The base class does nothing.
    ]


def _named(client: Any, options: Any) -> list[tuple[Any, Any]]:
    http = client._client
    named = [*http.headers.raw, *http.params.multi_items(), *_items(_headers(client), client.default_query, options)]
    if query := str(options.url).partition("?")[2]:
        named += parse_qsl(query)
    for cookie in http.cookies.jar:
        # The jar may hold other hosts' cookies too. It adds ".local" to a host with no dot.
        if cookie.domain.removesuffix(".local").strip(".[]") in client.base_url.host:
            named.append(("Cookie", f"{cookie.name}={cookie.value}"))
    return named


def _headers(client: Any) -> dict[str, Any]:
    """The client's headers, read from the public properties, which a subclass may override."""
    auth, default = client.auth_headers, client.default_headers
    if not _has_key_function(client):
        return {**auth, **default}
    return {**{name: value for name, value in default.items() if name not in auth}, **client._custom_headers}


def _items(headers: Any, query: Any, options: Any) -> list[tuple[Any, Any]]:
    items: list[tuple[Any, Any]] = []
    for carrier in (headers, query, options.headers, options.params):
        if carrier and isinstance(carrier, _MAPPING):
            items += carrier.items()
    return items


def _version_1(client: Any, options: Any) -> str:
    """The credential as an earlier release spelled it. Its name for a source of keys died with its process."""
    parts = _fixed(client)
    if _sources(client) or client._client.auth is not None:
        parts.append("a source")
    own = _items(getattr(client, "_custom_headers", None), getattr(client, "_custom_query", None), options)
    secrets = [
        f"{name.lower()!r} {value!r}"
        for name, value in (*client._client.headers.raw, *own)
        if _VERSION_1_SECRET.search(str(name)) and "idempotency" not in str(name).lower() and value
    ]
    return repr((parts, sorted(secrets)))
