"""Follows the items of a stream, so that each event names an item and a part that the client has been told of.

Clients, the SDK's `.stream()` among them, add a delta to `output[output_index].content[content_index]`. So a text
delta that comes alone, with no indexes, leaves here as three events:

    response.output_item.added    output_index 0
    response.content_part.added   output_index 0, content_index 0
    response.output_text.delta    output_index 0, content_index 0

Many callers read nothing but deltas, so text that comes only in a `done` event gets one.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from ... import kinds
from ...findings import Findings
from ...jsontypes import Json, as_object
from ...reasoning.text import ControlEscapes, utf8
from ..items import id_of, text_of, type_of
from . import events
from .ending import with_escaped_arguments
from .events import Subject

MAX_TRACKED = 16_384
"""Items and parts in one stream. Past this, the rest passes unrepaired."""


@dataclass(slots=True)
class _Item:
    """What is known of one output item."""

    type: str
    id: str
    index: int
    """The `output_index` that the client is given."""
    call_id: Any = None
    parts: dict[int | str, int] = field(default_factory=dict)
    """The `content_index` that the client is given, by the server's own and, for events with none, by part type."""
    part_count: int = 0
    parts_given: int = 0
    """The parts that it was announced with, which is usually none."""
    summary_count: int = 0
    finished: Json | None = None
    said: set[tuple[Subject, str]] = field(default_factory=set)
    """The subjects whose text the client has been given, each with the index of its part."""
    came_with_text: bool = False
    supplied: dict[tuple[Subject, str], tuple[str, int]] = field(default_factory=dict)
    """The texts that were given deltas here, each with how much of it the server's own late deltas have repeated."""
    escapes: ControlEscapes = field(default_factory=ControlEscapes)


@dataclass(slots=True)
class _Run:
    """The deltas of one text, with no others between. It tells whether an end only adds to them."""

    item: _Item
    key: tuple[Subject, str]
    is_from_start: bool
    length: int = 0
    checksum: int = 0

    def add(self, delta: str) -> None:
        self.length += len(delta)
        self.checksum = crc32(utf8(delta), self.checksum)

    def rest_of(self, text: str) -> str:
        is_continued = self.is_from_start and crc32(utf8(text[: self.length])) == self.checksum
        return text[self.length :] if is_continued else ""


