"""What `wrap` was told, checked at once so that nothing can fail later."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..findings import Finding
from ..jsontypes import Json
from ..kinds import INTERNAL_ERROR, Kind, switched_off
from ..memory.base import Memory
from ..rules.names import Rules
from ..rules.provider import Provider
from ..rules.providers import PROVIDERS, UNKNOWN, provider_at, provider_named
from ..telemetry import Telemetry
from .faults import log_once
from .request import Address

MODE_VARIABLE = "OTEL_REASONING_MODE"
_MODES = ("repair", "observe", "off")


@dataclass(frozen=True)
class Settings:
    provider: Provider | None
    mode: str
    off: frozenset[Kind]
    memory: Memory | None
    on_finding: Callable[[Finding], object] | None
    telemetry: Telemetry

    def route(self, address: Address, body: Json, *, is_azure: bool) -> tuple[Provider, Rules]:
        """Who serves this request, and the rules that are known for it without the memory."""
        provider = self.provider or provider_at(address.host)
        if provider is UNKNOWN and is_azure:
            provider = PROVIDERS["azure"]
        return provider, provider.rules_for(body, address.path)

    def record_fault(self, place: str, error: Exception | None) -> None:
        """For a fault outside any call. With no `error`, it has been logged already."""
        if INTERNAL_ERROR not in self.off:
            if error is not None:
                log_once(place, error)
            with suppress(Exception):
                self.telemetry.count_internal_error()


def checked_settings(
    *,
    provider: str | None,
    mode: str,
    enable: Iterable[str],
    disable: Iterable[str],
    memory: Memory | None,
    on_finding: Callable[[Finding], object] | None,
    gen_ai_telemetry: bool,
    tracer_provider: Any,
    meter_provider: Any,
) -> Settings:
    if memory is not None and not isinstance(memory, Memory):
        raise TypeError(f"memory= takes a LocalMemory, a RedisMemory or None, not {type(memory).__name__}")
    if on_finding is not None and (not callable(on_finding) or inspect.iscoroutinefunction(on_finding)):
        raise TypeError("on_finding= takes a plain function, not an async one, that accepts a Finding")
    if not isinstance(gen_ai_telemetry, bool):
        raise TypeError(f"gen_ai_telemetry= takes True or False, not {type(gen_ai_telemetry).__name__}")
    mode = _effective_mode(mode)
    return Settings(
        None if provider is None else provider_named(provider),
        mode,
        switched_off(enable, disable),
        memory,
        on_finding,
        Telemetry(mode, gen_ai=gen_ai_telemetry, tracer_provider=tracer_provider, meter_provider=meter_provider),
    )


def _effective_mode(mode: str) -> str:
    """The environment wins, so that an operator can switch modes without a release."""
    if mode not in _MODES:
        raise ValueError(f"Unknown mode {mode!r}. The modes are: {', '.join(_MODES)}")
    override = os.environ.get(MODE_VARIABLE, "").strip().lower()
    if override and override not in _MODES:
        raise ValueError(f"Unknown mode {override!r} in {MODE_VARIABLE}. The modes are: {', '.join(_MODES)}")
    return override or mode
