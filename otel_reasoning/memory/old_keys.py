"""Version 2 of the memory's keys, under which 0.2.0 stored turns. They are read, and never written or renewed.

A turn was kept under the caller and the prompt, the prompt alone if it had a random id, and the caller and that id.
Nothing here may change: it must give the keys that 0.2.0 gave.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from operator import itemgetter
from typing import Any

from .digests import digest_of_json, record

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


class Prompt:
    """A digest of a conversation so far, which gives the keys of the turn that comes next."""

    def __init__(self, endpoint: str, model: str, caller: str | None) -> None:
        scope = record("keys 2", re.sub(r"(?<=://)[^/]*@", "", endpoint, count=1), model)
        self._callers = [] if caller is None else [sha256(scope + record("caller", caller)).hexdigest()[:32]]
        self.whole = sha256(scope)
        self._since_id: Any = None

    def add(self, part: bytes, *, has_random_id: bool = False) -> None:
        part = b"#" + sha256(part).digest() if len(part) > 1024 else part
        self.whole.update(part)
        if has_random_id:
            self._since_id = sha256(b"since ")
        if self._since_id is not None:
            self._since_id.update(part)

    def keys_of_text(self, turn: bytes) -> list[str]:
        """The keys of a turn with no calls. Its id is the latest random one, with all that came since."""
        ids = [] if self._since_id is None else [_extended(self._since_id, turn)]
        return self._keys([_extended(self.whole, turn)], ids)

    def keys_of_calls(self, turn: bytes, random_ids: Sequence[str], earlier: bytes | None = None) -> list[str]:
        """`earlier` is a digest from where the turn may really have begun, if a framework has split it."""
        starts = filter(None, (self.whole.digest(), earlier))
        return self._keys([sha256(start + turn).hexdigest() for start in starts], random_ids)

    def _keys(self, prompts: list[str], ids: Sequence[str]) -> list[str]:
        own, by_id = ([caller + each for caller in self._callers for each in digests] for digests in (prompts, ids))
        return [*own, *(prompts if ids else ()), *by_id]


def digest_of_id(*parts: str) -> str:
    return sha256(record("id", *parts)).hexdigest()


def old_caller(endpoint: str, fixed: Sequence[object], fields: Iterable[tuple[Any, Any]]) -> str:
    """The caller, from those of the headers, parameters and body fields whose names were on a list."""
    named = []
    for name, value in _with_inner_fields(fields):
        if (words := _identifying(name)) and (value or value == 0):
            text = digest_of_json(value) if isinstance(value, dict) else _text(value)
            cookies = (cookie.strip().partition("=") for cookie in text.split(";"))
            kept = ((f"cookie {key}", each) for key, _, each in cookies if key and not _ROUTING_COOKIE.match(key))
            named += list(kept) if words == "cookie" else [(words, text)]
    return repr((endpoint, list(fixed), sorted(named, key=itemgetter(0))))


def _extended(digest: Any, part: bytes) -> str:
    digest = digest.copy()
    digest.update(part)
    return str(digest.hexdigest())


def _with_inner_fields(fields: Iterable[tuple[Any, Any]], *, is_inner: bool = False) -> Iterator[tuple[Any, Any]]:
    for name, value in fields:
        inner, holds_fields = value, _HOLDS_FIELDS.search(_words(name))
        if isinstance(value, str | bytes) and value[:1] in ("{", b"{"):
            with suppress(ValueError):
                inner = json.loads(value)
        if isinstance(inner, dict) and (holds_fields or (is_inner and not _identifying(name))):
            yield from _with_inner_fields(inner.items(), is_inner=True)
        else:
            yield name, value


def _identifying(name: str | bytes) -> str:
    words = _words(name)
    is_secret = _SECRET.search(words) and not _NO_SECRET.search(words)
    return words if (is_secret or _IDENTITY.search(words)) and not _PER_REQUEST.search(words) else ""


def _words(name: str | bytes) -> str:
    return _WORD_BREAK.sub("-", _text(name)).lower()


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else f"{value}"
