"""What accepted requests have taught. It is kept in three of the memory's entries, so that workers share it.

    the model's          {"rules": {name: when it expires}, "rejections": ...}
    the caller's         {"adjustments": {a digest of the parameters: {"until": a time, "made": [adjustment]}}}
    the conversation's   {"rules": ..., "rejections": ..., "id": a digest, "retry": {"history", "for_size"}}

`rejections` is {kind: {"at": the last one's time, "in": [a conversation's id for each, in a row]}}. A conversation has
no lasting key, so its entry is written anew with each accepted call, where the next one will look.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..jsontypes import Json, as_object, without
from .cures import Adjustment
from .names import Rules, is_harmless

LESSON_SECONDS = 24 * 60 * 60.0
REJECTIONS_IN_A_ROW = 5
SUSPENSION_SECONDS = 600.0
_MAX_LESSONS = 64
_CONVERSATION = "conversation"


class Learned:
    """What was learned, as one call sees it. An entry is replaced and never edited, since the memory shares it."""

    def __init__(self, endpoint: str, model: str, caller: str, marks: Sequence[str]) -> None:
        """`marks` are the keys under which the conversation's entry may be, the latest first."""
        self._model = digest("learned", endpoint, model)
        self.caller_key = f"{self._model}:{caller}"
        self.keys = (self._model, self.caller_key, *marks)
        self.found_nothing = True
        """The memory had no entry, which is usual where the provider is known."""
        self._entries: dict[str, Json] = {}
        self._recalled = self._stored = self._entries
        self._grown: set[str] = set()

    def recall(self, entries: Mapping[str, Any]) -> None:
        if found := [key for key in self.keys if isinstance(entries.get(key), dict)]:
            # In reverse, so that the latest mark wins.
            known = {key if key in self.keys[:2] else _CONVERSATION: entries[key] for key in reversed(found)}
            self._entries = self._recalled = self._stored = known
            self.found_nothing = False

    # Writing

    def take_changes(self, marks: Sequence[str], *, carry_on: bool = False) -> dict[str, Json]:
        """The entries to write. The conversation's goes under `marks`, if it has changed or is to be carried on."""
        changed = {key: self._entry(key) for key in {*self._entries, *self._stored}}
        changed = {key: entry for key, entry in changed.items() if entry != self._stored.get(key, {})}
        self._stored = self._entries
        has_lessons = self._rules(_CONVERSATION) or self._get(_CONVERSATION, "rejections")
        if _CONVERSATION in changed or (carry_on and has_lessons):
            changed.update(dict.fromkeys(marks, self._entry(_CONVERSATION)))
        return without(changed, (_CONVERSATION,))

    def take_grown(self) -> set[str]:
        """The keys of the shared entries that have gained a lesson. Another call may have added to them meanwhile."""
        grown, self._grown = self._grown, set()
        return grown

    def merged(self, key: str, holder: Any) -> Json:
        """Our entry, with the lessons that another call has put under its key since we read it."""
        for part in ("rules", "adjustments"):
            read = as_object(self._recalled.get(key, {}).get(part))
            theirs = as_object(as_object(holder).get(part))
            news = {name: each for name, each in theirs.items() if each != read.get(name)}
            self._set(key, part, {**news, **self._get(key, part)})
        return self._entry(key)

    def undo(self) -> None:
        """Undoes all that this call has taught."""
        self._entries = self._recalled

    # Rules

    def rules(self) -> list[str]:
        """The learned rules that have not expired. Of two that contradict each other, the later one holds."""
        return [*self._rules(self._model), *self._rules(_CONVERSATION)]

    def learn(self, names: Collection[str], shared: Collection[str]) -> None:
        """Keeps the shared rules for everybody and others for the conversation. Any that they contradict yield."""
        for key in (self._model, _CONVERSATION):
            known = without(self._rules(key), names)
            new = [name for name in names if (name in shared) == (key == self._model)]
            rules, standing = known | dict.fromkeys(new, time.time() + LESSON_SECONDS), Rules().plus(*known, *names)
            self._set(key, "rules", _latest({name: expiry for name, expiry in rules.items() if name in standing}))
        if shared:
            self._grown.add(self._model)

    def forget_rules(self, names: Collection[str]) -> None:
        for key in (self._model, _CONVERSATION):
            self._set(key, "rules", without(self._rules(key), names))

    def _rules(self, key: str) -> dict[str, float]:
        # An earlier release kept every rule for the model.
        rules, now = self._get(key, "rules").items(), time.time()
        return {name: expiry for name, expiry in rules if now < expiry and (key != self._model or is_harmless(name))}

    # Adjustments

    def has_adjustments(self) -> bool:
        return self.caller_key in self._entries

    def adjustments(self, parameters: str) -> tuple[Adjustment, ...]:
        """What is to be done to this caller's requests whose parameters have this digest."""
        lesson = self._get(self.caller_key, "adjustments").get(parameters)
        return tuple(Adjustment(*each) for each in lesson["made"]) if lesson and time.time() < lesson["until"] else ()

    def learn_adjustments(self, parameters: str, adjustments: Sequence[Adjustment]) -> None:
        lessons = without(self._get(self.caller_key, "adjustments"), (parameters,))
        if adjustments:
            lessons[parameters] = {"until": time.time() + LESSON_SECONDS, "made": list(map(list, adjustments))}
            self._grown.add(self.caller_key)
        self._set(self.caller_key, "adjustments", _latest(lessons))

    # Suspensions

    def suspended(self) -> set[str]:
        """The kinds to hold back. It takes two conversations to suspend one for everybody."""
        return {
            kind
            for key, conversations_needed in ((_CONVERSATION, 1), (self._model, 2))
            for kind, rejections in self._get(key, "rejections").items()
            if len(rejections["in"]) >= REJECTIONS_IN_A_ROW
            and len(set(rejections["in"])) >= conversations_needed
            and time.time() < rejections["at"] + SUSPENSION_SECONDS
        }

    def last_rejected(self) -> set[str]:
        """The kinds that were rejected the last time that they were made."""
        return {kind for key in (self._model, _CONVERSATION) for kind in self._get(key, "rejections")}

    def reject(self, kinds: Collection[str], *, for_everybody: bool) -> None:
        """Notes one more rejection of these kinds, in this conversation and perhaps for the model."""
        conversation = self._entry(_CONVERSATION).get("id") or digest(self.keys[2])[:16]
        self._set(_CONVERSATION, "id", conversation)
        for key in (self._model, _CONVERSATION) if for_everybody else (_CONVERSATION,):
            rejections = dict(self._get(key, "rejections"))
            for kind in kinds:
                conversations = [*rejections.get(kind, {}).get("in", ()), conversation]
                rejections[kind] = {"at": time.time(), "in": conversations[-REJECTIONS_IN_A_ROW:]}
            self._set(key, "rejections", rejections)

    def clear_rejections(self, kinds: Collection[str]) -> None:
        """Forgets the rejections of kinds that were accepted, or that a refused request did not have."""
        for key in (self._model, _CONVERSATION):
            self._set(key, "rejections", without(self._get(key, "rejections"), kinds))

    @property
    def retry(self) -> Json:
        """The history whose reply was an error event, if it was this conversation's last and has not been retried."""
        return self._get(_CONVERSATION, "retry")

    @retry.setter
    def retry(self, value: Json) -> None:
        self._set(_CONVERSATION, "retry", value)

    def _entry(self, key: str) -> Json:
        return self._entries.get(key, {})

    def _get(self, key: str, part: str) -> Json:
        return self._entry(key).get(part) or {}

    def _set(self, key: str, part: str, value: Json | str) -> None:
        if value != self._get(key, part):
            self._entries = {**self._entries, key: {**self._entry(key), part: value}}


def _latest(lessons: Json) -> Json:
    return dict(list(lessons.items())[-_MAX_LESSONS:])


def digest(*parts: str) -> str:
    """A memory key for these strings. Keys are stored outside the process, so this must not change."""
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()
