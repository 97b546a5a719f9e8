import json
import sys
from pathlib import Path

import openai
import pytest

from otel_reasoning.zero_code import ReasoningInstrumentor
from tests.support.processes import run
from tests.support.server import json_response, serving
from tests.support.wire import MERGED_HISTORY, SPLIT_HISTORY, assistant, completion

APP = f"""
import openai

reply = openai.OpenAI().with_options(timeout=30).chat.completions.create(model="m", messages={SPLIT_HISTORY!r})
print("ANSWER", reply.choices[0].message.content)
"""


@pytest.mark.parametrize(
    ("variables", "repairs", "spans"),
    [
        ({}, True, 1),
        ({"OTEL_REASONING_MODE": "observe"}, False, 1),
        ({"OTEL_REASONING_MODE": "off"}, False, 0),
        ({"OTEL_REASONING_MODE": "misspelt"}, False, 0),
        ({"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "otel_reasoning"}, False, 0),
    ],
)
def test_opentelemetry_instrument_wraps_a_program_that_never_heard_of_us(variables, repairs, spans):
    sent, reply = [], json_response(completion(assistant("<think>Hm.</think>Soon.")))
    with serving(lambda request: (sent.append(request.json["messages"]), reply)[1]) as url:
        exporters = {"OTEL_TRACES_EXPORTER": "console", "OTEL_METRICS_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}
        environment = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "key", **exporters, **variables}
        output = run(
            Path(sys.executable).with_name("opentelemetry-instrument"), sys.executable, "-c", APP, env=environment
        ).stdout
    assert (sent, "ANSWER Soon." in output) == ([MERGED_HISTORY if repairs else SPLIT_HISTORY], repairs)
    assert output.count(json.dumps("otel_reasoning.repairs.merged_reasoning_item") + ": 1") == spans


@pytest.fixture
def instrumentor(rig):
    instrumentor = ReasoningInstrumentor()
    instrumentor.instrument(**rig.providers)
    yield instrumentor
    if instrumentor.is_instrumented_by_opentelemetry:
        instrumentor.uninstrument()


def test_every_kind_of_client_is_wrapped(rig, instrumentor, way):
    azure = openai.AsyncAzureOpenAI if way == "async" else openai.AzureOpenAI
    for client in (rig.bare(way=way), rig.bare(way=way, sdk=azure, api_version="1")):
        rig.ask(client, SPLIT_HISTORY)
        assert rig.sent == [MERGED_HISTORY]
    assert len(rig.spans) == 2


def test_wrapping_by_hand_replaces_the_settings_also_for_copies(rig, instrumentor):
    rig.ask(rig.client(mode="observe").with_options(timeout=5), SPLIT_HISTORY)
    assert (rig.sent, len(rig.spans)) == ([SPLIT_HISTORY], 1)


def test_a_client_that_is_switched_off_stays_off_in_its_copies(rig, instrumentor):
    rig.ask(rig.client(mode="off").with_options(timeout=5), SPLIT_HISTORY)
    assert (rig.sent, rig.spans) == ([SPLIT_HISTORY], ())


def test_uninstrument_unwraps_only_what_it_wrapped(rig, instrumentor):
    automatic, by_hand = rig.bare(), rig.client()
    rig.ask(automatic, SPLIT_HISTORY)
    assert rig.sent == [MERGED_HISTORY]
    instrumentor.uninstrument()
    for client, sent in ((automatic, SPLIT_HISTORY), (rig.bare(), SPLIT_HISTORY), (by_hand, MERGED_HISTORY)):
        rig.ask(client, SPLIT_HISTORY)
        assert rig.sent == [sent]


def test_instrumenting_again_applies_the_new_options_to_earlier_clients_too(rig, instrumentor):
    earlier, by_hand = rig.bare(), rig.client()
    instrumentor.instrument(mode="observe", **rig.providers)
    for client, sent in ((earlier, SPLIT_HISTORY), (rig.bare(), SPLIT_HISTORY), (by_hand, MERGED_HISTORY)):
        rig.ask(client, SPLIT_HISTORY)
        assert rig.sent == [sent]
    assert len(rig.spans) == 3


def test_bad_options_the_second_time_keep_the_first(rig, instrumentor):
    with pytest.raises(ValueError, match="Unknown provider"):
        instrumentor.instrument(provider="deepsek")
    rig.ask(rig.bare(), SPLIT_HISTORY)
    assert rig.sent == [MERGED_HISTORY]
