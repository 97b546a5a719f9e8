"""A captured stream: what the caller would have got from it, bare and repaired."""

from __future__ import annotations

import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from ... import kinds
from ...chat.reply import Expectations, ReplyRepair
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.details import text_of_details
from .documents import UnfinishedError, parse
from .histories import Checks
from .report import Place, Report
from .source import Source

_MAX_CHUNKS_FOR_HELPER = 5_000
"""The SDK's helper takes quadratic time."""
_MAX_EVENT_LINES = 500
_FIRST_LINE = re.compile(r"\s*(?:(?:data|event|id|retry)?:|HTTP/\d)", re.IGNORECASE)


def is_capture(first_line: str) -> bool:
    return _FIRST_LINE.match(first_line) is not None


def check_capture(source: Source, checks: Checks, report: Report) -> None:
    events = list(_events(source))
    if not any(isinstance(chunk, dict) and ("choices" in chunk or "error" in chunk) for _, chunk in events):
        raise source.bad(1, 'not a chat-completions stream: no "data:" line holds a chunk with "choices"')
    line = 0
    findings = Findings(checks.off, lambda finding: report.finding(Place(source.name, line, None), finding))
    machine = ReplyRepair(Expectations({}, checks.rules_for({})), findings)
    repaired: list[Any] = []
    bare, error = [], None
    for line, chunk in events:  # noqa: B007 (the listener reads it)
        if isinstance(chunk, dict) and (failure := chunk.get("error")):
            # The SDK raises here, bare or wrapped.
            error = f"APIError: {failure.get('message') if isinstance(failure, dict) else failure}"
            findings.report(kinds.ERROR_IN_SUCCESS, None)
            break
        bare.append(chunk)
        repaired += machine.feed(chunk)
    repaired += machine.finish(complete=error is None)
    views = {"bare": _read_in_a_loop(bare, error), "repaired": _read_in_a_loop(repaired, error)}
    if len(bare) <= _MAX_CHUNKS_FOR_HELPER:
        views["bare_helper"] = _read_with_the_helper(bare, error)
    report.stream(source.name, views)


def _events(source: Source) -> Iterator[tuple[int, Any]]:
    """Pasting often loses the blank line between events, so an event ends as soon as its JSON does."""
    data, start, length = "", 0, 0
    for line in source:
        source.check_length(length := length + len(line), source.line_number)
        field, _, value = line.strip().partition(":")
        if field.lower() != "data":
            if data and not line.strip():
                break
            continue
        if value.strip().upper().startswith("[DONE]"):
            break
        start, data = start if data else source.line_number, f"{data}{' ' * len('data:')}{value}\n"
        try:
            yield from ((start, document.value) for document in list(parse(source, data, start)))
            data = ""
        except UnfinishedError:
            if source.line_number - start > _MAX_EVENT_LINES:
                raise
    # Raises the error that was put off while more lines could follow.
    list(parse(source, data, start))


def _read_in_a_loop(chunks: list[Any], error: str | None) -> Json:
    """A plain loop, written for OpenAI's own shape."""
    choices: defaultdict[Any, _Choice] = defaultdict(_Choice)
    try:
        for chunk in chunks:
            for choice in chunk["choices"]:
                choices[choice.get("index") or 0].add(choice["delta"], choice.get("finish_reason"))
    except (TypeError, KeyError, AttributeError) as crash:
        error = f"{type(crash).__name__}: {crash}"
    return {"choices": [choice.as_json() for choice in choices.values()], "error": error}


def _read_with_the_helper(chunks: list[Any], error: str | None) -> Json:
    state: ChatCompletionStreamState[None] = ChatCompletionStreamState()
    choices = []
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for chunk in chunks:
                if chunk.get("object") == "chat.completion.chunk":
                    state.handle_chunk(ChatCompletionChunk.construct(**chunk))
            for choice in state.current_completion_snapshot.choices:
                choices.append(_Choice())
                choices[-1].add(choice.message.to_dict(), choice.finish_reason)
    except Exception as crash:
        error = error or f"{type(crash).__name__}: {crash}"
    return {"choices": [choice.as_json() for choice in choices], "error": error}


class _Choice:
    def __init__(self) -> None:
        self._texts: dict[str, list[str]] = {"content": [], "reasoning": [], "details": []}
        self._calls: defaultdict[Any, dict[str, list[str]]] = defaultdict(
            lambda: {"id": [], "name": [], "arguments": []}
        )
        self._finish_reason = None

    def add(self, delta: Json, finish_reason: Any) -> None:
        self._texts["content"].append("" + (delta.get("content") or ""))
        self._texts["reasoning"].append("" + (delta.get("reasoning_content") or "") + (delta.get("reasoning") or ""))
        self._texts["details"].append(text_of_details(delta.get("reasoning_details")))
        for piece in delta.get("tool_calls") or ():
            values = {**(piece.get("function") or {}), "id": piece.get("id")}
            for field, pieces in self._calls[piece.get("index")].items():
                pieces.append("" + (values.get(field) or ""))
        self._finish_reason = finish_reason or self._finish_reason

    def as_json(self) -> Json:
        return {
            "content": "".join(self._texts["content"]),
            "reasoning": "".join(self._texts["reasoning"]) or "".join(self._texts["details"]),
            "tool_calls": [{field: "".join(pieces) for field, pieces in call.items()} for call in self._calls.values()],
            "finish_reason": self._finish_reason,
        }
