"""Turning a stream into a whole response and back, for a server that sends the one when asked for the other."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ...jsontypes import Json
from ..items import output_of, type_of
from . import events


def add_up(stream: Sequence[Any]) -> Json | None:
    """The response in the last event, or the error that ended the stream. None if it has neither."""
    for event in reversed(stream):
        if not isinstance(event, dict):
            continue
        if str(event.get("type")) in events.LAST_EVENTS and isinstance(response := event.get("response"), dict):
            return response
        if event.get("error") or event.get("type") == "error":
            return {"error": event.get("error") or event}
    return None


def as_events(response: Json) -> list[Json]:
    """The events of a finished response, with each text in one delta. There are none for anything else."""
    last = f"response.{response.get('status') or 'completed'}"
    if response.get("object") != "response" or last not in events.LAST_EVENTS:
        return []
    started = {**response, "status": "in_progress", "output": []}
    stream: list[Json] = [{"type": "response.created", "response": started}]
    for index, item in enumerate(output_of(response)):
        stream += [{**event, "output_index": index} for event in _item_events(item)]
    stream.append({"type": last, "response": response})
    return [{**event, "sequence_number": number} for number, event in enumerate(stream)]


def _item_events(item: Json) -> Iterator[Json]:
    kind, about = type_of(item), {"item_id": item.get("id")}
    if kind == "message" and isinstance(parts := item.get("content"), list):
        yield {"type": events.ITEM_ADDED, "item": {**item, "content": []}}
        for index, part in enumerate(part for part in parts if isinstance(part, dict)):
            yield from ({**event, **about, "content_index": index} for event in _part_events(part))
    elif kind == "function_call":
        arguments = item.get("arguments") or ""
        yield {"type": events.ITEM_ADDED, "item": {**item, "arguments": ""}}
        yield {"type": "response.function_call_arguments.delta", **about, "delta": arguments}
        yield {"type": "response.function_call_arguments.done", **about, "arguments": arguments}
    else:
        yield {"type": events.ITEM_ADDED, "item": item}
    yield {"type": events.ITEM_DONE, "item": item}


def _part_events(part: Json) -> Iterator[Json]:
    kind = str(part.get("type"))
    field = {"output_text": "text", "refusal": "refusal"}.get(kind)
    yield {"type": events.PART_ADDED, "part": {**part, field: ""} if field else part}
    if field:
        yield {"type": f"response.{kind}.delta", "delta": part.get(field) or ""}
        yield {"type": f"response.{kind}.done", field: part.get(field) or ""}
    yield {"type": events.PART_DONE, "part": part}
