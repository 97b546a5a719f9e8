"""The demo's OpenTelemetry set-up: its own view of the telemetry, plus the exporters that OTEL_* asks for."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader, MetricReader, PeriodicExportingMetricReader, Sum
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from ...telemetry import names
from ..terminal import BadInputError

_OTLP_BY_PROTOCOL = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_WHAT_TO_INSTALL = {
    "otlp_proto_http": "the extra otel-reasoning[otlp]",
    "prometheus": "the extra otel-reasoning[prometheus]",
    "otlp_proto_grpc": "opentelemetry-exporter-otlp-proto-grpc; the extra otel-reasoning[otlp] speaks http/protobuf",
    "zipkin_json": "opentelemetry-exporter-zipkin-json",
}


class Pipeline:
    def __init__(self) -> None:
        span_exporters, metric_exporters = _exporters("traces"), _exporters("metrics")
        named = SERVICE_NAME in OTELResourceDetector().detect().attributes
        resource = Resource.create({} if named else {SERVICE_NAME: "otel-reasoning-demo"})
        self._spans, self._metrics = InMemorySpanExporter(), InMemoryMetricReader()
        tracer_provider = TracerProvider(resource=resource)
        tracer_provider.add_span_processor(SimpleSpanProcessor(self._spans))
        for exporter in span_exporters:
            tracer_provider.add_span_processor(BatchSpanProcessor(exporter))
        readers = [
            one if isinstance(one, MetricReader) else PeriodicExportingMetricReader(one) for one in metric_exporters
        ]
        self.providers: dict[str, Any] = {
            "tracer_provider": tracer_provider,
            "meter_provider": MeterProvider([self._metrics, *readers], resource),
        }

    def __enter__(self) -> Pipeline:
        return self

    def __exit__(self, *_: object) -> None:
        for provider in self.providers.values():
            provider.shutdown()

    def take_spans(self) -> Sequence[ReadableSpan]:
        spans = self._spans.get_finished_spans()
        self._spans.clear()
        return spans

    def counters(self) -> dict[tuple[str, str], float]:
        """By metric, and by kind or outcome."""
        totals: Counter[tuple[str, str]] = Counter()
        data = self._metrics.get_metrics_data()
        scopes = [scope for resource in (data.resource_metrics if data else ()) for scope in resource.scope_metrics]
        for metric in (metric for scope in scopes if scope.scope.name == names.SCOPE for metric in scope.metrics):
            for point in metric.data.data_points if isinstance(metric.data, Sum) else ():
                labels = point.attributes or {}
                totals[metric.name, str(labels.get(names.KIND) or labels.get(names.OUTCOME) or "")] += int(point.value)
        return dict(totals)


def _exporters(signal: str) -> list[Any]:
    """With no exporter named, an OTLP endpoint asks for OTLP. With neither, the demo stays off the network."""
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    asked = os.environ.get(variable, "").strip().lower() or ("otlp" if _otlp_setting(signal, "ENDPOINT") else "none")
    return [_exporter(signal, name) for name in map(str.strip, asked.split(",")) if name not in ("", "none")]


def _exporter(signal: str, name: str) -> Any:
    if name == "otlp":
        protocol = _otlp_setting(signal, "PROTOCOL") or "http/protobuf"
        if protocol not in _OTLP_BY_PROTOCOL:
            raise BadInputError(f"The OTLP protocol {protocol!r} is not one of: {', '.join(_OTLP_BY_PROTOCOL)}")
        name = _OTLP_BY_PROTOCOL[protocol]
    installed = entry_points(group=f"opentelemetry_{signal}_exporter")
    if name not in installed.names:
        advice = (
            f"Install {_WHAT_TO_INSTALL[name]}" if name in _WHAT_TO_INSTALL else f"Try: {', '.join(installed.names)}"
        )
        raise BadInputError(f"The {signal} exporter {name!r} is not installed. {advice}.")
    try:
        return installed[name].load()()
    except (ImportError, OSError, ValueError) as error:
        raise BadInputError(f"The {signal} exporter {name!r} did not start: {error}") from error


def _otlp_setting(signal: str, setting: str) -> str:
    specific, general = f"OTEL_EXPORTER_OTLP_{signal.upper()}_{setting}", f"OTEL_EXPORTER_OTLP_{setting}"
    return (os.environ.get(specific) or os.environ.get(general) or "").strip()
