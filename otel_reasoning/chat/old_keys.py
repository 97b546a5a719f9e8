"""The keys under which earlier releases stored a chat's turns. They are read, and never written or renewed.

Nothing here may change: it must give the keys that 0.1.0 (version 1) and 0.2.0 (version 2) gave.
"""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from ..jsontypes import Json, as_object
from ..memory.conversation import Scope
from ..memory.digests import canonical_arguments, canonical_json, digest_of_arguments, digest_of_json, record
from ..memory.old_keys import Prompt, digest_of_id
from ..memory.turns import looks_random
from ..reasoning.blocks import is_thinking, text_of_part
from ..reasoning.tags import after_block
from ..reasoning.text import digest_of_answer
from .conversation import labels_of
from .messages import calls_of, is_assistant, name_and_arguments, text_of

_DOCUMENT_FIELDS = ("attachments", "data_sources", "documents", "files", "images", "system")


def old_keys(scope: Scope, body: Json, version_1: str | None, version_2: str | None) -> dict[int, list[str]]:
    """Each turn's keys by its position, the best first, given the caller as each version spelled it."""
    keys = _version_2(Prompt(scope.endpoint, scope.model, version_2), body)
    if version_1 is not None:
        start = record("scope", scope.endpoint, scope.model) + record("credential", version_1)
        for position, more in _version_1(start, body["messages"]).items():
            keys.setdefault(position, []).extend(more)
    return keys


def _version_2(prompt: Prompt, body: Json) -> dict[int, list[str]]:
    keys: dict[int, list[str]] = {}
    text_turns: list[bytes] = []
    _add_documents(prompt, body, body.get("chat_template_kwargs"))
    for position, message in enumerate(body["messages"]):
        if not is_assistant(message):
            prompt.add(_describe(message, digest_of_json))
            _add_documents(prompt, message)
        elif calls := _calls(message):
            parts = [record(f"call {name}", call_id, digest_of_arguments(given)) for call_id, name, given in calls]
            ids = [digest_of_id(*call[:2]) for call in calls if looks_random(*call[:2])]
            known_by = (
                record("call", *c[:2]) if looks_random(*c[:2]) else p for c, p in zip(calls, parts, strict=True)
            )
            keys[position] = prompt.keys_of_calls(b"".join(sorted(known_by)), ids, next(iter(text_turns), None))
            prompt.add(_text_turn(message))
            prompt.add(b"".join(sorted(parts)), has_random_id=bool(ids))
        elif turn := _text_turn(message):
            text_turns.append(prompt.whole.digest())
            keys[position] = prompt.keys_of_text(turn)
            prompt.add(turn)
            continue
        elif other := _other_answer(message):
            prompt.add(record("other", digest_of_json(other)))
        else:
            continue
        text_turns.clear()
    return keys


def _version_1(start: bytes, messages: list[Any]) -> dict[int, list[str]]:
    """A turn with a random id was kept under that alone, which lets any caller in. Those keys are not read."""
    keys: dict[int, list[str]] = {}
    so_far = sha256(start)
    text_turns: list[Any] = []
    for position, message in enumerate(messages):
        if not is_assistant(message):
            so_far.update(_describe(message, canonical_json))
        elif calls := _calls(message):
            parts = (
                record("call", call_id, name)
                if looks_random(call_id, name)
                else record(f"reusable call {name}", call_id, canonical_arguments(given))
                for call_id, name, given in calls
            )
            turn, starts = b"".join(sorted(parts)), (so_far, *text_turns[:1])
            for each in starts:
                each.update(turn)
            keys[position] = [each.hexdigest() for each in starts]
        elif turn := _text_turn(message):
            text_turns.append(so_far.copy())
            so_far.update(turn)
            keys[position] = [so_far.hexdigest()]
            continue
        elif other := _other_answer(message):
            so_far.update(record("other", canonical_json(other)))
        else:
            continue
        text_turns.clear()
    return keys


def _add_documents(prompt: Prompt, *holders: Any) -> None:
    for holder in map(as_object, holders):
        for field in filter(holder.get, _DOCUMENT_FIELDS):
            prompt.add(record(field, digest_of_json(holder[field])))


def _describe(message: Any, spell: Any) -> bytes:
    if not isinstance(message, dict):
        return record("unknown", repr(message))
    content = message.get("content")
    rest = "" if (attachments := _attachments(content)) is None else spell(attachments)
    return record(labels_of(message), text_of(content).strip(), rest)


def _attachments(content: Any) -> Any:
    """What content holds besides text and reasoning, without cache marks; None if nothing."""
    if not isinstance(content, list):
        return None if isinstance(content, str) else content
    others = [part for part in content if text_of_part(part) is None and not is_thinking(part)]
    return [{**part, "cache_control": None} if isinstance(part, dict) else part for part in others] or None


def _calls(message: Json) -> list[tuple[str, str, Any]]:
    calls = ((call.get("id"), *name_and_arguments(call)) for call in calls_of(message))
    return [(str(call_id or ""), str(name or ""), arguments) for call_id, name, arguments in calls]


def _text_turn(message: Json) -> bytes:
    answer = after_block(text_of(message.get("content")))
    return b"text " + digest_of_answer(answer) if answer.strip() else b""


def _other_answer(message: Json) -> Any:
    return message.get("function_call") or message.get("refusal") or message.get("audio")
