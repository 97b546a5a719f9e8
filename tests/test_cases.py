"""The small inputs in cases/, most of them after a public bug report. Their expected values are model-labelled."""

import copy
import json
import re
from pathlib import Path

import openai
import pytest

from otel_reasoning.reasoning.details import text_of_details
from tests.support.wire import added_up

CASES = sorted((Path(__file__).parent / "cases").glob("*/*.json"))


@pytest.mark.parametrize("way", ["sync", "async", "helper"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_case(rig, path, way):
    case = json.loads(path.read_text(encoding="utf-8"))
    for step in case["steps"]:
        before = {"repairs": rig.repairs, "anomalies": rig.anomalies}
        client = rig.bare(step.get("base_url", case["base_url"]), way, api_key=step.get("api_key", "key"))
        check_reply(rig, rig.wrap(client, **case.get("wrap", {})), step, way)
        if "sent" in step:
            accepted = [step["sent"], *step.get("also_accepted", [])]
            assert with_numbered_ids(rig.sent, step.get("id_pattern")) in [
                with_numbered_ids(each, step.get("id_pattern") and ".*") for each in accepted
            ]
        for name, earlier in before.items():
            check_counts(getattr(rig, name) - earlier, step.get(name))
    assert len(rig.spans) == len(case["steps"])
    assert not rig.anomalies["internal_error"]


def check_reply(rig, client, step, way):
    rest = copy.deepcopy(step["request"])
    messages, model = rest.pop("messages"), rest.pop("model")

    def ask():
        return rig.ask(client, messages, *step["replies"], helper=way == "helper", model=model, extra_body=rest)

    if "raises" in step:
        with pytest.raises(openai.APIError, match=step["raises"]):
            ask()
        return
    objects = ask()
    assert messages == step["request"]["messages"]
    for wanted in step.get("received", []):
        seen = added_up(objects, wanted.get("choice", 0))
        reasoning = seen["reasoning"] or text_of_details(seen["details"])
        assert (reasoning.strip() if wanted.get("tagged") else reasoning) == wanted["reasoning"]
        assert (seen["role"], seen["content"], seen["tool_calls"]) == (
            "assistant",
            wanted["content"],
            wanted["tool_calls"],
        )
        assert seen["finish_reason"] in wanted["finish_reason"]


def check_counts(counts, wanted):
    if wanted == {}:
        assert counts == {}
    for kind, count in (wanted or {}).items():
        assert counts[kind] > 0 if count is None else counts[kind] == count


def with_numbered_ids(requests, pattern):
    if not pattern:
        return requests
    numbers = {}

    def numbered(match):
        assert re.fullmatch(pattern, match[2])
        return f"{match[1]}{numbers.setdefault(match[2], len(numbers))}"

    return json.loads(re.sub(r'("(?:tool_call_)?id": )"([^"]*)"', numbered, json.dumps(requests)))
