"""The demo's own view of its telemetry."""

from __future__ import annotations

from collections import Counter

from opentelemetry.sdk.metrics.export import InMemoryMetricReader, Sum

from ...conventions import names
from ..exporting import Exporting


class Pipeline(Exporting):
    """Exports as asked, and also keeps the counters for the demo to show."""

    def __init__(self) -> None:
        self._metrics = InMemoryMetricReader()
        super().__init__("otel-reasoning-demo", [self._metrics])

    def counters(self) -> dict[tuple[str, str], float]:
        """The counters' totals, by metric and by kind or outcome."""
        totals: Counter[tuple[str, str]] = Counter()
        data = self._metrics.get_metrics_data()
        scopes = [scope for resource in (data.resource_metrics if data else ()) for scope in resource.scope_metrics]
        for metric in (metric for scope in scopes if scope.scope.name == names.SCOPE for metric in scope.metrics):
            for point in metric.data.data_points if isinstance(metric.data, Sum) else ():
                labels = point.attributes or {}
                totals[metric.name, str(labels.get(names.KIND) or labels.get(names.OUTCOME) or "")] += int(point.value)
        return dict(totals)
