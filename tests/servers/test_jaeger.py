import json

import pytest

from tests.support.processes import python
from tests.support.rig import eventually
from tests.support.stack import search_behind

from .programs import get, jaeger

SERVICE = "otel-reasoning-demo"
DEMO_CALLS = 9


@pytest.fixture(scope="module")
def search():
    with jaeger() as (url, environment):
        python("-m", "otel_reasoning", "demo", env=environment)
        eventually(lambda: len(get(f"{url}/api/traces", service=SERVICE)["data"] or ()) == DEMO_CALLS)
        yield lambda tags: get(f"{url}/api/traces", service=SERVICE, tags=tags)["data"]


def test_a_span_is_found_by_a_repair_attribute(search):
    (trace,) = search(json.dumps({"otel_reasoning.repairs.unpacked_array_delta": "2"}))
    assert [span["operationName"] for span in trace["spans"]] == ["chat stand-in"]
    assert search(json.dumps({"otel_reasoning.repairs.unpacked_array_delta": "3"})) == []


def test_the_dashboards_link_finds_the_traces_of_its_kind(search):
    merged = {
        trace["traceID"]
        for trace in search("{}")
        if any(tag["key"] == "otel_reasoning.repairs.merged_reasoning_item" for tag in trace["spans"][0]["tags"])
    }
    found = search(search_behind("Merged reasoning items", {"job": SERVICE})["tags"])
    assert {trace["traceID"] for trace in found} == merged
    assert 0 < len(merged) < DEMO_CALLS
