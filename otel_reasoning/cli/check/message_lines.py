"""Checks documents in turn. Messages that stand on their own make one conversation, repaired a window at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from ...jsontypes import Json
from .checker import Origin
from .documents import Document
from .histories import Histories, is_message
from .source import Source
from .spelling import respelled

WINDOW_MESSAGES = 2_000
WINDOW_LENGTH = 4 * 1024 * 1024
Write = Callable[[str], object] | None


def check_documents(histories: Histories, documents: Iterable[Document], write: Write) -> None:
    for are_messages, run in groupby(documents, lambda document: is_message(document.value)):
        if are_messages:
            histories.checker.begin_conversation()
            offset = 0
            for window in _windows(run, histories.checker.source):
                _check_window(histories, window, offset, write)
                offset += len(window)
            continue
        for document in run:
            repaired = histories.repaired(document.value, Origin(document.line))
            if write:
                write(document.text if repaired == document.value else document.rewritten(repaired))


def _check_window(histories: Histories, window: list[Document], offset: int, write: Write) -> None:
    values = [document.value for document in window]
    repaired = histories.repair(values, Origin(window[0].line), locate=lambda at: (window[at].line, offset + at))
    if write:
        for count, (message, position) in enumerate(zip(repaired.messages, repaired.positions, strict=True), 1):
            document = window[position]
            text = document.text if message == respelled(document.value) else document.rewritten(message)
            # The file's last line may have no line end, and may no longer be the last.
            write(text if text[-1].isspace() or count == len(repaired.messages) else text + "\n")


def _windows(documents: Iterable[Document], source: Source) -> Iterator[list[Document]]:
    window: list[Document] = []
    length = 0
    for document in documents:
        fullness = max(len(window) / WINDOW_MESSAGES, length / WINDOW_LENGTH)
        if fullness >= 1 and _may_cut(respelled(window[-1].value), respelled(document.value), fullness):
            yield window
            window, length = [], 0
        window.append(document)
        length += len(document.text) + 256  # Each message costs memory beyond its text.
        source.check_length(length, window[0].line)
    yield window


def _may_cut(before: Json, after: Json, fullness: float) -> bool:
    """Few repairs reach across the end of a user's turn, and not many across the end of a tool step."""
    if after.get("role", "tool") == "tool":
        return False
    role = before.get("role", "assistant")
    if role == "user" and after["role"] != "user":
        return True
    return (fullness >= 2 and role != "assistant") or (fullness >= 3 and bool(before.get("content")))
