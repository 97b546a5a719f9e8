"""What a client will send beside a request's body, and the check that it sent no more. It is only ever hashed."""

from __future__ import annotations

import json
import re
import weakref
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote

from ..call import Credentials, Request
from ..call.caller import KEY_IN_PATH, is_secret
from ..call.internal_errors import raise_if_interrupt
from ..jsontypes import Json, as_object
from ..models import plain_messages

_KEY_SOURCES = ("_api_key_provider", "_azure_ad_token_provider", "_workload_identity_auth", "_provider_runtime")
"""Where the SDK keeps what supplies a key. One that is missing here is still caught by `went_as_foreseen`."""
_LIBRARIES = ("openai", "httpx", "httpx2", "httpx_aiohttp")
_VERSION_1_SECRET = re.compile(r"auth|key|token|cookie|secret|credential", re.IGNORECASE)
_unforeseeable: weakref.WeakSet[Any] = weakref.WeakSet()
"""The HTTP clients that have been seen to send something that was not foreseen."""


def credentials_of(client: Any, options: Any) -> Credentials:
    """Everything that can be seen to go out with the request."""
    try:
        http = client._client
        has_source = _has_key_source(client)
        named = _named(client, options, with_key=not has_source)
        # A key that a function supplies is what it returned last, perhaps for someone else.
        keys = [None if has_source else client.api_key, getattr(client, "_azure_ad_token", None)]
        basic = [header for auth in (http.auth, client.custom_auth) if (header := getattr(auth, "_auth_header", None))]
        fixed = [*keys, client.organization, client.project, *basic]
        has_hooks = not all(map(_is_from_library, http.event_hooks["request"]))
        return Credentials(
            named,
            fixed,
            is_complete=not has_source and http not in _unforeseeable,
            may_be_altered=has_hooks or bool(http.auth) or _has_own_classes(client, http),
            old_spellings=partial(_old_spellings, client, options, fixed),
        )
    except Exception as error:
        # An SDK that keeps these elsewhere, a subclass's property, or a cookie jar that another thread is changing.
        raise_if_interrupt(error)
        return Credentials(is_complete=False)


def sent_beside(response: Any) -> list[tuple[Any, Any]]:
    """All that may have held a key in the requests that led to a response, as they really went out."""
    named: list[tuple[Any, Any]] = []
    for sent in (each.request for each in (*response.history, response)):
        named += [*_headers(sent), *_params(sent), *(("path", key) for key in KEY_IN_PATH.findall(sent.url.path))]
        with suppress(ValueError, RuntimeError):
            named += [field for field in as_object(json.loads(sent.content)).items() if is_secret(field[0])]
    return named


def went_as_foreseen(client: Any, request: Request, body: Json, response: Any) -> bool:
    """Whether a hook, an `auth`, a transport or a subclass left the request as we saw it. If not, it is noted."""
    if not (foreseen := request.credentials).is_complete:
        return False
    first = (response.history or [response])[0].request
    expected, _, query = request.endpoint.partition("?")
    # What the endpoint's own URL holds is part of the caller already.
    in_url: list[tuple[Any, Any]] = [*parse_qsl(query.rstrip("/"), keep_blank_values=True)] if query else []
    if userinfo := first.url.userinfo:
        in_url.append(("authorization", b"Basic " + b64encode(unquote(userinfo).encode())))
    is_same, is_redirected, sent = True, False, []
    # An `auth` may show who is asking only once it is challenged, and a hook runs again after each redirect.
    for hop in (*response.history, response):
        sent += _headers(hop.request)
        if not is_redirected:  # Else the host chose the URL.
            sent += _params(hop.request)
            url = str(hop.request.url).partition("?")[0]
            if request.is_azure and "/deployments/" not in expected:
                url = url.replace(f"/deployments/{request.model}/", "/")
            is_same &= url.rstrip("/").removesuffix(request.format.path).rstrip("/") == expected.rstrip("/")
            is_same &= not foreseen.may_be_altered or _has_body(hop.request, body)
        is_redirected = hop.is_redirect
    news = foreseen.news(sent, in_url)
    if not is_same or not all(_is_from_jar(client._client, *each) for each in news):
        _unforeseeable.add(client._client)
    return is_same and not news


