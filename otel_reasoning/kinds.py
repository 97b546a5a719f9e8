"""Every repair and anomaly, listed once. The names are public: users alert on them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Direction = Literal["outgoing", "incoming"]


@dataclass(frozen=True, eq=False)
class Kind:
    """One kind of repair, or of anomaly: a fault that is counted and left alone."""

    name: str
    direction: Direction
    explanation: str
    anomaly: bool = False
    lossy: bool = False
    opt_in: bool = False
    tidy: bool = False
    """The repair is so common on gateways that a call with no other is still `clean`."""


KINDS: dict[str, Kind] = {}


def _kind(name: str, direction: Direction, explanation: str, **traits: bool) -> Kind:
    KINDS[name] = Kind(name, direction, explanation, **traits)
    return KINDS[name]


MERGED_REASONING_ITEM = _kind(
    "merged_reasoning_item",
    "outgoing",
    "Reasoning was replayed as a turn of its own; it belongs to the assistant message after it.",
)
DROPPED_EMPTY_REASONING = _kind(
    "dropped_empty_reasoning", "outgoing", "The message holds blank reasoning and nothing else, so it is no turn."
)
REMOVED_NESTED_REASONING = _kind(
    "removed_nested_reasoning", "outgoing", "A text part holds a copy of the reasoning, which belongs on the message."
)
JOINED_REASONING_DETAILS = _kind(
    "joined_reasoning_details",
    "outgoing",
    "The reasoning details are stream fragments or repeats, which fail the provider's signature check.",
)
DROPPED_EMPTY_MESSAGE = _kind(
    "dropped_empty_message",
    "outgoing",
    "The assistant message is blank, and the provider refuses it or another assistant message is next to it.",
)
MERGED_SPLIT_TURN = _kind(
    "merged_split_turn",
    "outgoing",
    "One reply was split into text and tool calls, and the provider refuses the half without reasoning.",
)
RESTORED_REASONING = _kind(
    "restored_reasoning", "outgoing", "The reasoning or signature that the provider sent with this turn was dropped."
)
CONVERTED_REASONING = _kind(
    "converted_reasoning", "outgoing", "The reasoning is in a form that this provider does not read."
)
PADDED_REASONING = _kind(
    "padded_reasoning",
    "outgoing",
    "The provider demands reasoning or a signature on this message; it has none, so a placeholder stands in.",
    lossy=True,
)
REMOVED_REASONING = _kind(
    "removed_reasoning", "outgoing", "The provider accepts this reasoning in no form, so it is left out.", lossy=True
)
REWRITTEN_TOOL_CALL_ID = _kind(
    "rewritten_tool_call_id",
    "outgoing",
    "A tool-call id is repeated, or has a length or characters that the provider refuses.",
)
REMOVED_FIELD = _kind("removed_field", "outgoing", "The provider refuses one of this message's fields.", lossy=True)
NORMALIZED_CONTENT = _kind(
    "normalized_content", "outgoing", "The provider refuses this way of writing the content, or an empty field."
)
REPAIRED_ARGUMENTS = _kind(
    "repaired_arguments", "outgoing", "A tool call's arguments are not a JSON object, so an empty one stands in."
)
RENAMED_CALL = _kind(
    "renamed_call",
    "outgoing",
    "The provider refuses an earlier call's name, which is blank or has characters that no tool's may have.",
    lossy=True,
)
JOINED_MESSAGES = _kind(
    "joined_messages", "outgoing", "The provider wants alternating roles, or one system message at the start."
)
RENAMED_ROLE = _kind("renamed_role", "outgoing", "The provider does not know the developer role, so it becomes system.")
PAIRED_TOOL_CALLS = _kind(
    "paired_tool_calls",
    "outgoing",
    "A tool call and its result must be adjacent; strays are moved, and a missing half gets a placeholder.",
    lossy=True,
)
PADDED_TURN = _kind(
    "padded_turn",
    "outgoing",
    "The provider demands a turn before this message, so a placeholder stands in.",
    lossy=True,
)
ADJUSTED_PARAMETER = _kind(
    "adjusted_parameter", "outgoing", "The model refuses a parameter, which is renamed, lowered, moved or left out."
)
NORMALIZED_TOOL_SCHEMA = _kind(
    "normalized_tool_schema", "outgoing", "The provider refuses a tool's schema, which is rewritten to an equivalent."
)
RESTORED_ITEM_ID = _kind(
    "restored_item_id", "outgoing", "The item's id was dropped, and the reasoning before it is refused without it."
)
REMOVED_ITEM_ID = _kind(
    "removed_item_id", "outgoing", "The item's id is another provider's, or ties it to reasoning that is not sent."
)
DROPPED_DUPLICATE_ITEM = _kind("dropped_duplicate_item", "outgoing", "The item is an exact repeat of an earlier one.")
MOVED_TEXT_BEFORE_CALLS = _kind(
    "moved_text_before_calls", "outgoing", "The provider refuses a message between a tool call and its result."
)
ADJUSTED_CACHE_MARKER = _kind(
    "adjusted_cache_marker",
    "outgoing",
    "The provider refuses a cache marker's lifetime or number, so it is shortened or left out.",
    lossy=True,
)

UNPACKED_ARRAY_DELTA = _kind(
    "unpacked_array_delta", "incoming", "A delta's content is a list of blocks where a string belongs."
)
UNPACKED_ARRAY_CONTENT = _kind(
    "unpacked_array_content", "incoming", "The message's content is a list of blocks where a string belongs."
)
EXTRACTED_THINK_TAGS = _kind(
    "extracted_think_tags", "incoming", "The answer opens with a think block, which is reasoning."
)
EXTRACTED_UNOPENED_THINK = _kind(
    "extracted_unopened_think", "incoming", "The reply starts inside a think block that it never opened.", opt_in=True
)
DEDUPLICATED_REASONING = _kind(
    "deduplicated_reasoning", "incoming", "The same reasoning arrives twice, in two places.", tidy=True
)
NORMALIZED_TOOL_CALL = _kind(
    "normalized_tool_call", "incoming", "A tool call's index, id, type or name is missing, repeated or out of place."
)
NORMALIZED_REASONING_DETAILS = _kind(
    "normalized_reasoning_details",
    "incoming",
    "The fragments of the reasoning details do not add up to whole ones as they stand.",
    tidy=True,
)
NORMALIZED_ENVELOPE = _kind(
    "normalized_envelope", "incoming", "The fields around the text are not in OpenAI's shape.", tidy=True
)
CORRECTED_FINISH_REASON = _kind(
    "corrected_finish_reason", "incoming", "The finish reason is not the one that OpenAI gives such a reply."
)
EXTRACTED_TOOL_CALL = _kind(
    "extracted_tool_call", "incoming", "A tool call arrived as markup that the server failed to parse.", opt_in=True
)
NORMALIZED_FRAMING = _kind(
    "normalized_framing", "incoming", "The reply's bytes are not framed as OpenAI frames them.", tidy=True
)
FILLED_FINAL_OUTPUT = _kind(
    "filled_final_output", "incoming", "The stream's last event has an empty output, though items were streamed."
)
ADDED_MISSING_EVENT = _kind(
    "added_missing_event",
    "incoming",
    "The stream lacks an event that clients need: an announcement, or a text's delta.",
)
RENUMBERED_BLOCK = _kind("renumbered_block", "incoming", "A streamed block's index is not its place in the message.")
PADDED_USAGE = _kind(
    "padded_usage", "incoming", "The stream lacks token counts that clients need, so invented zeros stand in."
)

UNKNOWN_CONTENT = _kind(
    "unknown_content", "incoming", "Part of the reply has an unknown shape, and is not turned into text.", anomaly=True
)
MISSING_FINISH_REASON = _kind(
    "missing_finish_reason", "incoming", "The stream ended without a finish reason, so it may be cut.", anomaly=True
)
ERROR_IN_SUCCESS = _kind(
    "error_in_success", "incoming", "The reply has status 200 but reports a failure.", anomaly=True
)
REASONING_EXHAUSTED_BUDGET = _kind(
    "reasoning_exhausted_budget", "incoming", "Reasoning used the whole token budget, leaving no answer.", anomaly=True
)
EMPTY_ANSWER = _kind(
    "empty_answer",
    "incoming",
    "The reply finished normally with no answer, or without the calls that it promised.",
    anomaly=True,
)
LEAKED_MARKUP = _kind(
    "leaked_markup",
    "incoming",
    "The answer holds a model's special token, a stray think tag, or a tool call as text.",
    anomaly=True,
)
MALFORMED_TOOL_CALL = _kind(
    "malformed_tool_call", "incoming", "A finished tool call has no name, or arguments that are not JSON.", anomaly=True
)
UNSTABLE_ITEM_ID = _kind(
    "unstable_item_id", "incoming", "An item's id changes from one event of the stream to the next.", anomaly=True
)
EXCEEDED_LIMIT = _kind(
    "exceeded_limit",
    "incoming",
    "A request or a reply is past a size limit, so that part is not repaired.",
    anomaly=True,
)
UNPAIRED_TOOL_CALL = _kind(
    "unpaired_tool_call",
    "outgoing",
    "A tool call has no result directly after it, or a result has no call directly before it.",
    anomaly=True,
)
MISSING_REASONING = _kind(
    "missing_reasoning",
    "outgoing",
    "The turn lacks reasoning that the provider reads, and none could be restored.",
    anomaly=True,
)
REJECTED_HISTORY = _kind(
    "rejected_history",
    "outgoing",
    "The provider refused the history, and no cure was accepted.",
    anomaly=True,
)
CURED_REFUSAL = _kind(
    "cured_refusal", "outgoing", "The provider refused the history, and accepted it with a cure.", anomaly=True
)
SUSPENDED_REPAIR = _kind(
    "suspended_repair", "outgoing", "A repair was due, and was held back because it has been rejected.", anomaly=True
)
REPAIR_REJECTED = _kind(
    "repair_rejected", "outgoing", "The provider refused the repaired history and accepted the original.", anomaly=True
)
INTERNAL_ERROR = _kind(
    "internal_error",
    "outgoing",
    "This library, a callback or the memory failed; the data passed through.",
    anomaly=True,
)


def switched_off(enable: Iterable[str] = (), disable: Iterable[str] = ()) -> frozenset[Kind]:
    """The kinds that are not to be made or counted, given the caller's two lists of names."""
    enabled, disabled = kinds_named(enable, "enable="), kinds_named(disable, "disable=")
    if both := enabled & disabled:
        raise ValueError(f"Both enabled and disabled: {', '.join(sorted(kind.name for kind in both))}")
    return frozenset({kind for kind in KINDS.values() if kind.opt_in} - enabled | disabled)


def kinds_named(names: object, place: str) -> frozenset[Kind]:
    """The kinds that a user has listed. `place` is where they did so, for the error about a bad name."""
    if not isinstance(names, Iterable):
        raise TypeError(f"{place} takes a list of kind names, not {type(names).__name__}")
    listed = [names] if isinstance(names, str) else list(names)
    for name in listed:
        if not isinstance(name, str) or name not in KINDS:
            raise ValueError(f"Unknown kind {name!r} in {place}. The kinds are: {', '.join(KINDS)}")
    return frozenset(KINDS[name] for name in listed)
