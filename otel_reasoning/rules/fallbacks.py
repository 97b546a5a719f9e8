"""A refusal inside a gateway's report of an outage.

When LiteLLM's first choice is down and its fallback refuses the history, it answers with the first one's status, like
503 or 429, and appends the fallback's error. That was seen on its proxy, version 1.108.
"""

from __future__ import annotations

import re

_REFUSED_FALLBACK = re.compile(
    r"(?:Fallback to \S{1,200} also failed|Error doing the fallback): "
    r"(?=litellm\.(?:BadRequest|UnprocessableEntity|ContextWindowExceeded)Error)"
)


def refusal_by_fallback(error: str) -> str | None:
    """The part of an error's body in which a fallback model refuses the request, if there is one."""
    found = _REFUSED_FALLBACK.search(error)
    return error[found.end() :] if found else None
