"""Runs the history repairs on the conversations of one input, and reports what they find."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ... import kinds
from ...findings import RepairedHistory, finding_of
from ...jsontypes import Json
from ...rules import names
from ...rules.config import Config
from ...rules.names import Rules
from ...rules.provider import Provider
from ...rules.providers import UNKNOWN
from ...rules.routes import pinning
from ...wire_format import Diagnosis, History, Scope, WireFormat
from .report import Place, Report
from .source import Source

# The conventions' messages have no signatures, and do not say in which field or form anything was sent.
_UNRECORDED_RULES = (names.DEMANDS_CALL_SIGNATURE, names.DEMANDS_SIGNATURE_DETAIL)
_UNRECORDED_KINDS = {kinds.CONVERTED_REASONING, kinds.REMOVED_REASONING, kinds.REMOVED_FIELD, kinds.NORMALIZED_CONTENT}
# Gives the line and the position that a message has in the file.
Locate = Callable[[int], tuple[int, int]]


class Origin(NamedTuple):
    """What a file says about a history besides its messages."""

    line: int
    request: Mapping[str, Any] = MappingProxyType({})
    url: str = ""
    provider: Provider = UNKNOWN  # For a host that says nothing.
    error: str | None = None  # The body with which the request was refused.
    is_exact: bool = True  # False for the conventions' messages.


@dataclass
class Checker:
    """One input, the settings that it is checked with, and the report that its findings go to."""

    source: Source
    config: Config
    model: str | None
    report: Report
    conversations: int = 0
    _warned_of: set[str] = field(default_factory=set)

    def warn_once(self, topic: str, line: int, message: str) -> None:
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            self.report.warning(f"{self.source.name}: line {line}: {message}")

    def begin_conversation(self) -> None:
        self.conversations += 1
        self.report.conversations += 1

    def route(self, origin: Origin) -> tuple[Json, str, Rules]:
        """The request's body as it was sent, its host, and the rules for it."""
        extra = origin.request.get("extra_body")
        body = {**origin.request, **(extra if isinstance(extra, dict) else {})}
        body["model"] = self.model or body.get("model")
        try:
            url = urlsplit(origin.url)
        except ValueError as error:
            raise self.source.bad(origin.line, f"the request's URL is not valid: {error}") from error
        provider, rules = self.config.route(url.hostname or "", url.path, body, origin.provider)
        self.report.lacks_provider |= provider is UNKNOWN and not rules
        return body, url.hostname or "", rules if origin.is_exact else rules.minus(*_UNRECORDED_RULES)

    def repair(self, messages: list[Any], origin: Origin, wire_format: WireFormat, locate: Locate) -> RepairedHistory:
        body, host, rules = self.route(origin)
        scope = Scope(origin.url, str(body["model"] or ""), caller=None, keeps_reasoning=False)
        history = wire_format.history({**body, wire_format.history_field: messages}, scope, rules)
        repaired = history.repair(rules, self.config.off if origin.is_exact else self.config.off | _UNRECORDED_KINDS)
        for finding in repaired.findings:
            line, position = locate(finding.position or 0)
            place = Place(self.source.name, line, self.conversations)
            self.report.finding(place, replace(finding, position=position), wire_format.history_field)
        if origin.error is not None:
            place = Place(self.source.name, origin.line, self.conversations)
            if diagnosis := history.diagnose(origin.error, repaired, rules):
                rejected = finding_of(kinds.REJECTED_HISTORY, diagnosis.position, False)
                self.report.finding(place, rejected, wire_format.history_field)
            asked, advice = self._remedy(diagnosis, history, repaired, rules)
            route = pinning(host, scope.model, asked) if asked else None
            self.report.refusal(place, {"rules": asked, "route": route, "advice": advice})
        return repaired

    def _remedy(
        self, diagnosis: Diagnosis | None, history: History, sent: RepairedHistory, rules: Rules
    ) -> tuple[tuple[str, ...], str]:
        """The rules of the first cure that would change the history, and what to tell the operator."""
        if diagnosis is None:
            return (), "It was refused, with an error that names no known fault of a history."
        for cure in diagnosis.cures:
            if history.repair(rules.plus(*cure.rules), self.config.off, cure.refused).messages != sent.messages:
                how = "This route pins that:" if cure.rules else "That concerns one conversation, and is no rule."
                return cure.rules, f"The error asks for {', '.join(cure.rules) or cure.label}. {how}"
        return (), diagnosis.advice or "No further rule would change this history."
