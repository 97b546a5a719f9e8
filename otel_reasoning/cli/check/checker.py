"""Runs the history repairs on a conversation, and reports what they find."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from ... import kinds
from ...findings import RepairedHistory, finding_of
from ...formats import DEFAULT_FORMAT
from ...jsontypes import Json
from ...rules import names
from ...rules.config import Config
from ...rules.providers import UNKNOWN
from ...rules.routes import pinning
from ...wire_format import History, Scope, body_of
from ..terminal import BadInputError, shortened
from .histories import NOT_THE_WIRE
from .recordings import Origin
from .report import Report
from .spelling import respelled

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# The conventions' messages have no signatures.
_SIGNATURE_RULES = (names.DEMANDS_CALL_SIGNATURE, names.DEMANDS_SIGNATURE_DETAIL)


@dataclass
class Checker:
    """The settings that one input is checked with, and the report that its findings go to."""

    config: Config
    model: str | None
    report: Report
    is_fixing: bool
    conversation: int = 0

    def route(self, origin: Origin) -> tuple[Json, names.Rules]:
        """The request's body as it was sent, and the rules for it."""
        body, url = body_of(origin.request), origin.split_url()
        body["model"] = self.model or body.get("model")
        provider, rules = self.config.route(url.hostname or "", url.path, body, origin.provider)
        self.report.lacks_provider |= provider is UNKNOWN and not rules
        return body, rules.minus(*_SIGNATURE_RULES) if origin.off else rules

    def check(self, messages: list[Any], origin: Origin) -> RepairedHistory:
        """Checks a conversation, or a part of one."""
        if origin.positions[0] == 0:
            self.conversation += 1
            self.report.conversations += 1
        wire_format = origin.format
        messages = list(map(respelled, messages)) if wire_format.has_spellings else messages
        self._validate(messages, origin)
        body, rules = self.route(origin)
        scope = Scope(origin.url, str(body["model"] or ""))
        body = {**body, origin.field: messages}
        history = wire_format.history(body, wire_format.conversation(body, scope, rules), rules)
        repaired = history.repair(rules, self.config.off | origin.off)
        for finding in repaired.findings:
            line, position = origin.locate(finding.position or 0)
            self.report.finding(replace(finding, position=position), origin.field, line, self.conversation)
        if origin.error is not None:
            asked, advice = self._remedy(history, repaired, rules, origin)
            route = pinning(origin.split_url().hostname or "", scope.model, asked) if asked else None
            self.report.refusal(origin.line, self.conversation, {"rules": asked, "route": route, "advice": advice})
        return repaired

    def _remedy(self, history: History, sent: RepairedHistory, rules: names.Rules, origin: Origin) -> tuple[Any, str]:
        """Reports a refusal. Returns the rules of the first cure that would change the history, and advice."""
        diagnosis = history.diagnose(origin.error or "", sent, rules)
        if diagnosis is None:
            return (), "It was refused, and what the file has of the error names no known fault of a history."
        rejected = finding_of(kinds.REJECTED_HISTORY, diagnosis.position, False)
        self.report.finding(rejected, origin.field, origin.line, self.conversation)
        for cure in diagnosis.cures:
            if history.repair(rules.plus(*cure.rules), self.config.off, cure.refused).messages != sent.messages:
                pin = f"The error asks for {', '.join(cure.rules)}. This route pins that:"
                return cure.rules, pin if cure.rules else f"No rule cures this. {diagnosis.advice}"
        return (), diagnosis.advice or "No further rule would change this history."

    def _validate(self, messages: list[Any], origin: Origin) -> None:
        """Refuses what is no history, and warns of what cannot be checked well."""
        if self.is_fixing and origin.is_recorded:
            raise BadInputError(f"line {origin.line}: this is a recording of a request; --fix writes only histories")
        for warning in origin.warnings:
            self.report.warn_once(warning, f"line {origin.line}: {warning}")
        roles = list(map(origin.format.role_of, messages))
        unknown = [(*origin.locate(index), role) for index, role in enumerate(roles) if role not in _ROLES]
        if (
            len(unknown) == len(roles)
            and all(roles)
            and origin.field == DEFAULT_FORMAT.history_field
            and origin.positions[0] == 0
        ):
            cause = f"has no message with one of the roles {', '.join(_ROLES)}" if roles else "has no messages"
            raise BadInputError(f"line {origin.line}: conversation {self.conversation} {cause}")
        for line, position, role in unknown:
            place = f"line {line}: conversation {self.conversation}, {origin.field}[{position}]"
            if not role:
                raise BadInputError(f'{place} is not a chat message: it has no "role" or no "content". {NOT_THE_WIRE}')
            warning = f'has the role "{shortened(role, 40)}", which providers may refuse'
            self.report.warn_once("role", f"{place} {warning}. Messages with unknown roles are not checked.")
