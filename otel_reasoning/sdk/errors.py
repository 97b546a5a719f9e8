"""The SDK's exceptions, as the call engine's failures."""

from __future__ import annotations

import json
import traceback
from typing import Any

import openai

from ..call import Failure
from ..call.internal_errors import raise_if_interrupt
from .credentials import sent_beside


def failure_of(error: Exception) -> Failure | None:
    """What an exception says of the request; None if it says nothing, as when `parse()` refuses a reply."""
    if isinstance(error, openai.APIConnectionError):
        return Failure(error)
    if isinstance(error, openai.APIStatusError):
        return Failure(error, error.status_code, _whole_body(error), headers=error.response.headers, sent=_sent(error))
    # A plain APIError is what the SDK makes of an error event in a stream.
    return Failure(error, 200, json.dumps(error.body, default=str)) if type(error) is openai.APIError else None


def is_unencodable(error: Exception) -> bool:
    """Whether the SDK could not turn a request into bytes, as for a lone surrogate. Nothing has been sent then."""
    if not isinstance(error, ValueError | TypeError | RecursionError):
        return False
    raise_if_interrupt(error)
    return any(frame.f_code.co_name == "_build_request" for frame, _ in traceback.walk_tb(error.__traceback__))


def _whole_body(error: openai.APIStatusError) -> str:
    """The error's whole text. `error.body` is only the inner `error`, and gateways put the cause beside that too."""
    try:
        return error.response.text
    except Exception as unread:
        raise_if_interrupt(unread)
        return str(error.body)


def _sent(error: openai.APIStatusError) -> list[tuple[Any, Any]]:
    """The SDK takes keys out of its error's request, and leaves them in the HTTP client's error that came before."""
    try:
        return sent_beside(getattr(error.__context__, "response", error.response))
    except Exception as unread:  # A mock's error.
        raise_if_interrupt(unread)
        return []
