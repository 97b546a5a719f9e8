"""How a call ended."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..findings import Findings
from ..kinds import KINDS
from ..wire_format import Cure

_ERROR_CODE = re.compile(r"[\w.-]{1,64}", re.ASCII)


class Summary(NamedTuple):
    """All that a call's span and metrics are made from, once it is over."""

    findings: Findings
    envelope: Mapping[str, Any]
    usage: Mapping[str, Any] | None
    finish_reasons: Sequence[str]
    error_type: str | None
    extra_requests: int = 0
    """Attempts after the first."""
    cures: Sequence[Cure] = ()
    """What got a refused history accepted."""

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
