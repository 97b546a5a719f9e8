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

# Only a single word of a provider's is exported, since its sentences can quote the prompt.
_ERROR_CODE = re.compile(r"[\w.-]{1,64}", re.ASCII)
_REQUEST_ID = re.compile(r"[\w.:=+/-]{1,128}", re.ASCII)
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
    """What `failure_attributes` made of the provider's error."""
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
        code = str(self.envelope.get("error_code") or "")
        return code if _ERROR_CODE.fullmatch(code) else "_OTHER"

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


def failure_attributes(status: int | None, headers: Mapping[str, str], body: str) -> Attributes:
    """The status of a provider's error, its code and the id that its support asks for. Never its message."""
    try:
        parsed = json.loads(body[:_MAX_ERROR_LENGTH])
    except (ValueError, RecursionError):
        parsed = None
    holders = (value_at(parsed, "error"), value_at(parsed, 0, "error"), value_at(parsed, "detail"), parsed)
    codes = (value_at(holder, field) for holder in holders for field in ("code", "status", "type"))
    # A gateway's own id is in the usual header, and that of the provider behind it in a longer one.
    ids = [headers[name] for name in sorted(filter(_NAMES_REQUEST.fullmatch, headers), key=len)]
    found = {
        names.STATUS_CODE: status,
        names.ERROR_CODE: _first_word(_ERROR_CODE, (code for code in codes if str(code) not in (str(status), "error"))),
        names.REQUEST_ID: _first_word(_REQUEST_ID, (*ids, value_at(parsed, "request_id"))),
    }
    return {name: value for name, value in found.items() if value is not None}


def _first_word(shape: re.Pattern[str], values: Iterable[Any]) -> str | None:
    return next((str(value) for value in values if type(value) in (str, int) and shape.fullmatch(str(value))), None)
