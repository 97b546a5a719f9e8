"""The demo's questions, and how the stand-in provider answers each. Every twist is one that a real provider has."""

from __future__ import annotations

from typing import NamedTuple

from ...jsontypes import Json
from ...reasoning.blocks import thinking_block

TIDE_TOOL: Json = {
    "type": "function",
    "function": {
        "name": "get_tide",
        "description": "The next high tide at a port.",
        "parameters": {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]},
    },
}


class Reply(NamedTuple):
    """The stand-in's answer to one question."""

    deltas: list[Json]
    finish_reason: str | None = "stop"


PLAIN = "What is 6 times 7?"
UNTHINKING = "And 1 plus 1?"
BLOCKS = "What is 12 times 12?"
TAGS = "What is the capital of Ireland?"
TOOL = "When is high tide in Brest?"
INSTRUCTED = "And in Cork? (with a developer message)"
CONVERSATION = (PLAIN, UNTHINKING, BLOCKS, TAGS, TOOL, INSTRUCTED)

EXHAUSTING = "Is every even number the sum of two primes?"
CUT = "List the ports of Brittany."
LEAKING = "What is the capital of Wales?"
FAILING = "Are you there?"

_CALL = {
    "index": 0,
    "id": "call_0",
    "type": "function",
    "function": {"name": "get_tide", "arguments": '{"port":"Brest"}'},
}

REPLIES = {
    PLAIN: Reply([{"reasoning": "Six sevens."}, {"content": "42"}]),
    UNTHINKING: Reply([{"reasoning": ""}, {"content": "2"}]),
    BLOCKS: Reply(
        [
            {"content": [thinking_block("A dozen ")]},
            {"content": [thinking_block("dozens."), {"type": "text", "text": "1"}]},
            {"content": "44"},
        ]
    ),
    TAGS: Reply([{"content": "<thi"}, {"content": "nk>Not Cork.</th"}, {"content": "ink>Dublin"}]),
    TOOL: Reply([{"reasoning_content": "I should look it up."}, {"tool_calls": [_CALL]}], "tool_calls"),
    INSTRUCTED: Reply([{"content": "At 07:30"}]),
    EXHAUSTING: Reply([{"reasoning_content": "4 is 2+2, 6 is 3+3, 8 is"}], "length"),
    CUT: Reply([{"content": "Brest, Lorient, Saint"}], None),
    LEAKING: Reply([{"content": "Not Swansea.</think>Cardiff"}]),
}
AFTER_TOOL = Reply([{"reasoning_content": "The tool has it."}, {"content": "At 06:10"}])
