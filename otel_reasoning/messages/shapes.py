"""Repairs to how a request is written: blanks, fields that the host does not know, and cache markers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

from .. import kinds
from ..jsontypes import ABSENT, Json, as_object, changed, without
from ..pairing import NO_QUESTION
from ..rules import names
from ..rules.names import Rules
from .blocks import MARKER, blocks_of, is_blank, is_thinking, type_of, unmarked
from .draft import Draft, DraftMessage, blocks_in

MAX_MARKERS = 4
MARKER_RULES = (names.DEMANDS_FOUR_MARKERS, names.DEMANDS_LONG_MARKERS_FIRST)
NO_INNER_MARKERS = names.refuses_part_field(f"content.{MARKER}")
NO_TEXT = "[Placeholder: this message was empty.]"
NO_OUTPUT = "[Placeholder: the tool failed, and gave no output.]"
_NO_BLANKS = names.REFUSES_EMPTY_TEXT_PARTS
_HOLDERS = ("tool_result", "search_result")
"""The caller's blocks that hold blocks."""
_ESSENTIAL = {
    "text": ("type", "text"),
    "thinking": ("type", "thinking", "signature"),
    "redacted_thinking": ("type", "data"),
    "tool_use": ("type", "id", "name", "input"),
    "tool_result": ("type", "tool_use_id", "content"),
    "image": ("type", "source"),
    "document": ("type", "source"),
}
"""By each type of block that may lose a field, those that it cannot do without."""
_METADATA = (MARKER, "id", "index", "name", "tool_name", "citations", "annotations", "provider_specific_fields")
"""All that may be taken from what a user or a tool said, unless it is empty."""


def drop_blank_text(draft: Draft) -> None:
    """A blank block's cache marker moves back, so that the same prefix is cached."""
    if _NO_BLANKS not in draft.since or kinds.NORMALIZED_CONTENT in draft.off:
        return
    system = blocks_of(draft.body, "system")
    if draft.since[_NO_BLANKS] == 0 and any(map(is_blank, system)):
        draft.report(kinds.NORMALIZED_CONTENT, None, _NO_BLANKS)
        draft.fields["system"] = _without_blanks(system)[0] or ABSENT
    earlier: DraftMessage | None = None  # The latest that could take a marker, unless it was just given one.
    for message in draft.messages:
        if draft.applies(_NO_BLANKS, message):
            blocks, marker = _without_blanks(message.blocks)
            draft.edit(message, blocks, kinds.NORMALIZED_CONTENT, _NO_BLANKS)
            if marker and earlier:
                at = max(at for at, block in enumerate(earlier.blocks) if _takes_marker(block))
                earlier.blocks = [*earlier.blocks[:at], _marked(earlier.blocks[at], marker), *earlier.blocks[at + 1 :]]
                earlier.is_changed, earlier = True, None
        earlier = message if any(map(_takes_marker, message.blocks)) else earlier


def _without_blanks(blocks: list[Any]) -> tuple[list[Any], Any]:
    """The other blocks, and a marker that none of them stands before. A failed tool's result may not be empty."""
    kept: list[Any] = []
    last = spare = None
    for block in blocks:
        marker = block.get(MARKER) if is_blank(block) else None
        if type_of(block) == "tool_result":
            content, marker = _without_blanks(blocks_of(block))
            if block.get("is_error") and not (content or isinstance(block.get("content"), dict)):
                block = {**block, "content": NO_OUTPUT}
            elif isinstance(block.get("content"), list):
                block = {**block, "content": content}
        if not is_blank(block):
            last = len(kept) if _takes_marker(block) else last
            kept.append(block)
        if marker and last is not None:
            kept[last] = _marked(kept[last], marker)
        elif marker:
            spare = marker
    return kept, spare


def _takes_marker(block: Any) -> bool:
    return bool(type_of(block)) and not is_thinking(block)


def _marked(block: Json, marker: Any) -> Json:
    return {**block, MARKER: block.get(MARKER) or marker}


def drop_empty_messages(draft: Draft) -> None:
    """Drops those that the host refuses, and any that a repair has emptied.

    A user's turn gets a placeholder instead: without it, two of the model's would join, or its last become a prefill.
    """
    rule, kept = names.REFUSES_BLANK_MESSAGES, []
    if not (rule in draft.since or draft.is_changed()) or all(message.blocks for message in draft.messages):
        return
    for run in draft.runs():
        needs_text = run[0].role == "user" and not any(message.blocks for message in run)
        for message in run:
            is_prefill = message is draft.messages[-1] and message.role == "assistant"
            is_empty = message.role in ("user", "assistant") and not message.original.get("content")
            is_refused = is_empty and draft.applies(rule, message) and not is_prefill
            if message.blocks or not (message.is_changed or is_refused):
                kept.append(message)
            elif needs_text and message is run[-1]:
                blocks = [{"type": "text", "text": NO_TEXT}]
                draft.edit(message, blocks, kinds.PADDED_TURN, "" if message.is_changed else rule)
                kept.append(message)
            elif not (message.is_changed or draft.report(kinds.DROPPED_EMPTY_MESSAGE, message.position, rule)):
                kept.append(message)
    draft.messages = kept


