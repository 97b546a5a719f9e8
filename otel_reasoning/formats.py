"""The registry of wire formats. Nothing else names one."""

from .chat.format import CHAT
from .messages.format import MESSAGES
from .responses.format import RESPONSES
from .wire_format import WireFormat

FORMATS = (CHAT, RESPONSES, MESSAGES)
DEFAULT_FORMAT = CHAT
"""That of a saved history which shows no other, and of the conventions' messages once they are read back."""


def format_at(path: str) -> WireFormat | None:
    """The wire format that is served at a URL's path, if any."""
    for wire_format in FORMATS:
        if f"/{path}".endswith(f"/{wire_format.path}") and wire_format.is_at(path):
            return wire_format
    return None
