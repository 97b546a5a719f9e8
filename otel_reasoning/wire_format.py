"""What the call engine asks of a wire format: memory keys, a repaired history, and a state machine for the reply."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from .findings import Findings, RepairedHistory
from .jsontypes import Json, as_object
from .kinds import Kind
from .memory.base import Entry
from .rules.names import Rules

REFUSED: Json = {"refused": True}
"""The entry that is kept under each of a cure's `refused` keys, once that cure has worked."""


class Scope(NamedTuple):
    """Who is talking to which model. Memory keys are made within it."""

    endpoint: str
    model: str
    caller: str | None
    """All that says who is asking; None if that cannot be read. It holds secrets, and is only ever hashed."""
    keeps_reasoning: bool
    """Whether the memory keeps turns. With `memory=None` it keeps only what was learned from refusals."""
    version_1_credential: str | None = None
    """What the first release made its keys from. It is set only where the memory may hold such entries."""


class Cure(NamedTuple):
    """A change that may get a refused history accepted. It stands alone: no other cure need come before it."""

    rules: tuple[str, ...] = ()
    """The rules to add. They are learned for the endpoint and model, if the cure works."""
    refused: frozenset[str] = frozenset()
    """The memory keys of the parts of this one conversation to leave out, such as a signature."""
    label: str = ""
    """What the span calls it, if it has no rules."""


class Diagnosis(NamedTuple):
    """What a provider's error says is wrong with a history."""

    cures: tuple[Cure, ...]
    """Alternatives, the mildest first. One that would change nothing is skipped."""
    position: int | None
    """The likeliest culprit's index in the caller's history."""
    advice: str = ""
    """What the operator can do, if there is no cure. It never quotes the error."""


class History(Protocol):
    """One request's history, and what the memory knows of it."""

    written: list[Any]
    """The messages or items, as the caller wrote them."""

    def memory_keys(self) -> list[str]:
        """The keys of all that any attempt may need, since the memory is read only once."""

    def recall(self, entries: Mapping[str, Entry]) -> None:
        """Takes what the memory had under those keys."""

    def repair(self, rules: Rules, off: frozenset[Kind], refused: frozenset[str] = frozenset()) -> RepairedHistory:
        """The history as these rules would have it, without the parts whose keys are in `refused`.

        It has no side effects. It changes the history if, and only if, it finds a kind that is no anomaly.
        """

    def diagnose(self, error: str, sent: RepairedHistory, rules: Rules) -> Diagnosis | None:
        """Reads the body of an error. None if that is not about the history."""

    def opening(self) -> str:
        """The text that the conversation starts with, which tells it from most others as it grows."""

    def release(self) -> None:
        """Drops all but what `entries_for` needs: a long stream must not keep a large request alive."""

    def entries_for(self, turns: Sequence[Any]) -> Mapping[str, Entry]:
        """What to write to the memory, given the reply's `take_turns`."""


class Reply(Protocol):
    """One reply's state machine: `feed` each event and then `finish`, or give `repair_body` an unstreamed reply.

    It never changes what it is given, and what needs no repair comes back as the same object.
    """

    envelope: Json
    """The fields around the output, such as the reply's `id` and `model`."""
    usage: Json | None
    has_output: bool
    """Some text, reasoning or call has come, and not only a role or a status."""
    failed: bool
    """The reply has reported an error."""
    settled: bool
    """The turn is over, as far as a caller can tell, though more events may follow."""

    def feed(self, event: Any) -> Sequence[Any]:
        """The events to deliver for this one."""

    def finish(self, *, complete: bool) -> Sequence[Any]:
        """Ends a stream, which ran to its end if `complete`. Returns what was held back."""

    def repair_body(self, body: Any) -> Any:
        """An unstreamed reply, repaired."""

    def give_up(self, event: Any) -> Sequence[Any]:
        """The events to deliver after a fault in `feed`: whatever was held back, and then that event as it came."""

    def report_anomalies(self, *, complete: bool) -> None:
        """Counts the anomalies of a stream that the caller left. `finish` and `repair_body` count their own."""

    def finish_reasons(self) -> list[str]:
        """The finish reason of each choice that has one, in OpenAI's words."""

    def take_turns(self) -> Sequence[Any]:
        """What is worth remembering, if it is new since the last time of asking."""


def openai_error(status: int, code: str, message: str) -> Json:
    """An error's body in OpenAI's shape."""
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


@dataclass(frozen=True, eq=False)
class WireFormat:
    """One of OpenAI's APIs for generating a turn."""

    api_type: str
    """Its name in the GenAI conventions."""
    path: str
    """Where it is served, under the base URL."""
    history_field: str
    """The request's field that holds the history."""
    history: Callable[[Json, Scope, Rules], History]
    """Makes a request's `History` from its body, and the rules that are known before the memory is read."""
    reply: Callable[[Json, Rules, Findings, int], Reply]
    """Makes the `Reply` to a request's body. The number is how many characters of a turn to collect for the memory."""
    add_up: Callable[[Sequence[Any]], Json | None] | None = None
    """The unstreamed reply that a stream's events amount to; None if they are not this format's."""
    as_events: Callable[[Json], Sequence[Json]] | None = None
    """The events of a stream that says what an unstreamed reply does; none if it is not this format's."""
    event_name: Callable[[Any], str | None] = lambda value: None
    """The name of the event that holds this JSON, where events have names."""
    ends_with_done: bool = False
    """A stream's last event is `[DONE]`."""
    error_body: Callable[[int, str, str], Json] = openai_error
    """The body of an error of the proxy's own, from its status, code and message."""
    doubtful_statuses: tuple[int, ...] = (500,)
    """The statuses that are a refusal only if the error's body points at the history."""


def body_of(arguments: Json) -> Json:
    """The body that the SDK sends for these arguments of `create`: the fields of `extra_body` override the others."""
    return {**arguments, **as_object(arguments.get("extra_body"))}