def let_user_begin(draft: Draft) -> None:
    """A history that was trimmed may begin with the model's turn."""
    rule = names.DEMANDS_USER_FIRST
    first = draft.messages[0] if rule in draft.since and draft.messages else None
    if first and first.role == "assistant" and draft.applies(rule, first) and draft.report(kinds.PADDED_TURN, 0, rule):
        draft.messages.insert(0, DraftMessage.added(0, "user", [{"type": "text", "text": NO_QUESTION}]))


def remove_fields(draft: Draft) -> None:
    """A block's rule names a field of every block, `TYPE.FIELD` one of a type, or `cache_control.FIELD` a marker's.

    With `content.cache_control`, a marker within a tool's result moves to the result itself.
    """
    rules = Rules(draft.since)
    for field in sorted(rules.refused_fields):
        for message in draft.under(rule := names.refuses_field(field)):
            is_optional = message.role == "assistant" or _is_metadata(as_object(message.original), field)
            is_there = field in as_object(message.original)
            if is_there and is_optional and draft.report(kinds.REMOVED_FIELD, message.position, rule):
                message.original = without(message.original, [field])
    for named in sorted(rules.refused_part_fields):
        _edit_blocks(draft, partial(_without_field, named), kinds.REMOVED_FIELD, names.refuses_part_field(named))


def _without_field(named: str, block: Json, role: str) -> Json:
    (holder, _, field), kind = named.rpartition("."), type_of(block)
    if holder == MARKER and field in as_object(block.get(MARKER)) and field != "type":
        return {**block, MARKER: without(block[MARKER], [field])}
    if (holder, field, kind) == ("content", MARKER, "tool_result"):
        inner = [each[MARKER] for each in blocks_of(block) if as_object(each).get(MARKER)]
        return _marked({**block, "content": unmarked(block)["content"]}, inner[-1]) if inner else block
    if field not in block or holder not in ("", kind):
        return block
    is_optional = kind in _ESSENTIAL and field not in _ESSENTIAL[kind]
    is_needless = is_optional and (role == "assistant" or _is_metadata(block, field))
    return without(block, [field]) if is_needless or field == MARKER else block


def _is_metadata(holder: Json, field: str) -> bool:
    return field in _METADATA or not holder.get(field)


def limit_markers(draft: Draft) -> None:
    """Keeps the first marker and the last ones: the start is what other conversations share, the end what grows."""
    if names.DEMANDS_FOUR_MARKERS in draft.since:
        surplus, numbers = range(1, 1 + len(markers_in(draft)) - MAX_MARKERS), count()

        def thin(block: Json, role: str) -> Json:
            return without(block, [MARKER]) if block.get(MARKER) and next(numbers) in surplus else block

        _edit_blocks(draft, thin, kinds.ADJUSTED_CACHE_MARKER, names.DEMANDS_FOUR_MARKERS)
    if names.DEMANDS_LONG_MARKERS_FIRST in draft.since:
        follows_short = False

        def shorten(block: Json, role: str) -> Json:
            nonlocal follows_short
            marker = as_object(block.get(MARKER))
            follows_short |= bool(marker) and marker.get("ttl") != "1h"
            return {**block, MARKER: without(marker, ["ttl"])} if follows_short and marker.get("ttl") == "1h" else block

        _edit_blocks(draft, shorten, kinds.ADJUSTED_CACHE_MARKER, names.DEMANDS_LONG_MARKERS_FIRST)


def all_blocks(draft: Draft) -> list[Json]:
    """The system prompt's and the messages', and then those within them."""
    blocks = blocks_of({**draft.body, **draft.fields}, "system") + blocks_in(draft.messages)
    for block in blocks:  # It grows as it is read.
        blocks += blocks_of(block) if type_of(block) in _HOLDERS else ()
    return list(map(as_object, blocks))


def markers_in(draft: Draft) -> list[Json]:
    body = changed(draft.body, draft.fields)
    holders = (body, *map(as_object, blocks_of(body, "tools")), *all_blocks(draft))
    return [as_object(each[MARKER]) for each in holders if each.get(MARKER)]


def _edit_blocks(draft: Draft, change: Callable[[Json, str], Json], kind: kinds.Kind, rule: str) -> None:
    """Changes all that may have a marker, in the host's order: tools, system, messages, and the request itself."""

    def edited(blocks: list[Any], role: str) -> list[Any]:
        new = []
        for block in blocks:
            if type_of(block) in _HOLDERS and isinstance(block.get("content"), list):
                block = {**block, "content": edited(block["content"], role)}
            new.append(change(block, role) if isinstance(block, dict) else block)
        return new

    body = changed(draft.body, draft.fields)
    for field in ("tools", "system") if draft.since[rule] == 0 else ():
        blocks = blocks_of(body, field)
        if (new := edited(blocks, "system")) != blocks and draft.report(kind, None, rule):
            draft.fields[field] = new
    for message in draft.under(rule):
        draft.edit(message, edited(message.blocks, message.role), kind, rule)
    last = change(own := {MARKER: body.get(MARKER)}, "")
    if own[MARKER] and last != own and draft.report(kind, None, rule):
        draft.fields[MARKER] = last.get(MARKER, ABSENT)
