"""Pairing tool calls with their results, and mending their arguments and ids."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import kinds, pairing
from ...jsontypes import Json, as_object, object_text
from ...rules import names
from ...rules.call_ids import ID_RULES, CallIds
from .draft import Draft, DraftMessage

_NO_RESULT = {"role": "tool", "content": pairing.NO_RESULT}


class _Half(NamedTuple):
    """A call or a result, and the message that it is in."""

    entry: DraftMessage
    call_id: str
    call: Json | None
    number: int = 0
    """For a call, its index in `tool_calls`."""
    follows: DraftMessage | None = None
    """For a result, the last message before it that is no result."""


def pair_tool_calls(draft: Draft) -> None:
    """Trimming and interrupts separate calls from results, which most hosts refuse. Placeholders fill the gaps."""
    if names.DEMANDS_PAIRED_CALLS not in draft.rules or kinds.PAIRED_TOOL_CALLS in draft.off:
        return
    if _is_answered_in_order(draft):
        return
    pairs = _Pairs(draft)
    if not (strays := pairs.strays()):
        return
    for entry in strays:
        draft.report(kinds.PAIRED_TOOL_CALLS, entry)
    entries: list[DraftMessage] = []
    step = None
    for entry in draft.entries:
        if not entry.is_result:
            entries += [entry, *pairs.results_of(entry, is_sound=entry not in strays)]
            step = entry if entry.is_assistant and _can_take_calls(entry.message) else None
        elif entry in pairs.late:
            entries.append(entry)
        elif entry in pairs.orphans:
            # Most often it is the message before that lost the call, and that one has the turn's reasoning.
            if step is None:
                entries.append(step := DraftMessage(entry.position, {"role": "assistant", "content": None}))
            pairs.stand_in_for(entry, step)
            entries.append(entry)
    for step, stand_ins in pairs.stand_ins.items():
        step.message = {**step.message, "tool_calls": [*(step.message.get("tool_calls") or []), *stand_ins]}
    draft.replace(entries)


def report_unpaired_calls(draft: Draft) -> None:
    """Counts the strays that are left: all of them, until the host is known to demand pairs."""
    for entry in () if _is_answered_in_order(draft) else _Pairs(draft).strays():
        draft.report(kinds.UNPAIRED_TOOL_CALL, entry)


def repair_arguments(draft: Draft) -> None:
    """Many hosts parse the arguments for their chat template, so one blank or cut call gets every request refused."""
    demands_json = names.DEMANDS_JSON_ARGUMENTS in draft.rules
    for entry in draft.assistants:
        calls = entry.message.get("tool_calls")
        if not isinstance(calls, list):
            continue
        repaired, lossy = None, False
        for place, call in enumerate(calls):
            function = call.get("function") if isinstance(call, dict) else None
            if not isinstance(function, dict):
                continue
            own = function.get("arguments", None if demands_json else "{}")
            if not (demands_json or own is None or (isinstance(own, str) and not own.strip())):
                continue
            if (text := object_text(own)) is None or text != own:
                repaired, lossy = repaired or list(calls), lossy or text is None
                repaired[place] = {**call, "function": {**function, "arguments": text or "{}"}}
        if repaired and draft.report(kinds.REPAIRED_ARGUMENTS, entry, lossy=lossy):
            entry.message = {**entry.message, "tool_calls": repaired}


def rename_calls(draft: Draft) -> None:
    """A model can call a name that no tool could have, and the host then refuses its own turn."""
    if names.DEMANDS_PLAIN_NAMES not in draft.rules:
        return
    called: dict[str, str] = {}

    def with_plain_name(call: Any) -> Any:
        if not isinstance(function := as_object(call).get("function"), dict):
            return call
        called[_id(call.get("id"))] = name = pairing.plain_name(function.get("name"))
        return {**call, "function": {**function, "name": name}}

    for entry in draft.entries:
        message = entry.message
        if entry.is_result and "name" in message:
            message = {**message, "name": called.get(_id(message.get("tool_call_id")), message["name"])}
        elif entry.is_assistant and isinstance(own := message.get("tool_calls"), list):
            message = {**message, "tool_calls": list(map(with_plain_name, own))}
        if message != entry.message and draft.report(kinds.RENAMED_CALL, entry):
            entry.message = message


def rewrite_call_ids(draft: Draft) -> None:
    """Some hosts refuse ids that were minted elsewhere. Others keep a signature in the id, so it stays for them."""
    if draft.rules.isdisjoint(ID_RULES) or kinds.REWRITTEN_TOOL_CALL_ID in draft.off:
        return
    ids = CallIds(draft.rules)
    for entry in draft.entries:
        message = entry.message
        if entry.is_result:
            message = _with_id(message, "tool_call_id", ids.for_result)
        elif entry.is_assistant and isinstance(own := message.get("tool_calls"), list):
            ids.start_message()
            calls = [_with_id(call, "id", ids.for_call) for call in own]
            message = {**message, "tool_calls": calls} if calls != own else message
        if message is not entry.message:
            draft.report(kinds.REWRITTEN_TOOL_CALL_ID, entry)
            entry.message = message


def _with_id(holder: Any, field: str, fit: Callable[[str], str]) -> Any:
    old = holder.get(field) if isinstance(holder, dict) else None
    return holder if not isinstance(old, str) or (new := fit(old)) == old else {**holder, field: new}


class _Pairs:
    """Which result of a draft answers which call."""

    def __init__(self, draft: Draft) -> None:
        halves = _halves_of(draft)
        partners = pairing.match([pairing.Half(each.call_id, bool(each.call), each.entry.position) for each in halves])
        self.orphans: dict[DraftMessage, str] = {}
        """The results that answer no call, each with an id for the call that will stand in."""
        self.late: set[DraftMessage] = set()
        """The results of `async` calls, which may come at any time."""
        self.stand_ins: dict[DraftMessage, list[Json]] = {}
        self._steps: dict[DraftMessage, list[tuple[_Half, _Half | None]]] = {}
        used = {""}
        for index, half in enumerate(halves):
            partner = halves[partners[index]] if index in partners else None
            if half.call is None and partner is None:
                is_free = half.call_id not in used
                self.orphans[half.entry] = half.call_id if is_free else pairing.spare_id("", half.entry.position)
            elif half.call and not half.call.get("async"):
                self._steps.setdefault(half.entry, []).append((half, partner))
            elif half.call and partner:
                self.late.add(partner.entry)
            used.add(half.call_id)

    def strays(self) -> dict[DraftMessage, None]:
        """The results that have no call, and the messages whose calls are not all answered next."""
        broken = (entry for entry, step in self._steps.items() if not all(_is_sound(*pair) for pair in step))
        return dict.fromkeys([*self.orphans, *broken])

    def results_of(self, entry: DraftMessage, *, is_sound: bool) -> list[DraftMessage]:
        """A mended step's results go in the order of its calls, since some hosts match them by that alone."""
        step = self._steps.get(entry, [])
        if is_sound:
            return sorted((result.entry for _, result in step if result), key=lambda result: result.position)
        results, calls = [], list(entry.message["tool_calls"]) if step else []
        for half, partner in step:
            if not half.call_id:
                calls[half.number] = {**calls[half.number], "id": pairing.spare_id(str(half.number), entry.position)}
                entry.message = {**entry.message, "tool_calls": calls}
            result = partner.entry if partner else DraftMessage(entry.position, _NO_RESULT)
            result.message = {**result.message, "tool_call_id": calls[half.number]["id"]}
            results.append(result)
        return results

    def stand_in_for(self, orphan: DraftMessage, step: DraftMessage) -> None:
        call_id, function = self.orphans[orphan], {"name": pairing.STAND_IN_NAME, "arguments": "{}"}
        orphan.message = {**orphan.message, "tool_call_id": call_id}
        self.stand_ins.setdefault(step, []).append({"id": call_id, "type": "function", "function": function})


