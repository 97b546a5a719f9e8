from urllib.parse import urlsplit

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.processes import python
from tests.support.server import Response, serving
from tests.support.stack import services


def test_the_demo_posts_to_the_paths_that_the_compose_file_serves():
    endpoints = {
        name: urlsplit(url) for name, url in services()["demo"]["environment"].items() if name.endswith("ENDPOINT")
    }
    assert all(f"127.0.0.1:{url.port}:{url.port}" in services()[url.hostname]["ports"] for url in endpoints.values())
    posts = {}
    with serving(lambda request: (posts.update({request.path: request.content}), Response([]))[1]) as sink:
        environment = {name: sink + url.path for name, url in endpoints.items()}
        python(
            "-m",
            "otel_reasoning",
            "demo",
            env={**environment, "OTEL_SERVICE_NAME": "tides", "OTEL_BSP_SCHEDULE_DELAY": "60000"},
        )

    assert set(posts) == {"/v1/traces", "/api/v1/otlp/v1/metrics"}
    (traces,) = ExportTraceServiceRequest.FromString(posts["/v1/traces"]).resource_spans
    assert {each.key: each.value.string_value for each in traces.resource.attributes}["service.name"] == "tides"
    keys = {attribute.key for span in traces.scope_spans[0].spans for attribute in span.attributes}
    assert "otel_reasoning.repairs.restored_reasoning" in keys
    (metrics,) = ExportMetricsServiceRequest.FromString(posts["/api/v1/otlp/v1/metrics"]).resource_metrics
    by_name = {metric.name: metric for scope in metrics.scope_metrics for metric in scope.metrics}
    assert sum(point.as_int for point in by_name["otel_reasoning.calls"].sum.data_points) == 9
    assert by_name["gen_ai.client.operation.duration"].histogram.data_points
