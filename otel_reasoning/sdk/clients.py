"""Which objects are clients, and of what kind."""

from __future__ import annotations

import sys
from typing import Any

import openai

Client = openai.OpenAI | openai.AsyncOpenAI
# By their other names, since a test suite may have `openai.OpenAI` mocked while this module loads.
_CLIENTS = (openai.Client, openai.AsyncClient)
_AZURE = (openai.AzureOpenAI, openai.AsyncAzureOpenAI)


def real_client(candidate: Any) -> Client | None:
    """The client itself, or the one behind a proxy such as wrapt's or Django's. None for anything else.

    A proxy passes `isinstance`, but the SDK's methods run on the client behind it, and its bound methods lead there.
    """
    if not issubclass(type(candidate), _CLIENTS) and isinstance(candidate, _CLIENTS):
        candidate = getattr(getattr(candidate, "is_closed", None), "__self__", None)
    return candidate if issubclass(type(candidate), _CLIENTS) else None


def is_client(candidate: object) -> bool:
    return real_client(candidate) is not None or _is_mock_client(candidate)


def _is_mock_client(candidate: object) -> bool:
    """Whether this is a test's mock with a client as its spec. It makes no calls, so wrapping it does nothing."""
    mock = sys.modules.get("unittest.mock")
    return mock is not None and isinstance(candidate, mock.NonCallableMock) and isinstance(candidate, _CLIENTS)


def is_async(client: object) -> bool:
    return isinstance(client, openai.AsyncClient)


def is_azure(client: object) -> bool:
    return isinstance(client, _AZURE)
