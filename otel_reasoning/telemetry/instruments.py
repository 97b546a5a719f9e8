"""What the calls of a wrapped client share: a tracer, the counters and histograms, and what to report."""

from __future__ import annotations

import os
import weakref
from collections import defaultdict

from opentelemetry import metrics, trace

from ..conventions import names
from ..kinds import INTERNAL_ERROR
from ..rules.providers import UNKNOWN
from ..version import __version__

MAX_LABEL_VALUES = 200
OVERFLOW = "_OTHER"
# The conventions' buckets end at 81.92 s; reasoning runs longer.
_SECONDS = [0.01 * 2**power for power in range(18)]
_TOKENS = [4.0**power for power in range(14)]
_ON_SPANS = ("SPAN_ONLY", "SPAN_AND_EVENT")


class Instruments:
    """One meter provider's instruments, and the label values that they have been given."""

    def __init__(self, provider: metrics.MeterProvider) -> None:
        meter = provider.get_meter(names.SCOPE, __version__)
        self.repairs = meter.create_counter(names.REPAIRS, "{repair}", "Changes made to histories and replies.")
        self.anomalies = meter.create_counter(names.ANOMALIES, "{anomaly}", "Faults that were seen and left alone.")
        self.calls = meter.create_counter(names.CALLS, "{call}", "Calls, by outcome.")
        self.reasoning_tokens = meter.create_counter(names.REASONING_TOKENS, "{token}", "Tokens spent on reasoning.")
        self.extra_requests = meter.create_counter(
            names.EXTRA_REQUESTS, "{request}", "Requests made after a call's first was refused."
        )
        self.duration = meter.create_histogram(
            names.DURATION, "s", "GenAI operation duration.", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self.time_to_first_chunk = meter.create_histogram(
            names.TIME_TO_FIRST_CHUNK, "s", "Time to the first chunk.", explicit_bucket_boundaries_advisory=_SECONDS
        )
        self.token_usage = meter.create_histogram(
            names.TOKEN_USAGE, "{token}", "Input and output tokens used.", explicit_bucket_boundaries_advisory=_TOKENS
        )
        self._seen: defaultdict[str, set[object]] = defaultdict(set)

    def admits(self, label: str, value: object) -> bool:
        """Whether a label may have this value. Others choose the values, and each is a series that never goes away."""
        seen = self._seen[label]
        if len(seen) < MAX_LABEL_VALUES:
            seen.add(value)
        return value in seen


_by_provider: weakref.WeakKeyDictionary[metrics.MeterProvider, Instruments] = weakref.WeakKeyDictionary()


def _instruments_for(provider: metrics.MeterProvider | None) -> Instruments:
    """They are made once for each provider, since many services build a client per request."""
    provider = provider or metrics.get_meter_provider()
    if provider not in _by_provider:
        _by_provider[provider] = Instruments(provider)
    return _by_provider[provider]


class Telemetry:
    """Where a wrapped client's spans and metrics go."""

    def __init__(
        self,
        mode: str,
        *,
        gen_ai: bool | None,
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
        """Whether to emit `gen_ai.*`. None is yes, unless another tracer has the call."""
        self.captures_content = os.environ.get(names.CAPTURE_VARIABLE, "").strip().upper() in _ON_SPANS
        # The global providers may be set later, so only one that was passed is known to go nowhere.
        self.has_metrics = not isinstance(meter_provider, metrics.NoOpMeterProvider)
        self.goes_nowhere = not self.has_metrics and isinstance(tracer_provider, trace.NoOpTracerProvider)
        self.tracer = trace.get_tracer(names.SCOPE, __version__, tracer_provider)
        self.instruments = _instruments_for(meter_provider)

    def count_internal_error(self) -> None:
        """Counts a fault that happened outside any call."""
        labels = {names.PROVIDER: UNKNOWN.name, names.REQUEST_MODEL: UNKNOWN.name, names.MODE: self.mode}
        self.instruments.anomalies.add(1, {**labels, names.KIND: INTERNAL_ERROR.name})
