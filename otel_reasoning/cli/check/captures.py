"""Shows what the caller would have got from a captured stream, bare and repaired."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator
from typing import Any

from ... import kinds
from ...findings import Findings
from ...formats import DEFAULT_FORMAT
from ...jsontypes import Json
from ...reasoning.details import text_of_details
from ..terminal import BadInputError, shortened
from .checker import Checker
from .files import Source
from .recordings import Origin

# The SDK's helper takes quadratic time.
_MAX_CHUNKS_FOR_HELPER = 5_000
_TITLES = {"bare": "Bare, in a loop", "bare_helper": "Bare, with the .stream() helper", "repaired": "Repaired"}


def is_capture(text: str) -> bool:
    return re.match(r"(?i)[\s\ufeff]*(?:(?:data|event|id|retry)?:|HTTP/\d)", text) is not None


def check_capture(checker: Checker, source: Source, text: str) -> None:
    data, report, line = _data_of(text), checker.report, 1
    events = list(source.documents(data)) if data.strip() else []
    chunks = [event.value for event in events if isinstance(event.value, dict)]
    if not any("choices" in chunk or "error" in chunk for chunk in chunks):
        raise BadInputError('not a chat-completions stream: no "data:" line holds a chunk with "choices"')
    findings = Findings(checker.config.off, lambda finding: report.finding(finding, "choices", line, None))
    model = next((chunk["model"] for chunk in chunks if chunk.get("model")), "")
    reply = DEFAULT_FORMAT.reply(*checker.route(Origin(1, {"model": model})), findings, 0)
    repaired: list[Any] = []
    bare, error = [], None
    for event in events:
        chunk, line = event.value, event.line
        if isinstance(chunk, dict) and (failure := chunk.get("error")):
            # The SDK raises here, bare or wrapped.
            error = f"APIError: {failure.get('message') if isinstance(failure, dict) else failure}"
            findings.report(kinds.ERROR_IN_SUCCESS, None)
            break
        bare.append(chunk)
        if chunk is not None or not findings.report(kinds.NORMALIZED_FRAMING, None):
            repaired += reply.feed(chunk)
    repaired += reply.finish(complete=error is None)
    views = {"bare": _read_in_a_loop(bare, error)}
    if len(bare) <= _MAX_CHUNKS_FOR_HELPER:
        choices, crash = _read_with_helper(bare)
        views["bare_helper"] = _view(choices, error or crash)
    views["repaired"] = _read_in_a_loop(repaired, error)
    report.streams.append({"file": report.file, **views})
    for name, view in views.items():
        report.say("", f"{_TITLES[name]}:", *(f"  {shortened(shown, 400)}" for shown in _lines_of(view)))


def _data_of(text: str) -> str:
    """The JSON of the `data:` lines up to `[DONE]`, each on its own line and column, with null for an empty event.

    Pasting often loses the blank lines between events, so this does not go by them, as a client does.
    """
    text = re.sub(r"\r\n?", "\n", text).replace("\ufeff", "")
    text = re.sub(r"(?i)(\A|\n\n)data: ?(?=\n\n)", r"\1data:null", text)
    text = re.sub(r"(?im)^[ \t]*data:|^.+", lambda match: " " * len(match[0]), text)
    return re.split(r"(?im)^[ \t]*\[DONE\]", text, maxsplit=1)[0]


def _read_with_helper(chunks: list[Any]) -> tuple[list[Json], str | None]:
    """The choices that the SDK's `.stream()` helper ends with, or else the error that it raises."""
    from openai.lib.streaming.chat import ChatCompletionStreamState
    from openai.types.chat import ChatCompletionChunk

    state: ChatCompletionStreamState[None] = ChatCompletionStreamState()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for chunk in chunks:
                if chunk.get("object") == "chat.completion.chunk":
                    state.handle_chunk(ChatCompletionChunk.construct(**chunk))
            return [choice.to_dict() for choice in state.current_completion_snapshot.choices], None
    except Exception as crash:
        return [], f"{type(crash).__name__}: {crash}"


def _read_in_a_loop(chunks: list[Any], error: str | None) -> Json:
    """What a plain loop gets. It is written for OpenAI's own shape, and crashes on any other."""
    read = []
    for chunk in chunks:
        try:
            for choice in chunk["choices"]:
                _choice_view(choice["delta"], None)
        except (TypeError, KeyError, AttributeError) as crash:
            error = "an error at a keep-alive" if chunk is None else f"{type(crash).__name__}: {crash}"
            break
        read.append(chunk)
    whole = DEFAULT_FORMAT.add_up(read) if DEFAULT_FORMAT.add_up else None
    return _view(whole["choices"] if whole else [], error)


def _view(choices: list[Json], error: str | None) -> Json:
    try:
        shown = [_choice_view(choice["message"], choice.get("finish_reason")) for choice in choices]
    except (TypeError, AttributeError) as crash:
        shown, error = [], error or f"{type(crash).__name__}: {crash}"
    return {"choices": shown, "error": error}


def _choice_view(message: Json, finish_reason: Any) -> Json:
    """Raises, as adding to a string does, where text is due and something else has come."""
    content, *reasoning = ("" + (message.get(field) or "") for field in ("content", "reasoning_content", "reasoning"))
    calls = [{**(call.get("function") or {}), "id": call.get("id")} for call in message.get("tool_calls") or ()]
    return {
        "content": content,
        "reasoning": "".join(reasoning) or text_of_details(message.get("reasoning_details")),
        "tool_calls": [{key: "" + (call.get(key) or "") for key in ("id", "name", "arguments")} for call in calls],
        "finish_reason": finish_reason,
    }


def _lines_of(view: Json) -> Iterator[str]:
    for choice in view["choices"]:
        for field in ("reasoning", "content") if choice["reasoning"] else ("content",):
            yield f'{field}: "{choice[field]}"'
        yield from ("tool call: {name}({arguments}), id {id}".format(**call) for call in choice["tool_calls"])
        yield f"finish reason: {choice['finish_reason'] or 'none'}"
    if view["error"]:
        yield f"raises {view['error']}"
