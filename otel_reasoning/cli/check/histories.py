"""Finds the conversations in a JSON document, whatever holds them, and has each checked."""

from __future__ import annotations

import re
from typing import Any

from ...chat.format import CHAT
from ...findings import RepairedHistory
from ...kinds import KINDS
from ...responses.format import RESPONSES
from ...telemetry.exported import chat_messages, has_parts, value_at
from ...wire_format import WireFormat
from ..terminal import shortened
from . import recordings
from .checker import Checker, Locate, Origin
from .spelling import REQUEST, key_for, respelled

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_EXPECTED = 'expected a list of messages or items, a request with "messages" or "input", a span or a HAR file'
_NOT_THE_WIRE = (
    "a framework's own dump, which is not what went on the wire. "
    "Set OTEL_REASONING_SAVE_REFUSED to a folder, and check the requests that are saved there"
)


class Histories:
    """Walks the documents of one input."""

    def __init__(self, checker: Checker, *, is_fixing: bool) -> None:
        self.checker = checker
        self._is_fixing = is_fixing
        self._bad = checker.source.bad

    def repaired(self, value: Any, origin: Origin, wire_format: WireFormat | None = None) -> Any:
        """Returns the value with each history in it repaired."""
        if isinstance(value, list) and value and not wire_format and _holds_histories(value[0]):
            return [self.repaired(item, origin) for item in value]
        if isinstance(value, list):
            self.checker.begin_conversation()
            result = self.repair(value, origin, wire_format)
            return value if all(KINDS[finding.kind].anomaly for finding in result.findings) else result.messages
        if key := _inner_key(value):
            return {**value, key: self._repaired_inside(value, key, recordings.origin_in(value, origin))}
        if not recordings.is_recording(value):
            is_reply = isinstance(value, dict) and any(field in value for field in ("choices", "error", "output"))
            raise self._bad(origin.line, f"this is {'a reply, ' if is_reply else ''}not a chat history: {_EXPECTED}")
        self._refuse_to_fix(origin)
        for request, recorded in recordings.requests_in(value, origin, self.checker):
            self.repaired(request, recorded)
        return value

    def repair(
        self, values: list[Any], origin: Origin, wire_format: WireFormat | None = None, locate: Locate | None = None
    ) -> RepairedHistory:
        """Checks one conversation, or a part of one."""
        locate = locate or (lambda position: (origin.line, position))
        if any(map(recordings.is_frameworks, values)):
            raise self._bad(origin.line, f"this is {_NOT_THE_WIRE}")
        if any(value_at(value, "id") == "__fake_id__" for value in values):
            self.checker.warn_once("fake", origin.line, f"ids of __fake_id__ mark {_NOT_THE_WIRE}.")
        if values and all(map(has_parts, values)):
            self._refuse_to_fix(origin)
            positions, converted = zip(*chat_messages(values), strict=True)
            # Some rules hold only with tools, which are not recorded here. A call shows that there were some.
            request = {"tools": any("tool_calls" in message for message in converted), **origin.request}
            origin = origin._replace(request=request, is_exact=False)
            return self.checker.repair(list(converted), origin, CHAT, lambda at: locate(positions[at]))
        if wire_format is RESPONSES or (not wire_format and any(map(_is_item, values))):
            if not all(key_for(value, "role") or key_for(value, "type") or key_for(value, "id") for value in values):
                raise self._bad(origin.line, f"this is not a chat history: {_EXPECTED}")
            return self.checker.repair(values, origin, RESPONSES, locate)
        messages = [respelled(value) if isinstance(value, dict) else {} for value in values]
        self._check_roles([message.get("role") for message in messages], locate)
        return self.checker.repair(messages, origin, CHAT, locate)

    def _repaired_inside(self, holder: Any, key: str, origin: Origin) -> Any:
        value = holder[key]
        if key not in (key_for(holder, "messages"), key_for(holder, "input")):
            return self.repaired(value, origin)
        wire_format = CHAT if key == key_for(holder, "messages") else RESPONSES
        origin = origin._replace(request=respelled(holder, REQUEST))
        if wire_format is RESPONSES and isinstance(value, str):
            self.repaired([{"role": "user", "content": value}], origin, wire_format)
            return value
        if not isinstance(value, list):
            raise self._bad(origin.line, f'"{wire_format.history_field}" is not a list')
        return self.repaired(value, origin, wire_format)

    def _check_roles(self, roles: list[Any], locate: Locate) -> None:
        conversation = f"conversation {self.checker.conversations}"
        unknown = [(*locate(at), role) for at, role in enumerate(roles) if role not in _ROLES]
        for line, position, role in unknown:
            if not role or not isinstance(role, str):
                raise self._bad(line, f'{conversation}, messages[{position}] is not a chat message: it has no "role"')
        if len(unknown) == len(roles) and locate(0)[1] == 0:
            cause = f"has no message with one of the roles {', '.join(_ROLES)}" if roles else "has no messages"
            raise self._bad(locate(0)[0], f"{conversation} {cause}")
        for line, position, role in unknown[:1]:
            self.checker.warn_once(
                "role",
                line,
                f'{conversation}, messages[{position}] has the role "{shortened(role, 40)}", '
                "which providers may refuse. Messages with unknown roles are not checked.",
            )

    def _refuse_to_fix(self, origin: Origin) -> None:
        if self._is_fixing:
            raise self._bad(origin.line, "this is a recording of a request, and --fix writes only histories")


def is_message(value: Any) -> bool:
    """Whether this is one entry of a history, in any of the formats."""
    return bool(key_for(value, "role")) or _is_item(value) or recordings.is_frameworks(value)


def _is_item(value: Any) -> bool:
    """Whether this is an item that only the Responses API has."""
    kind = str(value_at(value, "type"))
    if key_for(value, "role"):
        return kind == "message"
    return kind in ("reasoning", "compaction", "item_reference") or bool(re.search("^mcp_|_call$|_output$", kind))


def _holds_histories(value: Any) -> bool:
    return isinstance(value, list) or (
        not is_message(value) and bool(_inner_key(value) or recordings.is_recording(value))
    )


def _inner_key(value: Any) -> str | None:
    """The key under which a request has its history, or a batch line, log record or saved refusal its request."""
    holders = (key for name in ("body", "request") if (key := key_for(value, name)) and isinstance(value[key], dict))
    return key_for(value, "messages") or next(holders, None) or key_for(value, "input")
