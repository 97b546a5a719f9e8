"""How a call ended."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..conventions import names
from ..conventions.attributes import MAX_LISTED, Attributes, printable
from ..findings import Findings
from ..jsontypes import Json, value_at
from ..kinds import KINDS
from ..wire_format import Cure, WireFormat

# Only a single word of a provider's is exported, and none that the request has: any field can quote the prompt.
_ERROR_CODE = re.compile(r"[\w.-]{1,64}", re.ASCII)
_REQUEST_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+")
# What is a code whatever the request says: a short number, or the words that codes are made of.
_HARMLESS = re.compile(
    r"\d{1,5}|(?:[_.]?(?:api|argument|authentication|bad|call|connection|content|context|deadline"
    r"|error|exceeded|exception|exhausted|failed|filter|found|gateway|generation|insufficient|internal|invalid|json"
    r"|length|limit|model|not|output|overloaded|parameter|parse|permission|policy|prompt|provider|quota|rate|request"
    r"|resource|server|service|stream|timeout|tool|unavailable|unknown|unsupported|upstream|use|validate|value))+",
    re.ASCII | re.IGNORECASE,
)
_NAMES_REQUEST = re.compile(r"(.*-)?(request|correlation|call)-?id", re.IGNORECASE)
_MAX_ERROR_LENGTH = 1024 * 1024
_REPLY_NAMES = {
    "id": names.RESPONSE_ID,
    "model": names.RESPONSE_MODEL,
    "service_tier": names.RESPONSE_SERVICE_TIER,
    "system_fingerprint": names.SYSTEM_FINGERPRINT,
}


class Summary(NamedTuple):
    """All that a call's span and metrics are made from, once it is over."""

    findings: Findings
    envelope: Mapping[str, Any]
    usage: Json | None
    finish_reasons: Sequence[str]
    error_type: str | None
    extra_requests: int = 0
    """Attempts after the first."""
    cures: Sequence[Cure] = ()
    """What got a refused history accepted."""
    error_attributes: Mapping[str, Any] = {}
    """What `failure_attributes` made of the provider's error, also of one in a failed response."""
    internal_errors: Sequence[str] = ()
    """Where each of our own failures was."""

    def attributes(self, wire_format: WireFormat) -> Attributes:
        """What the conventions say of the reply."""
        found = wire_format.usage(self.usage) if self.usage else {}
        for field in filter(self.envelope.get, _REPLY_NAMES):
            if isinstance(value := self.envelope[field], str):
                found[_REPLY_NAMES[field]] = printable(value)
        if self.finish_reasons:
            found[names.FINISH_REASONS] = list(map(printable, self.finish_reasons[:MAX_LISTED]))
        return found

    def failure(self) -> str | None:
        """The call's `error.type`. A response that failed is returned and not raised, so there it is the code."""
        if self.error_type or self.envelope.get("status") != "failed":
            return self.error_type
        return str(self.error_attributes.get(names.ERROR_CODE, "_OTHER"))

    def outcome(self) -> str:
        if self.failure():
            return "failed"
        if not self.findings.counts:
            return "clean"
        found = [KINDS[name] for name, _ in self.findings.counts]
        if any(kind.anomaly for kind in found):
            return "anomalous"
        return "clean" if all(kind.tidy for kind in found) else "repaired"


def error_type(error: Exception) -> str:
    """The span's `error.type`: the exception's own `error_type` if it has one, or else its class."""
    if isinstance(name := getattr(error, "error_type", None), str):
        return name
    kind = type(error)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def failure_attributes(status: int | None, headers: Mapping[str, str], body: str, sent: str | None) -> Attributes:
    """The status of a provider's error, its code and the id that its support asks for. Never its message.

    `sent` has the request's text and keys. It is None if a stream has let them go.
    """
    try:
        parsed = json.loads(body[:_MAX_ERROR_LENGTH])
    except (ValueError, RecursionError):
        parsed = None
    holders = (value_at(parsed, "error"), value_at(parsed, 0, "error"), value_at(parsed, "detail"), parsed)
    codes = (value_at(holder, field) for holder in holders for field in ("code", "status", "type"))
    codes = (code for code in codes if str(code) not in (str(status), "error"))
    # A gateway's own id is in the usual header, and that of the provider behind it in a longer one.
    ids = [headers[name] for name in sorted(filter(_NAMES_REQUEST.fullmatch, headers), key=len)]
    found = {
        names.STATUS_CODE: status,
        names.ERROR_CODE: _first_word(_ERROR_CODE, codes, sent),
        names.REQUEST_ID: _first_word(_REQUEST_ID, ids, sent or "")
        or _first_word(_REQUEST_ID, [value_at(parsed, "request_id")], sent),
    }
    return {name: value for name, value in found.items() if value is not None}


def _first_word(shape: re.Pattern[str], values: Iterable[Any], sent: str | None) -> str | None:
    words = (str(value) for value in values if type(value) in (str, int))
    return next((word for word in words if shape.fullmatch(word) and not _may_quote(word, sent)), None)


def _may_quote(word: str, sent: str | None) -> bool:
    """Whether a word may be the request's own, whole or in a part that is no plain word."""
    if _HARMLESS.fullmatch(word):
        return False
    parts = [part for part in re.findall(r"[A-Za-z0-9]{6,}", word) if not _PLAIN_WORD.fullmatch(part)]
    return sent is None or any(part in sent for part in (word, *parts))
