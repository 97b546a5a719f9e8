"""One call from request to end. `core` says what happens in it, and `driver` does its I/O."""

from ..formats import format_at
from . import driver
from .attempts import Attempt, Failure
from .caller import Credentials
from .core import Call
from .request import Request
from .settings import Settings, checked_settings, listening

__all__ = [
    "Attempt",
    "Call",
    "Credentials",
    "Failure",
    "Request",
    "Settings",
    "checked_settings",
    "driver",
    "format_at",
    "listening",
]
