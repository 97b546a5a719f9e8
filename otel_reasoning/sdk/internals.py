"""Every private name of the `openai` package that `sdk/` uses, and the check that this release still has it."""

from __future__ import annotations

import importlib
import re
from collections.abc import Iterator
from functools import cache
from types import FunctionType
from typing import Any, NamedTuple

import openai

from .clients import Client, is_async, is_azure

_RELEASE = tuple(map(int, re.findall(r"\d+", openai.__version__)[:2]))
_HTTPX = "httpx2" if _RELEASE >= (3, 0) else "httpx"


class Names(NamedTuple):
    """Private names that one of the SDK's classes holds."""

    holder: str
    """A class's import path, or one that depends on the client: `client`, `Azure client` or `Stream`."""
    names: tuple[str, ...]
    since: tuple[int, int] = (0, 0)
    """The oldest release in which they have been seen. An older one may lack them, and the feature too."""


REQUIRED = (
    Names("client", ("request", "_build_request", "_process_response", "_process_response_data")),
    Names(
        "openai._models.FinalRequestOptions",
        ("method", "url", "headers", "params", "json_data", "extra_json", "post_parser", "idempotency_key"),
    ),
    Names("Stream", ("__stream__", "_iterator", "_client", "_cast_to", "_decoder", "response")),
    Names("openai._streaming.SSEDecoder", ("iter_bytes", "aiter_bytes", "decode")),
    Names("openai._streaming.ServerSentEvent", ("data", "event", "json")),
    # These say who is calling. If one went unread, two callers could be taken for one.
    Names("client", ("_client", "_custom_headers", "_custom_query")),
    Names("client", ("_prepare_options", "_prepare_request")),
    Names("client", ("_api_key_provider",), since=(1, 109)),
    Names("client", ("_workload_identity_auth", "_provider_runtime"), since=(2, 54)),
    Names("Azure client", ("_azure_ad_token", "_azure_ad_token_provider")),
)
"""Without any one of these, a client is left unwrapped."""

OPTIONAL = (
    Names("client", ("_prepare_url", "_strict_response_validation")),
    Names("openai._models.FinalRequestOptions", ("files",)),
    Names("openai._resource.SyncAPIResource", ("_post",)),
    Names(f"{_HTTPX}.BasicAuth", ("_auth_header",)),
    Names(f"{_HTTPX}._auth.FunctionAuth", ("_func",)),
)
"""Without one of these, a shortcut fails its self-check, or less is remembered. Only the tests insist on them."""


def missing_internals(client: Client, needed: tuple[Names, ...] = REQUIRED) -> list[str]:
    """The names that this client, or this release of the SDK, lacks."""
    return [
        f"{group.holder}.{name}"
        for group in needed
        if group.since <= _RELEASE and (group.holder != "Azure client" or is_azure(client))
        for name in _not_in_class(_class_of(group.holder, client), group.names)
        if not (group.holder.endswith("client") and name in vars(client))
    ]


def is_sdk_function(function: object) -> bool:
    """False for whatever an instrumentor, a subclass or a mock has put in the place of one of the SDK's functions."""
    return type(function) is FunctionType and function.__globals__.get("__name__", "").startswith("openai.")


def _class_of(holder: str, client: Client) -> type:
    if holder == "Stream":
        return openai.AsyncStream if is_async(client) else openai.Stream
    if holder.endswith("client"):
        return next(base for base in type(client).__mro__ if _package_of(base) == "openai")
    module, _, name = holder.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name, object)
    except ImportError:
        return object


@cache
def _not_in_class(holder: type, names: tuple[str, ...]) -> list[str]:
    known = {name for base in holder.__mro__ if _package_of(base) == _package_of(holder) for name in _names_in(base)}
    return [name for name in names if name not in known]


def _names_in(holder: Any) -> Iterator[str]:
    """Reads the methods' code too, since zero-code sees an Azure client before its constructor has set everything."""
    yield from getattr(holder, "__annotations__", ())
    for name, member in vars(holder).items():
        yield name
        if callable(member) and hasattr(member, "__code__"):
            yield from member.__code__.co_names


def _package_of(holder: type) -> str:
    return holder.__module__.partition(".")[0]
