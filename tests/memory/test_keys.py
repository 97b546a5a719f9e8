"""Version 3 of the keys, for all that a history can hold. A change to one of these digests loses users' entries."""

import hashlib

import pytest

from otel_reasoning.formats import FORMATS
from otel_reasoning.memory.conversation import Scope
from otel_reasoning.rules.names import Rules

ID, LONG = "9f8e7d6c5b4a39281706abcd", "High tide. " * 200
CALLS = [(f"call_{ID}", '{"port": "Cork"}'), (f"call_{ID[::-1]}", "{}")]
BODIES = {
    "chat/completions": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": [{"type": "text", "text": LONG}, {"type": "image_url", "image_url": "a"}]},
            {"role": "assistant", "content": "Looking.", "reasoning_content": "Foreign."},
            {
                "role": "assistant",
                "tool_calls": [{"id": id_, "function": {"name": "f", "arguments": given}} for id_, given in CALLS],
            },
            *({"role": "tool", "tool_call_id": id_, "content": "06:10"} for id_, _ in CALLS),
            {"role": "assistant", "content": "Soon."},
        ]
    },
    "responses": {
        "input": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": LONG},
            {"type": "reasoning", "id": f"rs_{ID}", "summary": [], "encrypted_content": "Foreign."},
            *({"type": "function_call", "call_id": id_, "name": "f", "arguments": given} for id_, given in CALLS),
            *({"type": "function_call_output", "call_id": id_, "output": "06:10"} for id_, _ in CALLS),
            {"role": "assistant", "content": "Soon."},
        ]
    },
    "messages": {
        "system": "Be brief.",
        "tools": [{"name": "f", "input_schema": {}}],
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": LONG}, {"type": "image", "source": "a"}]},
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": "Foreign.", "signature": "s"},
                    {"type": "text", "text": "Looking.", "citations": ["a"]},
                    *({"type": "tool_use", "id": id_, "name": "f", "input": {"port": "Cork"}} for id_, _ in CALLS),
                ],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id_} for id_, _ in CALLS]},
            {"role": "assistant", "content": "Soon."},
        ],
    },
}
DIGESTS = {"chat/completions": "28d65ee6eb004aba", "responses": "b04d92278fd5db8d", "messages": "a72a65ecd5e01db0"}


@pytest.mark.parametrize("wire_format", FORMATS, ids=lambda each: each.path)
def test_a_historys_keys_stay_as_they_are(wire_format):
    scope = Scope("http://127.0.0.1/", "m", "caller", is_known=True, fields={"a": 1}, keeps_reasoning=True)
    conversation = wire_format.conversation(BODIES[wire_format.path], scope, Rules())
    keys = [*conversation.keys(), *conversation.recall({}), *conversation.marks(), conversation._foreign]
    assert hashlib.sha256(" ".join(keys).encode()).hexdigest()[:16] == DIGESTS[wire_format.path]
