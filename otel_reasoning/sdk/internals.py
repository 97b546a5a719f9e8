"""The SDK's private names that we rely on, and the check that they are there."""

from __future__ import annotations

import importlib
from typing import Any

import openai

Client = openai.OpenAI | openai.AsyncOpenAI
_AZURE = (openai.AzureOpenAI, openai.AsyncAzureOpenAI)
_OPTION_FIELDS = ("method", "url", "headers", "params", "json_data", "extra_json", "post_parser", "idempotency_key")
_STREAM_ATTRIBUTES = ("_iterator", "_client", "_cast_to", "response")


def is_client(candidate: object) -> bool:
    return isinstance(candidate, openai.OpenAI | openai.AsyncOpenAI)


def is_async(client: object) -> bool:
    return isinstance(client, openai.AsyncOpenAI)


def is_azure(client: object) -> bool:
    return isinstance(client, _AZURE)


def missing_internals(client: Client) -> list[str]:
    missing = [name for name in ("request", "_process_response_data") if not callable(getattr(client, name, None))]
    try:
        options = importlib.import_module("openai._models").FinalRequestOptions
        fields = getattr(options, "model_fields", None) or options.__fields__
        missing += [f"FinalRequestOptions.{name}" for name in _OPTION_FIELDS if name not in fields]
    except (ImportError, AttributeError):
        missing.append("FinalRequestOptions")
    try:
        # A stream does nothing until it is read, so one without a response is safe to look at.
        stream_class: Any = openai.AsyncStream if is_async(client) else openai.Stream
        stream = stream_class(cast_to=object, response=None, client=client)
        missing += [f"Stream.{name}" for name in _STREAM_ATTRIBUTES if name not in dir(stream)]
    except Exception:
        missing.append("Stream's constructor")
    return missing


def is_sdk_function(function: object) -> bool:
    """False for whatever an instrumentor, a subclass or a mock has put in its place."""
    is_plain = type(function) is type(is_sdk_function)
    return is_plain and getattr(function, "__globals__", {}).get("__name__", "").startswith("openai.")


def class_attribute(instance: object, name: str) -> Any:
    """As it is stored, without binding it."""
    for base in type(instance).__mro__:
        if name in base.__dict__:
            return base.__dict__[name]
    raise AttributeError(name)