def _headers(sent: Any) -> list[tuple[Any, Any]]:
    """A `Host` that repeats the URL's says nothing. Any other picks a site."""
    return [(name, value) for name, value in sent.headers.raw if name.lower() != b"host" or value != sent.url.netloc]


def _params(sent: Any) -> list[tuple[Any, Any]]:
    return list(sent.url.params.multi_items()) if sent.url.query else []


def _is_from_jar(http: Any, name: str, value: str) -> bool:
    """A cookie that came in the meantime, with a retry or on another thread, will be foreseen next time."""
    return name == "cookie" and any(value.startswith(f"{cookie.name}=") for cookie in list(http.cookies.jar))


def _has_body(sent: Any, body: Json) -> bool:
    try:
        return bool(
            (went := json.loads(sent.content)) == body or went == json.loads(json.dumps(body, default=_as_json))
        )
    except (ValueError, TypeError, RuntimeError):
        return False


def _as_json(value: Any) -> Any:
    """Later SDKs write times and pydantic's models too."""
    return value.isoformat() if isinstance(value, datetime) else plain_messages([value])[0]


def _has_key_source(client: Any) -> bool:
    return any(getattr(client, name, None) is not None for name in _KEY_SOURCES)


def _has_own_classes(client: Any, http: Any) -> bool:
    holders = (client, http, getattr(http, "_transport", http), *filter(None, getattr(http, "_mounts", {}).values()))
    return not all(_is_from_library(type(holder)) for holder in holders)


def _is_from_library(definition: object) -> bool:
    return str(getattr(definition, "__module__", "")).partition(".")[0] in _LIBRARIES


def _named(client: Any, options: Any, *, with_key: bool) -> list[tuple[Any, Any]]:
    """Read from the public properties, which a subclass may override."""
    http, auth = client._client, client.auth_headers
    headers = {**auth, **client.default_headers}
    if not with_key:
        headers = {name: value for name, value in headers.items() if name not in auth or value != auth[name]}
    named = [*http.headers.raw, *http.params.multi_items(), *headers.items()]
    named += [*_query(client, client.default_query), *_items(options.headers), *_query(client, options.params)]
    if query := str(options.url).partition("?")[2]:
        named += parse_qsl(query, keep_blank_values=True)
    for cookie in http.cookies.jar:
        # The jar may hold other hosts' cookies too. It adds ".local" to a host with no dot.
        if cookie.domain.removesuffix(".local").strip(".[]") in client.base_url.host:
            named.append(("Cookie", f"{cookie.name}={cookie.value}"))
    return named


def _query(client: Any, parameters: Any) -> list[tuple[Any, Any]]:
    return list(client.qs.stringify_items(parameters)) if parameters else []


def _items(*carriers: Any) -> list[tuple[Any, Any]]:
    return [item for carrier in carriers if carrier and isinstance(carrier, Mapping) for item in carrier.items()]


def _old_spellings(client: Any, options: Any, fixed: list[object]) -> tuple[str, list[object]]:
    """The credential as 0.1.0 spelled it, and `fixed` as 0.2.0 did: with the name of a hook of the Azure client's."""
    names = (f"openai.lib.azure {getattr(hook, '__name__', '')}" for hook in client._client.event_hooks["request"])
    hooks = [[name] for name in names if name.endswith(" _strip_azure_api_key_on_redirect")]
    parts = fixed[:4] + ["a source"] * (client._client.auth is not None)
    own = (getattr(client, name, None) for name in ("_custom_headers", "_custom_query"))
    secrets = [
        f"{name.lower()!r} {value!r}"
        for name, value in (*client._client.headers.raw, *_items(*own, options.headers, options.params))
        if _VERSION_1_SECRET.search(str(name)) and "idempotency" not in str(name).lower() and value
    ]
    return repr((parts, sorted(secrets))), [*fixed[:4], *hooks, *fixed[4:]]
