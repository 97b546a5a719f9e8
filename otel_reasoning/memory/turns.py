"""What tells one of the model's turns when it comes back. It leaves out what frameworks drop or respell."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..reasoning.text import digest_of_answer
from .digests import cached_by_text, digest, digest_of_arguments

_RANDOM_LENGTH = 16
_LONGEST_CACHED = 256
_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+)[0-9]{0,6}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")


@dataclass(slots=True)
class Turn:
    """A turn, as digests. Requests share them through the caches, so none is ever edited."""

    whole: str
    """Stands for all that it said."""
    said: tuple[str, ...]
    """A digest of each call, in sorted order; or of the answer, if there is no call."""
    ids: tuple[str, ...] = ()
    """A digest of each of its ids that looks random."""
    names: str = ""
    """A digest of its calls' ids and names. It is empty for a turn of text."""


@cached_by_text
def turn_of_text(answer: str) -> Turn:
    """The turn that gives this answer, and makes no call."""
    return turn_of_answer(digest_of_answer(answer))


def turn_of_answer(answer_digest: bytes) -> Turn:
    """The same for a reply, whose text has been hashed as it came."""
    said = answer_digest.hex()[:32]
    return Turn(said, (said,))


def turn_of_call(call_id: Any, name: Any, arguments: Any) -> Turn:
    """The turn that makes one call."""
    call_id, name = f"{call_id or ''}", f"{name or ''}"
    # A history is resent with every turn, so the same calls come again and again.
    describe = _turn_of_call if len(call_id) + len(name) < _LONGEST_CACHED else _turn_of_call.__wrapped__
    return describe(call_id, name, digest_of_arguments(arguments))


def turn_of_calls(calls: Sequence[Turn]) -> Turn:
    """The turn that makes all these calls."""
    if len(calls) == 1:
        return calls[0]
    said, ids = sorted([call.whole for call in calls]), [each for call in calls for each in call.ids]
    return Turn(digest(*said), tuple(said), tuple(ids), digest(*sorted([call.names for call in calls])))


@lru_cache(maxsize=4096)
def _turn_of_call(call_id: str, name: str, arguments_digest: str) -> Turn:
    names = digest("call", call_id, name)
    said = digest(names, arguments_digest)
    return Turn(said, (said,), (names,) if looks_random(call_id, name) else (), names)


def looks_random(call_id: str, function_name: str = "") -> bool:
    """Whether 16 characters are left once the function's name, words, counters and padding are taken out."""
    if len(call_id) < _RANDOM_LENGTH:
        return False
    is_short = len(call_id) + len(function_name) < _LONGEST_CACHED
    return (_has_random_part if is_short else _has_random_part.__wrapped__)(call_id, function_name)


@lru_cache(maxsize=4096)
def _has_random_part(call_id: str, function_name: str) -> bool:
    if len(function_name) > 3:
        call_id = call_id.replace(function_name, "_")
    runs = [run for run in _RUN.findall(call_id) if _HEX.fullmatch(run) or not _WORD.fullmatch(run)]
    rest = "".join(runs)
    # Short numbers side by side are a date and a counter.
    if rest.isdigit():
        rest = max(runs, key=len)
    return len(rest) >= _RANDOM_LENGTH and len(set(rest)) >= 6 and rest.count("0") * 2 < len(rest)
