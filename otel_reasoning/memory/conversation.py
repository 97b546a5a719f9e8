"""Which remembered turn is whose, for any wire format. When in doubt, miss.

Reasoning can quote all that the model was given. So a turn goes back only to the same endpoint and model, in a request
that shares two of three things with the one that produced it: the caller, the prompt, and a random id. It is kept under

    its own key     made of the caller, the prompt and the turn
    its ids' keys   with its `Origin`, against which the caller or the prompt is checked

An id's key belongs to the first turn that claims it, so a second claim shows that the host repeats its ids.

Callers drop reasoning, so what the memory has for a turn is no part of the prompt. Any other that a caller sends is
foreign: an example's, an edit, or a stranger's. That is part of the prompt, though only in the `Origin`.

Keys are stored outside the process, so changing how one is made loses users' entries.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import filterfalse, islice
from typing import Any

from ..findings import Cause, RepairedHistory, finding_of
from ..jsontypes import Json, without
from ..kinds import PADDED_REASONING, RESTORED_REASONING, Kind
from .base import Entry, Origin, Remembered
from .digests import canonical_json, digest, digest_of_json, is_among, texts_of_reasoning
from .turns import Turn

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")
_LONG_PART = 1024
ANSWER_FORMAT = "response_format"
"""Frameworks add it for a loop's last step. A turn from before then can quote nothing that the request lacks."""
_FOREIGN = "+"
_RECENT_TURNS = 3
_MAX_TRACED = 12
"""Of the turns that a request misses, how many of the latest have their cause looked up."""
_DOUBTFUL: Json = {"doubtful": True}
"""Is kept under a key that two turns have a claim to, and under the key of a model that repeats its ids."""


@dataclass(slots=True)
class Scope:
    """Who is talking to which model."""

    endpoint: str
    model: str
    caller: str = ""
    """A digest of all that is known to say who is asking."""
    is_known: bool = False
    """Nothing else does. A caller that is not known matches no remembered turn's."""
    fields: Json = field(default_factory=dict)
    """The body's fields that are part of the prompt, besides the history."""
    keeps_reasoning: bool = False
    """With `memory=None`, only what was learned from refusals is kept."""
    old_callers: Callable[[], tuple[str | None, str | None]] | None = None
    """Gives the caller as versions 1 and 2 of the keys spelled it, where the memory may hold those."""


@dataclass(slots=True)
class _Place:
    """A turn, where it stands, and its keys."""

    turn: Turn
    after: str
    """A digest of the messages before it."""
    keys: list[str]
    """Its own, and then those of its ids."""
    reasoning: Sequence[Any]
    """The pieces of JSON in which the caller sent its reasoning."""
    anchor: int | None = None
    """The position of the earlier turn on whose random id a turn of text leans."""
    foreign: str = ""
    """Stands for the foreign reasoning before it, if there is any."""
    after_if_split: str = ""
    """Like `after`, but for the text turns just before it, which a framework may have split off."""

    def starts(self) -> tuple[str, ...]:
        return (self.after, self.after_if_split) if self.after_if_split else (self.after,)

    def own_and_id_keys(self) -> tuple[list[str], list[str]]:
        own = len(self.keys) - len(self.turn.ids) - (self.anchor is not None)
        return self.keys[:own], self.keys[own:]


