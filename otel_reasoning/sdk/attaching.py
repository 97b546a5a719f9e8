"""Whether a client is to be hooked at all."""

from __future__ import annotations

import warnings

from ..call import Settings
from ..call.faults import logger
from .hook import install
from .internals import Client, is_async, missing_internals

_warned: set[str] = set()


def attach(client: Client, settings: Settings) -> None:
    if settings.memory is not None and not settings.memory.serves_sync_clients and not is_async(client):
        raise TypeError("A RedisMemory on an asyncio Redis client serves only async clients; give it a URL instead")
    # Even with the mode off there is a hook, which only passes that on to copies: zero-code would wrap them.
    if settings.mode != "off" and (missing := missing_internals(client)):
        _warn_once(f"This version of openai lacks {', '.join(missing)}, so its calls are not repaired or traced.")
        settings.record_fault("wrap", None)
    else:
        install(client, settings)


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        try:
            warnings.warn(f"otel_reasoning: {message}", RuntimeWarning, stacklevel=4)
        except RuntimeWarning:
            # Warnings are errors here, and the client must still work.
            logger.warning(message)
