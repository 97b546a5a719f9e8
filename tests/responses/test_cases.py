"""The small inputs in cases/, most of them after a public bug report. Their expected values are model-labelled."""

import copy
import json
from pathlib import Path

import openai
import pytest

from .wire import ask, needs_responses, sent, without

pytestmark = needs_responses
CASES = sorted((Path(__file__).parent / "cases").glob("*.json"))


@pytest.mark.parametrize("way", ["sync", "async", "helper"])
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case(rig, path, way):
    case = json.loads(path.read_text(encoding="utf-8"))
    for step in case["steps"]:
        request, before = step["request"], {"repairs": rig.repairs, "anomalies": rig.anomalies}
        items = copy.deepcopy(request["input"])
        arguments = (rig, rig.client(case["base_url"], way), items, *step["replies"])
        rest = {"model": request["model"], "extra_body": without(request, "model", "input", "stream")}
        if "raises" in step:
            with pytest.raises(openai.APIError, match=step["raises"]):
                ask(*arguments, **rest)
        else:
            last = ask(*arguments, **rest, helper=way == "helper")[-1]
            assert [received(last.get("response", last)["output"])] == step["received"]
        assert (sent(rig), items) == (step["sent"], request["input"])
        for name in before.keys() & step.keys():
            assert getattr(rig, name) - before[name] == step[name]
    assert (len(rig.spans), rig.anomalies["internal_error"]) == (len(case["steps"]), 0)


def received(output):
    def text(kind):
        items = (item for item in output if item["type"] == kind)
        return "".join(part["text"] for item in items for part in item.get("content") or item["summary"])

    calls = [item for item in output if item["type"] == "function_call"]
    calls = [{field: item[field] for field in ("call_id", "name", "arguments")} for item in calls]
    return {"text": text("message"), "reasoning": text("reasoning"), "calls": calls}
