"""The adapter between the `openai` package and the call engine. It knows nothing of repairs or OpenTelemetry."""

from .attaching import attach, detach, settings_of
from .clients import Client, is_client
from .shortcuts import shortcuts_wanted

__all__ = ["Client", "attach", "detach", "is_client", "settings_of", "shortcuts_wanted"]
