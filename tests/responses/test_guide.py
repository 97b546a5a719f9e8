"""The guide's example does what the guide says."""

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
