"""The keys under which an earlier release stored turns in Redis. They are read, and never written.

A random id is enough on its own here. Any other turn needs the same credential and the same messages before it.
"""

from __future__ import annotations

from hashlib import sha256
from typing import Any

from ..jsontypes import Json
from ..memory.digests import canonical_arguments, canonical_json
from ..memory.ids import looks_random
from ..memory.keys import record
from ..reasoning.text import digest_of_answer
from .key_parts import TEXT_TURN, answer_of, attachments_of, labels_of, other_answer_of
from .messages import calls_of, is_assistant, name_and_arguments, text_of


def version_1_keys(scope: bytes, credential: str, messages: list[Any]) -> dict[int, list[str]]:
    """Each turn's keys, by its position in the history."""
    keys: dict[int, list[str]] = {}
    so_far = sha256(scope + record("credential", credential))
    open_text_turns: dict[int, Any] = {}
    last_turn = max((position for position, message in enumerate(messages) if is_assistant(message)), default=-1)
    for position, message in enumerate(messages[: last_turn + 1]):
        if not is_assistant(message):
            part = _describe(message)
        elif calls := calls_of(message):
            id_keys, part = _identify(scope, calls)
            starts = [so_far.copy(), *list(open_text_turns.values())[:1]]
            for start in starts:
                start.update(part)
            keys[position] = id_keys or [start.hexdigest() for start in starts]
            for split_off in open_text_turns:
                del keys[split_off]
        elif answer := answer_of(message):
            open_text_turns[position] = so_far.copy()
            so_far.update(TEXT_TURN + digest_of_answer(answer))
            keys[position] = [so_far.hexdigest()]
            continue
        elif other := other_answer_of(message):
            part = record("other", canonical_json(other))
        else:
            continue
        so_far.update(part)
        open_text_turns.clear()
    return keys


def _describe(message: Any) -> bytes:
    if not isinstance(message, dict):
        return record("unknown", repr(message))
    content = message.get("content")
    rest = "" if (attachments := attachments_of(content)) is None else canonical_json(attachments)
    return record(labels_of(message), text_of(content).strip(), rest)


def _identify(scope: bytes, calls: list[Json]) -> tuple[list[str], bytes]:
    """The keys that the calls' ids give on their own, and what the calls add to the conversation."""
    id_keys, parts = [], []
    for call in calls:
        name, arguments = name_and_arguments(call)
        call_id, name = str(call.get("id") or ""), str(name or "")
        if looks_random(call_id, name):
            parts.append(record("call", call_id, name))
            id_keys.append(sha256(scope + parts[-1]).hexdigest())
        else:
            parts.append(record(f"reusable call {name}", call_id, canonical_arguments(arguments)))
    return id_keys, b"".join(sorted(parts))
