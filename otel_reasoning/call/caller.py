"""Who is asking. One caller must never be given another's reasoning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..jsontypes import Json
from ..memory.base import Memory
from ..wire_format import Scope


class Credentials(NamedTuple):
    """What an adapter knows of a request outside its body."""

    named: Sequence[tuple[Any, Any]] = ()
    """Every header, cookie and query parameter. Those that say who is asking are picked out here."""
    fixed: Sequence[object] = ()
    """What says so under no name, such as a client's key."""
    version_1: str | None = None
    """The credential that version 1 of the memory's keys was made from."""


def scope_of(endpoint: str, model: str, credentials: Credentials, body: Json, memory: Memory | None) -> Scope:
    return Scope(endpoint, model, credentials.version_1, memory is not None)
