"""Digests of the bulky parts of a prompt. They compare by meaning, and read each byte only once."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Any

from ..reasoning.text import utf8

_MAX_KNOWN_ARGUMENTS = 16_384
_known_arguments: dict[bytes, str] = {}
"""From a digest of the text to a digest of its meaning, so that nobody's text is kept."""


def digest_of_json(value: Any) -> str:
    """Ignores the order of an object's keys. Strings are hashed as they are: escaping an image costs more."""
    digest = sha256()
    _feed(digest, value)
    return digest.hexdigest()


def digest_of_arguments(arguments: Any) -> str:
    """Is the same for every spelling of a tool call's arguments, since frameworks parse them and write them again."""
    if not isinstance(arguments, str):
        return sha256(utf8(canonical_arguments(arguments))).hexdigest()
    # Parsing costs many times more than hashing, and a history is resent with every turn.
    spelling = sha256(utf8(arguments)).digest()
    meaning = _known_arguments.get(spelling)
    if meaning is None:
        if len(_known_arguments) >= _MAX_KNOWN_ARGUMENTS:
            _known_arguments.clear()
        meaning = _known_arguments[spelling] = sha256(utf8(canonical_arguments(arguments))).hexdigest()
    return meaning


def canonical_arguments(arguments: Any) -> str:
    """A tool call's arguments in one fixed spelling, or as they are if they are not JSON."""
    if isinstance(arguments, str):
        try:
            arguments = _ARGUMENTS.decode(arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return str(arguments)
    return canonical_json({} if arguments is None else arguments)


def _feed(digest: Any, value: Any) -> None:
    if isinstance(value, str):
        digest.update(b"s%d " % len(value))
        digest.update(utf8(value))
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
