"""Every rule, listed once. A rule is one behaviour of a host, under a public name.

The provider table, a user's routes and what is learned from refusals all use these names.
"""

from __future__ import annotations

from functools import cached_property

MEANINGS: dict[str, str] = {}
_READS = "reads_"
_REFUSES_FIELD = "refuses_field:"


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

WANTS_TEXT_TURNS = _rule("wants_text_turns", "Remembered reasoning goes back on every turn, not only those with calls.")
WANTS_EMPTY_DETAILS = _rule("wants_empty_details", "An empty `reasoning_details` goes back too.")
DEMANDS_REASONING_ON_CALLS = _rule("demands_reasoning_on_calls", "A turn with calls must have `reasoning_content`.")
DEMANDS_REASONING_ON_TEXT = _rule("demands_reasoning_on_text", "A turn without calls must have `reasoning_content`.")
DEMANDS_CALL_SIGNATURE = _rule("demands_call_signature", "The first call of each current step must be signed.")

REFUSES_EMPTY_REASONING = _rule("refuses_empty_reasoning", "Where reasoning is demanded, an empty string is missing.")
REFUSES_BLOCKS = _rule("refuses_blocks", "It refuses thinking blocks in `content`.")
REFUSES_UNSIGNED_DETAILS = _rule("refuses_unsigned_details", "It refuses a reasoning detail that has no signature.")
REFUSES_BLANK_MESSAGES = _rule("refuses_blank_messages", "It refuses an assistant message with no text and no calls.")
REFUSES_NULL_MESSAGES = _rule(
    "refuses_null_messages", "It refuses an assistant message with null content and no calls."
)

DEMANDS_SHORT_IDS = _rule("demands_short_ids", "A call id has at most 40 characters.")
DEMANDS_NINE_CHARACTER_IDS = _rule("demands_nine_character_ids", "A call id is nine letters and digits.")


def refuses_field(field: str) -> str:
    """The rule that a message must not have this field."""
    return _REFUSES_FIELD + field


def rule_named(name: object) -> str:
    """Checks a name that a user gave."""
    if isinstance(name, str) and (name in MEANINGS or name.removeprefix(_REFUSES_FIELD) not in (name, "")):
        return name
    raise ValueError(f"Unknown rule {name!r}. The rules are: {', '.join(MEANINGS)}, {_REFUSES_FIELD}NAME")


class Rules(frozenset[str]):
    """The rules that apply to one request. With none, it gets only the repairs that are safe everywhere."""

    @cached_property
    def reads(self) -> str | None:
        """The one form of reasoning that the host takes from a history, if that is known."""
        return next((name.removeprefix(_READS) for name in self if name.startswith(_READS)), None)

    @cached_property
    def refused_fields(self) -> frozenset[str]:
        return frozenset(name.removeprefix(_REFUSES_FIELD) for name in self if name.startswith(_REFUSES_FIELD))

    @cached_property
    def demands_reasoning(self) -> bool:
        return DEMANDS_REASONING_ON_CALLS in self or DEMANDS_REASONING_ON_TEXT in self

    def plus(self, *names: str) -> Rules:
        """These rules with the given ones. Each new one displaces the earlier ones that contradict it."""
        kept = set(self)
        for name in names:
            kept = {name, *(earlier for earlier in kept if not _contradict(earlier, name))}
        return Rules(kept) if names else self

    def minus(self, *names: str) -> Rules:
        return Rules(self.difference(names)) if names else self


def _contradict(one: str, other: str) -> bool:
    return one.startswith(_READS) and other.startswith(_READS)
