"""Wrapping and unwrapping a client, or a proxy of one. Whatever is refused is refused before anything changes."""

from __future__ import annotations

import warnings

from ..call import Settings
from ..call.log import logger
from .clients import Client, is_async, real_client
from .hook import Hook, hook_of, install
from .internals import missing_internals
from .shortcuts import shortcuts_wanted

_warned: set[str] = set()


def attach(candidate: Client, settings: Settings) -> None:
    """Wraps a client, or warns if this release of the SDK lacks something that we need."""
    client, with_shortcuts = real_client(candidate), settings.mode != "off" and shortcuts_wanted()
    if client is None:  # A mock.
        return
    if settings.memory is not None and not settings.memory.serves_sync_clients and not is_async(client):
        raise TypeError("A RedisMemory on an asyncio Redis client serves only async clients; give it a URL instead")
    # Even with the mode off there is a hook, which only passes that on to copies: zero-code would wrap them.
    if settings.mode != "off" and (missing := missing_internals(client)):
        _warn_once(f"This version of openai lacks {', '.join(missing)}, so its calls are not repaired or traced.")
        settings.record_internal_error("wrap", None)
    else:
        install(client, settings, with_shortcuts=with_shortcuts)


def detach(client: Client) -> None:
    if hook := _hook_behind(client):
        hook.remove()


def settings_of(client: Client) -> Settings | None:
    return hook.settings if (hook := _hook_behind(client)) else None


def _hook_behind(candidate: Client) -> Hook | None:
    return None if (client := real_client(candidate)) is None else hook_of(client)


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        try:
            warnings.warn(f"otel_reasoning: {message}", RuntimeWarning, stacklevel=4)
        except RuntimeWarning:
            # Warnings are errors here, and the client must still work.
            logger.warning(message)
