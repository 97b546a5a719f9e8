"""Parsers for the markups that write a call's arguments as JSON, or nearly so."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .cursor import NAME, Cursor, MarkupError, RawCall, Tools, unique
from .schema import Schema

_GEMMA_QUOTE = r'<\|"\|>'


class JsonCalls(NamedTuple):
    """Markup that puts `{"name": …, "arguments": …}` after a token: one, several in a row, or a list."""

    opening: str
    closing: str

    def read(self, cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
        cursor.expect(re.escape(self.opening))
        yield from _named_in_json(cursor)
        cursor.expect(re.escape(self.closing))


def _named_in_json(cursor: Cursor) -> Iterator[RawCall]:
    while True:
        value = cursor.json()
        for call in value if isinstance(value, list) and value else [value]:
            match call:
                case {"name": name, "arguments": arguments} | {"name": name, "parameters": arguments}:
                    yield RawCall(name, json.loads(arguments) if isinstance(arguments, str) else arguments)
                case {"name": name, **others} if not others:
                    yield RawCall(name, {})
                case _:
                    raise MarkupError("expected a name and arguments")
        if not cursor.accept(r"(?:[,;]\s*)?(?={)"):
            return


def mistral(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads `[TOOL_CALLS]NAME[ARGS]{…}`, which may have an id or lack `[ARGS]`; or the older models' JSON list."""
    cursor.expect(r"\[TOOL_CALLS\]")
    if header := cursor.accept(r"(?P<name>[^\s\[{]+)(?:\[CALL_ID\](?P<id>\w+))?(?:\[ARGS\])?"):
        yield RawCall(header["name"], cursor.json(), header["id"])
    else:
        yield from _named_in_json(cursor)


def apertus(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads a list of `{NAME: arguments}`."""
    cursor.expect(r"<\|tools_prefix\|>\s*\[")
    while not cursor.accept(r"\]\s*<\|tools_suffix\|>"):
        yield RawCall(cursor.expect(rf'{{\s*"{NAME}"\s*:')["name"], cursor.json())
        cursor.expect(r"}\s*,?")


def gemma_4(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads `call:NAME{…}`, whose arguments are JSON with bare keys, and a token in the place of each quote."""
    name = cursor.expect(r"<\|tool_call>(?:call)?:(?P<name>[^\s<>{]+)\s*{")["name"]
    yield RawCall(name, unique(_gemma_members(cursor, Schema(tools.get(name)))))
    cursor.expect(r"<tool_call\|>")


def _gemma_members(cursor: Cursor, schema: Schema) -> Iterator[tuple[str, Any]]:
    while not cursor.accept("}"):
        key = cursor.expect(rf'({_GEMMA_QUOTE}|"|)(?P<name>[^\s<>{{}}\[\],:"][^<>{{}}\[\],:"]*)\1:')["name"].rstrip()
        yield key, _gemma_value(cursor, schema.member(key))
        cursor.expect(",|(?=})")


def _gemma_value(cursor: Cursor, schema: Schema) -> Any:
    if cursor.accept("{"):
        return unique(_gemma_members(cursor, schema))
    if cursor.accept(r"\["):
        items: list[Any] = []
        while not cursor.accept(r"\]"):
            items.append(_gemma_value(cursor, schema.item(len(items))))
            cursor.expect(r",|(?=\])")
        return items
    if cursor.accept(_GEMMA_QUOTE):
        text = cursor.text_before(_GEMMA_QUOTE)
        cursor.expect(_GEMMA_QUOTE)
        return schema.read_marked(text, is_string=True)
    if cursor.accept(r"null\b"):
        return None
    return schema.read_marked(cursor.expect(r'"(?:[^"\\]|\\.)*"|[\w.+-]+')[0], is_string=False)


def kimi_k2(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads a section of calls. Each is named only by its id, `functions.NAME:0`, which the model wants back."""
    cursor.expect(r"<\|tool_calls_section_begin\|>")
    while not cursor.accept(r"<\|tool_calls_section_end\|>"):
        header = cursor.expect(r"<\|tool_call_begin\|>\s*(?P<id>(?:functions\.)?(?P<name>[^\s<>]+):\d+)")
        cursor.expect(r"<\|tool_call_argument_begin\|>")
        yield RawCall(header["name"], cursor.json(), header["id"])
        cursor.expect(r"<\|tool_call_end\|>")


def deepseek_v3(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads the tokens that came before DSML: V3.1's, and those of V3 and R1, which fence the arguments."""
    cursor.expect("<｜tool▁calls▁begin｜>")
    while not cursor.accept("<｜tool▁calls▁end｜>"):
        cursor.expect("<｜tool▁call▁begin｜>")
        fenced = cursor.accept(rf"function<｜tool▁sep｜>{NAME}\s+```json")
        yield RawCall((fenced or cursor.expect(f"{NAME}<｜tool▁sep｜>"))["name"], cursor.json())
        cursor.expect(r"```\s*<｜tool▁call▁end｜>" if fenced else "<｜tool▁call▁end｜>")


def gpt_oss(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads a message to a function. Its `<|call|>` is a stop token, which most servers leave out."""
    recipient = rf"to=(?:functions\.)?{NAME}"
    cursor.accept(r"<\|start\|>assistant")
    header = cursor.accept(recipient)
    cursor.expect(r"<\|channel\|>(?:commentary|analysis)")
    header = header or cursor.expect(recipient)
    cursor.accept(r"<\|constrain\|>")
    cursor.accept("json|code")
    cursor.expect(r"<\|message\|>")
    yield RawCall(header["name"], cursor.json())
