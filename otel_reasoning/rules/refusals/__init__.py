"""What providers say when they refuse a chat history, and the rules that would cure each fault.

Wordings map to rules and never to providers, since a gateway hides who is behind it. They are matched against the
form that `error_text` gives an error. Every gap in a pattern is bounded, so matching takes linear time.
`owner/repo#n` is a GitHub thread that shows one of a row's wordings; the others are variations on those.
A fault that the tidy form mends needs no hints, since an error that is not recognised gets that form.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..error_text import matches
from ..other_errors import FILTERS_AND_BAD_REPLIES, PARAMETERS, SIZE, TIMEOUTS
from . import calls, content, order, reasoning
from .guesses import ECHOED_REQUEST_OR_TEMPLATE, GUESSES
from .pattern import (
    MISSING_REASONING,
    MISSING_SIGNATURE,
    MISSING_THINKING,
    REFUSED_FIELD,
    REFUSED_SIGNATURE,
    RefusalPattern,
)

__all__ = [
    "MISSING_REASONING",
    "MISSING_SIGNATURE",
    "MISSING_THINKING",
    "PATTERNS",
    "REFUSED_FIELD",
    "REFUSED_SIGNATURE",
    "RefusalPattern",
    "advice_to_pin",
    "faults_in",
    "guesses_in",
]

PATTERNS = (*reasoning.PATTERNS, *content.PATTERNS, *calls.PATTERNS, *order.PATTERNS)


def faults_in(text: str, table: tuple[RefusalPattern, ...] = PATTERNS) -> dict[RefusalPattern, bool]:
    """The faults that a plain error names, each with whether its wording can mean nothing else."""
    if matches(FILTERS_AND_BAD_REPLIES, text):
        return {}
    # A gateway may list its other upstreams' failures beside a refusal, so these rule out only the hints.
    is_about_parameters = matches(PARAMETERS, text) and not re.search(r"messages\.\d", text)
    takes_hints = not (is_about_parameters or matches((*SIZE, *TIMEOUTS), text))
    found: dict[str, tuple[RefusalPattern, bool]] = {}
    for fault in table:
        if fault.name not in found and re.search(fault.only_with, text):
            is_certain = matches(fault.wordings, text)
            if is_certain or (takes_hints and matches(fault.hints, text)):
                found[fault.name] = (fault, is_certain)
    return dict(found.values())


def guesses_in(text: str) -> dict[RefusalPattern, bool]:
    """The faults that a plain error may be naming, in the form that `faults_in` gives."""
    return {} if re.search(ECHOED_REQUEST_OR_TEMPLATE, text) else faults_in(text, GUESSES)


def advice_to_pin(rules: Iterable[str], repairs: Iterable[str]) -> str:
    """What to tell the operator when a cure is known and was not made: it is switched off, or no request was left."""
    listed, needed = ", ".join(f'"{rule}"' for rule in rules), ", ".join(sorted(repairs))
    advice = f"The error asks for rules = [{listed}], which a route in the configuration file can pin."
    return f"{advice} See also that {needed} is not disabled." if needed else advice
