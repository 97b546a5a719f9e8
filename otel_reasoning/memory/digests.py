"""Digests of the bulky parts of a prompt, which compare by meaning.

A history is resent with every turn, so results are cached. The caches hold digests alone, and nobody's text: they
know a string by its `hash`, a 64-bit SipHash under the process's own key, which Python keeps on the string. Its
length counts too, since the hash is of the bytes in memory, which are the same for "no" and for "潮".
"""

from __future__ import annotations

import json
import marshal
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from hashlib import sha256
from typing import Any, TypeVar

from ..jsontypes import as_object
from ..reasoning.blocks import text_of_part
from ..reasoning.text import utf8

T = TypeVar("T")
_MAX_CACHED = 16_384
_LONG_TEXT = 8192
CACHE_MARKERS = frozenset({"cache_control", "cache_breakpoint", "prompt_cache_breakpoint"})
"""Callers move these along as a conversation grows."""
_OF_A_TEXT_PART = CACHE_MARKERS | {"type", "text", "annotations", "logprobs", "parsed"}
_LABELS = CACHE_MARKERS | {"type", "format", "status"}
_HAS_STRONG_HASH = (
    sys.hash_info.algorithm.startswith("siphash") and sys.hash_info.width >= 64 and not sys.hash_info.cutoff
)
_long_texts: dict[tuple[int, int], tuple[int | None, bytes]] = {}
"""A string's `hash` and digest, by its address and length."""


def record(label: str, text: str = "", rest: str = "") -> bytes:
    """Three strings as bytes to hash. Their lengths go first, so that no text can pose as a boundary."""
    return utf8(f"{len(label)} {len(text)} {len(rest)} {label}{text}{rest}")


def digest(*parts: str) -> str:
    """Stands for these strings, in 128 bits."""
    return sha256(repr(parts).encode()).hexdigest()[:32]


def digest_of_json(value: Any) -> str:
    """Ignores the order of an object's keys. Strings are hashed as they are: escaping an image costs more."""
    whole = sha256()
    _feed(whole, value)
    return whole.hexdigest()


def cached_by_text(digest: Callable[[Any], T]) -> Callable[[Any], T]:
    """The same function, with its results for strings kept by their `hash` and length."""
    results: dict[tuple[int, int], T] = {}

    @wraps(digest)
    def cached(value: Any) -> T:
        if type(value) is not str:
            return digest(value)
        known_by = hash(value), len(value)
        return results.get(known_by) or _cache(results, known_by, digest(value))

    return cached if _HAS_STRONG_HASH else digest


def cached_by_json(digest: Callable[[Any], T], size_of: Callable[[T], int] = lambda result: 1) -> Callable[[Any], T]:
    """The same for decoded JSON, which `marshal` turns into bytes quickest. `size_of` bounds the cache."""
    results: dict[int, T] = {}
    size = 0

    def cached(value: Any) -> T:
        nonlocal size
        try:
            known_by = hash(marshal.dumps(value))
        except ValueError:  # Nested too deep.
            return digest(value)
        if (result := results.get(known_by)) is None:
            results[known_by] = result = digest(value)
            if (size := size + size_of(result)) > _MAX_CACHED:
                results.clear()
                size = 0
        return result

    return cached if _HAS_STRONG_HASH else digest


@cached_by_text
def digest_of_arguments(arguments: Any) -> str:
    """Is the same for every spelling of a tool call's arguments, since frameworks parse them and write them again."""
    return sha256(utf8(canonical_arguments(arguments))).hexdigest()


def beside_text(parts: Iterable[Any]) -> list[Any] | None:
    """What the parts of a message hold besides their text and cache markers, any of which a server may read."""
    rest: list[Any] = []
    for part in parts:
        is_text = text_of_part(part) is not None or as_object(part).get("type") == "input_text"
        if isinstance(part, dict):
            known = _OF_A_TEXT_PART if is_text else CACHE_MARKERS
            if fields := {name: value for name, value in part.items() if value and name not in known}:
                rest.append(fields)
        elif not is_text:
            rest.append(part)
    return rest or None


def texts_in(value: Any) -> list[str]:
    """The strings in some JSON that are not blank, and no mere label such as a `type`."""
    texts, pending = [], list(value) if type(value) is list else [value]
    for each in pending:
        if isinstance(each, str):
            if each and not each.isspace():
                texts.append(each)
        elif isinstance(each, dict):
            pending += [each[name] for name in each if name not in _LABELS]
        elif isinstance(each, list | tuple):
            pending += each
    return texts


def texts_of_reasoning(pieces: Sequence[Any]) -> bytes:
    """One turn's texts as bytes to hash. They end in a byte that no text has, so two turns cannot pose as one."""
    return utf8("\0".join(texts)) + b"\xff" if (texts := texts_in(pieces)) else b""


def is_among(piece: Any, others: Sequence[Any]) -> bool:
    """Whether other JSON holds all the text of a piece, however a framework has cut, joined or trimmed it."""
    if piece in others or not (texts := texts_in(piece)):
        return True
    whole = "".join(texts_in(others))
    if not (whole and (texts := [text for text in texts if text not in whole])):
        return bool(whole)
    whole = "".join(whole.split())
    return all("".join(text.split()) in whole for text in texts)


def canonical_arguments(arguments: Any) -> str:
    """A tool call's arguments in one fixed spelling, or as they are if they are not JSON."""
    if isinstance(arguments, str):
        try:
            arguments = _ARGUMENTS.decode(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return str(arguments)
    return canonical_json({} if arguments is None else arguments)


def _digest_of_text(text: str) -> bytes:
    """A long string that comes again as the same object is not read again.

    Addresses are reused, so its `hash` must match too. That takes as long as the digest the first time, so it is asked
    for only once the address has come twice.
    """
    if len(text) < _LONG_TEXT or type(text) is not str or not _HAS_STRONG_HASH:
        return sha256(utf8(text)).digest()
    place = (id(text), len(text))
    known = _long_texts.get(place)
    if known is None or known[0] != hash(text):
        known = (None if known is None else hash(text), sha256(utf8(text)).digest())
        _cache(_long_texts, place, known)
    return known[1]


def _cache(cache: dict[Any, T], key: object, value: T) -> T:
    if len(cache) >= _MAX_CACHED:
        cache.clear()
    cache[key] = value
    return value


def _feed(digest: Any, value: Any) -> None:
    if isinstance(value, str):
        digest.update(b"s" + _digest_of_text(value))
    elif isinstance(value, dict):
        digest.update(b"o%d " % len(value))
        for name in sorted(value, key=str):
            _feed(digest, name)
            _feed(digest, value[name])
    elif isinstance(value, list | tuple):
        digest.update(b"a%d " % len(value))
        for item in value:
            _feed(digest, item)
    else:
        digest.update(b"v")
        _feed(digest, repr(value))


def _number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


_ARGUMENTS = json.JSONDecoder(parse_float=_number)
canonical_json = json.JSONEncoder(sort_keys=True, default=repr).encode
