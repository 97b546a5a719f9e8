"""The markup in which each family of models writes its tool calls, as the family's chat template has it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from .call import RawCall, Tools
from .cursor import Cursor
from .json_calls import deepseek_v3, gpt_oss, hermes, kimi_k2
from .xml_calls import DSML, GLM, KIMI_K3, M3_MARK, MINIMAX_M2, minimax_m3, qwen

# A server that leaves the markup in may also leave the token that ends the model's turn.
END_OF_TURN = (
    r"<\|(?:im_end|endoftext|end_of_text|observation|end|call)\|>|<｜end▁of▁sentence｜>|<end_of_sentence>|\[e~\["
    r"|<\|close\|>message<\|sep\|>(?:<\|end_of_msg\|>)?"
)
# gpt-oss's prompt ends in `<|start|>assistant`, so a call that opens the text, and no other, can begin with this.
FIRST_OPENING = "to=functions."


class Family(NamedTuple):
    """How one kind of markup begins, and the function that reads one block of it."""

    openings: tuple[str, ...]
    read: Callable[[Cursor, Tools], Iterator[RawCall]]


FAMILIES = (
    Family(("<tool_call>", "<tool_calls>"), hermes),
    Family(("<tool_call>", "<function="), qwen),
    Family(("<tool_call>",), GLM.read),
    Family(("<minimax:tool_call>",), MINIMAX_M2.read),
    Family((f"{M3_MARK}<tool_call>",), minimax_m3),
    Family(("<|tool_calls_section_begin|>",), kimi_k2),
    Family(("<|open|>tools<|sep|>", "<|close|>response<|sep|><|open|>tools<|sep|>"), KIMI_K3.read),
    Family(("<｜DSML｜function_calls>", "<｜DSML｜tool_calls>"), DSML.read),
    Family(("<｜tool▁calls▁begin｜>",), deepseek_v3),
    Family(
        (
            "<|start|>assistant<|channel|>commentary to=",
            "<|start|>assistant to=",
            "<|channel|>commentary to=",
            FIRST_OPENING,
        ),
        gpt_oss,
    ),
)
