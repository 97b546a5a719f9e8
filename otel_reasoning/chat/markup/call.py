"""What the markup parsers take and give."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

# The schema of each declared tool's parameters, by the tool's name.
Tools = Mapping[str, Any]

# The regular expression for a tool's name.
NAME = r'(?P<name>[^\s<>"]+)'


class RawCall(NamedTuple):
    """A call as the model wrote it, before anything in it is checked."""

    name: Any
    arguments: Any
    id: str | None = None
