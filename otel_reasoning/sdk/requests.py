"""Reads a request for a turn out of the SDK's request options, and says how to change them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..call import Request, format_at
from ..jsontypes import Json, changed
from ..models import plain_messages
from .clients import is_azure
from .credentials import credentials_of

_MAPPING = (dict, Mapping)
_SEQUENCE = (list, tuple)


def read_request(client: Any, options: Any) -> Request | None:
    """The engine's view of a request. None for anything but a POST of JSON to one of the wire formats."""
    url = str(options.url).partition("?")[0].rstrip("/")
    wire_format = format_at(url)
    if wire_format is None or options.method.lower() != "post":
        return None
    data, extra = options.json_data, options.extra_json
    if not isinstance(extra if data is None else data, _MAPPING):
        return None
    body = dict(data or {})
    if isinstance(extra, _MAPPING):
        body = {name: value for name, value in {**body, **extra}.items() if type(value).__name__ != "Omit"}
    if isinstance(history := body.get(wire_format.history_field), _SEQUENCE):
        body[wire_format.history_field] = plain_messages(history)
    prefix = url[: -len(wire_format.path)]
    endpoint = prefix if "://" in prefix else str(client.base_url) + prefix.lstrip("/")
    foreseen = credentials_of(client, options)
    return Request(wire_format, body, endpoint, lambda: foreseen, is_azure(client))


def with_body_changes(options: Any, changes: Json) -> dict[str, Any]:
    """The options that send a changed body. `extra_body` overrides the body, which instrumentors read: both change."""
    extra = options.extra_json
    overridden = {field: value for field, value in changes.items() if field in (extra or ())}
    return {
        "json_data": changed(dict(options.json_data or {}), changes),
        "extra_json": changed(dict(extra), overridden) if overridden else extra,
    }


def with_new_idempotency_key(client: Any, options: Any, suffix: str) -> dict[str, Any]:
    """The changes that give the idempotency key a suffix, wherever the caller or the SDK has put it."""
    headers = options.headers or {}
    renewed = {
        name: value + suffix
        for name, value in {**client.default_headers, **headers}.items()
        if "idempotency" in name.lower() and isinstance(value, str)
    }
    key = options.idempotency_key and options.idempotency_key + suffix
    return {"idempotency_key": key, "headers": {**headers, **renewed}}
