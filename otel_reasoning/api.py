"""The public functions."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from . import kinds, sdk
from .call import Settings, checked_settings
from .call.faults import logger
from .findings import Finding
from .history import RepairedHistory, repair_history
from .memory.base import Memory
from .memory.local import LocalMemory
from .providers import UNKNOWN, provider_named

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

ClientT = TypeVar("ClientT", bound=sdk.Client)

SHARED_MEMORY = LocalMemory()
_warned: set[str] = set()


def wrap(
    client: ClientT,
    *,
    provider: str | None = None,
    mode: Literal["repair", "observe", "off"] = "repair",
    enable: Iterable[str] = (),
    disable: Iterable[str] = (),
    memory: Memory | None = SHARED_MEMORY,
    on_finding: Callable[[Finding], object] | None = None,
    gen_ai_telemetry: bool = True,
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
) -> ClientT:
    """Make a client repair its chat completions and report each repair. Returns the same object.

    Wrapping again replaces the settings. Bad settings raise here, and never during a call.

    Args:
        client: An `OpenAI`, an `AsyncOpenAI`, or one of their Azure forms.
        provider: Whose rules apply, for gateways and self-hosted servers. By default the base URL's host decides.
        mode: "observe" counts what would be repaired and changes nothing. `OTEL_REASONING_MODE` overrides it.
        enable: Opt-in kinds to switch on, by name.
        disable: Kinds to switch off, by name.
        memory: Where reasoning is kept for restoring. The default is shared by the process; None keeps nothing.
        on_finding: Called with each `Finding`.
        gen_ai_telemetry: False emits only `otel_reasoning.*`, for use beside another instrumentor.
        tracer_provider: By default, the global one.
        meter_provider: By default, the global one.
    """
    _check_client("wrap", client)
    settings = checked_settings(
        provider=provider,
        mode=mode,
        enable=enable,
        disable=disable,
        memory=memory,
        on_finding=on_finding,
        gen_ai_telemetry=gen_ai_telemetry,
        tracer_provider=tracer_provider,
        meter_provider=meter_provider,
    )
    apply_settings(client, settings)
    return client


def unwrap(client: ClientT) -> ClientT:
    """Undo `wrap`, if it was done. Copies that were made meanwhile stay wrapped."""
    _check_client("unwrap", client)
    sdk.uninstall(client)
    return client


def repair_messages(
    messages: Iterable[Any],
    *,
    provider: str | None = None,
    enable: Iterable[str] = (),
    disable: Iterable[str] = (),
    **request: Any,
) -> RepairedHistory:
    """Repair a history with no client, memory or telemetry. The result has `.messages` and `.findings`.

    `request` is the rest of the request, such as `model` and `tools`, on which some rules depend.
    """
    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"repair_messages() takes a list of messages, not {type(messages).__name__}")
    rules = UNKNOWN if provider is None else provider_named(provider)
    body = {**request, **(request.get("extra_body") or {})}
    return repair_history(sdk.plain_messages(messages), rules.for_request(body), kinds.switched_off(enable, disable))


def apply_settings(client: sdk.Client, settings: Settings) -> None:
    if settings.memory is not None and not settings.memory.serves_sync_clients and not sdk.is_async(client):
        raise TypeError("A RedisMemory on an asyncio Redis client serves only async clients; give it a URL instead")
    if settings.mode == "off":
        sdk.uninstall(client)
    elif missing := sdk.missing_internals(client):
        _warn_once(f"This version of openai lacks {', '.join(missing)}, so its calls are not repaired or traced.")
        settings.report_fault("wrap", None)
    else:
        sdk.install(client, settings)


def _check_client(function: str, client: object) -> None:
    if not sdk.is_client(client):
        given = f"the class {client.__name__}" if isinstance(client, type) else type(client).__name__
        raise TypeError(
            f"{function}() takes an instance of openai.OpenAI, AsyncOpenAI, AzureOpenAI or AsyncAzureOpenAI, "
            f"not {given}. With a framework, wrap the client first and then hand it over."
        )


def _warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        try:
            warnings.warn(f"otel_reasoning: {message}", RuntimeWarning, stacklevel=4)
        except RuntimeWarning:
            # Warnings are errors here, and the client must still work.
            logger.warning(message)
