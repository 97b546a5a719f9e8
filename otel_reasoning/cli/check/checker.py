"""Runs the history repairs on a conversation, and reports what they find."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ... import kinds
from ...call.attempts import Failure, Replay, replay
from ...findings import Finding, RepairedHistory, finding_of
from ...formats import DEFAULT_FORMAT
from ...jsontypes import Json
from ...memory.conversation import Scope
from ...rules import names
from ...rules.config import Config
from ...rules.providers import UNKNOWN
from ...rules.routes import pinning
from ...wire_format import body_of
from ..terminal import BadInputError, shortened
from .histories import NOT_THE_WIRE
from .recordings import FIXED, Origin
from .report import Report
from .spelling import respelled

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# The conventions' messages have no signatures.
_SIGNATURE_RULES = (names.DEMANDS_CALL_SIGNATURE, names.DEMANDS_SIGNATURE_DETAIL)
_NOT_OF_THE_HISTORY = (kinds.ADJUSTED_PARAMETER.name, kinds.NORMALIZED_TOOL_SCHEMA.name)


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
        off = self.config.off | origin.off

        def after(refusals: Sequence[Failure], *more: str) -> Replay:
            history = wire_format.history(body, wire_format.conversation(body, scope, rules), rules)
            return replay(wire_format, body, history, rules.plus(*more), off, refusals)

        outcome = after(origin.refusals, *[names.DEMANDS_PAIRED_CALLS] * self.is_fixing)
        for finding in outcome.history.findings:
            line, position = origin.locate(finding.position or 0)
            # With no memory, every cause would be `not_remembered`.
            finding = replace(finding, position=None if finding.position is None else position, cause=None)
            self.report.finding(finding, origin.field, line, self.conversation)
        if origin.refusals:
            # The errors met the request as it was sent, and not as `--fix` pairs it.
            met = after(origin.refusals) if self.is_fixing else outcome
            # If the last error changed nothing, it was the answer to the last cure that there is.
            was_tried = len(origin.refusals) > 1 and after(origin.refusals[:-1]).changes == met.changes
            anyway = after(()).history.findings
            cured = [] if was_tried else [each for each in met.history.findings if each not in anyway]
            self._report_refusal(met, origin, scope.model, cured, was_tried=was_tried)
        return outcome.history

    def _report_refusal(
        self, outcome: Replay, origin: Origin, model: str, cured: list[Finding], *, was_tried: bool
    ) -> None:
        """Says which fault blocked the last cure, or else what the error asks for. `cured` is what that changes."""
        blocker, rules = outcome.blocker, [] if outcome.blocker or was_tried else outcome.rules
        last = origin.refusals[-1]
        if blocker and blocker.parameter:
            advice = f"The model refuses the parameter {blocker.parameter}. {blocker.advice}"
        elif blocker:
            cause = f" Its reasoning could not be restored: {origin.cause}." if origin.cause else ""
            advice = f"The last cure was blocked by {blocker.fault}.{cause} {blocker.advice}"
        elif rules or (outcome.adjustments and not was_tried):
            asked = "; ".join([*outcome.adjustments, *filter(None, [", ".join(rules)])])
            advice = f"A wrapped client would try this: {asked}.{' This route pins the rules:' if rules else ''}"
        elif cured:
            advice = "A wrapped client would try the repairs above. No rule pins them."
        elif last.is_about_size():
            advice = "It was refused for its size. Trim the conversation, or lower the token cap."
        else:
            tried = ", also with the repairs above" if was_tried and outcome.changes else ""
            advice = f"It was refused{tried}, and what the file has of the error names no known fault of a request."
        # As in a call, a refused parameter is no fault of the history.
        in_history = [each for each in cured if each.kind not in _NOT_OF_THE_HISTORY]
        if not blocker.parameter if blocker else in_history or rules:
            position = blocker.position if blocker else next((each.position for each in in_history), None)
            rejected = finding_of(kinds.REJECTED_HISTORY, position, False, origin.cause)
            self.report.finding(rejected, origin.field, origin.line, self.conversation)
        self.report.has_fault |= bool(blocker) or last.is_about_size()
        if (
            self.is_fixing
            and origin.errors_holder
            and outcome.changes
            and not (blocker or was_tried or last.is_about_size())
        ):
            origin.errors_holder[FIXED] = True
        route = pinning(origin.split_url().hostname or "", model, rules) if rules else None
        remedy = {"fault": blocker and blocker.fault, "cause": origin.cause, "rules": rules, "route": route}
        self.report.refusal(origin.line, self.conversation, {**remedy, "advice": advice})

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
