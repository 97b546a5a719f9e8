"""A row of the table of refusals, and the pieces of patterns that several rows share."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class RefusalPattern:
    """One row of the table: something that a host can find wrong with a history."""

    name: str
    """Of the rows that share a name, only the first that matches counts."""
    source: str
    wordings: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    """Wordings that can also mean something else. They count only if the history has the fault."""
    cures: tuple[tuple[str, ...], ...] = ()
    """Alternatives, the mildest first."""
    only_with: str = ""
    """A pattern that the error must match as well."""
    advice: str = ""
    """What the operator can do when no cure is left. It must hold whenever the wording is met."""


# The faults that other code knows by name.
REFUSED_FIELD, REFUSED_SIGNATURE = "refused_field", "refused_signature"
MISSING_REASONING, MISSING_THINKING, MISSING_SIGNATURE = "missing_reasoning", "missing_thinking", "missing_signature"

MISSING = r"(?:missing|required|must be (?:provided|present|included|set|specified))"
EMPTY = r"(?:(?:must|should|can|may) ?not be (?:empty|blank)|is (?:empty|blank)|must (?:be|have|contain) non-?empty)"
CALL_ID = r"(?:tool[ _]?(?:call|use)s?(?:\.\d+)?(?:\.\w{1,32})?[ ._]?ids?|call[ _]id)\b"
