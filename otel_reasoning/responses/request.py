"""A Responses request's history, as the call engine sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256
from itertools import chain
from typing import Any

from ..findings import Cause, Finding, RepairedHistory
from ..jsontypes import Json
from ..kinds import MISSING_REASONING, REMOVED_ITEM_ID, Kind, switched_off
from ..memory.conversation import Scope
from ..memory.digests import record
from ..memory.turns import looks_random
from ..rules.cures import Cure, Diagnosis, changed_positions
from ..rules.names import Rules
from .conversation import ResponsesConversation
from .history import repair_input
from .history.draft import LESSONS, Draft
from .history.refusals import diagnose, rules_shown_by
from .items import Step, blob_of, id_of, span_of, text_of

_BLOB_END = 64
"""The characters that tell two blobs of one item apart. Hashing each whole, on every call, is slow."""


class ResponsesHistory:
    """A request's `input`, with what the memory holds: the outlines of its turns, and which steps were refused."""

    def __init__(self, body: Json, conversation: ResponsesConversation, rules: Rules) -> None:
        items = body.get("input")
        written = items if isinstance(items, list) else []
        self.written: list[Any] = written
        self._body, self._conversation = body, conversation
        self._turns = conversation.turns
        if turns := self._turns:
            conversation.refusal_keys = lambda scope: _refusal_keys(scope, written, turns).values()
        self._saved: Mapping[int, Sequence[Json]] = {}
        self._refused: frozenset[str] = frozenset()
        self._refusals = 0

    @cached_property
    def _keys_of_steps(self) -> dict[int | str, str]:
        return _refusal_keys(self._conversation.scope, self.written, self._turns)

    @cached_property
    def _refusal_keys(self) -> dict[int | str, str]:
        """Made only once something is refused, which is after `recall`."""
        keys = dict(self._keys_of_steps)
        # A step with no ids has no key, and may yet get reasoning that is refused. Its entry is then overwritten.
        for span in map(span_of, self._turns):
            if span.start in self._saved and (unnamed := [at for at in span if at not in keys]):
                for key in self._conversation.keys_of(span.start)[:1]:
                    keys.update(dict.fromkeys(unnamed, key))
        return keys

    def refusal_keys(self) -> list[str]:
        return list(dict.fromkeys(self._keys_of_steps.values()))

    def recall(self, refused: frozenset[str]) -> None:
        self._saved = self._conversation.outlines()
        self._refused = refused | self._conversation.refused_earlier

    def repair(self, rules: Rules, off: frozenset[Kind], refused: frozenset[str] = frozenset()) -> RepairedHistory:
        keys = self._refused | refused
        known = {subject for subject, key in self._refusal_keys.items() if key in keys} if keys else set()
        positions = {subject for subject in known if isinstance(subject, int)}
        draft = Draft(self.written, self._turns, off, {lesson for lesson in LESSONS if lesson in known})
        if self._refused:
            earlier = (step for step in draft.steps if self._refusal_keys.get(step.indexes[0]) in self._refused)
            rules = rules.plus(*rules_shown_by(self.written, earlier))
        history = repair_input(draft, self._body, rules, self._saved, positions)
        findings = self._conversation.explained(history, off, MISSING_REASONING).findings
        # A turn that came with no reasoning has lost none.
        findings[:] = [finding for finding in findings if finding.cause != "none_sent"]
        self._explain_removed_ids(findings, positions)
        return self._conversation.explained(history, off)

    def diagnose(self, error: str, sent: RepairedHistory, rules: Rules) -> Diagnosis | None:
        @cache
        def under(cure: Cure) -> RepairedHistory:
            return self.repair(rules.plus(*cure.rules), switched_off())

        def changed_by(cure: Cure) -> list[int]:
            return changed_positions(under(Cure()), under(cure))

        diagnosis = diagnose(error, self._body, sent, changed_by, self._refusal_keys, self._refusals)
        self._refusals += 1
        return diagnosis

    def release(self) -> None:
        self.written, self._body, self._turns, self._saved = [], {}, [], {}
        self._keys_of_steps = self._refusal_keys = {}

    def _explain_removed_ids(self, findings: list[Finding], refused: set[int]) -> None:
        """Gives a cause to each id that was refused in a turn whose reasoning is missing."""
        spans = map(span_of, self._turns if refused else ())
        bare = (span for span in spans if not self._conversation.reasoning_at(span.start))
        causes: dict[int | None, Cause] = {
            at: self._conversation.cause_of(span.start) for span in bare for at in span if at in refused
        }
        for index, finding in enumerate(findings if causes else ()):
            if finding.kind == REMOVED_ITEM_ID.name and causes.get(finding.position, "none_sent") != "none_sent":
                findings[index] = replace(finding, cause=causes[finding.position])


def _refusal_keys(scope: Scope, items: Sequence[Json], turns: Sequence[Sequence[Step]]) -> dict[int | str, str]:
    """By each item's index, the key that says that its step was refused to this caller; and each lesson's, by name.

    A step's key is made from all of it, so reasoning that was refused alone goes again once it has its follower.
    """
    keys: dict[int | str, str] = {}
    prefix = sha256(record("refused step", scope.endpoint, scope.model) + record("caller", scope.caller))
    for step in chain.from_iterable(turns):
        if step.reasoning or any(id_of(items[index]) for index in step.followers):
            digest, indexes = prefix.copy(), step.indexes
            for index in indexes:
                digest.update(_identity(items[index]))
            keys.update(dict.fromkeys(indexes, digest.hexdigest()))
    for lesson in LESSONS if keys else ():
        keys[lesson] = sha256(prefix.digest() + record("lesson", lesson)).hexdigest()
    return keys


def _identity(item: Json) -> bytes:
    """An id such as `rs_1` is in many conversations, so there what the item says counts too."""
    item_id, blob = id_of(item), blob_of(item)
    if looks_random(item_id):
        return record("item", item_id, blob[-_BLOB_END:])
    text = text_of(item.get("summary")) + text_of(item.get("content"))
    return record(f"item {item.get('call_id')}", item_id, blob or text)
