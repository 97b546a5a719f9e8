"""Turns a call and its findings into a span and metrics. It never installs a provider or an exporter."""

from .call_telemetry import CallTelemetry, Remote
from .instruments import Telemetry
from .sites import CallSite
from .summary import Summary, error_type, failure_attributes

__all__ = ["CallSite", "CallTelemetry", "Remote", "Summary", "Telemetry", "error_type", "failure_attributes"]
