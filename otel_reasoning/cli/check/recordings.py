"""Reads what is recorded of a request: a saved refusal, a HAR file or a span. It also knows frameworks' dumps."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ...jsontypes import Json
from ...rules.providers import PROVIDERS, UNKNOWN
from ...telemetry import names
from ...telemetry.exported import has_parts, spans_in, value_at
from .checker import Checker, Origin

NOTHING_RECORDED = (
    f"no request with a history is recorded here. A span has one only with {names.CAPTURE_VARIABLE}=SPAN_ONLY, "
    "and a HAR file only if it was saved with content"
)
_RECORDING_KEYS = {"log", "attributes", "resourceSpans", "traceId", "traceID", names.INPUT_MESSAGES}
_PROVIDERS = {**{each.conventional_name or each.name: each for each in PROVIDERS.values()}, **PROVIDERS}


def origin_in(holder: Json, origin: Origin) -> Origin:
    """Adds what a saved refusal or a log record says beside its request."""
    url, error = holder.get("endpoint") or holder.get("url"), value_at(holder, "error", "body")
    return origin._replace(
        url=url if isinstance(url, str) else origin.url,
        provider=_PROVIDERS.get(str(holder.get("provider")), origin.provider),
        error=error if isinstance(error, str) else origin.error,
    )


def is_recording(value: Any) -> bool:
    if isinstance(value, str):  # An attribute that was copied with its quotes.
        return value.lstrip().startswith("[")
    return isinstance(value, dict) and bool(_RECORDING_KEYS & value.keys() or value_at(value, "data", 0, "spans"))


def requests_in(recording: Any, origin: Origin, checker: Checker) -> Iterator[tuple[Json, Origin]]:
    """Yields each request with a history, and passes over a recording's other traffic and other spans."""

    def decoded(value: Any, what: str) -> Any:
        try:
            return json.loads(value) if isinstance(value, str) else value
        except (ValueError, RecursionError) as error:
            raise checker.source.bad(origin.line, f"{what} is not JSON; was it cut at a length limit?") from error

    for entry in entries if isinstance(entries := value_at(recording, "log", "entries"), list) else ():
        url, text = str(value_at(entry, "request", "url")), value_at(entry, "request", "postData", "text")
        if text and url.partition("?")[0].rstrip("/").endswith(("/chat/completions", "/responses")):
            request = decoded(text, "a request's body")
            if isinstance(request, dict) and request.keys() & {"messages", "input"}:
                yield request, origin._replace(url=url, error=_refusal(value_at(entry, "response")))
    for span in spans_in({names.INPUT_MESSAGES: recording} if isinstance(recording, str) else recording):
        if span.get(names.CONTENT_TRUNCATED):
            checker.warn_once("cut", origin.line, "a span's messages were cut to size, so findings may be wrong.")
        if span.get(names.API_TYPE) == "responses":
            checker.warn_once("api", origin.line, "a span of the Responses API has no items, so it is checked as chat.")
        host, name = str(span.get("server.address", "")), str(span.get("gen_ai.provider.name"))
        # Instrumentors call every host behind OpenAI's SDK "openai".
        provider = UNKNOWN if name == "openai" else _PROVIDERS.get(name, UNKNOWN)
        if messages := decoded(span[names.INPUT_MESSAGES], names.INPUT_MESSAGES):
            request = {"messages": messages, "model": span.get("gen_ai.request.model")}
            yield request, Origin(origin.line, url=f"//[{host}]" if ":" in host else f"//{host}", provider=provider)


def is_frameworks(value: Any) -> bool:
    """Whether this is a message as LangChain, LlamaIndex, pydantic-ai or Vercel's AI SDK keeps one."""
    if not isinstance(value, dict):
        return False
    if has_parts(value):
        return "role" not in value or any(value_at(part, "text") is not None for part in value["parts"])
    if "role" in value:
        return "blocks" in value and "content" not in value
    return "lc" in value or "additional_kwargs" in value or value_at(value, "data", "additional_kwargs") is not None


def _refusal(response: Any) -> str | None:
    text = value_at(response, "content", "text")
    if value_at(response, "status") not in (400, 404, 413, 422, 500) or not isinstance(text, str):
        return None
    if value_at(response, "content", "encoding") == "base64":
        with suppress(ValueError):
            return base64.b64decode(text).decode(errors="replace")
    return text
