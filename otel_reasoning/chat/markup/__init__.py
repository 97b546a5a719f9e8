"""Reads the tool calls that a model wrote in its own markup and the server failed to parse.

Text becomes an action here, so nothing is guessed: markup that is cut off, malformed or ambiguous is not a call.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .call import RawCall, Tools
from .cursor import Cursor, MarkupError
from .families import END_OF_TURN, FAMILIES, FIRST_OPENING, Family

__all__ = ["FIRST_OPENING", "OPENINGS", "MarkupCall", "read_calls"]

# Every string with which call markup can begin.
OPENINGS: tuple[str, ...] = tuple(dict.fromkeys(opening for family in FAMILIES for opening in family.openings))


class MarkupCall(NamedTuple):
    """A tool call that was read from markup."""

    name: str
    arguments: str  # The JSON text of an object.
    id: str | None = None  # Only if the model wrote one.


def read_calls(text: str, tools: Mapping[str, Any]) -> list[MarkupCall] | None:
    """Returns the calls in `text`, or None unless it is nothing but complete calls of `tools`.

    `text` runs from one of `OPENINGS` to the end of the answer. `tools` maps each tool's name to the schema of its
    parameters. The time taken is linear in the length of the text.
    """
    for family in FAMILIES:
        if text.lstrip().startswith(family.openings):
            with suppress(ValueError, RecursionError):
                return [_encoded(call, tools) for call in _calls(Cursor(text), family, tools)] or None
    return None


def _calls(cursor: Cursor, family: Family, tools: Tools) -> Iterator[RawCall]:
    while not cursor.at_end():
        yield from family.read(cursor, tools)
        cursor.accept(END_OF_TURN)


def _encoded(call: RawCall, tools: Tools) -> MarkupCall:
    if not (isinstance(call.name, str) and call.name in tools and isinstance(call.arguments, dict)):
        raise MarkupError("not a call of a declared tool")
    arguments = json.dumps(call.arguments, ensure_ascii=False, allow_nan=False)
    # Half a surrogate pair goes back to being an escape, or the next request could not be encoded.
    return MarkupCall(call.name, arguments.encode(errors="backslashreplace").decode(), call.id)