class Conversation:
    """A history's turns, what the memory holds for them, and what it is to hold for the reply.

    A format walks its history in order, with `add` and `add_turn`, and says in `identify` what a reply's turn is.
    """

    def __init__(self, scope: Scope, fields: Json) -> None:
        """`fields` are the scope's, as this format compares them."""
        self.scope = scope
        self.recalled: dict[int, Sequence[Any]] = {}
        """By a turn's position, what the provider may have sent with it, the likeliest first. None is for nothing."""
        self.refusal_keys: Callable[[Scope], Iterable[str]] | None = None
        """Set by a history that has some: gives the keys that would mark its parts as refused, in a fixed order."""
        self.refused_earlier: set[str] = set()
        """Those of them for which 0.2.0, which spelled the caller otherwise, has left such a mark."""
        # A password in the URL is part of the caller, not of the endpoint.
        endpoint = _USER_AND_PASSWORD.sub("", scope.endpoint, count=1) if "@" in scope.endpoint else scope.endpoint
        self._model = digest("keys 3", endpoint, scope.model)
        self._caller = scope.caller if scope.is_known else None
        self._fields = [_digest_of_fields(fields)]
        if ANSWER_FORMAT in fields:
            self._fields.append(_digest_of_fields(without(fields, [ANSWER_FORMAT])))
        self._opening = ""
        self._own_prefixes: list[str] = []
        self._messages = sha256()
        self._has_messages = False
        self._anchor: int | None = None
        self._since_anchor = self._messages
        self._foreign = ""
        self._places: dict[int, _Place] = {}
        self._missed: list[int] = []
        self._old_keys: dict[int, list[str]] = {}
        self._old_marks: dict[str, str] = {}
        self._causes: dict[int, Cause] = {}
        self._claims: dict[str, Remembered] = {}
        self._doubtful: set[str] = set()

    # Walking the history

    def add(self, part: bytes, *, is_instruction: bool = False) -> None:
        """Appends a message, or a piece of one, as made by `record`."""
        if is_instruction and not self._has_messages:
            self._opening = sha256(self._opening.encode() + part).hexdigest()[:32]
            return
        if len(part) > _LONG_PART:  # Read once, though it may go into two digests.
            part = b"#" + sha256(part).digest()
        self._has_messages = True
        self._messages.update(part)
        if self._anchor is not None:
            self._since_anchor.update(part)

    def add_turn(
        self,
        position: int,
        turn: Turn,
        reasoning: Sequence[Any],
        text: Turn | None,
        rest: str,
        split_from: Sequence[int] = (),
    ) -> None:
        """Appends a turn. The `text` beside its calls and the `rest` of it join the prompt, but do not identify it.

        `reasoning` has the pieces of JSON in which the caller sent that. `split_from` has the positions of the text
        turns just before it, which a framework may have split off.
        """
        self._places[position] = place = self._place(turn, reasoning)
        if split_from:
            parts = [self._places.pop(each) for each in split_from]
            place.after_if_split, (own, of_ids) = parts[0].after, place.own_and_id_keys()
            place.keys = [*own, *(key.replace(place.after, place.after_if_split) for key in own), *of_ids]
            place.reasoning = [piece for part in (*parts, place) for piece in part.reasoning]
        if text:
            self.add(f"turn {text.whole};".encode())
        if turn.ids and turn.names:
            self._anchor, self._since_anchor = position, sha256()
        self.add(f"turn {turn.whole};{rest}".encode())

    def so_far(self) -> str:
        """A digest of the messages that have been added, but for the instructions at their start."""
        return self._messages.hexdigest()[:32]

    def identify(self, finished: Any) -> tuple[Turn, Any]:
        """One of a reply's `take_turns`, as its `Turn` and what to keep of it, which is None if it has no reasoning."""
        raise NotImplementedError

    def pieces_of(self, kept: Any) -> Sequence[Any]:
        """The JSON in which the provider sent a turn's reasoning, given what `identify` kept of it."""
        return (kept,)

    def old_keys(self, version_1: str | None, version_2: str | None) -> dict[int, list[str]]:
        """By position, the keys under which earlier releases kept each turn, given the caller as they spelled it."""
        return {}

    # Reading

    def keys(self) -> list[str]:
        """The keys to read first. Their entries go to `recall`."""
        if not (self.scope.keeps_reasoning and self._places):
            return []
        keys = [self._model]
        for place in self._places.values():
            keys += place.keys
        return keys

    def recall(self, entries: Mapping[str, Entry]) -> list[str]:
        """Takes what the memory had. Returns the keys to read next, without renewing them, for `recall_more`."""
        if not (self.scope.keeps_reasoning and self._places):
            return []
        self._match(entries)
        if self._missed and self.scope.old_callers:
            version_1, version_2 = self.scope.old_callers()
            old = self.old_keys(version_1, version_2)
            if self.refusal_keys and version_2:
                both = map(self.refusal_keys, (replace(self.scope, caller=version_2), self.scope))
                self._old_marks = dict(zip(*both, strict=True))
            has_none = entries.keys().isdisjoint
            # Any entry of today's outranks an old one, also if it only says that the turn is refused or doubtful.
            self._old_keys = {at: old[at] for at in self._missed if at in old and has_none(self.keys_of(at))}
        traces = [key for position in self._missed[-_MAX_TRACED:] for key in self._trace_keys(self._places[position])]
        return traces + [key for keys in self._old_keys.values() for key in keys] + list(self._old_marks)

    def recall_more(self, entries: Mapping[str, Entry]) -> None:
        """Takes the traces of the turns that were missed, and what earlier releases kept of them."""
        if not entries:
            return
        self.refused_earlier = {key for old, key in self._old_marks.items() if old in entries}
        for position, keys in self._old_keys.items():
            if found := [entries[key] for key in keys if key in entries]:
                self.recalled[position] = found
        traced = {at: self._cause_by_traces(self._places[at], entries) for at in self._missed[-_MAX_TRACED:]}
        # What costs one turn its reasoning mostly costs those before it theirs too.
        self._causes = {**dict.fromkeys(self._missed, next(iter(traced.values()))), **traced}

    def keys_of(self, position: int) -> list[str]:
        """The keys under which one turn may be kept. Any other entry that is written there hides it."""
        place = self._places.get(position)
        return place.keys if place else []

    def before(self, position: int) -> str:
        """What `so_far` gave before one turn."""
        return self._places[position].after

    def reasoning_at(self, position: int) -> Sequence[Any]:
        """The reasoning that the caller sent with one turn."""
        return self._places[position].reasoning

    def foreign_at(self, position: int, found: Sequence[Any]) -> bytes:
        """What the caller's reasoning with one turn adds to the prompt: the texts that are in nothing `found`."""
        if (sent := self.reasoning_at(position)) and found:
            kept = [piece for each in found if each is not None for piece in self.pieces_of(each)]
            sent = [piece for piece in sent if not is_among(piece, kept)]
        return texts_of_reasoning(sent) if sent else b""

    def explained(
        self, history: RepairedHistory, off: frozenset[Kind], kind: Kind = PADDED_REASONING
    ) -> RepairedHistory:
        """The history, with a cause on each finding of a kind that shows reasoning to be missing."""
        for index, finding in enumerate(history.findings):
            if finding.kind == kind.name and (position := finding.position) is not None:
                is_unused = RESTORED_REASONING in off and any(self.recalled.get(position, ()))
                cause: Cause = "not_remembered" if is_unused else self.cause_of(position)
                history.findings[index] = finding_of(kind, position, finding.lossy, cause)
        return history

    def cause_of(self, position: int) -> Cause:
        """Why the memory had no reasoning to give the turn at this position."""
        if not (found := self.recalled.get(position)):
            return self._causes.get(position, "not_remembered")
        is_edited = found[0] is not None and self.foreign_at(position, found)
        return "history_changed" if is_edited else "none_sent"

    def marks(self) -> list[str]:
        """Keys that stand for this conversation as it is, and then as it lately was. No other conversation has them."""
        stages, ids = [self._now()], list[str]()
        for place in islice(reversed(self._places.values()), _RECENT_TURNS):
            stages.append(place.starts()[-1])
            ids += place.turn.ids[:1]
        return list(map(self._mark, stages + ids))

    def own_marks(self) -> list[str]:
        """Those to write under, so that its next requests find the entry, also if they are trimmed."""
        issued = self._places[self._anchor].turn.ids[:1] if self._anchor in self.recalled else ()
        return list(map(self._mark, (self._now(), *issued)))

    # Writing

    def forget_caller(self) -> None:
        """The request went out with something that was not foreseen, so its reply is nobody's own."""
        self._caller = None

    def release(self) -> None:
        """Drops all but what `entries_for` needs: a long stream must not keep a large request alive."""
        self.scope.fields, self.scope.old_callers = {}, None
        self.recalled = {self._anchor: []} if self._anchor in self.recalled else {}
        self._places, self._missed, self._old_keys, self._causes = {}, [], {}, {}
        self.refusal_keys, self._old_marks = None, {}

    def entries_for(self, finished: Iterable[Any]) -> tuple[dict[str, Entry], dict[str, Entry]]:
        """What to write for a reply's turns; and what to claim, which is to write unless the key is taken."""
        entries: dict[str, Entry] = {}
        claims: dict[str, Entry] = {}
        seen: dict[str, Remembered] = {}
        for turn, reasoning in map(self.identify, finished):
            place = self._place(turn)
            prompt = self._setting + place.after + self._foreign
            trace = Remembered(Origin(self._model, self._caller, prompt, turn.said), None)
            entry = trace if reasoning is None else Remembered(trace.origin, reasoning)
            entries.update(dict.fromkeys(self._trace_keys(place), trace))
            own, of_ids = place.own_and_id_keys()
            # A history is looked up by all its ids, so the two ends are enough.
            for key in own[:1] + (of_ids[:1] + of_ids[-1:]) * self._may_use_ids(place):
                if seen.setdefault(key, entry) != entry:  # Choices that cannot be told apart.
                    self._doubtful.add(key)
                if key in self._doubtful:
                    entries[key] = _DOUBTFUL
                    claims.pop(key, None)
                elif key in own or (key in self._claims and key not in claims):
                    entries[key] = entry
                else:
                    claims[key] = self._claims[key] = entry
        return entries, claims

    def contested(self, holders: Mapping[str, Entry]) -> dict[str, Entry]:
        """What to write, given the entries that held some of the claimed keys already."""
        entries: dict[str, Entry] = {}
        for key, holder in holders.items():
            ours = self._claims.pop(key)
            if not isinstance(holder, Remembered) or holder == ours:
                continue
            if holder.origin.prompt != ours.origin.prompt:
                entries[key] = entries[self._model if key.startswith("id:") else key] = _DOUBTFUL
            elif self._is_caller(holder.origin):  # The same request again, whose latest answer wins.
                entries[key] = self._claims[key] = ours
            elif holder.reasoning != ours.reasoning:
                entries[key] = _DOUBTFUL
        return entries

    # The rule

    def _match(self, entries: Mapping[str, Entry]) -> None:
        """Looks for each turn, after the foreign reasoning before it."""
        has_none = entries.keys().isdisjoint
        absent = [at for at, place in self._places.items() if has_none(place.keys)]
        # These are never compared with anything, so they need no digest of the reasoning before them.
        untraced, foreign, has_foreign = set(absent[:-_MAX_TRACED]), sha256(), False
        for position, place in self._places.items():
            found: Sequence[Any] = ()
            if position not in untraced:
                place.foreign = _FOREIGN + foreign.hexdigest()[:32] if has_foreign else ""
                if found := self._matches(place, entries):
                    self.recalled[position] = found
            if texts := self.foreign_at(position, found):
                foreign.update(texts)
                has_foreign = True
        self._missed = list(filterfalse(self.recalled.__contains__, self._places))
        self._foreign = _FOREIGN + foreign.hexdigest()[:32] if has_foreign else ""

    def _matches(self, place: _Place, entries: Mapping[str, Entry]) -> list[Any]:
        """The reasoning of each entry that may be this turn's, its own first."""
        found, (own, of_ids) = [], place.own_and_id_keys()
        for key in own:
            if isinstance(entry := entries.get(key), Remembered):
                if entry.origin.prompt.partition(_FOREIGN)[2] == place.foreign[1:]:
                    found.append(entry.reasoning)
            elif entry is not None:
                return []
        # A call's id is part of the turn's own key. Any other id may tell two answers to one prompt apart.
        is_decided = found and (place.anchor is not None or place.turn.names in place.turn.ids)
        if not is_decided and self._model not in entries and self._may_use_ids(place):
            for key in of_ids:
                if isinstance(entry := entries.get(key), Remembered) and self._shares_enough(entry.origin, place):
                    found.append(entry.reasoning)
        return found

    def _shares_enough(self, origin: Origin, place: _Place) -> bool:
        """Whether a turn with the same id is this one. Edited calls may be redacted, so they need the same prompt."""
        return self._is_prompt(origin, place) or (self._is_caller(origin) and set(place.turn.said) <= set(origin.said))

    def _may_use_ids(self, place: _Place) -> bool:
        """An id that the host was not seen to issue may be an example's, which many prompts share."""
        return place.anchor is None or place.anchor in self.recalled

    def _is_prompt(self, origin: Origin, place: _Place) -> bool:
        return any(origin.prompt == self._setting + after + place.foreign for after in place.starts())

    def _is_caller(self, origin: Origin) -> bool:
        return self._caller is not None and origin.caller == self._caller

    def _place(self, turn: Turn, reasoning: Sequence[Any] = ()) -> _Place:
        after, keys = self.so_far(), []
        if self._caller is not None:
            for prefix in self._own_prefixes or self._make_own_prefixes():
                keys.append(f"{prefix}{after}{turn.whole}")
        for each in turn.ids:
            keys.append(f"id:{self._model}{each}")
        if not (turn.ids or turn.names or self._anchor is None):
            keys.append(f"since:{self._model}{self._since_anchor.hexdigest()[:32]}{turn.whole}")
            return _Place(turn, after, keys, reasoning, self._anchor)
        return _Place(turn, after, keys, reasoning)

    def _make_own_prefixes(self) -> list[str]:
        self._own_prefixes = [digest(self._model, self.scope.caller, self._opening, each) for each in self._fields]
        return self._own_prefixes

    def _cause_by_traces(self, place: _Place, entries: Mapping[str, Entry]) -> Cause:
        for key in self._trace_keys(place):
            if not isinstance(trace := entries.get(key), Remembered):
                continue
            origin, turn = trace.origin, place.turn
            if not (turn.names or turn.ids or origin.said == turn.said or self._is_caller(origin)):
                continue  # Somebody else's answer to the same messages.
            if origin.model != self._model:
                return "other_model"
            is_unedited = self._is_prompt(origin, place) and origin.said == turn.said
            if self._caller is None or origin.caller is None or (is_unedited and not self._is_caller(origin)):
                return "unknown_caller"
            return "not_remembered" if is_unedited else "history_changed"
        return "not_remembered"

    def _trace_keys(self, place: _Place) -> list[str]:
        """Where it is noted, with no text and for any model, that a turn was seen."""
        turn = place.turn
        if turn.ids:
            return [f"seen:{turn.ids[0]}"]
        by_prompt = [f"seen:{after}{turn.names}" for after in place.starts()]
        return [*by_prompt, f"seen:{self.scope.caller}{turn.said[0]}"]

    @property
    def _setting(self) -> str:
        """Stands for the prompt's fields and the instructions at its start."""
        return self._fields[0] + self._opening

    def _now(self) -> str:
        return self.so_far() if self._has_messages else self._setting

    def _mark(self, stage: str) -> str:
        return f"mark:{self._model}{self.scope.caller}{stage}"


def _digest_of_fields(fields: Json) -> str:
    try:
        return digest(canonical_json(fields)) if fields else ""
    except TypeError:  # An object whose keys are not all strings.
        return digest_of_json(fields)
