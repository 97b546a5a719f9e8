"""The entry point for `opentelemetry-instrument`: wraps every client, also those that a framework builds itself."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection
from typing import Any

import openai
import wrapt
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from . import sdk
from .api import wrap
from .call import Settings, checked_settings

_WRAP_DEFAULTS = wrap.__kwdefaults__ or {}


class ReasoningInstrumentor(BaseInstrumentor):
    """`instrument()` takes the options of `wrap`. A later `wrap` by hand replaces them for that client."""

    _active: _Constructors | None = None

    def instrumentation_dependencies(self) -> Collection[str]:
        return ["openai >= 1.58.1"]

    def _instrument(self, **kwargs: Any) -> None:
        options = {name: kwargs.get(name, default) for name, default in _WRAP_DEFAULTS.items()}
        self._active = _Constructors(checked_settings(**options))

    def _uninstrument(self, **kwargs: Any) -> None:
        if self._active is not None:
            self._active.undo()


class _Constructors:
    """The Azure clients go through these two constructors too."""

    def __init__(self, settings: Settings) -> None:
        self._settings: Settings | None = settings
        self._clients: weakref.WeakSet[sdk.Client] = weakref.WeakSet()
        self._patches: dict[Any, Any] = {
            client_class: wrapt.wrap_function_wrapper(client_class, "__init__", self._construct)
            for client_class in (openai.OpenAI, openai.AsyncOpenAI)
        }

    def undo(self) -> None:
        """If somebody has patched over us, we stay under them and do nothing."""
        settings, self._settings = self._settings, None
        for client_class, patch in self._patches.items():
            if vars(client_class)["__init__"] is patch:
                client_class.__init__ = patch.__wrapped__
        for client in list(self._clients):
            if sdk.settings_of(client) is settings:
                sdk.detach(client)

    def _construct(self, construct: Callable[..., None], client: Any, args: Any, kwargs: Any) -> None:
        construct(*args, **kwargs)
        if (settings := self._settings) is not None:
            try:
                sdk.attach(client, settings)
                self._clients.add(client)
            except Exception as error:
                settings.record_fault("wrapping a new client", error)
