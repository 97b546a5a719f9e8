"""Every rule, listed once. A rule is one behaviour of a host, under a public name.

The provider table, a user's routes and what is learned from refusals all use these names.
"""

from __future__ import annotations

from collections.abc import Container
from functools import cached_property, lru_cache

from .. import kinds

MEANINGS: dict[str, str] = {}
_READS = "reads_"
_REFUSES_FIELD = "refuses_field:"
_REFUSES_CALL_FIELD = "refuses_call_field:"
_REFUSES_PART_FIELD = "refuses_part_field:"
# The rules that end in a field's name, each with the fields that a conversation cannot do without.
_ESSENTIAL_FIELDS = {
    _REFUSES_FIELD: ("role", "content", "tool_calls", "tool_call_id"),
    _REFUSES_CALL_FIELD: ("id", "type", "function", "custom"),
    _REFUSES_PART_FIELD: ("type", "text", "image_url", "input_audio", "file"),
}


def _rule(name: str, meaning: str) -> str:
    MEANINGS[name] = meaning
    return name


READS_REASONING_CONTENT = _rule("reads_reasoning_content", "It reads earlier reasoning from `reasoning_content`.")
READS_REASONING = _rule("reads_reasoning", "It reads earlier reasoning from `reasoning`.")
READS_BLOCKS = _rule("reads_blocks", "It reads earlier reasoning from thinking blocks in `content`.")
READS_TAGS = _rule("reads_tags", "It reads earlier reasoning from think tags in `content`.")
TAKES_BLOCKS_BACK = _rule("takes_blocks_back", "A model that has answered in thinking blocks reads them too.")
NEVER_TAGS_REASONING = _rule(
    "never_tags_reasoning", "Its models never think in tags, so any tag is part of the answer."
)
THINKS_IN_REASONING_TAGS = _rule(
    "thinks_in_reasoning_tags",
    "It thinks in `<reasoning>` tags, so those in earlier answers are not the caller's format.",
)

WANTS_TEXT_TURNS = _rule("wants_text_turns", "Remembered reasoning goes back on every turn, not only those with calls.")
WANTS_EMPTY_DETAILS = _rule("wants_empty_details", "An empty `reasoning_details` goes back too.")
DEMANDS_REASONING_ON_CALLS = _rule("demands_reasoning_on_calls", "A turn with calls must have `reasoning_content`.")
DEMANDS_REASONING_ON_TEXT = _rule("demands_reasoning_on_text", "A turn without calls must have `reasoning_content`.")
DEMANDS_CALL_SIGNATURE = _rule("demands_call_signature", "The first call of each current step must be signed.")
DEMANDS_SIGNATURE_DETAIL = _rule(
    "demands_signature_detail", "Each current step must have Gemini's signature in `reasoning_details`."
)
DEMANDS_THINKING_LISTS = _rule(
    "demands_thinking_lists", "A thinking block has the type `thinking`, and a list of text parts as its body."
)

REFUSES_EMPTY_REASONING = _rule("refuses_empty_reasoning", "Where reasoning is demanded, an empty string is missing.")
REFUSES_BLOCKS = _rule("refuses_blocks", "It refuses thinking blocks in `content`.")
REFUSES_UNSIGNED_DETAILS = _rule("refuses_unsigned_details", "It refuses a reasoning detail that has no signature.")
REFUSES_BLANK_MESSAGES = _rule("refuses_blank_messages", "It refuses an assistant message with no text and no calls.")
REFUSES_NULL_MESSAGES = _rule(
    "refuses_null_messages", "It refuses an assistant message with null content and no calls."
)
REFUSES_NULL_REASONING = _rule("refuses_null_reasoning", "It refuses a reasoning field that is null.")

DEMANDS_CONTENT = _rule("demands_content", "Every message must have a `content` field.")
DEMANDS_CONTENT_OR_CALLS = _rule("demands_content_or_calls", "A message without calls must have a `content` field.")
DEMANDS_STRING_CONTENT = _rule("demands_string_content", "Text must be a string, and not a list of parts.")
REFUSES_NULL_CONTENT = _rule("refuses_null_content", "It refuses `content` that is null or absent.")
REFUSES_EMPTY_TEXT_PARTS = _rule("refuses_empty_text_parts", "It refuses a text part that is blank.")
REFUSES_EMPTY_TEXT_WITH_CALLS = _rule("refuses_empty_text_with_calls", "It refuses a blank string beside calls.")
REFUSES_EMPTY_CALL_LIST = _rule("refuses_empty_call_list", "It refuses `tool_calls` that is empty or null.")
REFUSES_EMPTY_FIELDS = _rule(
    "refuses_empty_fields", "It refuses a needless null or empty field, or an assistant message that has no other."
)
DEMANDS_JSON_ARGUMENTS = _rule("demands_json_arguments", "A call's arguments must be the text of a JSON object.")
DEMANDS_PLAIN_NAMES = _rule("demands_plain_names", "A call's name is 1 to 64 letters, digits, `_` and `-`.")

