"""llama.cpp's own `/v1/responses`, through the SDK's `.stream()` helper."""

import pytest

from .test_llama_cpp import THINK_THEN_ANSWER, bare, url, wrapped  # noqa: F401

REQUEST = {"model": "m", "input": "Name a port.", "temperature": 0}
THINKING = {"grammar": THINK_THEN_ANSWER, "cache_prompt": False}


def read(client, **request):
    with client.responses.stream(**request) as events:
        snapshots = [event.snapshot for event in events if event.type == "response.output_text.delta"]
        return snapshots[-1], events.get_final_response()


def test_the_helper_reads_a_stream_that_it_fails_on_bare(rig, bare, wrapped):  # noqa: F811
    with pytest.raises((RuntimeError, TypeError, AttributeError)):
        read(bare, **REQUEST, extra_body=THINKING)

    text, final = read(wrapped, **REQUEST, extra_body=THINKING)
    assert text == final.output_text == bare.responses.create(**REQUEST, extra_body=THINKING).output_text
    assert [item.type for item in final.output] == ["reasoning", "message"]
    assert (rig.repairs, rig.anomalies) == ({"normalized_envelope": 1}, {})
    assert rig.spans[0].attributes["gen_ai.usage.output_tokens"] == final.usage.output_tokens


def test_its_reasoning_goes_back_as_it_came(rig, wrapped):  # noqa: F811
    first = wrapped.responses.create(**REQUEST, extra_body=THINKING)
    items = [{"role": "user", "content": REQUEST["input"]}, *first.output, {"role": "user", "content": "Another?"}]
    assert wrapped.responses.create(**{**REQUEST, "input": items}, extra_body=THINKING).output_text
    assert rig.outcomes == {"clean": 2}
