"""An input's turns, and what the memory keeps of one. Changing what an item adds to the prompt loses users' entries.

What is kept is an outline of the response's output: its reasoning items whole, and of the others an id and a digest.

    {"stored": true, "ids": ["rs_1", "fc_1"], "items": [{"type": "reasoning", ...}, {"id": "fc_1", "digest": ...}]}
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from hashlib import sha256
from operator import attrgetter
from typing import Any

from ..findings import Cause
from ..jsontypes import Json, as_object, without
from ..memory.conversation import ANSWER_FORMAT, Conversation, Scope
from ..memory.digests import (
    CACHE_MARKERS,
    beside_text,
    digest,
    digest_of_arguments,
    digest_of_json,
    is_among,
    record,
)
from ..memory.old_keys import Prompt, digest_of_id
from ..memory.turns import Turn, looks_random, turn_of_call, turn_of_calls, turn_of_text
from ..reasoning.text import digest_of_answer
from ..rules.names import Rules
from .items import CALLS, blob_of, id_of, span_of, text_of, turns_of, type_of

_TEXT_PARTS = ("input_text", "output_text", "text")
_READ_APART = ("type", "id", "status", "role", "content", "call_id", "output", *CACHE_MARKERS)
_OF_A_CALL = frozenset({"type", "id", "status", "call_id", "name", "arguments", "input", "parsed_arguments"})


class ResponsesConversation(Conversation):
    """The turns of a request's `input`, each by the index where it starts."""

    def __init__(self, body: Json, scope: Scope, rules: Rules) -> None:
        super().__init__(scope, _with_answer_format(scope.fields))
        self._body, self._is_stored = body, body.get("store") is not False
        items = body.get("input")
        self._items = items = items if isinstance(items, list) else [{"role": "user", "content": items}]
        self.turns = turns_of(items)
        self._spans = list(map(span_of, self.turns))
        end = 0
        for span in self._spans:
            self._add_from_caller(items[end : span.start])
            end = span.stop
            turn, text = _turn(own := items[span.start : end])
            reasoning = [item for item in own if item.get("type") == "reasoning"]
            self.add_turn(span.start, turn, reasoning, text, "".join(map(_rest_of_turn, own)))
        self._add_from_caller(items[end:])

    def outlines(self) -> dict[int, list[Json]]:
        """The outlines that may be each turn's, the likeliest first. A turn that came with no reasoning has none."""
        return {
            position: [
                each
                for each in found
                if isinstance(each, dict) and "items" in each and _agrees(self.reasoning_at(position), each["items"])
            ]
            for position, found in self.recalled.items()
            if found[0] is not None
        }

    def identify(self, finished: Sequence[Json]) -> tuple[Turn, Json | None]:
        outline = None
        if any(type_of(item) == "reasoning" for item in finished):
            ids, items = list(map(id_of, finished)), list(map(_outline, finished))
            outline = {"stored": self._is_stored, "ids": ids, "items": items}
        return _turn(finished)[0], outline

    def pieces_of(self, kept: Any) -> Sequence[Any]:
        return [item for item in as_object(kept).get("items", ()) if item["type"] == "reasoning"]

    def cause_of(self, position: int) -> Cause:
        at = bisect_right(self._spans, position, key=attrgetter("start")) - 1
        return super().cause_of(self._spans[at].start if at >= 0 and position in self._spans[at] else position)

    def old_keys(self, version_1: str | None, version_2: str | None) -> dict[int, list[str]]:
        """Nothing here may change: it must give the keys that 0.2.0 gave."""
        prompt, keys, end = Prompt(self.scope.endpoint, self.scope.model, version_2), {}, 0
        held = [self._body.get(field) for field in ("previous_response_id", "conversation", "prompt")]
        prompt.add(record("responses", text_of(self._body.get("instructions")), repr(held)))
        for span in self._spans:
            for item in self._items[end : span.start]:
                prompt.add(_prompt_record(item, _old_meaning))
            end = span.stop
            keys[span.start] = _old_keys_of_turn(prompt, self._items[span.start : end])
        return keys

    def release(self) -> None:
        super().release()
        self._body, self._items, self.turns, self._spans = {}, [], [], []

    def _add_from_caller(self, items: Sequence[Any]) -> None:
        for item in items:
            part, kind = _prompt_record(item, _meaning), type_of(item)
            if kind and (rest := {name: value for name, value in without(item, _READ_APART).items() if value}):
                part += record("rest", digest_of_json(rest))
            self.add(part, is_instruction=kind == "message" and item.get("role") in ("system", "developer"))


def digest_of(item: Json) -> str:
    """Stands for what a message or a call says, however a framework has rebuilt it."""
    kind = type_of(item)
    if kind == "message":
        return digest_of_answer(text_of(item.get("content"))).hex()
    return sha256(_call_record(item) if kind in CALLS else record(kind, str(item.get("call_id") or ""))).hexdigest()


