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
        if "never_sent" in step:
            assert not any(step["never_sent"] in json.dumps(json.loads(sent.content)) for sent in rig.requests)
        for name, earlier in before.items():
            check_counts(getattr(rig, name) - earlier, step.get(name))
    assert len(rig.spans) == len(case["steps"])
    assert not rig.anomalies["internal_error"]


def check_reply(rig, client, step, way):
    rest = copy.deepcopy(step["request"])
    messages, model = rest.pop("messages"), rest.pop("model")

    def ask():
        request = {"model": model, "extra_body": rest, "extra_headers": step.get("headers", {})}
        return rig.ask(client, messages, *step["replies"], helper=way == "helper", stream=step.get("stream"), **request)

    if "raises" in step:
        with pytest.raises(openai.APIError, match=re.escape(step["raises"])):
            ask()
        return
    objects = ask()
    assert messages == step["request"]["messages"]
    for wanted in step.get("received", []):
        seen = added_up(objects, wanted.get("choice", 0))
        reasoning = seen["reasoning"] or text_of_details(seen["details"])
        assert (reasoning.strip() if wanted.get("tagged") else reasoning) == wanted["reasoning"]
        assert (seen["role"], seen["content"]) == ("assistant", wanted["content"])
        check_calls(seen["tool_calls"], wanted["tool_calls"])
        assert seen["finish_reason"] in wanted["finish_reason"]
        if wanted.get("finishes_last"):
            check_nothing_follows_the_finish(objects)


def check_calls(calls, wanted):
    """A case leaves out an id that is made up, and gives arguments as an object where their spelling is free."""
    for call, expected in zip(calls, wanted, strict=True):
        arguments = json.loads(call["arguments"]) if isinstance(expected["arguments"], dict) else call["arguments"]
        assert call["id"]
        assert {**call, "arguments": arguments} == {**expected, "id": expected["id"] or call["id"]}


def check_nothing_follows_the_finish(objects):
    choices = [choice for item in objects for choice in item["choices"]]
    (finish,) = (place for place, choice in enumerate(choices) if choice.get("finish_reason"))
    for choice in choices[finish + 1 :]:
        assert not any(map(choice["delta"].get, ("content", "tool_calls")))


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
