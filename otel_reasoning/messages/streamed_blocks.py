"""A stream's content blocks: each is started and stopped once, at its place in the message, with deltas of its type."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .. import kinds
from ..findings import Findings
from ..jsontypes import Json, as_object
from .blocks import string_at, type_of
from .whole import DELTA, DELTA_FIELDS, START, STOP

MAX_OPEN = 256
_REPAIRS = frozenset({kinds.RENUMBERED_BLOCK, kinds.ADDED_MISSING_EVENT})
_BLOCK_OF_DELTA = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "thinking"}
_KNOWN = ("text", "thinking", "redacted_thinking", "tool_use")


@dataclass(slots=True, eq=False)
class _Block:
    type: str
    index: int
    """Its place in the message, which is the index that the caller gets."""
    given: int
    """The index that the host gave it."""
    is_signed: bool = False
    signature: str = ""
    """One that came in its start event, and is to follow its thinking."""


class StreamedBlocks:
    """Mends the events about blocks. No event is held back, and a stream that is cut gets no ending."""

    def __init__(self, findings: Findings) -> None:
        self.count = 0
        self._findings = findings
        self._open: list[_Block] = []
        self._latest: dict[str, _Block] = {}
        """The latest block of each type, open or not."""
        # Each of the two repairs makes the other necessary.
        self._is_mending = _REPAIRS.isdisjoint(findings.off)

    def feed(self, name: str, event: Json) -> Sequence[Json]:
        given = event.get("index")
        if not self._is_mending:
            return (event,)
        if not isinstance(given, int):
            given = self.count if name == START or not self._open else self._open[-1].given
        if name == DELTA:
            return self._delta(event, given)
        return self._start(event, given) if name == START else self._stop(event, given)

    def close(self, given: int | None = None) -> list[Json]:
        """Stops the open blocks that the host gave this index, or all of them."""
        return [event for block in self._open[:] if given in (None, block.given) for event in self._closing(block)]

    def held(self) -> list[Json]:
        """The signatures that still wait for the end of their thinking."""
        return [event for block in self._open for event in self._signature(block)]

    def _start(self, event: Json, given: int) -> list[Json]:
        content, events = as_object(event.get("content_block")), self.close(given)
        block = self._new(type_of(content), given)
        started, moved = content, []
        lacks_text = block.type in ("text", "thinking") and content.get(block.type) is None  # Clients append to it.
        if block.type == "thinking" and (content.get("thinking") or content.get("signature")):
            started, block.signature = {**content, "thinking": "", "signature": ""}, string_at(content, "signature")
            if thinking := string_at(content, "thinking"):
                moved = [_delta(block, "thinking", thinking)]
            self._findings.report(kinds.ADDED_MISSING_EVENT, None)
        elif lacks_text and self._findings.report(kinds.NORMALIZED_ENVELOPE, None):
            started = {**content, block.type: ""}
        event = event if started is content else {**event, "content_block": started}
        return [*events, self._numbered(event, block), *moved]

    def _delta(self, event: Json, given: int) -> Sequence[Json]:
        kind, here = type_of(event.get("delta")), [block for block in self._open if block.given == given]
        wanted = _BLOCK_OF_DELTA.get(kind, "tool_use" if kind == "input_json_delta" else "")
        for block in reversed(here):
            if wanted in ("", block.type) or block.type not in _KNOWN:
                if kind == "signature_delta" and event["delta"].get("signature"):
                    block.is_signed, block.signature = True, ""
                return (self._numbered(event, block),)
        latest = self._latest.get(wanted)
        if latest and (kind == "input_json_delta" or (kind == "signature_delta" and not latest.is_signed)):
            latest.is_signed = True
            return (self._numbered(event, latest),)  # It comes late, and is of no use in another block.
        if kind not in _BLOCK_OF_DELTA:
            return (event,)
        if not string_at(event["delta"], DELTA_FIELDS[kind]):
            return () if self._findings.report(kinds.NORMALIZED_ENVELOPE, None) else (event,)
        self._findings.report(kinds.ADDED_MISSING_EVENT, None)
        # A call stays open, since its input may go on.
        events = [
            each for block in self._open[:] if block.type in ("text", "thinking") for each in self._closing(block)
        ]
        block = self._new(wanted, given)
        block.is_signed = kind == "signature_delta"
        content = {"type": wanted, wanted: "", **({"signature": ""} if wanted == "thinking" else {})}
        return [*events, {"type": START, "index": block.index, "content_block": content}, self._numbered(event, block)]

    def _stop(self, event: Json, given: int) -> list[Json]:
        here = [block for block in self._open if block.given == given]
        if not here:
            return [] if self._findings.report(kinds.NORMALIZED_ENVELOPE, None) else [event]
        *others, last = here
        events = [each for block in others for each in self._closing(block)]
        self._open.remove(last)
        return [*events, *self._signature(last), self._numbered(event, last)]

    def _new(self, kind: str, given: int) -> _Block:
        block = _Block(kind, self.count, given)
        self.count += 1
        self._open.append(block)
        if kind in _KNOWN:
            self._latest[kind] = block
        if len(self._open) > MAX_OPEN:
            self._is_mending = False
            self._open.clear()
            self._findings.report(kinds.EXCEEDED_LIMIT, None)
        return block

    def _closing(self, block: _Block) -> list[Json]:
        self._open.remove(block)
        self._findings.report(kinds.ADDED_MISSING_EVENT, None)
        return [*self._signature(block), {"type": STOP, "index": block.index}]

    def _signature(self, block: _Block) -> list[Json]:
        signature, block.signature = block.signature, ""
        block.is_signed |= bool(signature)
        return [_delta(block, "signature", signature)] if signature else []

    def _numbered(self, event: Json, block: _Block) -> Json:
        if event.get("index") == block.index:
            return event
        self._findings.report(kinds.RENUMBERED_BLOCK, None)
        return {**event, "index": block.index}


def _delta(block: _Block, field: str, text: str) -> Json:
    return {"type": DELTA, "index": block.index, "delta": {"type": f"{field}_delta", field: text}}
