"""Rule names, and how a newer rule treats the earlier ones."""

import pytest

from otel_reasoning.rules.names import MEANINGS, Rules, rule_named
from otel_reasoning.rules.providers import PROVIDERS
from tests.support.processes import ROOT


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("reads_reasoning", "reads_tags"),
        ("reads_reasoning", "refuses_field:reasoning"),
        ("reads_blocks", "refuses_blocks"),
        ("demands_reasoning_on_calls", "refuses_field:reasoning_content"),
        ("demands_reasoning_on_text", "refuses_field:reasoning_content"),
        ("demands_signature_detail", "refuses_field:reasoning_details"),
        ("demands_call_signature", "refuses_call_field:extra_content"),
        ("refuses_null_content", "refuses_empty_text_with_calls"),
    ],
)
def test_of_two_rules_that_contradict_the_newer_stays(one, other):
    bystander = Rules({"demands_short_ids"})
    assert bystander.plus(one).plus(other) == {*bystander, other}
    assert bystander.plus(other, one) == {*bystander, one}


@pytest.mark.parametrize(
    "name",
    ["", "reads", 7, "refuses_field:", "refuses_field:content", "refuses_call_field:id", "refuses_part_field:text"],
)
def test_a_name_that_is_no_rule_or_would_lose_the_conversation_is_refused(name):
    with pytest.raises(ValueError, match="Unknown rule"):
        rule_named(name)


def test_the_manual_lists_every_rule_and_every_provider():
    page = (ROOT / "docs" / "providers.md").read_text(encoding="utf-8")
    assert [name for name in MEANINGS if f"`{name}`" not in page] == []
    assert [name for name in PROVIDERS if f"`{name}`" not in page] == []