def _halves_of(draft: Draft) -> list[_Half]:
    halves, before = [], None
    calls: list[_Half] = []
    for entry in draft.entries:
        if entry.is_result:
            # A result that has lost its id can answer only one call, if there is only one.
            call_id = _id(entry.message.get("tool_call_id")) or (calls[0].call_id if len(calls) == 1 else "")
            halves.append(_Half(entry, call_id, None, follows=before))
            continue
        own = entry.message.get("tool_calls") if entry.is_assistant else None
        numbered = enumerate(own if isinstance(own, list) else ())
        before, calls = entry, [_Half(entry, _id(call.get("id")), call, at) for at, call in numbered if as_object(call)]
        halves += calls
    return halves


def _is_sound(call: _Half, result: _Half | None) -> bool:
    return bool(
        result and result.follows is call.entry and _id(result.entry.message.get("tool_call_id")) == call.call_id
    )


def _can_take_calls(message: Json) -> bool:
    return isinstance(message.get("tool_calls") or [], list) and not message.get("function_call")


def _is_answered_in_order(draft: Draft) -> bool:
    """Whether each call's result comes next, in the order of the calls. It spares a long history the matching."""
    waiting: list[Any] = []
    for entry in draft.entries:
        if entry.is_result:
            call = waiting.pop() if waiting else None
            if type(call) is not dict or call.get("id") != entry.message.get("tool_call_id"):
                return False
        elif waiting:
            return False
        elif entry.is_assistant and isinstance(calls := entry.message.get("tool_calls"), list):
            waiting = calls[::-1]
    return not waiting


def _id(value: object) -> str:
    return str(value) if isinstance(value, str | int) else ""
