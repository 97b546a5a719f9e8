"""Reading an error: which fault it names, and the cures to try."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..findings import RepairedHistory
from ..jsontypes import Json, as_object, changed, value_at
from ..kinds import REMOVED_REASONING
from ..rules import names
from ..rules.cures import Adjustment, Cure, Diagnosis
from ..rules.error_text import plain_error, position_in
from .blocks import MARKER, blocks_of, fingerprint, is_thinking, signature_of, text_of, type_of
from .conversation import Record
from .draft import Draft, has_block, open_loop, thinking_in
from .shapes import all_blocks, markers_in
from .thinking import FILL, REPLACE
from .wordings import ADVICE, MIN_BUDGET, REFUSED_FIELD, VISIBLE, faults_named

_PLACE = re.compile(r"messages\.(\d{1,9})\.content\.(\d{1,9})")


class Keys(NamedTuple):
    """The keys that a cure may hold, for one caller and model. Only those of thinking are read back."""

    caller: str
    turns: Iterable[int]
    """Their positions."""
    prefix_of: Callable[[int], str]

    def of(self, position: int, thinking: Json) -> tuple[str, str]:
        """Those that say that a block is refused: anywhere, and after this prefix, which a branch may not share.

        A signature that was refused beside trimmed or emptied text may be good beside its own.
        """
        key, text = f"thinking:{self.caller}{fingerprint(thinking)}", thinking.get("thinking")
        return f"{key}{len(text) if isinstance(text, str) else ''}", f"{key}:{self.prefix_of(position)}"

    def everywhere(self, rule: str) -> str:
        """Says that a rule is to reach the whole history."""
        return f"everywhere:{self.caller}{rule}"

    def all_of(self, rules: Iterable[str]) -> frozenset[str]:
        return frozenset(map(self.everywhere, rules))


class _Thought(NamedTuple):
    """A thinking block that was sent."""

    at: tuple[int, int]
    """The index of its message among those that were sent, and its own."""
    turn: int
    block: Json
    is_proven: bool
    """This host issued it, after the prefix that it has now."""
    is_restored: bool
    is_in_loop: bool


class Refusal:
    """An error, beside the request that met it."""

    def __init__(
        self, error: str, number: int, body: Json, sent: RepairedHistory, records: Mapping[int, Record], keys: Keys
    ) -> None:
        """`number` counts the call's refusals. The fewer requests are left, the more a cure takes on."""
        self._number = number
        self._text = plain_error(error, (text_of(blocks_of(message)) for message in sent.messages))
        self._body, self._sent, self._records, self._keys = body, sent, records, keys
        self._draft = Draft(body, sent.messages, {}, frozenset())

    def diagnosis(self, mended_by: Callable[[Sequence[str]], Container[str]]) -> Diagnosis | None:
        """`mended_by` tells which of some rules would change the history."""
        fields = self._refused_fields()
        faults = [("refused_field", (fields,), True)] if fields else faults_named(self._text)
        for fault, alternatives, is_certain in faults:
            if not is_certain:
                alternatives = tuple(rules for rules in alternatives if any(map(mended_by(rules).__contains__, rules)))
            before, after = self._own_cures(fault)
            cures = [*before, *map(Cure, alternatives)]
            cures += [*(Cure(rules, self._keys.all_of(rules)) for rules in alternatives), *after]
            # A history with two faults that can be seen is likely to have more.
            is_late = self._number > (1 if alternatives and alternatives[0][0] in VISIBLE else 2)
            if is_late and (visible := tuple(filter(mended_by(VISIBLE).__contains__, VISIBLE))):
                cures = [cure._replace(rules=tuple(dict.fromkeys(cure.rules + visible))) for cure in cures]
            if is_certain or alternatives or after:
                lacks = fault in ("missing_signed_thinking", "missing_reasoning")
                advice = ADVICE.get(fault, "Mend that message, or see that no kind is disabled.")
                return Diagnosis(tuple(cures), self._position(lacks), advice, fault, is_certain, lacks)
        return None

    def _position(self, lacks_thinking: bool) -> int | None:
        index = position_in(self._text)
        if lacks_thinking and value_at(self._sent.messages, index, "role") != "assistant":
            bare = [turn for turn in self._draft.turns() if has_block(turn, "tool_use") and not thinking_in(turn)]
            index = bare[-1][0].position if bare else None
        return self._sent.positions[index] if index is not None and index < len(self._sent.positions) else None

    def _own_cures(self, fault: str) -> tuple[list[Cure], list[Cure]]:
        """The cures that are no plain rules: those to try before a fault's rules, and those to try after."""
        restore = Cure(refused=self._keys.all_of([REPLACE]), label="restored_turns")
        if fault == "changed_prefix":
            if value_at(self._body, "thinking", "block_binding", "prefix_mismatch_behavior") == "error":
                return [], []
            fill = Cure(refused=self._keys.all_of([FILL]), label="restored_turns")
            unbound = [Cure((names.BINDS_THINKING_TO_PREFIX,))]
            is_gap = any(each.is_proven for each in self._from_named()[:1])
            return [*unbound, fill] if is_gap else unbound, self._dropping_the_rest()
        if fault in ("refused_signature", "unsigned_reasoning"):
            return [restore], self._dropping_signatures(self._from_named()[:1])
        if fault == "modified_thinking":  # Hosts say this of the latest turn.
            return [restore], self._dropping_signatures(self._from_named()[:1] or self._thoughts[-1:])
        if fault in ("thinking_not_first", "missing_signed_thinking"):
            return [restore], []
        return _fitting(fault, self._text, changed(self._body, self._sent.fields)), []

    def _dropping_signatures(self, blamed: list[_Thought]) -> list[Cure]:
        """An error names one block, where a change of vendor may have left many, so a second refusal widens the cure.

        What this host is known to have issued goes last, and before it the open loop's, which cannot do without.
        """
        thoughts, named = self._thoughts, next(iter(blamed), None)
        suspects = [each for each in thoughts if not each.is_proven or (named and named.is_proven)]
        closed = [each for each in suspects if not each.is_in_loop or (named and named.is_in_loop)]
        choices = [closed, suspects, thoughts]
        if named:
            has_dropped = any(each.kind == REMOVED_REASONING.name for each in self._sent.findings)
            ours = [each for each in thoughts if each.is_restored and named.is_restored]
            its_turn = [each for each in thoughts if each.turn == named.turn and not has_dropped]
            later = [each for each in closed if each.turn >= named.turn]
            # A host may name its last bad block, so what is before that goes too while a request is left.
            choices = [ours, *([its_turn, later] if self._number + has_dropped < 4 else []), *choices]
        rule = (names.REFUSES_UNSIGNED_THINKING,)
        unsigned = [] if named and signature_of(named.block) else [Cure(rule), Cure(rule, self._keys.all_of(rule))]
        return unsigned + self._dropping(*choices)

    def _dropping_the_rest(self) -> list[Cure]:
        """A changed prefix voids all later thinking, but for what was produced since the change."""
        rest = self._from_named() or self._thoughts
        older = [each for each in rest if not each.is_proven] if rest and not rest[0].is_proven else []
        return self._dropping(older, rest, self._thoughts, in_place=True)

    def _dropping(self, *choices: list[_Thought], in_place: bool = False) -> list[Cure]:
        keys = (frozenset(self._keys.of(each.turn, each.block)[in_place] for each in choice) for choice in choices)
        return [Cure(refused=refused, label="removed_thinking") for refused in dict.fromkeys(keys) if refused]

    @cached_property
    def _thoughts(self) -> list[_Thought]:
        loop = {message for turn in open_loop(self._draft.runs()) for message in turn}
        written = (block for message in blocks_of(self._body, "messages") for block in blocks_of(message))
        own, thoughts = set(map(fingerprint, filter(is_thinking, written))), []
        issued = {
            (turn, fingerprint(block))
            for turn, record in self._records.items()
            if not record.is_edited
            for block in record.thinking
        }
        starts = [0, *self._keys.turns]
        for message in self._draft.messages:
            turn = starts[bisect_right(starts, self._sent.positions[message.position]) - 1]
            for index, block in enumerate(message.blocks if message.role == "assistant" else ()):
                if is_thinking(block):
                    traits = (turn, mark := fingerprint(block)) in issued, mark not in own, message in loop
                    thoughts.append(_Thought((message.position, index), turn, block, *traits))
        return thoughts

    def _from_named(self) -> list[_Thought]:
        """The block that the error names, and the later ones. A gateway may have counted blocks otherwise."""
        place, index = _PLACE.search(self._text), position_in(self._text)
        if index is None:
            return []
        at = (int(place[1]), int(place[2])) if place else (index, 0)
        at = at if any(each.at == at for each in self._thoughts) else (at[0], 0)
        return [each for each in self._thoughts if each.at >= at]

    def _refused_fields(self) -> tuple[str, ...]:
        """The rules for the fields that the error refuses. A tool's own fields are the caller's to mend."""
        paths = dict.fromkeys(map("".join, REFUSED_FIELD.findall(self._text)))
        if not paths:
            return ()
        on_blocks: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for block in all_blocks(self._draft):
            for field in block:
                on_blocks[field.lower()][type_of(block)] = field
        on_messages = {field.lower(): field for message in self._sent.messages for field in as_object(message)}
        on_markers = {field for marker in markers_in(self._draft) for field in marker}
        rules: list[str] = []
        for path in paths:
            *steps, last = path.rstrip(".").split(".")
            holders, is_masked = on_blocks[last], path.startswith("*")
            is_in_history = (is_masked or steps[0] in ("messages", "system")) if steps else last not in self._body
            if is_in_history and steps and steps[-1] in holders:
                rules.append(names.refuses_part_field(f"{steps[-1]}.{holders[steps[-1]]}"))
            elif MARKER in steps or (is_masked and last in on_markers):
                rules.append(names.refuses_part_field(f"{MARKER}.{last}"))
            elif last == MARKER and is_masked and "thinking" in holders:  # No host takes that one.
                rules.append(names.refuses_part_field(f"thinking.{MARKER}"))
            elif last == MARKER and not (steps[:1] == ["messages"] and len(steps) == 2):
                rules.append(names.refuses_part_field(MARKER))
            elif last in on_messages and "content" not in steps and not (is_masked and steps[2:]):
                rules.append(names.refuses_field(on_messages[last]))
            elif is_in_history:
                rules += [names.refuses_part_field(f"{kind}.{field}") for kind, field in holders.items()]
        return tuple(dict.fromkeys(filter(names.is_rule, rules)))


