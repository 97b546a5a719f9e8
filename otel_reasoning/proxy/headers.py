"""Which headers go on to the other side. Their order and their repeats are kept."""

from __future__ import annotations

from functools import lru_cache

from multidict import CIMultiDict, CIMultiDictProxy

Headers = CIMultiDict[str]

_HOP_BY_HOP = frozenset(
    {
        "connection",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
INFLATABLE = ("gzip", "x-gzip", "deflate")
_TRUE_OF_THE_BYTES = ("content-length", "etag", "content-md5", "content-digest", "digest", "repr-digest")


def end_to_end(headers: CIMultiDictProxy[str]) -> Headers:
    """All the headers but those that describe one connection."""
    names = set(map(str.lower, headers))
    kept = headers.copy() if len(names) == len(headers) else _spelled_alike(headers)
    for name in names & _HOP_BY_HOP:
        del kept[name]
    for value in headers.getall("connection", ()):
        for name in value.split(","):
            kept.popall(name.strip(), None)
    return kept


def _spelled_alike(headers: CIMultiDictProxy[str]) -> Headers:
    """aiohttp's client keeps a repeated header only if its name is spelled alike each time."""
    spellings: dict[str, str] = {}
    return CIMultiDict((spellings.setdefault(name.lower(), name), value) for name, value in headers.items())


def encoding_of(headers: Headers | CIMultiDictProxy[str]) -> str:
    """How the body is compressed; empty if it is not."""
    encoding = ",".join(headers.getall("content-encoding", ())).lower()
    return "" if encoding == "identity" else encoding


def mark_decoded(headers: Headers) -> Headers:
    """Corrects the headers of a body that is decompressed on its way."""
    if encoding_of(headers) in INFLATABLE:
        del headers["content-encoding"]
        mark_changed(headers)
    return headers


def mark_changed(headers: Headers) -> Headers:
    """Removes the headers that are true only of the bytes that came."""
    for name in _TRUE_OF_THE_BYTES:
        headers.popall(name, None)
    return headers


def accept_only_readable(headers: Headers) -> None:
    """A reply that is to be repaired must come in an encoding that the proxy can read."""
    if offer := ",".join(headers.getall("accept-encoding", ())):
        headers["accept-encoding"] = _readable_part(offer)


@lru_cache(maxsize=16)
def _readable_part(offer: str) -> str:
    readable = [
        item for item in offer.split(",") if item.partition(";")[0].strip().lower() in (*INFLATABLE, "identity")
    ]
    return ",".join(readable).strip() or "identity"


def with_new_idempotency_key(headers: Headers, suffix: str) -> Headers:
    return CIMultiDict(
        (name, value + suffix if "idempotency" in name.lower() else value) for name, value in headers.items()
    )
