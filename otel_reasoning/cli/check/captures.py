"""Shows what the caller would have got from a captured stream, bare and repaired."""

from __future__ import annotations

import re
from typing import Any

from ... import kinds
from ...chat.accumulate import Accumulator
from ...chat.format import CHAT
from ...findings import Findings
from ...jsontypes import Json
from ...reasoning.details import text_of_details
from .checker import Checker, Origin
from .documents import documents
from .report import Place

# The SDK's helper takes quadratic time.
_MAX_CHUNKS_FOR_HELPER = 5_000
_TEXT_FIELDS = ("content", "reasoning_content", "reasoning")


def is_capture(text: str) -> bool:
    return re.match(r"(?i)[\s\ufeff]*(?:(?:data|event|id|retry)?:|HTTP/\d)", text) is not None


def check_capture(checker: Checker, text: str) -> None:
    source, data = checker.source, _data_of(text)
    events = list(documents(source, data)) if data.strip() else []
    chunks = [event.value for event in events if isinstance(event.value, dict)]
    if not any("choices" in chunk or "error" in chunk for chunk in chunks):
        raise source.bad(1, 'not a chat-completions stream: no "data:" line holds a chunk with "choices"')
    place = Place(source.name, 1, None)
    findings = Findings(checker.config.off, lambda finding: checker.report.finding(place, finding, "choices"))
    body, _, rules = checker.route(Origin(1, {"model": next(filter(None, (each.get("model") for each in chunks)), "")}))
    reply = CHAT.reply(body, rules, findings, 0)
    repaired: list[Any] = []
    bare, error = [], None
    for chunk, _, line in events:
        place = place._replace(line=line)
        if isinstance(chunk, dict) and (failure := chunk.get("error")):
            # The SDK raises here, bare or wrapped.
            error = f"APIError: {failure.get('message') if isinstance(failure, dict) else failure}"
            findings.report(kinds.ERROR_IN_SUCCESS, None)
            break
        bare.append(chunk)
        if chunk is not None or not findings.report(kinds.NORMALIZED_FRAMING, None):
            repaired += reply.feed(chunk)
    repaired += reply.finish(complete=error is None)
    views = {"bare": _read_in_a_loop(bare, error), "repaired": _read_in_a_loop(repaired, error)}
    if len(bare) <= _MAX_CHUNKS_FOR_HELPER:
        from ...sdk.stream_helper import read_with_helper  # It loads `openai`.

        choices, crash = read_with_helper(bare)
        views["bare_helper"] = _view(choices, error or crash)
    checker.report.stream(source.name, views)


def _data_of(text: str) -> str:
    """The JSON of the `data:` lines up to `[DONE]`, each on its own line and column, with null for an empty event.

    Pasting often loses the blank lines between events, so this does not go by them, as a client does.
    """
    text = re.sub(r"\r\n?", "\n", text).replace("\ufeff", "")
    text = re.sub(r"(?i)(\A|\n\n)data: ?(?=\n\n)", r"\1data:null", text)
    text = re.sub(r"(?im)^[ \t]*data:|^.+", lambda match: " " * len(match[0]), text)
    return re.split(r"(?im)^[ \t]*\[DONE\]", text, maxsplit=1)[0]


def _read_in_a_loop(chunks: list[Any], error: str | None) -> Json:
    """What a plain loop gets. It is written for OpenAI's own shape, and crashes on any other."""
    accumulator = Accumulator()
    for chunk in chunks:
        try:
            for choice in chunk["choices"]:
                _choice_view(choice["delta"], None)
        except (TypeError, KeyError, AttributeError) as crash:
            error = "an error at a keep-alive" if chunk is None else f"{type(crash).__name__}: {crash}"
            break
        accumulator.add(chunk)
    return _view(accumulator.completion()["choices"], error)


def _view(choices: list[Json], error: str | None) -> Json:
    try:
        return {
            "choices": [_choice_view(each["message"], each.get("finish_reason")) for each in choices],
            "error": error,
        }
    except (TypeError, AttributeError) as crash:
        return {"choices": [], "error": error or f"{type(crash).__name__}: {crash}"}


def _choice_view(message: Json, finish_reason: Any) -> Json:
    """Raises, as adding to a string does, where text is due and something else has come."""
    content, *reasoning = ("" + (message.get(field) or "") for field in _TEXT_FIELDS)
    calls = [{**(call.get("function") or {}), "id": call.get("id")} for call in message.get("tool_calls") or ()]
    return {
        "content": content,
        "reasoning": "".join(reasoning) or text_of_details(message.get("reasoning_details")),
        "tool_calls": [{key: "" + (call.get(key) or "") for key in ("id", "name", "arguments")} for call in calls],
        "finish_reason": finish_reason,
    }
