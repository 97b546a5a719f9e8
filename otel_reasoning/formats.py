"""The registry of wire formats. Nothing else names one."""

from .chat.format import CHAT
from .responses.format import RESPONSES

FORMATS = (CHAT, RESPONSES)