class StreamedItems:
    """Repairs the events of one stream that are about an item."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._items: dict[int, _Item] = {}
        self._by_server_index: dict[tuple[str, int], _Item] = {}
        self._by_id: dict[tuple[str, str], _Item] = {}
        """The empty id gives the latest item of a type."""
        self._next_index = self._tracked = 0
        self._running: set[Subject] = set()
        """The subjects that have had deltas and no end. A `done` for one may be theirs, whatever item it names."""
        self._last_streamed: Any = None
        """The latest text that came in deltas, which a second `done` may repeat under other indexes."""
        self._run: _Run | None = None

    def goes_on(self, delta: Any) -> bool:
        """The fast path, for a delta that goes where the last one went. False if it needs `feed`."""
        if (run := self._run) and type(delta) is str:
            if run.item.type == "function_call":
                if not delta.isprintable():
                    return False
                run.item.escapes.add(delta)
            run.add(delta)
        return True

    def feed(self, name: str, event: Json) -> Sequence[Json]:
        if self._tracked > MAX_TRACKED:
            self._findings.report(kinds.EXCEEDED_LIMIT, None)
        elif subject := events.subject_of(name, event):
            return self._content_event(name, with_escaped_arguments(event, self._findings), subject)
        elif name == events.ITEM_ADDED and type_of(event.get("item")):
            return self._item_added(event, event["item"])
        elif name == events.ITEM_DONE and type_of(event.get("item")):
            done = with_escaped_arguments(event["item"], self._findings)
            return self._item_done(event if done is event["item"] else {**event, "item": done}, done)
        return (event,)

    def never_streamed(self, last: Json, output: list[Json]) -> list[Json]:
        """The events of the items, for a stream that has had none and has its text only in its last event."""
        is_needed = not (self._tracked or self._running) and any(text_of(item.get("content")) for item in output)
        if not is_needed or kinds.ADDED_MISSING_EVENT in self._findings.off:
            return []
        ends = (
            events.event_before(last, events.ITEM_DONE, output_index=at, item=item) for at, item in enumerate(output)
        )
        return [event for end in ends for event in self.feed(events.ITEM_DONE, end)]

    def has_unfinished(self) -> bool:
        return any(item.finished is None for item in self._items.values())

    def take_finished(self) -> list[Json]:
        """The items that were streamed to their end, in order; or none, if some were not followed."""
        items = [item for _, item in sorted(self._items.items())] if self._tracked <= MAX_TRACKED else []
        for table in (self._items, self._by_server_index, self._by_id):
            table.clear()
        return [item.finished for item in items if item.finished is not None]

    def _item_added(self, event: Json, added: Json) -> Sequence[Json]:
        index = event.get("output_index")
        if id_of(added) and (item := self._by_id.get((type_of(added), id_of(added)))) and item.finished is None:
            is_repeat = item.call_id == added.get("call_id") and index in (None, item.index)
            if is_repeat:
                return () if self._findings.report(kinds.NORMALIZED_ENVELOPE, None) else (event,)
        item = self._track(type_of(added), id_of(added), index)
        item.call_id = added.get("call_id")
        if isinstance(content := added.get("content"), list):
            item.parts_given = len(content)
        item.came_with_text = any(text_of(added.get(field)) for field in ("content", "summary", "arguments", "input"))
        return (self._with(event, item, item=events.ready_for_deltas(added)),)

    def _item_done(self, event: Json, done: Json) -> Sequence[Json]:
        missing: list[Json] = []
        item_type, latest = type_of(done), self._by_id.get((type_of(done), ""))
        item = self._find(item_type, id_of(done), event.get("output_index"))
        parts = done.get("content") if item_type == "message" else None
        parts = [part for part in parts if isinstance(part, dict)] if isinstance(parts, list) else []
        if item is None or (item.finished is not None and _identity(item.finished) != _identity(done)):
            item = self._track(item_type, id_of(done), event.get("output_index"))
            # It may only be the end of the latest item under another id, whose text must not come twice.
            is_new = latest is None or latest.finished is not None or not latest.said
            item.came_with_text = not (is_new and parts and all(map(_subject_of_part, parts)))
            if item.type in events.STREAMED_TYPES:
                added = done if item.came_with_text else {**done, "content": []}
                missing += self._missing(event, item, events.ITEM_ADDED, item=added)
        if not (item.said or item.came_with_text or kinds.ADDED_MISSING_EVENT in self._findings.off):
            missing += self._text_of_item(event, item, done, parts)
        self._running = {subject for subject in self._running if subject.item_type != item_type}
        item.finished = done
        return (*missing, self._with(event, item))

    def _text_of_item(self, event: Json, item: _Item, done: Json, parts: list[Json]) -> list[Json]:
        """The events for an item whose text has come only with its end."""
        if (call := Subject(item.type)) in events.TEXT_OF:
            return self._delta_for(event, item, call, done)
        missing: list[Json] = []
        for place, part in enumerate(parts):
            if (subject := _subject_of_part(part)) and subject not in self._running and text_of([part]):
                at = {"item_id": item.id, "output_index": item.index, "content_index": place}
                end = events.event_before(event, events.PART_DONE, **at, part=part)
                missing += self._content_event(events.PART_DONE, end, subject)
        return missing

    def _content_event(self, name: str, event: Json, subject: Subject) -> Sequence[Json]:
        item_type, part_type = subject
        item_id = item_id if isinstance(item_id := event.get("item_id"), str) else ""
        missing: list[Json] = []
        item = self._find(item_type, item_id, event.get("output_index"))
        if has_text := name.endswith(".delta") and event.get("delta"):
            self._running.add(subject)
        if item is None:
            # A call's delta lacks its name, and a reasoning delta may have a passing id: their ends announce them.
            if item_type != "message" and name != events.PART_ADDED:
                self._run = None
                return (event,)
            item = self._track(item_type, item_id, event.get("output_index"))
            missing += self._missing(event, item, events.ITEM_ADDED, item=events.blank_item(item_type, item_id))
        place: Json = {}
        if not part_type:
            event = self._with(event, item)
        elif part_type == "summary_text":
            event = self._summary_event(name, event, item)
            place = {"summary_index": event.get("summary_index")}
        else:
            *announced, event = self._part_event(name, event, item, part_type)
            missing, place = missing + announced, {"content_index": event.get("content_index")}
        part = as_object(event.get("part"))
        if has_text and isinstance(has_text, str):
            return (*missing, *self._delta(event, item, (subject, str(place))))
        if has_text or (name.endswith(".added") and text_of([part])):
            item.said.add((subject, str(place)))
        elif name.endswith(".done") and "annotation" not in name:
            missing += self._delta_for(event, item, subject, part or event, **place)
        return (*missing, event)

    def _delta(self, event: Json, item: _Item, key: tuple[Subject, str]) -> list[Json]:
        """The server's own delta, unless it has come after its end, whose text has been supplied already."""
        delta = event["delta"]
        if item.type == "function_call":
            escaped = item.escapes.add(delta)
            if escaped != delta and self._findings.report(kinds.NORMALIZED_TOOL_CALL, None):
                event, delta = {**event, "delta": escaped}, escaped
        text, at = item.supplied.pop(key, ("", 0))
        if text.startswith(delta, at):
            item.supplied[key] = text, at + len(delta)
            return []
        if not (self._run and self._run.item is item and self._run.key == key):
            self._run = _Run(item, key, is_from_start=not (key in item.said or item.came_with_text))
        self._run.add(delta)
        item.said.add(key)
        return [event]

    def _delta_for(self, end: Json, item: _Item, subject: Subject, holder: Json, **place: Any) -> list[Json]:
        """The delta that the server left out, if `holder` has text that the client has not been given."""
        family, field = events.TEXT_OF[subject]
        text, key = holder.get(field), (subject, str(place))
        is_said = key in item.said or item.came_with_text or item.finished is not None or subject in self._running
        if subject in self._running:
            self._running.remove(subject)
            self._last_streamed = text
        if not (text and isinstance(text, str)):
            return []
        item.said.add(key)
        if (run := self._run) and run.item is item and run.key == key:
            text, self._run = run.rest_of(text), None
        elif is_said or (subject.part_type and text == self._last_streamed):
            return []
        if not text or kinds.ADDED_MISSING_EVENT in self._findings.off:
            return []
        item.supplied[key] = text, 0
        extra: Json = {"logprobs": []} if family == "output_text" else {}
        return self._missing(end, item, f"response.{family}.delta", item_id=item.id, **place, delta=text, **extra)

    def _part_event(self, name: str, event: Json, item: _Item, part_type: str) -> Sequence[Json]:
        missing: list[Json] = []
        given = event.get("content_index")
        index = item.parts.get(given if type(given) is int else part_type)
        if name == events.PART_ADDED:
            index = self._track_part(item, given, part_type)
            return (self._with(event, item, content_index=index, part=events.ready_for_deltas(event["part"])),)
        if index is None:
            index = self._track_part(item, given, part_type)
            # Clients need no announcement of reasoning text, and most servers make none.
            if item.type == "message" and index >= item.parts_given:
                part = events.blank_part(part_type)
                missing += self._missing(
                    event, item, events.PART_ADDED, item_id=item.id, content_index=index, part=part
                )
        return (*missing, self._with(event, item, content_index=index))

    def _summary_event(self, name: str, event: Json, item: _Item) -> Json:
        item.summary_count += name.endswith(".added")
        if event.get("summary_index") is not None:
            return self._with(event, item)
        return self._with(event, item, summary_index=max(item.summary_count - 1, 0))

    def _find(self, item_type: str, item_id: str, index: Any) -> _Item | None:
        """Both count: xAI gives two items one id, Copilot gives one item many, and others repeat an index."""
        placed = self._by_server_index.get((item_type, index)) if type(index) is int else None
        if placed is not None and (placed.id == item_id or not item_id):
            return placed
        named = self._by_id.get((item_type, item_id))
        if named is not None and (named.finished is None or placed is not None or type(index) is not int):
            return named if item_id or named.finished is None else None
        if placed is not None and placed.id and placed.finished is None:
            self._findings.report(kinds.UNSTABLE_ITEM_ID, placed.index)
        return placed

    def _track(self, item_type: str, item_id: str, index: Any) -> _Item:
        is_free = type(index) is int and index >= 0 and index not in self._items
        item = _Item(item_type, item_id, index if is_free else self._next_index)
        self._next_index = max(self._next_index, item.index + 1)
        self._tracked += 1
        self._items[item.index] = self._by_id[item_type, item_id] = self._by_id[item_type, ""] = item
        if type(index) is int:
            self._by_server_index[item_type, index] = item
        return item

    def _track_part(self, item: _Item, given: Any, part_type: str) -> int:
        """A client appends each new part to its item, so its index is the number of those before it."""
        is_possible = type(given) is int and item.part_count <= given <= item.parts_given
        index = item.parts[part_type] = given if is_possible else item.part_count
        if type(given) is int:
            item.parts[given] = index
        item.part_count = index + 1
        self._tracked += 1
        return index

    def _missing(self, event: Json, about: _Item, name: str, **fields: Any) -> list[Json]:
        if self._findings.report(kinds.ADDED_MISSING_EVENT, about.index):
            return [events.event_before(event, name, output_index=about.index, **fields)]
        return []

    def _with(self, event: Json, about: _Item, **fields: Any) -> Json:
        """The event with these fields and its item's index: the same object if it has them."""
        fields["output_index"] = about.index
        if fields.items() <= event.items() or not self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
            return event
        return {**event, **fields}


def _subject_of_part(part: Json) -> Subject | None:
    return events.subject_of(events.PART_DONE, {"part": part})


def _identity(item: Json) -> tuple[Any, Any]:
    return item.get("id"), item.get("call_id")
