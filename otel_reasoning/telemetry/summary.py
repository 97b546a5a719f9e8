"""How a call ended."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..findings import Findings
from ..kinds import KINDS


class Summary(NamedTuple):
    findings: Findings
    envelope: Mapping[str, Any]
    usage: Mapping[str, Any] | None
    finish_reasons: Sequence[str]
    error_type: str | None
    extra_requests: int = 0
    """Attempts after the first."""
    cures: Sequence[str] = ()
    """The names of the rules that got a refused history accepted."""

    def outcome(self) -> str:
        if self.error_type:
            return "failed"
        found = [KINDS[name] for name, _ in self.findings.counts]
        if any(kind.anomaly for kind in found):
            return "anomalous"
        return "clean" if all(kind.tidy for kind in found) else "repaired"
