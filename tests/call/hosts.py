"""Histories and refusals for the tests of attempts and learning."""

import json

from tests.support.wire import assistant, call, calling, refusal, result, text_part, user

NO = refusal("Not like that.")
DEMANDS = refusal("thinking is enabled but reasoning_content is missing in assistant tool call message at index 1")
REFUSES = refusal("'messages.1' : property 'reasoning_content' is unsupported")
TOO_LONG = refusal("This model's maximum context length is 8192 tokens.")
WORDINGS = [
    "Tool call id was call_0 but must be a-z, A-Z, 0-9, with a length of 9.",
    "messages.1.content.1: `tool_use` ids must be unique",
    "System message must be at the beginning.",
    "messages[0].role: unknown variant `developer`, expected one of `system`, `user`",
    "Invalid value for 'content': expected a string, got null.",
    "messages[2]: invalid type: sequence, expected a string",
    "`arguments` must be valid JSON",
    "Function call is missing a thought_signature in functionCall parts.",
]

LOOP = [user(), calling(), result()]
# Each of the wordings has something to cure here, and so has a repair that holds everywhere.
TANGLE = [
    {"role": "developer", "content": "Be brief."},
    user([text_part("When?")]),
    assistant(reasoning_content="Hm."),
    calling(call(arguments='{"port')),
    result(),
    {"role": "system", "content": "Use local time."},
    calling(),
    result(),
]


def padded(history):
    return [{**message, "reasoning_content": " "} if message.get("tool_calls") else message for message in history]


def bodies(rig):
    """The parameters of each request of the last call."""
    sent = (json.loads(request.content) for request in rig.requests)
    return [{key: value for key, value in body.items() if key not in ("model", "messages", "stream")} for body in sent]