DEMANDS_SHORT_IDS = _rule("demands_short_ids", "A call id has at most 40 characters, or 64 in the Responses API.")
DEMANDS_PLAIN_IDS = _rule("demands_plain_ids", "A call id has only letters, digits, `_` and `-`.")
DEMANDS_NINE_CHARACTER_IDS = _rule("demands_nine_character_ids", "A call id is nine letters and digits.")
DEMANDS_UNIQUE_IDS = _rule("demands_unique_ids", "No two calls in a history share an id.")

DEMANDS_PAIRED_CALLS = _rule("demands_paired_calls", "Each call has its result next, and each result its call before.")
DEMANDS_USER_FIRST = _rule("demands_user_first", "The first message after the system's must be the user's.")
REFUSES_USER_AFTER_RESULT = _rule(
    "refuses_user_after_result", "The assistant must speak between a result and the user."
)
REFUSES_SPLIT_SYSTEM_PROMPT = _rule("refuses_split_system_prompt", "It refuses several system messages at the start.")
DEMANDS_ALTERNATING_ROLES = _rule("demands_alternating_roles", "No user or assistant message follows one of its role.")
DEMANDS_ONE_SYSTEM_MESSAGE = _rule("demands_one_system_message", "Only the first message may be a system message.")
REFUSES_DEVELOPER_ROLE = _rule("refuses_developer_role", "It does not know the `developer` role.")

# These concern the Responses API alone.
DEMANDS_ITEM_PAIRS = _rule(
    "demands_item_pairs", "A reasoning item and the item after it go back together, each with its id."
)
DEMANDS_STORED_REASONING = _rule(
    "demands_stored_reasoning", "With `store=false`, a reasoning item must have its encrypted content."
)
DEMANDS_REASONING_SUMMARY = _rule(
    "demands_reasoning_summary", "A reasoning item must have `summary`, and no null `status` or `content`."
)
DEMANDS_REASONING_TEXT = _rule("demands_reasoning_text", "A reasoning item must go back with its text.")
WANTS_REASONING_ITEMS = _rule("wants_reasoning_items", "It reads every turn's reasoning item, and needs no ids.")
DEMANDS_TEXT_BEFORE_CALLS = _rule(
    "demands_text_before_calls", "No message may stand between a turn's call items and their results."
)
REFUSES_FOREIGN_ITEMS = _rule("refuses_foreign_items", "It refuses another provider's reasoning items and item ids.")
REFUSES_DUPLICATE_ITEMS = _rule("refuses_duplicate_items", "It refuses two items with one id.")

# These concern the Messages API alone.
DEMANDS_THINKING_ON_CALLS = _rule("demands_thinking_on_calls", "A turn with calls must have a thinking block.")
DEMANDS_THINKING_ON_TEXT = _rule("demands_thinking_on_text", "A turn without calls must have a thinking block.")
BINDS_THINKING_TO_PREFIX = _rule("binds_thinking_to_prefix", "It refuses thinking once anything before it is edited.")
DEMANDS_THINKING_FIRST = _rule("demands_thinking_first", "A turn that has thinking must begin with it.")
REFUSES_UNSIGNED_THINKING = _rule("refuses_unsigned_thinking", "It refuses a thinking block that has no signature.")
REFUSES_TRAILING_THINKING = _rule("refuses_trailing_thinking", "It refuses a turn that ends in thinking.")
DEMANDS_FOUR_MARKERS = _rule("demands_four_markers", "A request has at most four cache markers.")
DEMANDS_LONG_MARKERS_FIRST = _rule("demands_long_markers_first", "No one-hour cache marker follows a shorter one.")

TIDY = (
    DEMANDS_PAIRED_CALLS,
    DEMANDS_UNIQUE_IDS,
    REFUSES_EMPTY_TEXT_PARTS,
    REFUSES_EMPTY_FIELDS,
    REFUSES_SPLIT_SYSTEM_PROMPT,
    DEMANDS_REASONING_SUMMARY,
    REFUSES_DUPLICATE_ITEMS,
)
"""The history's part of the tidy form. These mend only what can be seen in a request, and lose nothing."""

_HARMLESS = frozenset(
    {
        READS_REASONING_CONTENT,
        READS_REASONING,
        WANTS_TEXT_TURNS,
        WANTS_EMPTY_DETAILS,
        DEMANDS_REASONING_ON_CALLS,
        DEMANDS_REASONING_ON_TEXT,
        DEMANDS_CALL_SIGNATURE,
        DEMANDS_SIGNATURE_DETAIL,
        DEMANDS_THINKING_LISTS,
        REFUSES_EMPTY_REASONING,
        REFUSES_NULL_REASONING,
        DEMANDS_CONTENT,
        DEMANDS_CONTENT_OR_CALLS,
        REFUSES_NULL_CONTENT,
        REFUSES_EMPTY_TEXT_WITH_CALLS,
        REFUSES_EMPTY_CALL_LIST,
        DEMANDS_SHORT_IDS,
        DEMANDS_PLAIN_IDS,
        DEMANDS_NINE_CHARACTER_IDS,
        DEMANDS_UNIQUE_IDS,
        DEMANDS_USER_FIRST,
        REFUSES_USER_AFTER_RESULT,
        REFUSES_DEVELOPER_ROLE,
        DEMANDS_REASONING_SUMMARY,
        DEMANDS_REASONING_TEXT,
        DEMANDS_THINKING_ON_CALLS,
        DEMANDS_THINKING_ON_TEXT,
        BINDS_THINKING_TO_PREFIX,
    }
)


