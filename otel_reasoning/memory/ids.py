"""Tells an id that looks random from one that a server hands out again and again, such as `call_0`."""

from __future__ import annotations

import re
from functools import lru_cache

_RANDOM_LENGTH = 16
_RUN = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"(?:[A-Z]?[a-z]+(?:[A-Z][a-z]{2,})*|[A-Z]+)[0-9]{0,6}")
_HEX = re.compile(r"[0-9a-f]+|[0-9A-F]+")


def looks_random(call_id: str, function_name: str = "") -> bool:
    """Whether 16 characters are left once the function's name, words, counters and padding are taken out."""
    if len(call_id) < _RANDOM_LENGTH:
        return False
    # A history is resent with every turn, so the same ids come again and again.
    is_short = len(call_id) + len(function_name) < 256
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
