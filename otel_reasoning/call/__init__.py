"""One call from request to end: where the repairs, the memory, the safety net and telemetry meet."""

from .flow import Call, Request
from .settings import Settings, checked_settings

__all__ = ["Call", "Request", "Settings", "checked_settings"]
