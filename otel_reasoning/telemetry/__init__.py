"""Turns a call and its findings into a span and metrics. It never installs a provider or an exporter."""

from .call_telemetry import CallTelemetry
from .destination import Telemetry
from .summary import Summary

__all__ = ["CallTelemetry", "Summary", "Telemetry"]
