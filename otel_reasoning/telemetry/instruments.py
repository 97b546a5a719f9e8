"""The counters and histograms, made once for each meter provider, since many services build a client per request."""

from __future__ import annotations

import weakref
from collections import defaultdict

from opentelemetry import metrics

from ..conventions import names
from ..version import __version__

MAX_LABEL_VALUES = 200
OVERFLOW = "_OTHER"
# The conventions' buckets end at 81.92 s; reasoning runs longer.
_SECONDS = [0.01 * 2**power for power in range(18)]
_TOKENS = [4.0**power for power in range(14)]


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


def instruments_for(provider: metrics.MeterProvider | None) -> Instruments:
    provider = provider or metrics.get_meter_provider()
    if provider not in _by_provider:
        _by_provider[provider] = Instruments(provider)
    return _by_provider[provider]
