"""Giving a provider back what it sent, in the form that it sent it."""

from __future__ import annotations

from dataclasses import replace
from itertools import accumulate, chain
from typing import Any

from ... import kinds
from ...jsontypes import Json, without
from ...reasoning.blocks import as_parts, is_thinking, read_thought, with_blocks
from ...reasoning.details import seal_of, text_of_details
from ...reasoning.saved import SavedReasoning
from ...reasoning.tags import with_tagged
from ...rules import names
from ..messages import (
    FIELDS_OF_REASONING,
    LIST_FIELDS,
    REASONING_FIELDS,
    SIGNATURE_FIELD,
    TEXT_FIELDS,
    UNKNOWN_FIELD,
    blocks_of,
    calls_of,
    field_reasoning,
    holds_reasoning,
    opens_with_tag,
    text_of,
    text_of_blocks,
)
from .draft import Draft, DraftMessage
from .placeholders import has_real_signature
from .signatures import signatures_of

_STREAMED_FIELDS = frozenset((*REASONING_FIELDS, "reasoning_text"))


def restore_reasoning(draft: Draft) -> None:
    """Most frameworks drop reasoning and signatures, which many providers need to go on with a tool loop."""
    if not draft.recalled:
        return
    rules = draft.rules
    # Reasoning in a refused field is still worth having if it can be converted.
    unwanted = rules.refused_fields - FIELDS_OF_REASONING if rules.reads else rules.refused_fields
    for entry in draft.assistants:
        turn = draft.recalled.get(entry.position)
        if turn is None or _contradicts(entry.message, turn):
            continue
        if unwanted or rules.refused_call_fields:
            calls = [without(call, rules.refused_call_fields) for call in turn.calls]
            turn = replace(turn, fields=without(turn.fields, unwanted), calls=calls)
        _convert_echo(draft, entry, turn)
        restored = _with_whole_fields(entry.message, turn)
        if entry.message.get("tool_calls") or names.WANTS_TEXT_TURNS in rules:
            restored = _with_call_fields(_with_fields(_with_dropped_inline(restored, turn), turn), turn)
        if restored is not entry.message and draft.report(kinds.RESTORED_REASONING, entry):
            entry.message, entry.restored = restored, True


def return_unknown_content(draft: Draft) -> None:
    """`unknown_content` is our field. A caller that echoes the whole message must not be refused for it."""
    for entry in draft.assistants:
        if UNKNOWN_FIELD in entry.message and draft.report(kinds.CONVERTED_REASONING, entry):
            unknown, message = entry.message[UNKNOWN_FIELD], without(entry.message, [UNKNOWN_FIELD])
            if isinstance(unknown, list):
                blocks = [without(block, ["index"]) if isinstance(block, dict) else block for block in unknown]
                message["content"] = [*as_parts(message.get("content")), *blocks]
            elif unknown is not None:
                own = message.get("content")
                message["content"] = [*as_parts(own), unknown] if own else unknown
            entry.message = message


def _contradicts(message: Json, turn: SavedReasoning) -> bool:
    """Whether the caller sent reasoning or a signature that this turn lacks. It is then another's, or was edited."""
    own, signatures = _thoughts(message), signatures_of(message)
    if not (own or signatures):
        return False
    ids = [{"id": call.get("id")} for call in calls_of(message)]  # An id can hold a signature.
    sent = {**turn.fields, "content": turn.blocks, "tool_calls": [*turn.calls, *ids]}
    pieces = [*chain(*_thoughts(sent)), "".join(turn.tagged.text.split()) if turn.tagged else ""]
    whole, ends = "".join(pieces), list(accumulate(map(len, pieces)))
    # A framework may put two copies of the reasoning together, or keep its last fragment. It never cuts off the end.
    is_edited = bool(whole) and any(thought not in whole and thought.replace(whole, "") for thought in chain(*own))
    is_cut = any(last in whole and not any(whole.endswith(last, 0, end) for end in ends) for *_, last in own)
    return is_edited or is_cut or not signatures <= signatures_of(sent)


def _thoughts(message: Json) -> list[list[str]]:
    """The pieces of reasoning in each field that has any, without the white space that frameworks trim."""
    fields = [[message.get(field)] for field in (*TEXT_FIELDS, "reasoning_text")]
    for items in (*map(message.get, LIST_FIELDS), blocks_of(message)):
        fields.append(list(map(_text, items)) if isinstance(items, list) else [])
    bare = (["".join(piece.split()) for piece in pieces if isinstance(piece, str)] for pieces in fields)
    return [words for pieces in bare if (words := list(filter(None, pieces)))]


def _convert_echo(draft: Draft, entry: DraftMessage, turn: SavedReasoning) -> None:
    """The caller sent back the `reasoning_content` that we made out of tags or blocks, or the end of it."""
    if not (turn.blocks or turn.tagged) or _has_inline(entry.message, turn):
        return
    echoed = field_reasoning(entry.message).strip()
    extracted = text_of_blocks(turn.blocks) + (turn.tagged.text if turn.tagged else "")
    if echoed and extracted.rstrip().endswith(echoed) and draft.report(kinds.CONVERTED_REASONING, entry):
        ours = [field for field in TEXT_FIELDS if str(entry.message.get(field) or "").strip() in ("", echoed)]
        entry.message = _with_inline(without(entry.message, [*ours, SIGNATURE_FIELD]), turn)


