"""What all the calls of one wrapped client share: a tracer, the instruments, and what to report."""

from __future__ import annotations

import os

from opentelemetry import metrics, trace

from ..conventions import names
from ..kinds import INTERNAL_ERROR
from ..rules.providers import UNKNOWN
from ..version import __version__
from .instruments import instruments_for

_ON_SPANS = ("SPAN_ONLY", "SPAN_AND_EVENT")


class Telemetry:
    """Where a wrapped client's spans and metrics go."""

    def __init__(
        self,
        mode: str,
        *,
        gen_ai: bool,
        tracer_provider: trace.TracerProvider | None,
        meter_provider: metrics.MeterProvider | None,
    ) -> None:
        for name, provider, method in (
            ("tracer_provider", tracer_provider, "get_tracer"),
            ("meter_provider", meter_provider, "get_meter"),
        ):
            if provider is not None and not callable(getattr(provider, method, None)):
                raise TypeError(f"{name}= takes an OpenTelemetry provider, not {type(provider).__name__}")
        self.mode = mode
        self.gen_ai = gen_ai
        self.captures_content = os.environ.get(names.CAPTURE_VARIABLE, "").strip().upper() in _ON_SPANS
        # The global providers may be set later, so only one that was passed is known to go nowhere.
        self.has_traces = not isinstance(tracer_provider, trace.NoOpTracerProvider)
        self.has_metrics = not isinstance(meter_provider, metrics.NoOpMeterProvider)
        self.tracer = trace.get_tracer(names.SCOPE, __version__, tracer_provider)
        self.instruments = instruments_for(meter_provider)

    def count_internal_error(self) -> None:
        """Counts a fault that happened outside any call."""
        labels = {names.PROVIDER: UNKNOWN.name, names.REQUEST_MODEL: UNKNOWN.name, names.MODE: self.mode}
        self.instruments.anomalies.add(1, {**labels, names.KIND: INTERNAL_ERROR.name})
