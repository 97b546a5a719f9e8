"""All that knows the `openai` package's internals. It knows nothing of repairs or OpenTelemetry."""

from .attaching import attach
from .hook import detach, settings_of
from .internals import Client, is_client
from .models import plain_messages

__all__ = ["Client", "attach", "detach", "is_client", "plain_messages", "settings_of"]
