"""Parsers for the markups that write each argument as bare text between tags."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .cursor import NAME, Cursor, MarkupError, RawCall, Tools, unique
from .schema import Schema

_KEY = r'(?P<name>[^\n<>"]+)'


class Tags(NamedTuple):
    """Markup that puts each argument between tags. The fields are regular expressions.

    `call` and `parameter` capture a `name`. `parameter` may also capture a `type`, which says whether it is a string.
    Models often leave out the block around their calls, and may still close it.
    """

    block: str
    call: str
    parameter: str
    parameter_end: str
    call_end: str
    block_end: str
    is_padded: bool = False
    """Where the tags have lines of their own, the line end on each side of a value is no part of it."""

    def read(self, cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
        opened = cursor.accept(self.block)
        call: re.Match[str] | None = cursor.expect(self.call)
        while call:
            yield RawCall(call["name"], unique(self._arguments(cursor, Schema(tools.get(call["name"])))))
            call = cursor.accept(self.call)
        if not cursor.accept(self.block_end) and opened:
            raise MarkupError("the block was left open")

    def _arguments(self, cursor: Cursor, schema: Schema) -> Iterator[tuple[str, Any]]:
        padding = "\n" if self.is_padded and not cursor.is_at("<") else ""
        while not cursor.accept(self.call_end):
            tag = cursor.expect(self.parameter).groupdict()
            # Values are not escaped, so a closing tag counts only if another kind of tag follows it.
            text = cursor.text_before(rf"{self.parameter_end}\s*(?!{self.parameter_end})<")
            cursor.expect(self.parameter_end)
            if re.search(self.parameter, text):
                raise MarkupError("a parameter was left open")
            name, text = schema.name_of(tag["name"]), text.removeprefix(padding).removesuffix(padding)
            if not name:
                raise MarkupError("a parameter has no name")
            if mark := tag.get("type"):
                yield name, schema.member(name).read_marked(text, is_string=mark in ("true", "string"))
            else:
                yield name, schema.member(name).read(text)


QWEN = Tags(
    block="<(?:seed:|zyphra_)?tool_call>",
    call=f"<function={NAME}>",
    parameter=f"<parameter={_KEY}>",
    parameter_end="</parameter>",
    call_end="</function>",
    block_end="</(?:seed:|zyphra_)?tool_call>",
    is_padded=True,
)
MIMO = QWEN._replace(is_padded=False)
# Hunyuan adds the block and the separator, and from its fourth version a suffix to every tag.
_SUFFIX = r"(?::\w+)?>"
GLM = Tags(
    block=f"<tool_calls{_SUFFIX}",
    call=rf"<tool_call{_SUFFIX}\s*{NAME}(?:<tool_sep>)?",
    parameter=rf'<arg_key{_SUFFIX}(?P<name>[^<>"]+)</arg_key{_SUFFIX}\s*<arg_value{_SUFFIX}',
    parameter_end=f"</arg_value{_SUFFIX}",
    call_end=f"</tool_call{_SUFFIX}",
    block_end=f"</tool_calls{_SUFFIX}",
)
MINIMAX_M2 = Tags(
    block="<(?:minimax:tool_call|dots_function_call|function_calls)>",
    call=f'<invoke name="{NAME}">',
    parameter=f'<parameter name="{_KEY}">',
    parameter_end="</parameter>",
    call_end="</invoke>",
    block_end="</(?:minimax:tool_call|dots_function_call|function_calls)>",
)
# DeepSeek's versions name the block differently, and V4.1 puts a space before each name.
DSML = Tags(
    block=r"<｜DSML｜ ?\w+>",
    call=f'<｜DSML｜ ?invoke name="{NAME}">',
    parameter=f'<｜DSML｜ ?parameter name="{_KEY}"(?: string="(?P<type>true|false)")?>',
    parameter_end="</｜DSML｜ ?parameter>",
    call_end="</｜DSML｜ ?invoke>",
    block_end=r"</｜DSML｜ ?\w+>",
)
KIMI_K3 = Tags(
    block=r"(?:<\|close\|>response<\|sep\|>)?<\|open\|>tools<\|sep\|>",
    call=rf'<\|open\|>call tool="{NAME}"(?: index="\d+")?<\|sep\|>',
    parameter=rf'<\|open\|>argument key="{_KEY}"(?: type="(?P<type>\w+)")?<\|sep\|>',
    parameter_end=r"<\|close\|>argument<\|sep\|>",
    call_end=r"<\|close\|>call<\|sep\|>",
    block_end=r"<\|close\|>tools<\|sep\|>",
)
STEP_3 = Tags(
    block="<｜tool_calls_begin｜>",
    call=rf'<｜tool_call_begin｜>function<｜tool_sep｜><steptml:invoke name="{NAME}">',
    parameter=f'<steptml:parameter name="{_KEY}">',
    parameter_end="</steptml:parameter>",
    call_end=r"</steptml:invoke>\s*<｜tool_call_end｜>",
    block_end="<｜tool_calls_end｜>",
)
M3_MARK = "]<]minimax[>["
_M3 = re.escape(M3_MARK)


def minimax_m3(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads calls whose arguments are XML elements all the way down, with a special token before every tag."""
    cursor.expect(f"{_M3}<tool_call>")
    while not cursor.accept(f"{_M3}</tool_call>"):
        name = cursor.expect(f'{_M3}<invoke name="{NAME}">')["name"]
        yield RawCall(name, unique(_m3_elements(cursor, Schema(tools.get(name)).member)))
        cursor.expect(f"{_M3}</invoke>")


def _m3_elements(cursor: Cursor, schema_of: Callable[[str], Schema]) -> Iterator[tuple[str, Any]]:
    while tag := cursor.accept(f"{_M3}<(?!/){_KEY}>"):
        yield tag["name"], _m3_value(cursor, schema_of(tag["name"]))
        if cursor.expect(f"{_M3}</{_KEY}>")["name"] != tag["name"]:
            raise MarkupError("the tags do not match")


def _m3_value(cursor: Cursor, schema: Schema) -> Any:
    types = schema.types()
    if cursor.accept(f"(?={_M3}<item>)") and ("array" in types or "object" not in types):
        if not types:
            raise MarkupError("only a schema tells a list from a member of this name")
        indexes = itertools.count()
        return [item for _, item in _m3_elements(cursor, lambda _: schema.item(next(indexes)))]
    if members := unique(_m3_elements(cursor, schema.member)):
        return members
    text = cursor.text_before(_M3)
    if text or "string" in types:
        return schema.read(text)
    return [] if "array" in types else {} if "object" in types else None if "null" in types else text
