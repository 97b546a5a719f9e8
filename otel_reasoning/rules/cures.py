"""What reading a refusal yields: a diagnosis, and the cures that are worth trying."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Protocol


class Adjustment(NamedTuple):
    """A change to one of a request's parameters. It does nothing to a request that lacks the parameter."""

    parameter: str
    """Its path in the body, such as `thinking.budget_tokens`."""
    action: Literal["drop", "set", "lower", "move", "respell"]
    to: str | int | None = None
    """The new value, the most that it may be, the new path, or the way in which to respell the tools' schemas."""


class Cure(NamedTuple):
    """A change that may get a refused request accepted. It stands alone: no other cure need come before it."""

    rules: tuple[str, ...] = ()
    """The rules to add."""
    refused: frozenset[str] = frozenset()
    """The memory keys of the parts of this one conversation to leave out, such as a signature."""
    label: str = ""
    """What the span calls it, if it has no rules."""
    adjustments: tuple[Adjustment, ...] = ()
    """The changes to parameters, in order."""


class Diagnosis(NamedTuple):
    """What a provider's error says is wrong with a request. None of it quotes the error."""

    cures: tuple[Cure, ...]
    """Alternatives, the mildest first. One that would change nothing is skipped."""
    position: int | None
    """The likeliest culprit's index in the caller's history."""
    advice: str = ""
    """What the operator can do, if no cure works."""
    fault: str = ""
    """The fault's name, such as `missing_thinking_block`."""
    is_certain: bool = True
    """The error's wording can mean nothing else. False if it only hints at a fault that the history has."""
    lacks_reasoning: bool = False
    """The host wants reasoning that the turn at `position` does not have, so the memory can say why."""


class _History(Protocol):
    @property
    def messages(self) -> list[Any]: ...

    @property
    def positions(self) -> list[int]: ...


def changed_positions(before: _History, after: _History) -> list[int]:
    """The positions of the caller's messages that a cure would change, move or drop."""
    one, other = _by_position(before), _by_position(after)
    changed = sorted(position for position in one | other if one.get(position) != other.get(position))
    return changed or [old for old, new in zip(before.positions, after.positions, strict=True) if old != new]


def _by_position(history: _History) -> dict[int, list[Any]]:
    messages: dict[int, list[Any]] = {}
    for position, message in zip(history.positions, history.messages, strict=True):
        messages.setdefault(position, []).append(message)
    return messages


class Parameters(NamedTuple):
    """The parameters of a wire format that a refusal may change, as paths in the body. No other is ever touched."""

    caps: tuple[str, ...] = ()
    """The spellings of the token cap that its hosts honour. A host may ignore any other, which would lift the cap."""
    efforts: tuple[str, ...] = ()
    """The spellings of the reasoning effort, the format's own first."""
    switches: tuple[str, ...] = ()
    """The thinking switches that only some hosts know, which are dropped where they are unknown."""
    sampling: tuple[str, ...] = (
        "temperature",
        "top_p",
        "top_k",
        "top_a",
        "min_p",
        "typical_p",
        "presence_penalty",
        "frequency_penalty",
        "repetition_penalty",
        "repeat_penalty",
        "seed",
    )
    own: tuple[str, ...] = ()
    """Those that only the format's own diagnosis adjusts, perhaps to fit the cap."""
    schema: tuple[str, ...] = ()
    """The keys that lead from a function in `tools` to its schema. With none, schemas are left alone."""


THINKING_SWITCHES = (
    "thinking",
    "enable_thinking",
    "thinking_budget",
    "chat_template_kwargs",
    "include_reasoning",
    "reasoning",
    "reasoning.summary",
    "reasoning_format",
    "reasoning_split",
    "think",
)
