"""The errors with which hosts refuse an input, and what each asks for."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...jsontypes import object_text
from ...rules import names
from ..items import Step, blob_of, id_of, type_of
from .draft import HOSTED_CALLS_NEED_IDS, NOTHING_STORED
from .pairs import is_hollow, is_stranded, lacks_reasoning


class Wording(NamedTuple):
    """One complaint about an input."""

    name: str
    pattern: str
    """To search for in a `plain_error`."""
    source: str
    rules: tuple[str, ...] = ()
    """The host's rules that it may show, the likeliest first."""
    suspects: Callable[[Sequence[Any], Step], bool] | None = None
    """Tells the steps that may have this fault. None if leaving a step's reasoning and ids out would not help."""
    advice: str = "Leave that turn's reasoning and item ids out of the input, or see that no kind is disabled."
    lesson: str = ""
    """What it shows about the caller's account."""
    needs: Callable[[Any], bool] | None = None
    """For a wording that can also mean something else, tells an item with the fault. The input must have one."""


def _has_blob(items: Sequence[Any], step: Step) -> bool:
    return any(blob_of(items[index]) for index in step.reasoning)


def _needs_storage(items: Sequence[Any], step: Step) -> bool:
    return any(is_hollow(items[index]) for index in step.reasoning) or lacks_reasoning(items, step)


def _is_tied(items: Sequence[Any], step: Step) -> bool:
    return bool(step.reasoning) or lacks_reasoning(items, step)


def _has_malformed_id(items: Sequence[Any], step: Step) -> bool:
    return not all(re.fullmatch(r"[\w-]{0,64}", id_of(items[index]), re.ASCII) for index in step.indexes)


def _lacks_summary(item: Any) -> bool:
    return type_of(item) == "reasoning" and item.get("summary") is None


def _has_bad_arguments(item: Any) -> bool:
    return type_of(item) == "function_call" and object_text(item.get("arguments")) != (item.get("arguments") or "")


def _only_if_named(items: Sequence[Any], step: Step) -> bool:
    return False


_FIELD = r"input\W{1,2}\d+\W{1,2}"
_NOT_HELD = "The server does not hold that item. Send items whole, with their encrypted content, not by reference."
WORDINGS = (
    Wording(
        "refused_encrypted_content",
        r"invalid_encrypted_content|encrypted.content.{0,600}not be (?:verified|decrypted)"
        r"|encrypted.content (?:was not issued|missing recognized prefix|\w+ did not match)"
        r"|(?:not|to) decrypt.{0,40}encrypted.content",
        "maximhq/bifrost#6041; can1357/oh-my-pi#290; anomalyco/opencode#48773",
        suspects=_has_blob,
        advice="Encrypted content opens only for the account that made it. A compaction item is never left out.",
    ),
    Wording(
        "stranded_reasoning",
        r"without its required following item",
        "openai/openai-agents-python#3207",
        suspects=is_stranded,
    ),
    Wording(
        "missing_reasoning", r"without its required reasoning", "openclaw/openclaw#88067", suspects=lacks_reasoning
    ),
    Wording(
        "foreign_item",
        r"item was created under a different|item (?:id )?does not belong to this connection",
        "Azure's and Copilot's errors, as clients that recover from them quote them",
        suspects=_is_tied,
    ),
    Wording(
        "unstored_item",
        r"not persisted for zero data retention",
        "anomalyco/opencode#2966",
        suspects=_needs_storage,
        advice=_NOT_HELD,
        lesson=NOTHING_STORED,
    ),
    Wording(
        "unstored_item",
        r"\bitem (?:with id )?\S{1,600} (?:was )?not found|items are not persisted",
        "vercel/ai#7543",
        suspects=_needs_storage,
        advice=_NOT_HELD,
    ),
    Wording(
        "missing_item_id",
        rf"missing required parameter\W+{_FIELD}id\b",
        "openai/codex#6926",
        advice="The host demands that item's id. Send it with its id and its reasoning, or leave it out.",
        lesson=HOSTED_CALLS_NEED_IDS,
    ),
    Wording(
        "reasoning_fields",
        rf"(?:missing required parameter|invalid type for)\W+{_FIELD}summary|unknown parameter\W+{_FIELD}status",
        "AAswordman/Operit#797; BerriAI/litellm#13420",
        (names.DEMANDS_REASONING_SUMMARY, names.REFUSES_EMPTY_FIELDS),
        _only_if_named,
        "Give each reasoning item a `summary`, which may be an empty list, and leave out the fields that the host "
        "does not know. See that normalized_content is not disabled.",
    ),
    Wording(
        "foreign_item",
        rf"expected an id that begins with (?!resp|conv|file)|invalid {_FIELD}id\b"
        rf"|{_FIELD}(?:content\W+array|id\W+string) too long|array with maximum length 0\b",
        "musistudio/claude-code-router#1783; openai/codex#33176",
        (names.REFUSES_FOREIGN_ITEMS,),
        _has_malformed_id,
    ),
    Wording(
        "duplicate_item",
        r"duplicate item found",
        "vercel/ai#7883",
        (names.REFUSES_DUPLICATE_ITEMS,),
        _only_if_named,
        "Send each item once. With previous_response_id or a conversation, send only those that the server lacks.",
    ),
    Wording(
        "missing_reasoning",
        r"reasoning_(?:text|content).{0,80}must be passed back",
        "rikkahub/rikkahub#1629",
        (names.DEMANDS_REASONING_TEXT,),
        advice="The host wants that turn's reasoning, which is not remembered. Send each response's reasoning items "
        "back, or give the workers one memory with OTEL_REASONING_MEMORY.",
    ),
    Wording(
        "unpaired_call",
        r"no (?:tool|function) (?:output|call) found for",
        "A recorded refusal of DeepSeek's",
        (names.DEMANDS_PAIRED_CALLS, names.DEMANDS_TEXT_BEFORE_CALLS),
        advice="Send a result for each call, and the call before each result. A placeholder stands in only for a "
        "function, a custom tool, the shell or a patch, if the server holds no earlier items and paired_tool_calls is "
        "not disabled.",
    ),
    Wording(
        "content",
        r"(?:invalid value|unknown variant|input tag|content type):? (?:input_|output_)?text\b",
        "OpenAI's, for a part whose type does not suit the role",
        (names.DEMANDS_STRING_CONTENT,),
        advice="Give the model's messages `output_text` parts and all others `input_text`, or send text as a string.",
    ),
    Wording(
        "reasoning_fields",
        r"(?<!reasoning\.)\bsummary\b",
        "Validators' many ways to say that it is missing",
        (names.DEMANDS_REASONING_SUMMARY,),
        advice="Give each reasoning item a `summary`, or see that normalized_content is not disabled.",
        needs=_lacks_summary,
    ),
    Wording(
        "arguments",
        r"\barguments\b|tool_?use\.input\b|unterminated string|expecting (?:[,:] delimiter|property name)"
        r"|invalid (?:escape|control character)|eof while parsing|(?:extra data|expecting value): line (?!1 column 1 )",
        "As on chat; a gateway may pass on only its JSON parser's complaint",
        (names.DEMANDS_JSON_ARGUMENTS,),
        advice="Each call's arguments must be the text of a JSON object. See that repaired_arguments is not disabled.",
        needs=_has_bad_arguments,
    ),
)


def wording_of(error: str, items: Sequence[Any]) -> Wording | None:
    matching = (wording for wording in WORDINGS if re.search(wording.pattern, error))
    return next((wording for wording in matching if wording.needs is None or any(map(wording.needs, items))), None)