def _has_inline(message: Json, turn: SavedReasoning) -> bool:
    text = text_of(message.get("content"))
    unopened = turn.tagged is not None and not turn.tagged.before.strip() and turn.tagged.text.strip() in text
    return bool(blocks_of(message) or opens_with_tag(message) or unopened)


def _with_inline(message: Json, turn: SavedReasoning) -> Json:
    if turn.tagged:
        message = with_tagged(message, "".join(turn.tagged))
    return with_blocks(message, turn.blocks) if turn.blocks else message


def _with_dropped_inline(message: Json, turn: SavedReasoning) -> Json:
    if not (turn.blocks or turn.tagged) or field_reasoning(message) or _has_inline(message, turn):
        return message
    return _with_inline(without(message, [*TEXT_FIELDS, SIGNATURE_FIELD]), turn)


def _with_whole_fields(message: Json, turn: SavedReasoning) -> Json:
    """Completes the fields of which the caller kept only the last fragment, under the names that it gave them."""
    whole = message
    for field in message.keys() & _STREAMED_FIELDS:
        if own := message[field]:
            sent = field_reasoning(turn.fields) if field in TEXT_FIELDS else turn.fields.get(field)
            if _is_last_fragment(own, sent):
                whole = {**whole, field: sent}
    return whole


def _with_fields(message: Json, turn: SavedReasoning) -> Json:
    missing = {field: value for field, value in turn.fields.items() if _is_dropped(message, field, value)}
    return {**message, **missing} if missing else message


def _is_dropped(message: Json, field: str, sent: Any) -> bool:
    own = message.get(field)
    if field in TEXT_FIELDS:
        # OpenRouter's `reasoning` only repeats the text of its details.
        in_details = field == "reasoning" and text_of_details(message.get("reasoning_details")) == sent
        if own == sent or field_reasoning(message) or in_details:
            return False
    if not holds_reasoning(sent):
        return own is None
    if isinstance(own, list) and isinstance(sent, list) and holds_reasoning(own):
        return _lost_a_part(own, sent)
    return not holds_reasoning(own)


def _lost_a_part(own: list[Any], sent: list[Any]) -> bool:
    """Whether the details lack a signature, or a label: that comes once, and pydantic-ai reads the last fragment."""
    is_same_text = "".join(map(_text, own)) == "".join(map(_text, sent))
    if {seal_of(item) for item in sent} - {seal_of(item) for item in own} - {None}:
        # A detail that was cut short may have been redacted.
        return is_same_text or {*map(_text, own)} <= {"", *map(_text, sent)}
    return bool(_labels(sent) - _labels(own)) and is_same_text


def _labels(details: list[Any]) -> set[str]:
    values = (item.get(label) for item in details if isinstance(item, dict) for label in ("format", "id"))
    return {value for value in values if value and isinstance(value, str)}


def _with_call_fields(message: Json, turn: SavedReasoning) -> Json:
    if not turn.calls or not calls_of(message):
        return message
    # Reversed, so that of calls which share an id, the first gets what the first had.
    sent = {call["id"]: call for call in reversed(turn.calls)}
    calls = [_with_signature(call, sent) for call in message["tool_calls"]]
    return {**message, "tool_calls": calls} if calls != message["tool_calls"] else message


def _with_signature(call: Any, sent: dict[str, Json]) -> Any:
    if not isinstance(call, dict) or not isinstance(call.get("id"), str) or call["id"] not in sent:
        return call
    restored = dict(call)
    for field, value in sent.pop(call["id"]).items():
        own = call.get(field)
        if not own:
            restored[field] = value
        elif field == "extra_content" and not has_real_signature(call) and isinstance(own, dict):
            restored[field] = {**own, **value} if isinstance(value, dict) else own
    return restored


def _is_last_fragment(own: Any, sent: Any) -> bool:
    """Whether a field holds only the end of what was sent, as after the JavaScript SDK's stream helper."""
    if isinstance(own, str) and isinstance(sent, str):
        return len(own) < len(sent) and sent.endswith(own)
    if not (isinstance(own, list) and isinstance(sent, list)) or own == sent:
        return False
    # One iterator, so that the fragments must come in the order of their details.
    details = iter(sent)
    is_shorter = sum(len(_text(item)) for item in own) < sum(len(_text(item)) for item in sent)
    return is_shorter and all(any(_ends_with(detail, item) for detail in details) for item in own)


def _ends_with(detail: Any, fragment: Any) -> bool:
    return seal_of(fragment) in (None, seal_of(detail)) and _text(detail).endswith(_text(fragment))


def _text(item: Any) -> str:
    return read_thought(item).text if is_thinking(item) else text_of_details([item])
