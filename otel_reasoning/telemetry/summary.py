"""How a call ended."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..conventions import names
from ..conventions.attributes import MAX_LISTED, Attributes, printable
from ..findings import Findings
from ..jsontypes import Json
from ..kinds import KINDS
from ..wire_format import Cure, WireFormat

_ERROR_CODE = re.compile(r"[\w.-]{1,64}", re.ASCII)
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
