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

_OPTIONS = frozenset(wrap.__kwdefaults__ or ())


class ReasoningInstrumentor(BaseInstrumentor):
    """Wraps each client as it is made.

    `instrument()` takes the options of `wrap`. A later `wrap` by hand replaces them for that client.
    """

    _active: _Constructors | None = None

    def instrumentation_dependencies(self) -> Collection[str]:
        return ["openai >= 1.58.1"]

    def instrument(self, **kwargs: Any) -> None:
        """Under `opentelemetry-instrument` this is the second call, whose options the base class would ignore."""
        if self.is_instrumented_by_opentelemetry and self._active is not None:
            self._active.change(_settings(kwargs))
        else:
            super().instrument(**kwargs)

    def _instrument(self, **kwargs: Any) -> None:
        self._active = _Constructors(_settings(kwargs))

    def _uninstrument(self, **kwargs: Any) -> None:
        if self._active is not None:
            self._active.undo()


def _settings(options: dict[str, Any]) -> Settings:
    """The settings among these options. `opentelemetry-instrument` passes options of its own too."""
    settings = checked_settings(**{name: value for name, value in options.items() if name in _OPTIONS})
    if settings.mode != "off":
        sdk.shortcuts_wanted()  # A bad value must fail now, and not for each client.
    return settings


class _Constructors:
    """Our patches on the two client classes, whose constructors the Azure clients go through too."""

    def __init__(self, settings: Settings) -> None:
        self._settings: Settings | None = settings
        self._clients: weakref.WeakSet[sdk.Client] = weakref.WeakSet()
        self._patches: dict[Any, Any] = {
            client_class: wrapt.wrap_function_wrapper(client_class, "__init__", self._construct)
            for client_class in (openai.OpenAI, openai.AsyncOpenAI)
        }

    def change(self, settings: Settings) -> None:
        """Gives other settings to new clients, and to those that nobody has wrapped by hand since."""
        earlier, self._settings = self._settings, settings
        for client in list(self._clients):
            if sdk.settings_of(client) is earlier:
                self._attach(client, settings)

    def undo(self) -> None:
        """Unwraps the clients and removes the patches. One that somebody has patched over stays, and does nothing."""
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
            self._attach(client, settings)

    def _attach(self, client: Any, settings: Settings) -> None:
        try:
            sdk.attach(client, settings)
            self._clients.add(client)
        except Exception as error:
            settings.record_internal_error("wrapping a new client", error)
