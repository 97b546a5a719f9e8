"""What we know of the `openai` package: its clients, the private names that we use, and checks of this release."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Hashable
from functools import cache
from types import FunctionType
from typing import Any

import openai

from ..call.internal_errors import raise_if_interrupt
from ..call.log import logger

Client = openai.OpenAI | openai.AsyncOpenAI
# By their other names, since a test suite may have `openai.OpenAI` mocked while this module loads.
_CLIENTS = (openai.Client, openai.AsyncClient)
_AZURE = (openai.AzureOpenAI, openai.AsyncAzureOpenAI)

REQUIRED = {
    "openai.Client": "request _process_response _process_response_data",
    "openai.AsyncClient": "request _process_response _process_response_data",
    "openai._models.FinalRequestOptions": "method url headers params json_data extra_json post_parser idempotency_key",
    "openai._streaming.ServerSentEvent": "data event json",
}
"""The names in each class without which a client is left unwrapped."""

_verdicts: dict[Hashable, bool] = {}


def real_client(candidate: Any) -> Client | None:
    """The client itself, or the one behind a proxy such as wrapt's or Django's. None for anything else.

    A proxy passes `isinstance`, but the SDK's methods run on the client behind it, and its bound methods lead there.
    """
    if not issubclass(type(candidate), _CLIENTS) and isinstance(candidate, _CLIENTS):
        candidate = getattr(getattr(candidate, "is_closed", None), "__self__", None)
    return candidate if issubclass(type(candidate), _CLIENTS) else None


def is_client(candidate: object) -> bool:
    """True also for a test's mock with a client as its spec. It makes no calls, so wrapping it does nothing."""
    is_mock = isinstance(candidate, getattr(sys.modules.get("unittest.mock"), "NonCallableMock", ()))
    return real_client(candidate) is not None or (is_mock and isinstance(candidate, _CLIENTS))


def is_async(client: object) -> bool:
    return isinstance(client, openai.AsyncClient)


def is_azure(client: object) -> bool:
    return isinstance(client, _AZURE)


def is_sdk_function(function: object) -> bool:
    """False for whatever an instrumentor, a subclass or a mock has put in the place of one of the SDK's functions."""
    return type(function) is FunctionType and function.__globals__.get("__name__", "").startswith("openai.")


@cache
def missing_internals() -> list[str]:
    """The required names that this release lacks."""
    missing = []
    for path, names in REQUIRED.items():
        module, _, name = path.rpartition(".")
        try:
            holder = getattr(importlib.import_module(module), name, object)
        except ImportError:
            holder = object
        known = {*dir(holder), *getattr(holder, "__annotations__", ())}
        missing += [f"{path}.{name}" for name in names.split() if name not in known]
    return missing


def passes(shortcut: str, subject: Hashable, agrees: Callable[..., bool], *arguments: Any) -> bool:
    """A shortcut's self-check: whether `agrees(*arguments)` held when it was first wanted for this part of the SDK.

    A check runs probes through the SDK's plain functions and sends nothing. Two threads may both run it.
    """
    verdict = _verdicts.get((shortcut, subject))
    if verdict is None:
        try:
            verdict = agrees(*arguments)
        except Exception as error:
            raise_if_interrupt(error)
            verdict = False
        _verdicts[shortcut, subject] = verdict
        if not verdict:
            logger.info("The shortcut for %s is off: this release of openai does something else there.", shortcut)
    return verdict
