"""Parsers for the markups that write a call's arguments as JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator

from .call import NAME, RawCall, Tools
from .cursor import Cursor, MarkupError


def hermes(cursor: Cursor, tools: Tools) -> Iterator[RawCall]:
    """Reads `<tool_call>{"name": …, "arguments": …}</tool_call>`, or MiniMax M1's several in `<tool_calls>`."""
    tag = cursor.expect("<(tool_calls?)>")[1]
    while True:
        match cursor.json():
            case {"name": name, "arguments": arguments} | {"name": name, "parameters": arguments}:
                yield RawCall(name, json.loads(arguments) if isinstance(arguments, str) else arguments)
            case {"name": name, **others} if not others:
                yield RawCall(name, {})
            case _:
                raise MarkupError("expected a name and arguments")
        if cursor.accept(f"</{tag}>"):
            return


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
    """Reads a commentary message to a function. Its `<|call|>` is a stop token, which most servers leave out."""
    recipient = rf"to=functions\.{NAME}"
    cursor.accept(r"<\|start\|>assistant")
    header = cursor.accept(recipient)
    cursor.expect(r"<\|channel\|>commentary")
    header = header or cursor.expect(recipient)
    cursor.accept(r"<\|constrain\|>")
    cursor.accept("json|code")
    cursor.expect(r"<\|message\|>")
    yield RawCall(header["name"], cursor.json())
