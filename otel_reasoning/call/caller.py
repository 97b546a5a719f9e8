"""Who is asking. One caller must never be given another's reasoning.

Headers, parameters and body fields count by their names, since many others change with every request. Cookies count
unless they are known to be a load balancer's, since a session's cookie can have any name.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from operator import itemgetter
from typing import Any, NamedTuple

from ..jsontypes import Json
from ..memory.base import Memory
from ..memory.digests import digest_of_json
from ..wire_format import Scope

_NAME = itemgetter(0)
# These are matched against a name in lower case, with hyphens between its words.
_SECRET = re.compile(
    r"auth(?!or(?!i[sz]))|key(?!word)|token(?!s|i[sz])|secret|credential|cookie|passw|passphrase|bearer|jwt"
    r"|signature|\b(sig|pwd|vk)\b"
)
_NO_SECRET = re.compile(
    r"idempoten|cache-?key|token-(ids|budget|count|limit|healing)|^(max|min|bos|eos|pad|stop|add)-.*token"
)
_IDENTITY = re.compile(
    r"user(?!-?agent)|tenant|organi[sz]ation|project|account|customer|workspace|session|email|identit|principal"
    r"|consumer|safety-identifier|cache-salt|behalf|impersonat|subscri|company|bill-to|^(from|code)$"
    r"|\b(org|team|group|member|owner|subject|sub|uid|caller|login|role)(id|s)?\b|"
    r"\b(client|app|application|chat|conversation|thread)-?id\b"
)
_PER_REQUEST = re.compile(
    r"idempoten|(request|trace|span|correlation|message)-?id|timestamp|nonce|^x-stainless-|(session|span)-(path|name)"
)
_HOLDS_FIELDS = re.compile(r"metadata|headers|^extra-")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z0-9]+")
_ROUTING_COOKIE = re.compile(
    r"_{1,2}cf|cf_|AWS[AE]LB|ARRAffinity|ApplicationGatewayAffinity|ASLBSA|GCI?LB|INGRESSCOOKIE|BIGipServer|NSC_"
    r"|(SERVERID|SERVERCORSID|route|acw_tc|cdn_sec_tc|ak_bmsc|bm_s[vz]|_abck)$|HWWAFSES|incap_ses_|visid_incap_|nlbi_"
)


class Credentials(NamedTuple):
    """What an adapter knows of a request outside its body."""

    named: Sequence[tuple[Any, Any]] = ()
    """Every header and query parameter, with cookies as `Cookie` headers. Those that say who is asking are picked."""
    fixed: Sequence[object] = ()
    """What says so under no name, such as a client's key."""
    version_1: Callable[[], str] | None = None
    """Gives the credential that version 1 of the memory's keys was made from."""
    readable: bool = True
    """False if something that may say who is asking could not be read."""


def scope_of(endpoint: str, model: str, credentials: Credentials, body: Json, memory: Memory | None) -> Scope:
    """Who is talking to which model."""
    caller = _caller(endpoint, credentials, body) if credentials.readable else None
    version_1 = credentials.version_1 if memory is not None and memory.may_hold_version_1_keys else None
    return Scope(endpoint, model, caller, memory is not None, version_1() if version_1 else None)


def is_secret(name: str) -> bool:
    """Whether a header, a parameter or a body field is named like a secret, as `api_key` is and `max_tokens` is not."""
    words = _words(name)
    return _SECRET.search(words) is not None and _NO_SECRET.search(words) is None


def says_who_is_asking(name: str) -> bool:
    """Whether a header, a parameter or a body field of this name is part of the caller."""
    return bool(_identifying(name))


def _caller(endpoint: str, credentials: Credentials, body: Json) -> str:
    """All that says who is asking, as one string. That includes the endpoint, whose URL can hold a password."""
    named, fields = [], (*credentials.named, *body.items())
    for name, value in _with_inner_fields(compress(fields, map(_is_worth_reading, map(_NAME, fields)))):
        if (words := _identifying(name)) and (value or value == 0):
            text = _text(value)
            named += _cookies(text) if words == "cookie" else [(words, text)]
    # By name alone: of two values under one name, a server takes the first or the last.
    named.sort(key=_NAME)
    return repr((endpoint, list(credentials.fixed), named))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return digest_of_json(value)
    return value.decode("latin-1") if isinstance(value, bytes) else f"{value}"


def _with_inner_fields(fields: Iterable[tuple[Any, Any]], *, is_inner: bool = False) -> Iterator[tuple[Any, Any]]:
    """Gateways take metadata as an object in the body, or as JSON in a header. Its fields count, not the whole."""
    for name, value in fields:
        inner = _as_object(value) if is_inner or _holds_fields(name) else None
        if inner is None or (_identifying(name) and not _holds_fields(name)):
            yield name, value
        else:
            yield from _with_inner_fields(inner.items(), is_inner=True)


def _as_object(value: Any) -> Json | None:
    if isinstance(value, str | bytes) and value[:1] in ("{", b"{"):
        with suppress(ValueError):
            value = json.loads(value)
    return value if isinstance(value, dict) else None


@lru_cache(maxsize=512)
def _is_worth_reading(name: str | bytes) -> bool:
    return bool(_identifying(name)) or _holds_fields(name)


@lru_cache(maxsize=512)
def _holds_fields(name: str | bytes) -> bool:
    return _HOLDS_FIELDS.search(_words(name)) is not None


def _cookies(header: str) -> list[tuple[str, str]]:
    """A load balancer's own cookie comes with the first reply, and may change with each one after it."""
    pairs = (cookie.strip().partition("=") for cookie in header.split(";"))
    return [(f"cookie {name}", value) for name, _, value in pairs if name and not _ROUTING_COOKIE.match(name)]


@lru_cache(maxsize=512)
def _identifying(name: str | bytes) -> str:
    """The name's words if it says who is asking; otherwise empty."""
    words = _words(name)
    return words if (is_secret(words) or _IDENTITY.search(words)) and not _PER_REQUEST.search(words) else ""


@lru_cache(maxsize=512)
def _words(name: str | bytes) -> str:
    return _WORD_BREAK.sub("-", name.decode("latin-1") if isinstance(name, bytes) else str(name)).lower()
