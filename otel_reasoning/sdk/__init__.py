"""All that knows the `openai` package's internals. It knows nothing of repairs or OpenTelemetry."""

from .hook import install, settings_of, uninstall
from .internals import Client, is_async, is_client, missing_internals
from .models import plain_messages

__all__ = [
    "Client",
    "install",
    "is_async",
    "is_client",
    "missing_internals",
    "plain_messages",
    "settings_of",
    "uninstall",
]
