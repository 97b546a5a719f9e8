"""Finds the conversations in a file's documents, and repairs each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ...chat.history import repair_history
from ...findings import RepairedHistory
from ...jsontypes import Json
from ...kinds import Kind
from ...rules.names import Rules
from ...rules.provider import Provider
from ..terminal import shortened
from .documents import Document, rewritten
from .report import Place, Report
from .source import Source
from .spelling import ROLES, key_for, respelled, respelled_keys

WINDOW_MESSAGES = 2_000
WINDOW_LENGTH = 4 * 1024 * 1024
_EXPECTED = 'expected a list of messages, a request with "messages", or a message with "role"'


class Checks(NamedTuple):
    provider: Provider
    model: str | None
    off: frozenset[Kind]

    def rules_for(self, request: Json) -> Rules:
        extra = request.get("extra_body")
        body = {**request, **(extra if isinstance(extra, dict) else {})}
        return self.provider.rules_for({**body, "model": self.model} if self.model else body)


class Histories:
    """Messages that stand on their own lines make one conversation, which is repaired a window at a time."""

    def __init__(self, source: Source, checks: Checks, report: Report, write: Callable[[str], object] | None) -> None:
        self._source, self._checks, self._report, self._write = source, checks, report, write
        self._number = 0
        self._warned_of_roles = False
        self._window: list[tuple[Json, Document]] = []
        self._window_length = self._offset = 0

    def add(self, document: Document) -> None:
        value = document.value
        if isinstance(value, dict) and key_for(value, "role"):
            self._add_message(document)
            return
        self.close()
        repaired = self._repaired_value(value, document.line)
        if self._write:
            self._write(document.text if repaired == value else rewritten(document.text, repaired))

    def close(self) -> None:
        self._repair_window()
        self._offset = 0

    def _repaired_value(self, value: Any, line: int) -> Any:
        if not isinstance(value, list):
            return self._repaired_request(value, line)
        if value and (isinstance(value[0], list) or _holder_key(value[0])):
            return [self._repaired_value(item, line) for item in value]
        return self._repaired_messages(value, {}, line)

    def _repaired_request(self, request: Any, line: int) -> Json:
        key = _holder_key(request)
        if key is None:
            is_reply = isinstance(request, dict) and any(field in request for field in ("choices", "error"))
            raise self._source.bad(line, f"this is {'a reply, ' if is_reply else ''}not a chat history: {_EXPECTED}")
        if key != key_for(request, "messages"):
            return {**request, key: self._repaired_request(request[key], line)}
        if not isinstance(request[key], list):
            raise self._source.bad(line, '"messages" is not a list')
        return {**request, key: self._repaired_messages(request[key], respelled_keys(request), line)}

    def _repaired_messages(self, values: list[Any], request: Json, line: int) -> list[Any]:
        self._begin_conversation()
        messages = [self._message(value, position, line) for position, value in enumerate(values)]
        repaired = self._repair(messages, request, lambda _: line)
        return values if repaired.messages == messages else repaired.messages

    def _add_message(self, document: Document) -> None:
        if not self._window and not self._offset:
            self._begin_conversation()
        message = self._message(document.value, self._offset + len(self._window), document.line)
        if self._window and self._may_cut_before(message):
            self._repair_window()
        self._window.append((message, document))
        # Each message costs memory beyond its text.
        self._window_length += len(document.text) + 256
        self._source.check_length(self._window_length, self._window[0][1].line)

    def _may_cut_before(self, message: Json) -> bool:
        """No repair reaches across a user message, and few across the end of a tool step."""
        fullness = max(len(self._window) / WINDOW_MESSAGES, self._window_length / WINDOW_LENGTH)
        last_role = self._window[-1][0]["role"]
        if message["role"] == "tool":
            return False
        if fullness >= 2:
            return last_role != "assistant" or (fullness >= 3 and bool(self._window[-1][0].get("content")))
        return fullness >= 1 and last_role == "user"

    def _repair_window(self) -> None:
        if not self._window:
            return
        messages, documents = zip(*self._window, strict=True)
        repaired = self._repair(list(messages), {}, lambda position: documents[position].line)
        if self._write:
            for message, position in zip(repaired.messages, repaired.positions, strict=True):
                text = documents[position].text
                text = text if message is messages[position] else rewritten(text, message)
                # The file's last line may have no line end, and may no longer be the last.
                self._write(text if text[-1].isspace() or position == repaired.positions[-1] else text + "\n")
        self._offset += len(self._window)
        self._window, self._window_length = [], 0

    def _repair(self, messages: list[Json], request: Json, line_of: Callable[[int], int]) -> RepairedHistory:
        self._check_roles(messages, line_of)
        repaired = repair_history(messages, self._checks.rules_for(request), self._checks.off)
        for finding in repaired.findings:
            position = finding.position or 0
            place = Place(self._source.name, line_of(position), self._number)
            self._report.finding(place, replace(finding, position=self._offset + position))
        return repaired

    def _check_roles(self, messages: list[Json], line_of: Callable[[int], int]) -> None:
        if not self._offset and not any(message["role"] in ROLES for message in messages):
            cause = f"has no message with one of the roles {', '.join(ROLES)}" if messages else "has no messages"
            raise self._source.bad(line_of(0), f"conversation {self._number} {cause}")
        for position, message in enumerate(messages):
            if message["role"] not in ROLES and not self._warned_of_roles:
                self._warned_of_roles = True
                where = f"{self._source.name}: line {line_of(position)}: conversation {self._number}"
                role = shortened(message["role"], 40)
                self._report.warning(
                    f'{where}, messages[{self._offset + position}] has the role "{role}", which providers may refuse. '
                    "Messages with unknown roles are not checked."
                )

    def _begin_conversation(self) -> None:
        self._number += 1
        self._report.conversations += 1

    def _message(self, value: Any, position: int, line: int) -> Json:
        message = respelled(value) if isinstance(value, dict) else {}
        if not message.get("role") or not isinstance(message["role"], str):
            where = f"conversation {self._number}, messages[{position}]"
            raise self._source.bad(line, f'{where} is not a chat message: it has no "role"')
        return message


def _holder_key(value: Any) -> str | None:
    """The key under which a request, a batch line or a log record has its messages or its request."""
    if not isinstance(value, dict) or key_for(value, "role"):
        return None
    if key := key_for(value, "messages"):
        return key
    inner = (key_for(value, name) for name in ("body", "request"))
    return next((key for key in inner if key and isinstance(value[key], dict)), None)
