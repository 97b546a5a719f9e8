"""Checks a file's documents in turn, and writes them back repaired for `--fix`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from math import inf

from ...jsontypes import ABSENT, Json, as_object
from ...kinds import KINDS
from .checker import Checker
from .files import Document, Write
from .histories import histories_in, is_message
from .recordings import Origin
from .spelling import key_for, respelled

PART_LENGTH = 4 * 1024 * 1024


def check_documents(checker: Checker, documents: Iterable[Document], write: Write | None) -> None:
    """Messages that stand on their own, one after another, make one conversation."""
    for are_messages, run in groupby(documents, lambda document: is_message(document.value)):
        if are_messages:
            for part in _parts(run):
                _check_part(checker, part, write)
            continue
        for document in run:
            is_changed = False
            for messages, origin in histories_in(document.value, Origin(document.line, {})):
                repaired = checker.check(messages, origin)
                if not all(KINDS[finding.kind].anomaly for finding in repaired.findings):
                    messages[:], is_changed = repaired.messages, True
                    _change_fields(origin.holder or {}, repaired.fields)
            if write:
                write(document.rewritten(document.value) if is_changed else document.text)


def _change_fields(request: Json, changes: Json) -> None:
    """Changes each field where the file has it: in `extra_body`, in the request, or in both."""
    extra = as_object(request.get(key_for(request, "extrabody") or ""))
    for name, value in changes.items():
        spelled = name.replace("_", "")
        places = [(holder, key) for holder in (extra, request) if (key := key_for(holder, spelled))]
        for holder, key in places or [(request, name)]:
            if value is ABSENT:
                holder.pop(key, None)
            else:
                holder[key] = value


def _check_part(checker: Checker, part: dict[int, Document], write: Write | None) -> None:
    lines = {position: document.line for position, document in part.items()}
    origin = Origin(min(lines.values()), {}, positions=list(part), lines=lines)
    repaired = checker.check(*next(histories_in([document.value for document in part.values()], origin)))
    if write:
        for count, (message, index) in enumerate(zip(repaired.messages, repaired.positions, strict=True), 1):
            document = part[origin.positions[index]]
            text = document.text if message == respelled(document.value) else document.rewritten(message)
            # The file's last line may have no line end, and may no longer be the last.
            write(text if text[-1].isspace() or count == len(repaired.messages) else text + "\n")


def _parts(documents: Iterable[Document]) -> Iterator[dict[int, Document]]:
    """Cuts a long conversation into parts that fit in memory, each with its messages by position."""
    part: dict[int, Document] = {}
    length, limit = 0, inf
    for position, document in enumerate(documents):
        role = str(respelled(document.value).get("role"))
        if length >= limit and role == "assistant":
            yield part
            part, length = {}, 0
        part[position] = document
        length += len(document.text) + 2048  # Each message costs memory beyond its text.
        # Few repairs reach across the end of a user's turn, and not many across the end of a tool step.
        limit = PART_LENGTH * {"user": 1, "tool": 2}.get(role, inf)
    yield part
