"""The public functions. They import the rest on first use, which keeps `import otel_reasoning` cheap."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from .findings import Finding, RepairedHistory
from .kinds import kinds_named, switched_off
from .memory.base import Memory

if TYPE_CHECKING:
    import openai
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

ClientT = TypeVar("ClientT", bound="openai.OpenAI | openai.AsyncOpenAI")


def wrap(
    client: ClientT,
    *,
    provider: str | Mapping[str, str] | None = None,
    mode: Literal["repair", "observe", "off"] | None = None,
    enable: Iterable[str] = (),
    disable: Iterable[str] = (),
    memory: Memory | str | EllipsisType | None = ...,
    save_refused: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
    on_finding: Callable[[Finding], object] | None = None,
    gen_ai_telemetry: bool | None = None,
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
) -> ClientT:
    """Make a client repair its chat completions and responses, and report each repair. Returns the same object.

    No setting is needed. One that is left out is taken from its `OTEL_REASONING_*` variable, or else from the
    configuration file. Wrapping again replaces the settings. Bad settings raise here, and never during a call.

    Args:
        client: An `OpenAI`, an `AsyncOpenAI`, or one of their Azure forms.
        provider: Whose rules apply: a name, or names by model, as in `{"deepseek-*": "deepseek"}`. By default the
            base URL's host decides, and behind a gateway the rules are learned from refusals.
        mode: "repair" by default. "observe" counts what would be repaired and changes nothing.
            `OTEL_REASONING_MODE` overrides it.
        enable: Opt-in kinds to switch on, by name. "paired_tool_calls" pairs calls before any refusal.
        disable: Kinds to switch off, by name.
        memory: Where reasoning is kept for restoring: a memory, or a URL such as "sqlite:///reasoning.db". The default
            is shared by the process; None keeps no reasoning.
        save_refused: A folder in which to keep the requests that stay refused.
        config: A TOML file with these settings, and routes.
        on_finding: Called with each `Finding`.
        gen_ai_telemetry: Whether to emit `gen_ai.*`. By default yes, unless another instrumentor traces the call.
        tracer_provider: By default, the global one.
        meter_provider: By default, the global one.
    """
    from . import sdk
    from .call import checked_settings

    _check_client("wrap", client)
    settings = checked_settings(
        provider=provider,
        mode=mode,
        enable=enable,
        disable=disable,
        memory=memory,
        save_refused=save_refused,
        config=config,
        on_finding=on_finding,
        gen_ai_telemetry=gen_ai_telemetry,
        tracer_provider=tracer_provider,
        meter_provider=meter_provider,
    )
    sdk.attach(client, settings)
    return client


def unwrap(client: ClientT) -> ClientT:
    """Undo `wrap`, if it was done. Copies that were made meanwhile stay wrapped."""
    from . import sdk

    _check_client("unwrap", client)
    sdk.detach(client)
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
    from .chat.history import repair_history
    from .models import plain_messages
    from .rules.names import rules_enabled
    from .rules.providers import UNKNOWN, provider_named
    from .wire_format import body_of

    if isinstance(messages, str | bytes | Mapping) or not isinstance(messages, Iterable):
        raise TypeError(f"repair_messages() takes a list of messages, not {type(messages).__name__}")
    enabled = kinds_named(enable, "enable=")
    rules = (UNKNOWN if provider is None else provider_named(provider)).rules_for(body_of(request))
    off = switched_off([kind.name for kind in enabled], disable)
    return repair_history(plain_messages(messages), rules.plus(*rules_enabled(enabled)), off)


def _check_client(function: str, client: object) -> None:
    from .sdk import is_client

    if not is_client(client):
        if any(base.__module__.partition(".")[0] == "anthropic" for base in client.__class__.__mro__):
            raise TypeError(
                f"{function}() does not take an anthropic client. Use the proxy: run "
                "`otel-reasoning serve --upstream https://api.anthropic.com/v1`, and give the client the proxy's "
                'address without /v1, as in Anthropic(base_url="http://127.0.0.1:8787").'
            )
        given = f"the class {client.__name__}" if isinstance(client, type) else type(client).__name__
        raise TypeError(
            f"{function}() takes an instance of openai.OpenAI, AsyncOpenAI, AzureOpenAI or AsyncAzureOpenAI, "
            f"not {given}. With a framework, wrap the client first and then hand it over."
        )
