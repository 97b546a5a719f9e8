"""The commands' OpenTelemetry set-up: the exporters that the standard OTEL_* variables ask for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any, TypeVar

from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import SERVICE_NAME, OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import NoOpTracerProvider

from .terminal import BadInputError

_Self = TypeVar("_Self", bound="Exporting")

_OTLP_BY_PROTOCOL = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
_WHAT_TO_INSTALL = {
    "otlp_proto_http": "the extra otel-reasoning[otlp]",
    "prometheus": "the extra otel-reasoning[prometheus]",
    "otlp_proto_grpc": "opentelemetry-exporter-otlp-proto-grpc; the extra otel-reasoning[otlp] speaks http/protobuf",
    "zipkin_json": "opentelemetry-exporter-zipkin-json",
}


class Exporting:
    """A tracer provider and a meter provider, which are flushed and shut down on exit.

    A signal that goes nowhere gets a provider that does nothing, so that nobody pays to record it.
    """

    def __init__(self, service: str, readers: Sequence[MetricReader] = ()) -> None:
        span_exporters, metric_exporters = _exporters("traces"), _exporters("metrics")
        processors = list(map(BatchSpanProcessor, span_exporters))
        readers = [*readers, *map(_reader_for, metric_exporters)]
        named = SERVICE_NAME in OTELResourceDetector().detect().attributes
        resource = Resource.create({} if named else {SERVICE_NAME: service})
        self._tracers, self._meters = TracerProvider(resource=resource), MeterProvider(readers, resource)
        for processor in processors:
            self._tracers.add_span_processor(processor)
        self.providers: dict[str, Any] = {
            "tracer_provider": self._tracers if processors else NoOpTracerProvider(),
            "meter_provider": self._meters if readers else NoOpMeterProvider(),
        }

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._tracers.shutdown()
        self._meters.shutdown()


def _reader_for(exporter: Any) -> MetricReader:
    """The reader that drives an exporter. Prometheus's is scraped, so it is a reader already."""
    return exporter if isinstance(exporter, MetricReader) else PeriodicExportingMetricReader(exporter)


def _exporters(signal: str) -> list[Any]:
    """The exporters that the variables ask for. If they name none, an OTLP endpoint asks for OTLP."""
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
