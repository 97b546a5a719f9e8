"""The entry point for `opentelemetry-instrument`: wraps every client, also those that a framework builds itself."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection
from typing import Any, ClassVar

import openai
import wrapt
from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from . import sdk
from .api import wrap
from .call import Settings, checked_settings

_WRAP_DEFAULTS = wrap.__kwdefaults__ or {}


class ReasoningInstrumentor(BaseInstrumentor):
    """`instrument()` takes the options of `wrap`. A later `wrap` by hand replaces them for that client."""

    _settings: Settings | None = None
    _patched = False
    _clients: ClassVar[weakref.WeakSet[sdk.Client]] = weakref.WeakSet()

    def instrumentation_dependencies(self) -> Collection[str]:
        return ["openai >= 1.58.1"]

    def _instrument(self, **kwargs: Any) -> None:
        self._settings = checked_settings(**{name: kwargs.get(name, value) for name, value in _WRAP_DEFAULTS.items()})
        # The patch stays for good and idles when uninstrumented: others may have patched over it since.
        if not self._patched:
            self._patched = True
            for client_class in (openai.OpenAI, openai.AsyncOpenAI):
                wrapt.wrap_function_wrapper(client_class, "__init__", self._construct)

    def _uninstrument(self, **kwargs: Any) -> None:
        settings, self._settings = self._settings, None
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
                settings.report_fault("wrapping a new client", error)
