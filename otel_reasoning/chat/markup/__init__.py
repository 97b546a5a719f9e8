"""Reads the tool calls that a model wrote in its own markup and the server failed to parse.

Text becomes an action here, so nothing is guessed: markup that is cut off, malformed or ambiguous is not a call.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from . import json_calls, xml_calls
from .cursor import Cursor, MarkupError, RawCall, Tools
from .json_calls import JsonCalls
from .schema import Schema

# A server that leaves the markup in may also leave the token that ends the model's turn.
_END_OF_TURN = (
    r"<\|(?:im_end|endoftext|end_of_text|observation|end|call|eom_id|eot_id|end_of_msg)\|>|<｜end▁of▁sentence｜>"
    r"|<end_of_sentence>|\[e~\[|</s>|<turn\|>|<\|tool_response>|<\|close\|>message<\|sep\|>(?:<\|end_of_msg\|>)?"
)
FIRST_OPENING = "to="
"""gpt-oss's prompt ends in `<|start|>assistant`, so a call that opens the text, and no other, can begin with this."""
_HARMONY = tuple(
    f"{start}<|channel|>{channel} to=" for start in ("", "<|start|>assistant") for channel in ("commentary", "analysis")
)


class Family(NamedTuple):
    """How one kind of markup begins, and the function that reads one block of it."""

    openings: tuple[str, ...]
    read: Callable[[Cursor, Tools], Iterator[RawCall]]
    model: str = ""
    """What the model's name must hold, where the markup itself does not tell two families apart."""


def _json(opening: str, closing: str = "") -> Family:
    return Family((opening,), JsonCalls(opening, closing).read)


FAMILIES = (
    _json("<tool_call>", "</tool_call>"),  # Hermes
    _json("<tool_calls>", "</tool_calls>"),  # MiniMax M1, Hunyuan
    _json("<longcat_tool_call>", "</longcat_tool_call>"),
    _json("<|action_start|><|plugin|>", "<|action_end|>"),  # InternLM
    _json("<|tool_call|>"),  # Granite
    _json("<function_call>"),  # Granite 20B
    _json("<|python_tag|>"),  # Llama
    Family(("[TOOL_CALLS]",), json_calls.mistral),
    Family(("<|tool_call>",), json_calls.gemma_4),
    Family(("<|tools_prefix|>",), json_calls.apertus),
    Family(("<|tool_calls_section_begin|>",), json_calls.kimi_k2),
    Family(("<｜tool▁calls▁begin｜>",), json_calls.deepseek_v3),
    Family((*_HARMONY, "<|start|>assistant to=", FIRST_OPENING), json_calls.gpt_oss),
    Family(("<tool_call>", "<function="), xml_calls.MIMO.read, model="mimo"),
    Family(("<tool_call>", "<function=", "<seed:tool_call>", "<zyphra_tool_call>"), xml_calls.QWEN.read),
    Family(("<tool_call>", "<tool_calls>", "<tool_calls:"), xml_calls.GLM.read),
    Family(("<minimax:tool_call>", "<dots_function_call>", "<function_calls>"), xml_calls.MINIMAX_M2.read),
    Family((f"{xml_calls.M3_MARK}<tool_call>",), xml_calls.minimax_m3),
    Family(("<|open|>tools<|sep|>", "<|close|>response<|sep|><|open|>tools<|sep|>"), xml_calls.KIMI_K3.read),
    Family(("<｜DSML｜",), xml_calls.DSML.read),
    Family(("<｜tool_calls_begin｜>",), xml_calls.STEP_3.read),
)
OPENINGS = tuple(dict.fromkeys(opening for family in FAMILIES for opening in family.openings))
"""Every string with which call markup can begin."""


class MarkupCall(NamedTuple):
    """A tool call that was read from markup."""

    name: str
    arguments: str  # The JSON text of an object.
    id: str | None = None  # Only if the model wrote one.


def read_calls(text: str, tools: Tools, model: str = "") -> list[MarkupCall] | None:
    """Returns the calls in `text`, or None unless it is nothing but complete calls of `tools`.

    `text` runs from one of `OPENINGS` to the end of the answer. The time taken is linear in its length.
    """
    for family in FAMILIES:
        if text.lstrip().startswith(family.openings) and family.model in model.lower():
            with suppress(ValueError, RecursionError):
                return [_encoded(call, tools) for call in _calls(Cursor(text), family, tools)] or None
    return None


def _calls(cursor: Cursor, family: Family, tools: Tools) -> Iterator[RawCall]:
    while not cursor.at_end():
        yield from family.read(cursor, tools)
        cursor.accept(_END_OF_TURN)


def _encoded(call: RawCall, tools: Tools) -> MarkupCall:
    if not (isinstance(call.name, str) and call.name in tools and isinstance(call.arguments, dict)):
        raise MarkupError("not a call of a declared tool")
    arguments = json.dumps(Schema(tools[call.name]).arguments(call.arguments), ensure_ascii=False, allow_nan=False)
    # Half a surrogate pair goes back to being an escape, or the next request could not be encoded.
    return MarkupCall(call.name, arguments.encode(errors="backslashreplace").decode(), call.id)
