"""The guide's example does what the guide says."""

import json

import pytest

from tests.support.manual import code_blocks
from tests.support.processes import ROOT

from . import wire

pytestmark = wire.needs_responses


def test_the_example_sends_the_conversation_without_its_stranded_reasoning(rig, capsys):
    ((_, example),) = code_blocks(ROOT / "docs/responses.md", "python")
    names = {"OpenAI": lambda: rig.bare(wire.OPENAI), "wrap": rig.wrap}
    wire.script(rig, wire.response(wire.message("At 05:40.")))
    exec(example.partition("\n\n")[2], names)  # Without its imports, so that it uses the rig.
    assert (wire.sent(rig), rig.repairs) == ([names["saved"][::2]], {"removed_reasoning": 1})
    assert capsys.readouterr().out == "At 05:40.\n"


EXAMPLES = {
    heading.strip("`"): [json.loads(line.partition(" ")[2]) for line in code.splitlines()]
    for heading, code in code_blocks(ROOT / "docs/responses.md", "text")
}


@pytest.mark.parametrize(
    "kind", ["restored_item_id", "removed_item_id", "dropped_duplicate_item", "moved_text_before_calls"]
)
def test_each_before_and_after(rig, kind):
    before, after = EXAMPLES[kind]
    client = rig.client(wire.DEEPSEEK if kind == "moved_text_before_calls" else wire.OPENAI)
    if kind == "restored_item_id":
        wire.ask(rig, client, [wire.user()], wire.response(*after))
    wire.ask(rig, client, [wire.user(), *before])
    assert (wire.sent(rig), rig.repairs[kind]) == ([[wire.user(), *after]], 1)
