"""A test that fails while an agent loop drops reasoning, and passes once it is mended.

pytest examples/test_agent_loop.py                     # passes
DROP_REASONING=1 pytest examples/test_agent_loop.py    # fails, and says where
"""

import os

from openai import OpenAI

from otel_reasoning import wrap
from otel_reasoning.testing import no_findings, stand_in

TOOLS = [{"type": "function", "function": {"name": "get_tide", "parameters": {"type": "object", "properties": {}}}}]


def run_agent(client, question):
    messages = [{"role": "user", "content": question}]
    while True:
        message = (
            client.chat.completions.create(model="deepseek-flash", messages=messages, tools=TOOLS).choices[0].message
        )
        if not message.tool_calls:
            return message.content
        if os.environ.get("DROP_REASONING"):  # The bug: the turn is rebuilt from the fields that OpenAI has.
            messages.append({"role": "assistant", "content": message.content, "tool_calls": message.tool_calls})
        else:
            messages.append(message)
        messages += [{"role": "tool", "tool_call_id": call.id, "content": "06:10"} for call in message.tool_calls]


def test_the_loop_needs_no_repair():
    with stand_in("deepseek") as url, no_findings():
        client = wrap(OpenAI(base_url=url, api_key="unused"), provider="deepseek")
        assert "06:10" in run_agent(client, "When is high tide in Brest?")
