"""Repairs to the roles of messages and to their order, for chat templates and hosts that are strict about them."""

from __future__ import annotations

from itertools import groupby, takewhile

from ... import kinds
from ...reasoning.details import join_details
from ...rules import names
from ..messages import calls_of
from .draft import Draft, DraftMessage
from .split_turns import is_mergeable, joined_content, merged_fields

_SYSTEM_ROLES = ("system", "developer")


def rename_developer_role(draft: Draft) -> None:
    """Few hosts know OpenAI's newer name for the system role."""
    if names.REFUSES_DEVELOPER_ROLE not in draft.rules:
        return
    for entry in draft.entries:
        if entry.role == "developer" and draft.report(kinds.RENAMED_ROLE, entry):
            entry.message, entry.role = {**entry.message, "role": "system"}, "system"


def join_system_messages(draft: Draft) -> None:
    """Some templates take one system message, at the start. An instruction that moves there loses its place."""
    if names.DEMANDS_ONE_SYSTEM_MESSAGE not in draft.rules or kinds.JOINED_MESSAGES in draft.off:
        return
    found = {entry: index for index, entry in enumerate(draft.entries) if _is_instruction(entry)}
    if list(found.values()) in ([], [0]):
        return
    for rank, (entry, index) in enumerate(found.items()):
        if index:
            draft.report(kinds.JOINED_MESSAGES, entry, lossy=index != rank)
    draft.replace([_join(list(found)), *(entry for entry in draft.entries if entry not in found)])


def join_system_prompt(draft: Draft) -> None:
    """Some hosts take system messages anywhere, but only one at the start."""
    if names.REFUSES_SPLIT_SYSTEM_PROMPT not in draft.rules or kinds.JOINED_MESSAGES in draft.off:
        return
    leading = list(
        takewhile(lambda entry: _is_instruction(entry) and entry.role == draft.entries[0].role, draft.entries)
    )
    for entry in leading[1:]:
        draft.report(kinds.JOINED_MESSAGES, entry)
    if leading[1:]:
        draft.replace([_join(leading), *draft.entries[len(leading) :]])


def join_neighbours(draft: Draft) -> None:
    """Some templates demand that user and assistant take turns. Results of parallel calls are no turns."""
    if names.DEMANDS_ALTERNATING_ROLES not in draft.rules or kinds.JOINED_MESSAGES in draft.off:
        return
    entries = []
    for _, members in groupby(draft.entries, _run_of):
        first, *rest = members
        for entry in rest:
            draft.report(kinds.JOINED_MESSAGES, entry, lossy=entry.message.get("name") != first.message.get("name"))
        entries.append(_join([first, *rest]))
    if len(entries) < len(draft.entries):
        draft.replace(entries)


def _is_instruction(entry: DraftMessage) -> bool:
    return entry.role in _SYSTEM_ROLES and is_mergeable(entry.message)


def _run_of(entry: DraftMessage) -> object:
    """Equal for neighbours that can be joined."""
    can_join = entry.role in ("user", "assistant", *_SYSTEM_ROLES) and is_mergeable(entry.message)
    return entry.role if can_join else entry


def _join(entries: list[DraftMessage]) -> DraftMessage:
    """The first entry, holding what all of them held."""
    first, messages = entries[0], [entry.message for entry in entries]
    if len(entries) > 1:
        contents = [message.get("content") for message in messages]
        first.message = joined = {**merged_fields(messages), "role": first.role, "content": joined_content(contents)}
        if calls := [call for message in messages for call in calls_of(message)]:
            joined["tool_calls"] = calls
        if details := joined.get("reasoning_details"):
            joined["reasoning_details"] = join_details(details)
    return first
