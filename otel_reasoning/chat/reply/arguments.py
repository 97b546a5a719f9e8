"""Tells whether a tool call's arguments are a whole JSON value, in linear time and without keeping them."""

from __future__ import annotations

import re
import zlib

from ...reasoning.text import BATCH, utf8

_STRUCTURE = re.compile(r'\\.?|["{}\[\]]', re.DOTALL)


class Arguments:
    __slots__ = ("_checksum", "_depth", "_escaped", "_first", "_in_string", "_last", "_length", "_unread")

    def __init__(self) -> None:
        self._unread: list[str] = []
        self._length = self._checksum = self._depth = 0
        self._in_string = self._escaped = False
        self._first = self._last = ""

    def add(self, text: str) -> None:
        self._unread.append(text)
        if len(self._unread) >= BATCH:
            self._read()

    def is_empty(self) -> bool:
        self._read()
        return not self._first

    def is_closed(self) -> bool:
        self._read()
        return self._first + self._last in ("{}", "[]") and self._depth == 0 and not self._in_string

    def equals(self, text: str) -> bool:
        self._read()
        return len(text) == self._length and zlib.crc32(utf8(text)) == self._checksum

    def _read(self) -> None:
        text = "".join(self._unread)
        self._unread.clear()
        if not text:
            return
        self._length += len(text)
        self._checksum = zlib.crc32(utf8(text), self._checksum)
        if trimmed := text.strip():
            self._first, self._last = self._first or trimmed[0], trimmed[-1]
        start, self._escaped = int(self._escaped), False
        for match in _STRUCTURE.finditer(text, start):
            token = match[0]
            if token == '"':
                self._in_string = not self._in_string
            elif token[0] == "\\":
                self._escaped = len(token) == 1
            elif not self._in_string:
                self._depth += 1 if token in "{[" else -1
