"""What accepted requests have taught: rules for an endpoint and model, and repairs to hold back.

It is kept in two of the memory's entries, so that workers share it. One is for the model, and one for the conversation:

    {"rules": {name: when it expires},
     "rejections": {kind: {"at": the last one's time, "in": [a conversation for each, in a row]}},
     "retry": {"history": a digest, "for_size": bool}}

Two calls that write at once may lose a rule, which then costs one more refusal.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection, Mapping
from typing import Any

from ..jsontypes import Json
from .names import Rules

RULE_SECONDS = 24 * 60 * 60.0
REJECTIONS_IN_A_ROW = 5
SUSPENSION_SECONDS = 600.0
_MAX_RULES = 64


class Learned:
    """What was learned, as one call sees it. An entry is replaced and never edited, since the memory shares it."""

    def __init__(self, endpoint: str, model: str, conversation: str) -> None:
        self._model = digest("learned", endpoint, model)
        self._conversation = digest(self._model, conversation)
        self.keys = (self._model, self._conversation)
        self.found_nothing = True
        """The memory had neither entry, which is usual where the provider is known."""
        self._entries: dict[str, Json] = {}
        self._recalled = self._stored = self._entries

    def recall(self, entries: Mapping[str, Any]) -> None:
        if self._model in entries or self._conversation in entries:
            found = {key: entry for key in self.keys if isinstance(entry := entries.get(key), dict)}
            self._entries = self._recalled = self._stored = found
            self.found_nothing = False

    def take_changes(self) -> dict[str, Json]:
        """The entries that have changed since they were last taken, to be written."""
        changed = {key: entry for key in self.keys if (entry := self._entry(key)) != self._stored.get(key, {})}
        self._stored = self._entries
        return changed

    def undo(self) -> None:
        """Undoes all that this call has taught."""
        self._entries = self._recalled

    # Rules

    def rules(self) -> list[str]:
        """The learned rules that have not expired, the oldest first."""
        return [name for name, expiry in self._get(self._model, "rules").items() if time.time() < expiry]

    def learn(self, names: Collection[str]) -> None:
        known = self._get(self._model, "rules")
        expiries = {name: known[name] for name in self.rules()[-_MAX_RULES:] if name not in names}
        expiries.update(dict.fromkeys(names, time.time() + RULE_SECONDS))
        standing = Rules().plus(*expiries)
        self._set(self._model, "rules", {name: expiry for name, expiry in expiries.items() if name in standing})

    def forget_rules(self) -> None:
        self._set(self._model, "rules", {})

    # Suspensions

    def suspended(self) -> set[str]:
        """The kinds to hold back. It takes two conversations to suspend one for everybody."""
        return {
            kind
            for key, conversations_needed in ((self._conversation, 1), (self._model, 2))
            for kind, rejections in self._get(key, "rejections").items()
            if len(rejections["in"]) >= REJECTIONS_IN_A_ROW
            and len(set(rejections["in"])) >= conversations_needed
            and time.time() < rejections["at"] + SUSPENSION_SECONDS
        }

    def last_rejected(self) -> set[str]:
        """The kinds that were rejected the last time that they were made."""
        return {kind for key in self.keys for kind in self._get(key, "rejections")}

    def reject(self, kinds: Collection[str], *, for_everybody: bool) -> None:
        """Notes one more rejection of these kinds, in this conversation and perhaps for the model."""
        for key in self.keys if for_everybody else (self._conversation,):
            rejections = dict(self._get(key, "rejections"))
            for kind in kinds:
                conversations = [*rejections.get(kind, {}).get("in", ()), self._conversation[:16]]
                rejections[kind] = {"at": time.time(), "in": conversations[-REJECTIONS_IN_A_ROW:]}
            self._set(key, "rejections", rejections)

    def clear_rejections(self, kinds: Collection[str]) -> None:
        """Forgets the rejections of kinds that were accepted, or that a refused request did not have."""
        for key in self.keys:
            if rejections := self._get(key, "rejections"):
                self._set(key, "rejections", {kind: each for kind, each in rejections.items() if kind not in kinds})

    @property
    def retry(self) -> Json:
        """The history whose reply was an error event, if it was this conversation's last and has not been retried."""
        return self._get(self._conversation, "retry")

    @retry.setter
    def retry(self, value: Json) -> None:
        self._set(self._conversation, "retry", value)

    def _entry(self, key: str) -> Json:
        return self._entries.get(key, {})

    def _get(self, key: str, part: str) -> Json:
        return self._entry(key).get(part) or {}

    def _set(self, key: str, part: str, value: Json) -> None:
        if value != self._get(key, part):
            self._entries = {**self._entries, key: {**self._entry(key), part: value}}


def digest(*parts: str) -> str:
    """A memory key for these strings. Keys are stored outside the process, so this must not change."""
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()
