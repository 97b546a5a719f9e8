"""A client's or a proxy's settings, checked at once so that nothing can fail later."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from ..findings import Finding
from ..kinds import INTERNAL_ERROR, Kind
from ..memory.base import Memory
from ..memory.urls import SHARED_MEMORY, memory_at
from ..rules.config import Config, Given, load_config, naming
from ..telemetry import CallSite, Telemetry
from .internal_errors import describe_internal_error, internal_error_in, raise_if_interrupt
from .log import ask_for, warn
from .refused_requests import RefusalFolder

Listener = Callable[[Finding, CallSite | None], object]
listeners: dict[object, Listener] = {}
"""Those who hear every wrapped client of the process."""
saw_a_call: set[object] = set()
"""The keys of those during whom a call has begun."""


@contextmanager
def listening(hear: Listener) -> Iterator[Callable[[], bool]]:
    """Has `hear` called with each finding of any client, and its call's site, at once and on the finder's thread.

    Yields a function that says whether any call has begun since.
    """
    key = object()
    listeners[key] = hear
    try:
        yield lambda: key in saw_a_call
    finally:
        del listeners[key]
        saw_a_call.discard(key)


@dataclass(frozen=True)
class Settings:
    """All that a call needs to know besides its request."""

    config: Config
    mode: str
    off: frozenset[Kind]
    memory: Memory | None
    refused_requests: RefusalFolder | None
    on_finding: Callable[[Finding], object] | None
    telemetry: Telemetry

    def record_internal_error(self, place: str, error: Exception | None) -> None:
        """Counts and logs a fault outside any call. With no `error`, it has been logged already."""
        if error is not None:
            raise_if_interrupt(error)
        if INTERNAL_ERROR not in self.off:
            if error is not None:
                warn(describe_internal_error(place, error))
            with suppress(Exception):
                self.telemetry.count_internal_error()
            for hear in listeners.copy().values():
                hear(internal_error_in(place, "outgoing"), None)


def checked_settings(
    *,
    provider: str | Mapping[str, str] | None = None,
    mode: str | None = None,
    enable: Iterable[str] = (),
    disable: Iterable[str] = (),
    memory: Memory | str | EllipsisType | None = ...,
    save_refused: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    on_finding: Callable[[Finding], object] | None = None,
    gen_ai_telemetry: bool | None = None,
    tracer_provider: Any = None,
    meter_provider: Any = None,
) -> Settings:
    """Takes the arguments of `wrap`, and merges them with the variables and the file."""
    if on_finding is not None and (not callable(on_finding) or inspect.iscoroutinefunction(on_finding)):
        raise TypeError("on_finding= takes a plain function, not an async one, that accepts a Finding")
    merged = load_config(
        provider=provider,
        mode=mode,
        enable=enable,
        disable=disable,
        save_refused=save_refused,
        config=config,
        gen_ai_telemetry=gen_ai_telemetry,
        for_calls=True,
        **({} if memory is ... else {"memory": memory}),
    )
    # Off is the way out of any trouble, so it opens nothing.
    is_on = merged.mode != "off"
    if merged.log is not None:
        ask_for(merged.log)
    return Settings(
        merged,
        merged.mode,
        merged.off,
        _memory(merged.memory) if is_on else None,
        _refused_requests(merged.save_refused) if is_on else None,
        on_finding,
        Telemetry(
            merged.mode, gen_ai=merged.gen_ai_telemetry, tracer_provider=tracer_provider, meter_provider=meter_provider
        ),
    )


def _memory(given: Given | None) -> Memory | None:
    if given is None:
        return SHARED_MEMORY
    if given.value is None or isinstance(given.value, Memory):
        return given.value
    if not isinstance(given.value, str):
        raise TypeError(
            f"{given.place} takes a LocalMemory, an SQLiteMemory, a RedisMemory, a URL or None, "
            f"not {type(given.value).__name__}"
        )
    with naming(given.place):
        return memory_at(given.value)


def _refused_requests(given: Given | None) -> RefusalFolder | None:
    if given is None:
        return None
    with naming(given.place):
        return RefusalFolder(given.value)
