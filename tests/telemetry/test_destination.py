"""Spans and metrics do not depend on each other, and the caller's context is left as it was."""

import pytest
from opentelemetry import context, metrics, trace

from tests.support.wire import assistant, completion, user

USAGE = {"prompt_tokens": 9, "completion_tokens": 7, "completion_tokens_details": {"reasoning_tokens": 5}}


def ask(rig, **options):
    rig.reply(completion(assistant("<think>Hm.</think>Done."), usage=USAGE))
    rig.client(**options).chat.completions.create(model="m", messages=[user()], seed=1)


def test_the_span_is_whole_without_metrics(rig):
    ask(rig, meter_provider=metrics.NoOpMeterProvider())
    found = rig.spans[0].attributes
    assert (found["gen_ai.request.seed"], found["gen_ai.usage.input_tokens"], rig.repairs) == (1, 9, {})


def test_the_metrics_are_whole_without_spans(rig):
    ask(rig, tracer_provider=trace.NoOpTracerProvider())
    assert [point.value for point in rig.points("otel_reasoning.reasoning.tokens")] == [5]
    assert (list(rig.spans), rig.repairs) == ([], {"extracted_think_tags": 1})


def test_an_interrupt_while_the_span_becomes_current_does_not_leave_it_so(rig, monkeypatch):
    attach, before = context.attach, trace.get_current_span()

    def interrupted(new):
        monkeypatch.setattr(context, "attach", attach)
        attach(new)
        raise KeyboardInterrupt

    monkeypatch.setattr(context, "attach", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ask(rig)
    assert trace.get_current_span() is before