def _fitting(fault: str, error: str, body: Json) -> list[Cure]:
    """The cure for a refused thinking type or budget. Thinking stays on, and `max_tokens` as it is."""
    thinking, cap = as_object(body.get("thinking")), body.get("max_tokens")
    kind, budget = thinking.get("type"), thinking.get("budget_tokens")
    no_budget = Adjustment("thinking.budget_tokens", "drop")
    if fault == "thinking_type" and (kind == "enabled" or (kind == "adaptive" and budget is not None)):
        if "adaptive" not in error and kind == "enabled":
            return [Cure(label=fault, adjustments=(no_budget,))] if "budget_tokens" in error else []
        return [Cure(label=fault, adjustments=(Adjustment("thinking.type", "set", "adaptive"), no_budget))]
    if fault not in ("thinking_type", "thinking_budget") or kind not in ("enabled", "adaptive"):
        return []
    if not isinstance(cap, int) or cap <= MIN_BUDGET:
        return []
    # A budget that is too large leaves half of the tokens for the answer.
    fitted = max(budget if isinstance(budget, int) and budget < cap else cap // 2, MIN_BUDGET)
    manual = Adjustment("thinking.type", "set", "enabled"), Adjustment("thinking.budget_tokens", "set", fitted)
    return [Cure(label=fault, adjustments=manual if fault == "thinking_type" else manual[1:])]
