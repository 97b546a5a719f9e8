"""Mends an unstreamed request's body that is not JSON (`normalized_framing`). In observe mode it only counts."""

from __future__ import annotations

import json
from typing import Any

from ..jsontypes import Json
from ..kinds import NORMALIZED_FRAMING
from ..sse import EventReader, is_done, json_objects
from ..wire_format import WireFormat
from .attempts import Failure
from .core import Call
from .framing import PLACE, as_error, is_keep_alive


def repair_unreadable_body(call: Call, wire_format: WireFormat, body: bytes) -> Json | None:
    """Takes the place of `call.repair_body` for a body that is not JSON: a stream, or JSON among bits of one.

    Returns the repaired reply, or None if the body is to pass as it is.
    """
    if NORMALIZED_FRAMING not in call.findings.off:
        with call.guard(PLACE):
            if (reply := _repaired_reply(call, wire_format, body)) is not None:
                call.findings.report(NORMALIZED_FRAMING, None)
                return reply if call.changes_data else None
    call.repair_body(None)
    return None


def _repaired_reply(call: Call, wire_format: WireFormat, body: bytes) -> Any:
    if len(documents := json_objects(body)) == 1:
        return call.repair_body(documents[0])
    values = _values_in_stream(body)
    if len(values) == 1 and wire_format.as_events and wire_format.as_events(values[0]):
        return call.repair_body(values[0])
    if values and wire_format.add_up and wire_format.add_up(values) is not None:
        return wire_format.add_up(_repaired_events(call, values))
    return None


def _repaired_events(call: Call, values: list[Any]) -> list[Any]:
    """A stream's events, repaired as a stream's are: until then, the pieces of a tool call may not add up."""
    call.accepted()
    repaired = [each for value in values for each in call.feed(value)]
    failure = None
    if error := values[-1].get("error"):
        failure = Failure(RuntimeError("The stream reported an error"), 200, json.dumps(error))
    return [*repaired, *call.finish(failure)]


def _values_in_stream(body: bytes) -> list[Json]:
    """The JSON of a whole stream's events, up to its end or an error. Nothing, if any of them cannot be read."""
    reader = EventReader()
    values: list[Json] = []
    for event in (*reader.feed(body), *reader.finish()):
        values += filter(None, map(as_error, json_objects(event.stray)))
        if is_done(event) or (values and values[-1].get("error")):
            break
        if event.data is not None and not is_keep_alive(event.name, event.data):
            if not (documents := json_objects(event.data)):
                return []
            values += documents
    return values
