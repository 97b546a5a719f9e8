"""Repairs reasoning models' traffic on an OpenAI client, and reports each repair to OpenTelemetry.

The names here are the whole public API.
"""

from .api import repair_messages, unwrap, wrap
from .findings import Finding, RepairedHistory
from .memory.local import LocalMemory
from .memory.redis import RedisMemory
from .memory.sqlite import SQLiteMemory
from .version import __version__

__all__ = [
    "Finding",
    "LocalMemory",
    "RedisMemory",
    "RepairedHistory",
    "SQLiteMemory",
    "__version__",
    "repair_messages",
    "unwrap",
    "wrap",
]
