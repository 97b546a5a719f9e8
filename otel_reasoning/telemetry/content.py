"""Message text for a span, in the conventions' JSON. Used only when the operator asks for it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

from ..chat.messages import blocks_of, calls_of, name_and_arguments, text_of, text_of_blocks
from ..jsontypes import Json
from ..reasoning.details import text_of_details
from . import names
from .attributes import Attributes, printable, well_formed

MAX_PART_LENGTH = 8_192
MAX_ATTRIBUTE_LENGTH = 65_536
_MAX_PARTS = 128


def is_asked_for() -> bool:
    return os.environ.get(names.CAPTURE_VARIABLE, "").strip().upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")


class _Transcript:
    """One message, added up from its deltas, with each part cut to size."""

    def __init__(self, role: Any) -> None:
        self.truncated = False
        self.finish_reason = ""
        self._role = printable(str(role))
        self._parts: dict[object, Json] = {}

    def add(self, message: Json) -> None:
        if message.get("role") == "tool":
            response = text_of(message.get("content"))
            self._extend("result", "tool_call_response", id=message.get("tool_call_id"), response=response)
            return
        own = message.get("reasoning_content") or message.get("reasoning")
        reasoning = own or text_of_details(message.get("reasoning_details"))
        self._extend("reasoning", "reasoning", content=reasoning or text_of_blocks(blocks_of(message)))
        self._extend("text", "text", content=text_of(message.get("content")))
        for place, call in enumerate(calls_of(message)):
            name, arguments = name_and_arguments(call)
            index = call["index"] if isinstance(call.get("index"), int) else place
            self._extend(index, "tool_call", id=call.get("id"), name=name, arguments=arguments)

    def as_json(self) -> Json:
        message: Json = {"role": self._role, "parts": list(self._parts.values())}
        return {**message, "finish_reason": self.finish_reason} if self.finish_reason else message

    def _extend(self, key: object, kind: str, **texts: Any) -> None:
        for field, text in texts.items():
            if not text or not isinstance(text, str):
                continue
            if key not in self._parts and len(self._parts) >= _MAX_PARTS:
                self.truncated = True
                return
            part = self._parts.setdefault(key, {"type": kind})
            room = MAX_PART_LENGTH - len(part.get(field, ""))
            self.truncated |= len(text) > room
            if room:
                part[field] = part.get(field, "") + text[:room]


class Content:
    def __init__(self) -> None:
        self._input: Attributes = {}
        self._choices: dict[int, _Transcript] = {}

    def see_history(self, messages: Sequence[Any]) -> None:
        """The newest messages are the ones kept."""
        self._input = _encoded(names.INPUT_MESSAGES, map(_transcribed, reversed(messages)), newest_first=True)

    def see_reply(self, reply: Any) -> None:
        choices = reply.get("choices") if isinstance(reply, dict) else None
        for choice in choices if isinstance(choices, list) else ():
            index = choice.get("index") if isinstance(choice, dict) else None
            if not isinstance(index, int) or not 0 <= index < _MAX_PARTS:
                continue
            if index not in self._choices:
                self._choices[index] = _Transcript("assistant")
            if isinstance(part := choice.get("delta", choice.get("message")), dict):
                self._choices[index].add(part)
            if (reason := choice.get("finish_reason")) and isinstance(reason, str):
                self._choices[index].finish_reason = printable(reason)

    def attributes(self) -> Attributes:
        choices = [choice for _, choice in sorted(self._choices.items())]
        return {**self._input, **(_encoded(names.OUTPUT_MESSAGES, choices, newest_first=False) if choices else {})}


def _transcribed(message: Any) -> _Transcript:
    message = message if isinstance(message, dict) else {}
    transcript = _Transcript(message.get("role", "unknown"))
    transcript.add(message)
    return transcript


def _encoded(name: str, transcripts: Iterable[_Transcript], *, newest_first: bool) -> Attributes:
    """Whole messages and parts are left out to fit, so that the result is always valid JSON."""
    kept: list[str] = []
    room, truncated = MAX_ATTRIBUTE_LENGTH - 2, False
    for transcript in transcripts:
        message = transcript.as_json()
        truncated |= transcript.truncated
        while len(text := json.dumps(message, ensure_ascii=False)) >= room and not kept and message["parts"]:
            message["parts"], truncated = message["parts"][: len(message["parts"]) // 2], True
        if len(text) >= room:
            truncated = True
            break
        kept.append(text)
        room -= len(text) + 1
    encoded = well_formed(f"[{','.join(reversed(kept) if newest_first else kept)}]")
    return {name: encoded, names.CONTENT_TRUNCATED: True} if truncated else {name: encoded}
