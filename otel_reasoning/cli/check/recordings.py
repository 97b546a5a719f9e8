"""Reads what is recorded of a request: a saved refusal, a HAR file or a span."""

from __future__ import annotations

import base64
import json
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, get_args
from urllib.parse import SplitResult, urlsplit

from ...call import Failure
from ...conventions import names
from ...conventions.exported import spans_in
from ...findings import Cause
from ...formats import DEFAULT_FORMAT, FORMATS, format_at
from ...jsontypes import Json, value_at
from ...kinds import KINDS, PAIRED_TOOL_CALLS, UNPAIRED_TOOL_CALL, Kind
from ...rules.provider import Provider
from ...rules.providers import PROVIDERS, UNKNOWN
from ...wire_format import WireFormat
from ..terminal import BadInputError

HISTORY_FIELDS = tuple(each.history_field for each in FORMATS)
FIXED = "fixed"
"""Marks errors that were met before `--fix` cured the request beside them."""
NOTHING_RECORDED = (
    f"no request with a history is recorded here. A span has one only with {names.CAPTURE_VARIABLE}=SPAN_ONLY, "
    "and a HAR file only if it was saved with content"
)
# An exporter's file has metrics and logs between its spans.
_KEY = re.compile(rf"log|attributes|traceId|resource_?(spans|metrics|logs)|{names.INPUT_MESSAGES}", re.I)
_PROVIDERS = {**{each.conventional_name or each.name: each for each in PROVIDERS.values()}, **PROVIDERS}
_OTHER_APIS = [each.api_type for each in FORMATS if each is not DEFAULT_FORMAT]
_SPAN_WARNINGS: dict[tuple[str, object], str] = {
    (names.CONTENT_TRUNCATED, True): "a span's messages were cut to size, so findings may be wrong.",
    **{
        (names.API_TYPE, api): f"a span of the {api.title()} API has no items, so only its pairs of calls are checked."
        for api in _OTHER_APIS
    },
    (f"{names.HAS}.rejected_history", True): "a span was refused. OTEL_REASONING_SAVE_REFUSED saves the error.",
}


class Origin(NamedTuple):
    """What a file says about a history besides its messages."""

    line: int
    request: Json
    format: WireFormat = DEFAULT_FORMAT
    api: object = None  # What a saved request calls its format.
    url: str = ""
    provider: Provider = UNKNOWN  # For a host that says nothing.
    refusals: tuple[Failure, ...] = ()  # The errors that the request met, with its cures, in order.
    cause: Cause | None = None  # Why reasoning was missing, which only the memory knew.
    holder: Json | None = None  # The file's own request, whose parameters `--fix` changes in place.
    errors_holder: Json | None = None  # The file's own object that has the refusals.
    is_recorded: bool = False  # The messages were taken out of a text or converted, so they cannot be put back.
    positions: Sequence[int] = range(sys.maxsize)  # Each message's, in the file's conversation.
    lines: dict[int, int] | None = None  # By position, where each message has a line of its own.
    off: frozenset[Kind] = frozenset()  # The kinds that cannot be told from the conventions' messages.
    warnings: tuple[str, ...] = ()

    @property
    def field(self) -> str:
        return self.format.history_field

    def split_url(self) -> SplitResult:
        try:
            return urlsplit(self.url)
        except ValueError:  # A log may have "https://[redacted]/v1".
            return urlsplit("")

    def locate(self, index: int) -> tuple[int, int]:
        """The line and the position that a message has in the file."""
        return self.lines[self.positions[index]] if self.lines else self.line, self.positions[index]


def origin_in(holder: Json, origin: Origin) -> Origin:
    """Adds what a saved refusal or a log record says beside its request."""
    url, cause = holder.get("endpoint") or holder.get("url"), value_at(holder, "blocked_by", "cause")
    errors: Any = saved if isinstance(saved := holder.get("refusals"), list) and saved else [holder.get("error")]
    refusals = [
        _failure(each.get("status"), each["body"])
        for each in errors
        if isinstance(value_at(each, "body"), str) and holder.get(FIXED) is not True
    ]
    return origin._replace(
        api=holder.get("api", origin.api),
        url=url if isinstance(url, str) else origin.url,
        provider=_PROVIDERS.get(str(holder.get("provider")), origin.provider),
        refusals=tuple(refusals) or origin.refusals,
        errors_holder=holder if refusals else origin.errors_holder,
        cause=cause if cause in get_args(Cause) else origin.cause,
    )


def is_recording(value: Any) -> bool:
    if isinstance(value, str):  # An attribute that was copied with its quotes.
        return value.lstrip().startswith("[")
    return isinstance(value, dict) and bool(value_at(value, "data", 0, "spans") or any(map(_KEY.fullmatch, value)))


def requests_in(recording: Any, origin: Origin) -> Iterator[tuple[Json, Origin]]:
    """Yields each request with a history, and passes over a recording's other traffic and other spans."""
    for entry in entries if isinstance(entries := value_at(recording, "log", "entries"), list) else ():
        url, text = str(value_at(entry, "request", "url")), value_at(entry, "request", "postData", "text")
        if text and format_at(url.partition("?")[0].rstrip("/")):
            request = _decoded(text, origin)
            if isinstance(request, dict) and request.keys() & HISTORY_FIELDS:
                yield request, origin._replace(url=url, refusals=_refusals(value_at(entry, "response")))
    for span in spans_in({names.INPUT_MESSAGES: recording} if isinstance(recording, str) else recording):
        host, name = str(span.get("server.address", "")), str(span.get("gen_ai.provider.name"))
        # Instrumentors call every host behind OpenAI's SDK "openai".
        provider = UNKNOWN if name == "openai" else _PROVIDERS.get(name, UNKNOWN)
        warnings = tuple(text for (key, value), text in _SPAN_WARNINGS.items() if span.get(key) == value)
        if messages := _decoded(span[names.INPUT_MESSAGES], origin):
            url = f"//[{host}]" if ":" in host else f"//{host}"
            request = {"messages": messages, "model": span.get("gen_ai.request.model")}
            yield request, origin._replace(url=url, provider=provider, off=_untold_by(span), warnings=warnings)


def _untold_by(span: Json) -> frozenset[Kind]:
    """The default format's rules do not hold for another, where the server may also hold one half of a pair."""
    if span.get(names.API_TYPE) not in _OTHER_APIS:
        return frozenset()
    is_continuation = names.PREVIOUS_RESPONSE_ID in span or names.CONVERSATION_ID in span
    return frozenset(KINDS.values()).difference(() if is_continuation else (UNPAIRED_TOOL_CALL, PAIRED_TOOL_CALLS))


def _decoded(value: Any, origin: Origin) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise BadInputError(f"line {origin.line}: a request is not JSON; was it cut at a length limit?") from error


def _refusals(response: Any) -> tuple[Failure, ...]:
    text, status = str(value_at(response, "content", "text") or ""), value_at(response, "status")
    if status not in (400, 404, 413, 422, 500):
        return ()
    is_encoded = value_at(response, "content", "encoding") == "base64"
    return (_failure(status, base64.b64decode(text).decode(errors="replace") if is_encoded else text),)


def _failure(status: object, body: str) -> Failure:
    return Failure(RuntimeError("A saved refusal"), status if isinstance(status, int) else 400, body)