def rules_enabled(enabled: Container[kinds.Kind]) -> tuple[str, ...]:
    """The rules that `enable` adds, so that a repair which waits for a refusal is made before one."""
    return (DEMANDS_PAIRED_CALLS,) if kinds.PAIRED_TOOL_CALLS in enabled else ()


def is_harmless(rule: str) -> bool:
    """Whether a rule is known only to add or respell, so that one caller's refusal may teach it for everybody."""
    return rule in _HARMLESS


def refuses_field(field: str) -> str:
    """The rule that a message must not have this field."""
    return _REFUSES_FIELD + field


def refuses_call_field(field: str) -> str:
    """The rule that a tool call must not have this field."""
    return _REFUSES_CALL_FIELD + field


def refuses_part_field(field: str) -> str:
    """The rule that a part of a message's content must not have this field."""
    return _REFUSES_PART_FIELD + field


def is_rule(name: str) -> bool:
    """Whether there is such a rule. None takes away a role, content, a call or an id."""
    family, colon, field = name.partition(":")
    essential = _ESSENTIAL_FIELDS.get(family + colon)
    return name in MEANINGS if essential is None else field not in ("", *essential)


def rule_named(name: object) -> str:
    """Checks a name that a user gave."""
    if isinstance(name, str) and is_rule(name):
        return name
    known = ", ".join([*MEANINGS, *(f"{family}NAME" for family in _ESSENTIAL_FIELDS)])
    raise ValueError(f"Unknown rule {name!r}. The rules are: {known}. NAME is no role, content, call or id.")


# No host has a rule from each side of a row.
_OPPOSITES = (
    (
        {refuses_field("reasoning_content")},
        {READS_REASONING_CONTENT, DEMANDS_REASONING_ON_CALLS, DEMANDS_REASONING_ON_TEXT, REFUSES_EMPTY_REASONING},
    ),
    ({refuses_field("reasoning")}, {READS_REASONING}),
    ({refuses_field("reasoning_details")}, {DEMANDS_SIGNATURE_DETAIL, WANTS_EMPTY_DETAILS}),
    ({refuses_call_field("extra_content")}, {DEMANDS_CALL_SIGNATURE}),
    ({REFUSES_BLOCKS, DEMANDS_STRING_CONTENT}, {READS_BLOCKS}),
    ({REFUSES_NULL_CONTENT}, {REFUSES_EMPTY_TEXT_WITH_CALLS}),
)


def _displaces(new: str, earlier: str) -> bool:
    if new.startswith(_READS) and earlier.startswith(_READS):
        return True
    # One way only: a family that refuses blocks can have a member that answers in them.
    if (new, earlier) == (REFUSES_BLOCKS, TAKES_BLOCKS_BACK):
        return True
    return any((new in one and earlier in other) or (new in other and earlier in one) for one, other in _OPPOSITES)


class Rules(frozenset[str]):
    """The rules that apply to one request. With none, it gets only the repairs that are safe everywhere."""

    @cached_property
    def reads(self) -> str | None:
        """The one form of reasoning that the host takes from a history, if that is known."""
        return min(self._endings(_READS), default=None)

    @cached_property
    def refused_fields(self) -> frozenset[str]:
        return self._endings(_REFUSES_FIELD)

    @cached_property
    def refused_call_fields(self) -> frozenset[str]:
        return self._endings(_REFUSES_CALL_FIELD)

    @cached_property
    def refused_part_fields(self) -> frozenset[str]:
        return self._endings(_REFUSES_PART_FIELD)

    @cached_property
    def demands_reasoning(self) -> bool:
        return DEMANDS_REASONING_ON_CALLS in self or DEMANDS_REASONING_ON_TEXT in self

    def plus(self, *names: str) -> Rules:
        """These rules with the given ones. Each new one displaces the earlier ones that contradict it."""
        return _added(self, names) if names else self

    def minus(self, *names: str) -> Rules:
        return Rules(self.difference(names)) if names else self

    def _endings(self, prefix: str) -> frozenset[str]:
        return frozenset(name.removeprefix(prefix) for name in self if name.startswith(prefix))


@lru_cache(maxsize=256)
def _added(rules: Rules, names: tuple[str, ...]) -> Rules:
    """Cached, because every call to a model adds the same learned rules."""
    kept = set(rules)
    for name in names:
        kept = {name, *(earlier for earlier in kept if not _displaces(name, earlier))}
    return Rules(kept)
