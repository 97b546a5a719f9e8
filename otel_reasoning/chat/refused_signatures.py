"""The memory of which signatures a host has refused. That concerns one conversation, so it is never a rule."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping

from .. import kinds
from ..findings import RepairedHistory
from ..jsontypes import Json
from ..reasoning.saved import SavedReasoning
from ..reasoning.text import utf8
from ..rules import names
from ..wire_format import Cure, Scope
from .history.signatures import maybe_signed, signatures_of
from .messages import calls_of, is_assistant

_LABEL = "refused_signature"


def signatures_by_key(scope: Scope, turns: list[Json]) -> dict[str, str]:
    """The signatures that the caller wrote, each under the memory key that would mark it as refused."""
    signed = maybe_signed(turns)
    if not signed:
        return {}
    start = utf8(repr((_LABEL, scope.endpoint, scope.model, scope.caller)))
    return {
        hashlib.sha256(start + utf8(each)).hexdigest(): each for message in signed for each in signatures_of(message)
    }


def signature_cures(
    sent: RepairedHistory,
    written: Mapping[str, str],
    recalled: Mapping[int, SavedReasoning],
    keys_of: Callable[[int], list[str]],
    named: int | None,
    from_gemini: bool,
) -> list[Cure]:
    """Ever wider sets of signatures to leave out. An error does not say which are bad, or names only the first.

    `written` is what `signatures_by_key` gave, and `named` the position in the error.
    """
    key_of = {signature: key for key, signature in written.items()}
    keys: dict[int, set[str]] = {}
    needs_bypass, last_question = False, 0
    for position, message in zip(sent.positions, sent.messages, strict=True):
        if isinstance(message, dict) and message.get("role") == "user":
            last_question = position
        elif is_assistant(message) and (signatures := signatures_of(message)):
            keys[position] = {key_of[each] for each in signatures if each in key_of}
            if not all(each in key_of for each in signatures):
                # The memory put it there, so the turn's entry is overwritten.
                keys[position].update(keys_of(position))
                needs_bypass |= from_gemini and any("extra_content" in call for call in calls_of(message))

    # What this very model is remembered to have sent is the least suspect.
    foreign = [position for position in keys if position not in recalled]
    is_first_guess = all(finding.kind != kinds.REMOVED_REASONING.name for finding in sent.findings)
    suspects = (
        foreign if len(foreign) < len(keys) else [],
        [named] if named in keys and is_first_guess else [],
        # Claude can do without the thinking of earlier turns. Gemini checks the current turn above all.
        [] if from_gemini else [position for position in keys if position < last_question],
        list(keys),
    )
    rules = (names.DEMANDS_CALL_SIGNATURE,) if needs_bypass else ()
    sets = (frozenset(key for position in positions for key in keys[position]) for positions in suspects)
    return [Cure(rules, refused, _LABEL) for refused in dict.fromkeys(sets) if refused]
