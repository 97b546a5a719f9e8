"""The errors with which hosts refuse an input, and what each asks for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...rules import names
from ..items import Step, blob_of, id_of
from . import lessons
from .pairs import is_hollow, is_stranded, lacks_reasoning


class Wording(NamedTuple):
    """One complaint about an input."""

    pattern: str
    """To search for in a `plain_error`."""
    source: str
    rule: str = ""
    """The host's rule that it shows, if it is about more than one conversation."""
    suspects: Callable[[Sequence[Any], Step], bool] | None = None
    """Tells the steps that may have this fault. None if leaving a step's reasoning and ids out would not help."""
    advice: str = "Leave that turn's reasoning and item ids out of the input, or see that no kind is disabled."
    lesson: str = ""
    """What it shows about the caller's account."""


def _has_blob(items: Sequence[Any], step: Step) -> bool:
    return any(blob_of(items[index]) for index in step.reasoning)


def _needs_storage(items: Sequence[Any], step: Step) -> bool:
    return any(is_hollow(items[index]) for index in step.reasoning) or lacks_reasoning(items, step)


def _is_tied(items: Sequence[Any], step: Step) -> bool:
    return bool(step.reasoning) or lacks_reasoning(items, step)


def _has_malformed_id(items: Sequence[Any], step: Step) -> bool:
    return not all(re.fullmatch(r"[\w-]{0,64}", id_of(items[index]), re.ASCII) for index in step.indexes)


def _only_if_named(items: Sequence[Any], step: Step) -> bool:
    return False


_FIELD = r"input\W{1,2}\d+\W{1,2}"
_NOT_HELD = "The server does not hold that item. Send items whole, with their encrypted content, not by reference."
WORDINGS = (
    Wording(
        r"invalid_encrypted_content|encrypted.content.{0,600}not be (?:verified|decrypted)"
        r"|encrypted.content (?:was not issued|missing recognized prefix|\w+ did not match)"
        r"|(?:not|to) decrypt.{0,40}encrypted.content",
        "maximhq/bifrost#6041; can1357/oh-my-pi#290; anomalyco/opencode#48773",
        suspects=_has_blob,
        advice="Encrypted content opens only for the account that made it. A compaction item is never left out.",
    ),
    Wording(r"without its required following item", "openai/openai-agents-python#3207", suspects=is_stranded),
    Wording(r"without its required reasoning", "openclaw/openclaw#88067", suspects=lacks_reasoning),
    Wording(
        r"item was created under a different|item (?:id )?does not belong to this connection",
        "Azure's and Copilot's errors, as clients that recover from them quote them",
        suspects=_is_tied,
    ),
    Wording(
        r"not persisted for zero data retention",
        "anomalyco/opencode#2966",
        suspects=_needs_storage,
        advice=_NOT_HELD,
        lesson=lessons.NOTHING_STORED,
    ),
    Wording(
        r"\bitem (?:with id )?\S{1,600} (?:was )?not found|items are not persisted",
        "vercel/ai#7543",
        suspects=_needs_storage,
        advice=_NOT_HELD,
    ),
    Wording(
        rf"missing required parameter\W+{_FIELD}id\b",
        "openai/codex#6926",
        advice="The host demands that item's id. Send it with its id and its reasoning, or leave it out.",
        lesson=lessons.HOSTED_CALLS_NEED_IDS,
    ),
    Wording(
        rf"(?:missing required parameter|invalid type for)\W+{_FIELD}summary|unknown parameter\W+{_FIELD}status",
        "AAswordman/Operit#797; BerriAI/litellm#13420",
        names.DEMANDS_REASONING_SUMMARY,
        _only_if_named,
    ),
    Wording(
        rf"expected an id that begins with (?!resp|conv|file)|invalid {_FIELD}id\b"
        rf"|{_FIELD}(?:content\W+array|id\W+string) too long|array with maximum length 0\b",
        "musistudio/claude-code-router#1783; openai/codex#33176",
        names.REFUSES_FOREIGN_ITEMS,
        _has_malformed_id,
    ),
    Wording(r"duplicate item found", "vercel/ai#7883", names.REFUSES_DUPLICATE_ITEMS, _only_if_named),
    Wording(
        r"reasoning_text.{0,80}must be passed back",
        "rikkahub/rikkahub#1629",
        names.DEMANDS_REASONING_TEXT,
        advice="The memory does not hold that turn's reasoning. Give the workers one with OTEL_REASONING_MEMORY.",
    ),
    Wording(
        r"no tool (?:output|call) found for",
        "A recorded refusal of DeepSeek's",
        names.DEMANDS_TEXT_BEFORE_CALLS,
        advice="To drop a call or a result that has no partner, set OTEL_REASONING_ENABLE=paired_tool_calls.",
    ),
)


def wording_of(error: str) -> Wording | None:
    return next((wording for wording in WORDINGS if re.search(wording.pattern, error)), None)