def _turn(items: Sequence[Json]) -> tuple[Turn, Turn | None]:
    """A turn, and the text beside its calls, which frameworks drop or move. Item ids serve if no call's id does."""
    calls = [
        turn_of_call(item.get("call_id"), item.get("name"), _arguments(item))
        for item in items
        if type_of(item) in CALLS
    ]
    answer = _answer(items)
    text = turn_of_text(answer)
    turn = turn_of_calls(calls) if calls else text
    if not turn.ids:
        turn = replace(turn, ids=tuple(digest("item", each) for each in map(id_of, items) if looks_random(each)))
    return turn, text if calls and answer.strip() else None


def _with_answer_format(fields: Json) -> Json:
    """`text.format` is what chat calls `response_format`."""
    text = as_object(fields.get("text"))
    if "format" not in text:
        return fields
    fields = {**fields, "text": without(text, ["format"]), ANSWER_FORMAT: text["format"]}
    return fields if fields["text"] else without(fields, ["text"])


def _agrees(sent: Sequence[Json], outline: list[Json]) -> bool:
    """Whether the caller's reasoning items hold nothing that the outline lacks. They are else edited, or another's.

    A host may seal one item's reasoning anew each time that it shows it, so a blob counts only where there is no id.
    """
    return all(
        item in outline or is_among([item.get("summary"), item.get("content"), id_of(item) or blob_of(item)], outline)
        for item in sent
    )


def _rest_of_turn(item: Json) -> str:
    """What else an item of a turn gives the model. The id of a hosted one may stand for results that the server has."""
    kind = type_of(item)
    if kind == "reasoning" or (kind in CALLS and _OF_A_CALL.issuperset(item)):
        return ""
    if kind == "message":
        parts = item.get("content")
        return _meaning(parts)[1] if isinstance(parts, list) else ""
    known = _OF_A_CALL if kind in CALLS else ("status",)
    rest = {name: value for name, value in item.items() if value and name not in known}
    return digest_of_json(rest) if rest else ""


def _old_keys_of_turn(prompt: Prompt, items: Sequence[Json]) -> list[str]:
    for item in items:
        if type_of(item) in ("item_reference", "compaction"):
            prompt.add(record(type_of(item), id_of(item), blob_of(item)))
    calls = [item for item in items if type_of(item) in CALLS]
    named = ((str(call.get("call_id")), str(call.get("name"))) for call in calls)
    call_ids = [digest_of_id("call", call_id) for call_id, name in named if looks_random(call_id, name)]
    ids = (call_ids or [digest_of_id("item", each) for each in map(id_of, items) if looks_random(each)])[:1]
    turn = b"".join(map(_call_record, calls)) or record("text", digest_of_answer(_answer(items)).hex())
    keys = prompt.keys_of_calls(turn, ids) if calls or ids else prompt.keys_of_text(turn)
    prompt.add(turn, has_random_id=bool(call_ids))
    return keys


def _outline(item: Json) -> Json:
    if type_of(item) != "reasoning":
        return {"type": type_of(item), "id": id_of(item), "digest": digest_of(item)}
    kept = {field: item[field] for field in ("id", "summary", "content", "encrypted_content") if item.get(field)}
    return {"type": "reasoning", "summary": [], **deepcopy(kept)}


def _answer(items: Sequence[Json]) -> str:
    return "".join(text_of(item.get("content")) for item in items if type_of(item) == "message")


def _arguments(call: Json) -> Any:
    return call.get("arguments", call.get("input"))


def _call_record(call: Json) -> bytes:
    return record(f"call {call.get('name')}", str(call.get("call_id")), digest_of_arguments(_arguments(call)))


def _prompt_record(item: Any, meaning: Callable[[Any], tuple[str, str]]) -> bytes:
    kind = type_of(item)
    if kind == "message":
        return record(str(item.get("role")), *meaning(item.get("content")))
    if kind.endswith("_call_output"):
        return record(f"result {item.get('call_id')}", *meaning(item.get("output")))
    return record("other", digest_of_json(without(item, ["id"]) if kind else item))


def _meaning(content: Any) -> tuple[str, str]:
    """The text, and a digest of the rest. A string and text parts mean the same."""
    if isinstance(content, str):
        return content.strip(), ""
    others = beside_text(content if isinstance(content, list) else [content])
    return text_of(content).strip(), digest_of_json(others) if others else ""


def _old_meaning(content: Any) -> tuple[str, str]:
    if isinstance(content, str):
        return content.strip(), ""
    parts = content if isinstance(content, list) else [content]
    others = [part for part in parts if not (isinstance(part, dict) and part.get("type") in _TEXT_PARTS)]
    return text_of(content).strip(), digest_of_json(others) if others else ""
