"""Logging our own failures: once each, and with no text that a caller or a provider wrote."""

from __future__ import annotations

import logging
import traceback

logger = logging.getLogger("otel_reasoning")
_MAX_DISTINCT = 256
_logged: set[tuple[str, str, str]] = set()


def log_once(place: str, error: BaseException) -> None:
    """The exception's message is left out, since it can quote a prompt or a Redis password."""
    frames = list(traceback.walk_tb(error.__traceback__))
    origin = f"{frames[-1][0].f_code.co_filename}:{frames[-1][1]}" if frames else "an unknown line"
    fault = (place, type(error).__name__, origin)
    if fault not in _logged and len(_logged) < _MAX_DISTINCT:
        _logged.add(fault)
        logger.warning("internal_error in %s: %s at %s. The data passed through; repeats are only counted.", *fault)
