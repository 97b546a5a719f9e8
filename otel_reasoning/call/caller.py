"""Who is asking. One caller must never be given another's reasoning.

Headers, parameters and body fields count by their names, since many others change with every request. Cookies count
unless they are known to be a load balancer's, since a session's cookie can have any name.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ..jsontypes import Json
from ..memory.base import Memory
from ..wire_format import Scope

# These are matched against a name in lower case, with hyphens between its words.
_SECRET = re.compile(
    r"auth(?!or(?!i[sz]))|key(?!word)|token(?!s|i[sz])|secret|credential|cookie|passw|passphrase|bearer|jwt"
    r"|signature|\b(sig|pwd)\b"
)
_NO_SECRET = re.compile(
    r"idempoten|cache-?key|token-(ids|budget|count|limit|healing)|^(max|min|bos|eos|pad|stop|add)-.*token"
)
_IDENTITY = re.compile(
    r"user(?!-?agent)|tenant|organi[sz]ation|project|account|customer|workspace|session|email|identit|principal"
    r"|consumer|safety-identifier|cache-salt|behalf|impersonat|subscri"
    r"|\b(org|team|group|member|owner|subject|sub|uid|caller|login|role)(id|s)?\b|\b(client|app|application)-?id\b"
)
_PER_REQUEST = re.compile(r"idempoten|(request|trace|span|correlation|message)-?id|timestamp|nonce|^x-stainless-")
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


def _caller(endpoint: str, credentials: Credentials, body: Json) -> str:
    """The endpoint is part of it for the user and password that a URL can hold."""
    named = []
    for name, value in (*credentials.named, *_fields(body)):
        if (words := _identifying(name)) and (value or value == 0):
            text = value.decode("latin-1") if isinstance(value, bytes) else f"{value}"
            named += _cookies(text) if words == "cookie" else [(words, text)]
    # By name alone: of two values under one name, a server takes the first or the last.
    named.sort(key=lambda pair: pair[0])
    return repr((endpoint, list(credentials.fixed), named))


def _fields(body: Json) -> Iterator[tuple[Any, Any]]:
    for name, value in body.items():
        yield name, value
        if isinstance(value, dict) and _HOLDS_FIELDS.search(_words(name)):
            yield from _fields(value)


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
