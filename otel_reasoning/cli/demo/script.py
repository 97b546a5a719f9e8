"""The demo's questions, and how the stand-in provider answers each. Every twist is one that a real provider has."""

from __future__ import annotations

from contextlib import AbstractContextManager

from ...jsontypes import Json
from ...reasoning.blocks import thinking_block
from ...rules import names
from ...rules.names import Rules
from ...testing.provider import Reply, serving

TIDE_TOOL: Json = {
    "type": "function",
    "function": {
        "name": "get_tide",
        "description": "The next high tide at a port.",
        "parameters": {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]},
    },
}


PLAIN = "What is 6 times 7?"
UNTHINKING = "And 1 plus 1?"
BLOCKS = "What is 12 times 12?"
TAGS = "What is the capital of Ireland?"
TOOL = "When is high tide in Brest?"
INSTRUCTED = "And in Cork? (with a developer message)"
STOPPED = "And in Hull? (stopped during the tool call)"
AFTER_STOP = "Never mind. What is 2 plus 2?"
CONVERSATION = (PLAIN, UNTHINKING, BLOCKS, TAGS, TOOL, INSTRUCTED, STOPPED, AFTER_STOP)

EXHAUSTING = "Is every even number the sum of two primes?"
CUT = "List the ports of Brittany."
LEAKING = "What is the capital of Wales?"
FAILING = "Are you there?"

_CALL = {
    "index": 0,
    "id": "call_5d1c9e7a40b3f286",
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
    STOPPED: Reply(
        [{"reasoning_content": "Hull, then."}, {"tool_calls": [{**_CALL, "id": "call_b82e61f3c7094ad5"}]}], "tool_calls"
    ),
    AFTER_STOP: Reply([{"content": "4"}]),
    EXHAUSTING: Reply([{"reasoning_content": "4 is 2+2, 6 is 3+3, 8 is"}], "length"),
    CUT: Reply([{"content": "Brest, Lorient, Saint"}], None),
    LEAKING: Reply([{"content": "Not Swansea.</think>Cardiff"}]),
}
AFTER_TOOL = Reply([{"reasoning_content": "The tool has it."}, {"content": "At 06:10"}])
_RULES = Rules((names.DEMANDS_REASONING_ON_CALLS, names.REFUSES_DEVELOPER_ROLE))


def scripted_provider() -> AbstractContextManager[str]:
    """Runs the stand-in that gives these replies, and yields its base URL."""

    def reply_to(request: Json, rules: Rules) -> Reply | None:
        last = request["messages"][-1]
        return AFTER_TOOL if last["role"] == "tool" else REPLIES.get(last["content"])

    return serving(lambda request: _RULES, reply_to)
