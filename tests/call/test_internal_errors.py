"""Our own failure, a callback's or an exporter's never reaches the caller."""

import signal

import pytest

from otel_reasoning.chat.reply.choice import ChoiceRepair
from tests.support.wire import (
    MERGED_HISTORY,
    SPLIT_HISTORY,
    added_up,
    assistant,
    calling,
    completion,
    result,
    stream,
)


def fail(*arguments, **options):
    raise RuntimeError("SECRET\nforged line")


@pytest.mark.parametrize(
    "reply", [completion(calling(content="Soon.", reasoning="Hm.")), stream("So", "on.")], ids=["whole", "streamed"]
)
@pytest.mark.parametrize(
    "target",
    [
        "sdk.hook.read_request",
        "sdk.exchange._with_body_changes",
        "chat.request.repair_history",
        "chat.format.Expectations",
        "call.learning.Learning.accepted",
        "chat.conversation.labels_of",
        "memory.local.LocalMemory.read",
        "chat.reply.machine.ReplyRepair._read_envelope",
        "chat.reply.machine.ReplyRepair.report_anomalies",
        "chat.reply.machine.ReplyRepair.take_turns",
        "conventions.attributes.of_request",
        "telemetry.summary.Summary.attributes",
    ],
)
def test_a_fault_in_our_code_lets_the_data_through(rig, way, monkeypatch, caplog, target, reply):
    client = rig.client(way=way)
    monkeypatch.setattr(f"otel_reasoning.{target}", fail)
    tail = [calling(), result()]
    for _ in range(2):
        assert added_up(rig.ask(client, SPLIT_HISTORY + tail, reply))["content"] == "Soon."
        assert rig.sent in ([SPLIT_HISTORY + tail], [MERGED_HISTORY + tail])
    assert rig.anomalies["internal_error"] >= 2
    lines = [record.getMessage() for record in caplog.records]
    assert 1 <= len(lines) == len(set(lines))
    assert not any("SECRET" in line or "\n" in line for line in lines)


def test_a_failed_history_repair_counts_no_repairs(rig, monkeypatch):
    monkeypatch.setattr("otel_reasoning.chat.history.draft.Draft.result", fail)
    rig.ask(rig.client(), SPLIT_HISTORY)
    assert (rig.sent, rig.repairs, rig.anomalies) == ([SPLIT_HISTORY], {}, {"internal_error": 1})


def test_a_fault_in_mid_stream_loses_no_held_text(rig, monkeypatch):
    rig.reply(stream(" <th", "at> is", " it"))
    chunks = rig.client().chat.completions.create(model="m", messages=[], stream=True)
    first = next(chunks)
    monkeypatch.setattr(ChoiceRepair, "feed_delta", fail)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in (first, *chunks)) == " <that> is it"
    assert rig.anomalies == {"internal_error": 1}


def test_a_failing_callback_does_not_stop_the_repairs(rig, way):
    seen = added_up(rig.ask(rig.client(way=way, on_finding=fail), SPLIT_HISTORY, stream("<think>Hm.</think>Soon.")))
    assert (seen["content"], rig.sent, rig.anomalies) == ("Soon.", [MERGED_HISTORY], {"internal_error": 1})


@pytest.mark.parametrize("moment", ["on_start", "on_end"])
def test_a_failing_span_processor_is_counted(rig, monkeypatch, moment):
    # Recent SDKs stop a single processor's error themselves; this is the one that holds them all.
    monkeypatch.setattr(rig.tracer_provider._active_span_processor, moment, fail)
    assert added_up(rig.ask(rig.client(), SPLIT_HISTORY, completion(assistant("Soon."))))["content"] == "Soon."
    assert (rig.sent, rig.anomalies) == ([MERGED_HISTORY], {"internal_error": 1})


def test_a_failing_meter_is_logged(rig, monkeypatch, caplog):
    monkeypatch.setattr(rig.meter_provider._measurement_consumer, "consume_measurement", fail)
    assert added_up(rig.ask(rig.client(), None, stream("Soon.")))["content"] == "Soon."
    assert "internal_error in telemetry" in caplog.text


class TimeLimitError(Exception):
    pass


def plain_handler(number, frame):
    raise TimeLimitError


def handler_that_drops_its_arguments(number, frame):
    del number, frame
    raise TimeLimitError


def handler_that_uninstalls_itself(*arguments):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    raise TimeLimitError


@pytest.mark.parametrize("handler", [plain_handler, handler_that_drops_its_arguments, handler_that_uninstalls_itself])
@pytest.mark.parametrize(
    "target",
    [
        "call.core.scope_of",
        "memory.local.LocalMemory.read",
        "chat.request.repair_history",
        "chat.reply.machine.ReplyRepair.feed",
        "telemetry.call_telemetry.CallTelemetry.record_metrics",
    ],
)
def test_a_time_limit_raised_from_a_signal_handler_is_the_callers(rig, way, monkeypatch, target, handler):
    client, earlier = rig.client(way=way), signal.signal(signal.SIGUSR1, handler)
    monkeypatch.setattr(f"otel_reasoning.{target}", lambda *_, **__: signal.raise_signal(signal.SIGUSR1))
    try:
        with pytest.raises(TimeLimitError):
            rig.ask(client, SPLIT_HISTORY, stream("Soon."))
    finally:
        signal.signal(signal.SIGUSR1, earlier)
    assert (rig.anomalies, len(rig.spans)) == ({}, 0 if target == "call.core.scope_of" else 1)


def test_an_interrupt_before_the_request_ends_the_span(rig, way, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("otel_reasoning.memory.local.LocalMemory.read", interrupt)
    with pytest.raises(KeyboardInterrupt):
        rig.ask(rig.client(way=way), SPLIT_HISTORY)
    assert (len(rig.spans), rig.requests) == (1, [])
