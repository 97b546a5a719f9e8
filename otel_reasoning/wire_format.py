"""What the call engine asks of a wire format: memory keys, a repaired history, and a state machine for the reply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from .conventions.attributes import COMMON_PARAMETERS, Attributes, Readers
from .conventions.content import Content
from .findings import Findings, RepairedHistory
from .jsontypes import Json, as_object, value_at
from .kinds import Kind
from .memory.conversation import Conversation
from .memory.conversation import Scope as Scope
from .rules.cures import Cure as Cure
from .rules.cures import Diagnosis as Diagnosis
from .rules.cures import Parameters
from .rules.names import Rules


class History(Protocol):
    """One request's history, and what the memory knows of it."""

    written: list[Any]
    """The messages or items, as the caller wrote them."""

    def refusal_keys(self) -> list[str]:
        """The keys that would mark its parts as refused. They are asked for only if the caller has some such mark."""

    def recall(self, refused: frozenset[str]) -> None:
        """Takes those of the keys that the memory had, once the conversation has recalled its turns."""

    def repair(self, rules: Rules, off: frozenset[Kind], refused: frozenset[str] = frozenset()) -> RepairedHistory:
        """The history as these rules would have it, without the parts whose keys are in `refused`.

        It has no side effects. It changes the history if, and only if, it finds a kind that is no anomaly.
        """

    def diagnose(self, error: str, sent: RepairedHistory, rules: Rules) -> Diagnosis | None:
        """Reads the body of an error. None if that is not about the history."""

    def release(self) -> None:
        """Drops the request: a long stream must not keep a large one alive."""


class Reply(Protocol):
    """One reply's state machine: `feed` each event and then `finish`, or give `repair_body` an unstreamed reply.

    It never changes what it is given, and what needs no repair comes back as the same object.
    """

    envelope: Json
    """The fields around the output, such as `id` and `model`; on failure, `status` "failed" and `error_code`."""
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


def message_role(entry: Any) -> str:
    """The role of a message, or nothing if this is none. A framework's own dump has parts or blocks for content."""
    role = value_at(entry, "role")
    if not isinstance(role, str) or (
        entry.keys() & {"parts", "blocks"} and not entry.keys() & {"content", "tool_calls"}
    ):
        return ""
    return role


@dataclass(frozen=True, eq=False)
class WireFormat:
    """An API for generating a turn: all that the engine, telemetry and `check` know of it."""

    api_type: str
    """Its name in the GenAI conventions."""
    path: str
    """Where it is served, under the base URL."""
    history_field: str
    """The request's field that holds the history."""
    conversation: Callable[[Json, Scope, Rules], Conversation]
    """Finds the turns in a request's body. The rules are those that are known before the memory is read."""
    history: Callable[[Json, Any, Rules], History]
    """Makes a request's `History` from its body and that conversation."""
    reply: Callable[[Json, Rules, Findings, int], Reply]
    """Makes the `Reply` to a request's body. The number is how many characters of a turn to collect for the memory."""
    add_up: Callable[[Sequence[Any]], Json | None] | None = None
    """The unstreamed reply that a stream's events amount to; None if they are not this format's."""
    as_events: Callable[[Json], Sequence[Json]] | None = None
    """The events of a stream that says what an unstreamed reply does; none if it is not this format's."""
    is_at: Callable[[str], bool] = lambda path: True
    """Whether it is served at a path that ends in its own, since another API may have the same ending."""
    event_name: Callable[[Any], str | None] = lambda value: None
    """The name of the event that holds this JSON, where events have names."""
    status_events: tuple[str, ...] = ()
    """The names of the events that only say that a reply is under way, so nothing is lost if one is cut off."""
    ends_with_done: bool = False
    """A stream's last event is `[DONE]`."""
    error_body: Callable[[int, str, str], Json] = openai_error
    """The body of an error of the proxy's own, from its status, code and message."""
    doubtful_statuses: tuple[int, ...] = (500,)
    """The statuses that are a refusal only if the error's body points at the history."""
    accepted: Callable[[Any, RepairedHistory], None] = lambda history, sent: None
    """Tells its `History` which version the host has taken."""
    parameters: Parameters = field(default_factory=Parameters)
    """The parameters that a refusal may change."""

    # For telemetry
    request_attributes: Readers = field(default_factory=lambda: COMMON_PARAMETERS)
    """The request's parameters that the span shows."""
    usage: Callable[[Json], Attributes] = lambda usage: {}
    """The token counts in a `Reply.usage`, by their attributes."""
    content: Callable[[Json], Content] | None = None
    """Makes the `Content` of a call from its request's body."""
    span_ends_at_last_event: bool = False
    """The official instrumentor ends its span at a stream's last event, without waiting for the stream's end."""

    # For `check`, which goes by a saved request's `api`, or else by its URL, or else by these
    recognizes: Callable[[Json], bool] = lambda body: False
    """Whether a body has something that only this format has. It may hold no more than a list in `history_field`."""
    role_of: Callable[[Any], str] = message_role
    """The role of an entry in a history, or nothing if it is no entry."""
    has_spellings: bool = False
    """Other languages' SDKs save its messages with their own spelling of the fields."""


def body_of(arguments: Json) -> Json:
    """The body that the SDK sends for these arguments of `create`: the fields of `extra_body` override the others."""
    return {**arguments, **as_object(arguments.get("extra_body"))}
