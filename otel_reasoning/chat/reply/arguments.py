"""Reduces a tool call's arguments to one JSON value, however the text is cut.

{"a":1}{"a": 1}    The second value is held until it closes, and dropped if it means the same, or is empty.
{}{"a":1}          The empty object is held, and dropped if another object follows.
{"a":"⏎"}          A raw control character in a string is escaped.
"""

from __future__ import annotations

import json
import re
from functools import cached_property

from ...reasoning.text import ControlEscapes, TextBuffer

_NOT_SPACE = re.compile(r"\S")
_STRUCTURE = re.compile(r'["{}\[\]]')
_STRING_BODY = re.compile(r'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)


class _Value:
    """A JSON object or array that is being read. Any other text never closes."""

    def __init__(self) -> None:
        self.opening = ""
        self.is_closed = False
        self.length = 0
        self.text = TextBuffer()
        self._depth = 0
        self._in_string = self._escaped = False

    @cached_property
    def meaning(self) -> str | None:
        return _meaning(self.text.text())

    def read(self, text: str, start: int) -> int:
        """Returns where the value ends, or the text's length."""
        if not self.opening:
            if (found := _NOT_SPACE.search(text, start)) is None:
                return len(text)
            self.opening, start = found[0], found.start()
        if self.opening not in "{[":
            return len(text)
        end = self._find_end(text, start)
        self.text.add(text[start:end])
        self.length += end - start
        return end

    def _find_end(self, text: str, at: int) -> int:
        while at < len(text) and not self.is_closed:
            if self._in_string and (body := _STRING_BODY.match(text, at + self._escaped)):
                stop = text[body.end() : body.end() + 1]
                self._in_string, self._escaped, at = stop != '"', stop == "\\", body.end() + 1
            elif found := _STRUCTURE.search(text, at):
                self._in_string, at = found[0] == '"', found.end()
                self._depth += (found[0] in "{[") - (found[0] in "}]")
                self.is_closed = self._depth == 0
            else:
                at = len(text)
        return min(at, len(text))


class Arguments:
    """One call's arguments. `add` takes a fragment and gives back the text that can be delivered."""

    def __init__(self) -> None:
        self.has_dropped = self.has_escaped = self._has_more = False
        self.is_restarted = False
        """The call's header has come again after whole arguments, so more are a repeat or another call's."""
        self._value = _Value()
        self._escapes = ControlEscapes()
        self._second: _Value | None = None
        self._placeholder: list[str] = []
        """What is held of an empty object, and the white space after it."""

    def is_blank(self) -> bool:
        return not self._value.opening

    def is_closed(self) -> bool:
        return self._value.is_closed and self._second is None

    def is_json(self) -> bool:
        """Whether what was delivered is one object or array, or nothing."""
        return not self._has_more and (self.is_blank() or (self.is_closed() and self._value.meaning is not None))

    def holds_placeholder(self) -> bool:
        return bool(self._placeholder)

    def is_holding(self) -> bool:
        return bool(self._placeholder) or self._second is not None

    def differs_from(self, text: str) -> bool:
        """Whether the text is whole, and is other arguments than these closed ones."""
        return not self._placeholder and _meaning(text) not in (None, self._value.meaning)

    def add(self, text: str, *, hold_empty: bool) -> str:
        ready: list[str] = []
        at = 0
        while at < len(text):
            if not self._value.is_closed:
                at = self._read_first(text, at, ready, hold_empty)
            elif self._second is None:
                at = self._read_gap(text, at, ready)
            else:
                at = self._read_second(self._second, text, at, ready)
        return "".join(ready)

    def release(self) -> str:
        """What is held, as it came. Arguments that were cut off stay cut off."""
        held, self._placeholder = "".join(self._placeholder), []
        if self._second is not None:
            held, self._value, self._second = self._second.text.text(), self._second, None
            self._has_more = self._has_more or not self.is_restarted
        return held

    def _read_first(self, text: str, at: int, ready: list[str], hold_empty: bool) -> int:
        value = self._value
        end = kept = value.read(text, at)
        if hold_empty and value.is_closed and value.length == 2 and value.opening == "{":
            kept = max(at, end - 2)
            self._placeholder.append(text[kept:end])
        ready.append(self._escapes.add(text[at:kept]) if value.length else text[at:kept])
        self.has_escaped = self.has_escaped or len(ready[-1]) > kept - at
        return end

    def _read_gap(self, text: str, at: int, ready: list[str]) -> int:
        found = _NOT_SPACE.search(text, at)
        end = found.start() if found else len(text)
        (self._placeholder or ready).append(text[at:end])
        if found is None:
            return end
        if found[0] != self._value.opening:
            ready.append(self.release())
            self._value, self._has_more = _Value(), self._has_more or not self.is_restarted
        elif self._placeholder:
            self._value, self.has_dropped = _Value(), True
            # If the empty object's first brace has been delivered, it serves the real arguments.
            if self.release().startswith("}"):
                return end + self._value.read("{", 0)
        else:
            self._second = _Value()
        return end

    def _read_second(self, second: _Value, text: str, at: int, ready: list[str]) -> int:
        end = second.read(text, at)
        if second.is_closed:
            self._second = None
            if self._adds_nothing(second.meaning):
                self.has_dropped = True
            else:
                ready.append(second.text.text())
                self._has_more = self._has_more or not self.is_restarted
        return end

    def _adds_nothing(self, meaning: str | None) -> bool:
        return meaning is not None and (meaning == self._value.meaning or (meaning == "{}" and not self.is_restarted))


def is_whole(text: str) -> bool:
    """Whether a fragment is JSON on its own."""
    return _meaning(text) is not None


def _meaning(text: str) -> str | None:
    """One spelling for any spacing, escaping and order of keys. None if the text is not JSON."""
    try:
        return json.dumps(json.loads(text, strict=False), sort_keys=True)
    except (ValueError, RecursionError):
        return None
