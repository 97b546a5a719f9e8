"""Parsers for the markups that write each argument as bare text between tags."""

from __future__ import annotations

import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ...jsontypes import Json
from .call import NAME, RawCall, Tools
from .cursor import Cursor, MarkupError
from .schema import Schema

_KEY = r'(?P<name>[^\n<>"]+)'


class Tags(NamedTuple):
    """Markup that puts each argument between tags. The fields are regular expressions.

    `call` and `parameter` capture a `name`. `parameter` may also capture a `type`, which overrules the schema.
    """

    call: str
    parameter: str
    parameter_end: str
    call_end: str
    block: str = ""
    block_end: str = ""
    padding: str = ""  # Stands on each side of a value, and is no part of it.

    def read(self, cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
        cursor.expect(self.block)
        while True:
            name = cursor.expect(self.call)["name"]
            yield RawCall(name, _unique(self._arguments(cursor, Schema(tools.get(name)))))
            if cursor.accept(self.block_end):
                return

    def _arguments(self, cursor: Cursor, schema: Schema) -> Iterator[tuple[str, Any]]:
        while not cursor.accept(self.call_end):
            tag = cursor.expect(self.parameter).groupdict()
            # Values are not escaped, so a closing tag counts only if another kind of tag follows it.
            text = cursor.text_before(rf"{self.parameter_end}\s*(?!{self.parameter_end})<")
            cursor.expect(self.parameter_end)
            if re.search(self.parameter, text):
                raise MarkupError("a parameter was left open")
            text = text.removeprefix(self.padding).removesuffix(self.padding)
            if not tag.get("type"):
                yield tag["name"], schema.member(tag["name"]).read(text)
            else:
                yield tag["name"], text if tag["type"] in ('string="true"', 'type="string"') else json.loads(text)


_QWEN = Tags(
    call=f"<function={NAME}>",
    parameter=f"<parameter={_KEY}>",
    parameter_end="</parameter>",
    call_end="</function>",
    padding="\n",
)
GLM = Tags(
    call=rf"<tool_call>\s*{NAME}",
    parameter=rf"<arg_key>{_KEY}</arg_key>\s*<arg_value>",
    parameter_end="</arg_value>",
    call_end="</tool_call>",
)
MINIMAX_M2 = Tags(
    block="<minimax:tool_call>",
    call=f'<invoke name="{NAME}">',
    parameter=f'<parameter name="{_KEY}">',
    parameter_end="</parameter>",
    call_end="</invoke>",
    block_end="</minimax:tool_call>",
)
DSML = Tags(
    block="<｜DSML｜(?:function|tool)_calls>",
    call=f'<｜DSML｜invoke name="{NAME}">',
    parameter=f'<｜DSML｜parameter name="{_KEY}"(?: (?P<type>string="(?:true|false)"))?>',
    parameter_end="</｜DSML｜parameter>",
    call_end="</｜DSML｜invoke>",
    block_end="</｜DSML｜(?:function|tool)_calls>",
)
KIMI_K3 = Tags(
    block=r"(?:<\|close\|>response<\|sep\|>)?<\|open\|>tools<\|sep\|>",
    call=rf'<\|open\|>call tool="{NAME}"(?: index="\d+")?<\|sep\|>',
    parameter=rf'<\|open\|>argument key="{_KEY}"(?: (?P<type>type="\w+"))?<\|sep\|>',
    parameter_end=r"<\|close\|>argument<\|sep\|>",
    call_end=r"<\|close\|>call<\|sep\|>",
    block_end=r"<\|close\|>tools<\|sep\|>",
)


def qwen(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads functions in `<tool_call>`. Qwen3-Coder often leaves that tag out, and may still close it."""
    opened = cursor.accept("<tool_call>")
    yield from _QWEN.read(cursor, tools)
    while cursor.accept("(?=<function=)"):
        yield from _QWEN.read(cursor, tools)
    if not cursor.accept("</tool_call>") and opened:
        raise MarkupError("the call was left open")


M3_MARK = "]<]minimax[>["
_M3 = re.escape(M3_MARK)


def minimax_m3(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads calls whose arguments are XML elements all the way down, with a special token before every tag."""
    cursor.expect(f"{_M3}<tool_call>")
    while not cursor.accept(f"{_M3}</tool_call>"):
        name = cursor.expect(f'{_M3}<invoke name="{NAME}">')["name"]
        yield RawCall(name, _unique(_m3_elements(cursor, Schema(tools.get(name)).member)))
        cursor.expect(f"{_M3}</invoke>")


def _m3_elements(cursor: Cursor, schema_of: Callable[[str], Schema]) -> Iterator[tuple[str, Any]]:
    while tag := cursor.accept(f"{_M3}<(?!/){_KEY}>"):
        yield tag["name"], _m3_value(cursor, schema_of(tag["name"]))
        if cursor.expect(f"{_M3}</{_KEY}>")["name"] != tag["name"]:
            raise MarkupError("the tags do not match")


def _m3_value(cursor: Cursor, schema: Schema) -> Any:
    types = schema.types()
    if cursor.accept(f"(?={_M3}<item>)") and ("array" in types or "object" not in types):
        indexes = itertools.count()
        return [item for _, item in _m3_elements(cursor, lambda _: schema.item(next(indexes)))]
    if members := _unique(_m3_elements(cursor, schema.member)):
        return members
    text = cursor.text_before(_M3)
    if text or "string" in types:
        return schema.read(text)
    return [] if "array" in types else {} if "object" in types else None if "null" in types else text


def _unique(arguments: Iterator[tuple[str, Any]]) -> Json:
    pairs = list(arguments)
    if len(by_name := dict(pairs)) < len(pairs):
        raise MarkupError("a parameter has two values")
    return by_name
