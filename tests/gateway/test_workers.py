"""The commands of docs/workers.md: three gunicorn workers under zero-code, set up by variables alone."""

import json
import shlex
import sys
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from tests.servers.programs import free_port, listens, running
from tests.support import wire
from tests.support.manual import code_blocks
from tests.support.processes import ROOT
from tests.support.rig import eventually
from tests.support.server import Response, serving

from .upstreams import ANSWER, Upstreams, converse

CONVERSATIONS, CALLS_EACH = 20, 6


@contextmanager
def service(**variables):
    upstreams, port, calls, workers = Upstreams(), free_port(), {}, defaultdict(set)

    def receive_metrics(request):
        for resource in ExportMetricsServiceRequest.FromString(request.content).resource_metrics:
            attributes = {each.key: each.value.string_value for each in resource.resource.attributes}
            for metric in (metric for scope in resource.scope_metrics for metric in scope.metrics):
                if metric.name == "otel_reasoning.calls":
                    calls[attributes["service.instance.id"]] = sum(point.as_int for point in metric.sum.data_points)
        return Response([])

    def ask(history):
        body = json.dumps({"model": "deepseek", "messages": history, "tools": wire.TOOLS}).encode()
        with urllib.request.urlopen(f"http://127.0.0.1:{port}", body, timeout=60) as response:
            workers[history[0]["content"]].add(response.headers["X-Worker"])
            return json.load(response)

    with ExitStack() as stack:
        sink, upstream = (stack.enter_context(serving(handler)) for handler in (receive_metrics, upstreams))
        (_, script), *_ = code_blocks(ROOT / "docs/workers.md", "bash")
        *exports, command = script.replace("http://127.0.0.1:9090", sink).replace(":8000", f":{port}").splitlines()
        environment = dict(line.removeprefix("export ").split("=", 1) for line in exports)
        environment |= {
            "OPENAI_BASE_URL": upstream,
            "OPENAI_API_KEY": "key",
            "PYTHONPATH": f"{ROOT}/examples/workers:{ROOT}",
        }
        tools = Path(sys.executable).parent
        first, second, *rest = shlex.split(command)
        ready = {"env": environment | variables, "ready": lambda: listens(port)}
        master = stack.enter_context(running(tools / first, tools / second, *rest, **ready))
        # Killing the master would leave its workers behind.
        stack.callback(lambda: (master.terminate(), master.wait(60)))
        yield SimpleNamespace(ask=ask, upstreams=upstreams, calls=calls, workers=workers)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_conversation_gets_its_real_reasoning_back_and_every_call_is_counted():
    with service() as app, ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda number: converse(app.ask, f"port {number}"), range(CONVERSATIONS))
        assert list(answers) == [[ANSWER] * 2] * CONVERSATIONS
        assert (app.upstreams.restored, app.upstreams.padded) == (CONVERSATIONS * sum(range(CALLS_EACH)), 0)
        assert sum(len(workers) > 1 for workers in app.workers.values()) > CONVERSATIONS / 2
        eventually(lambda: sum(app.calls.values()) == CONVERSATIONS * CALLS_EACH, 60)
        assert len(app.calls) == len(set().union(*app.workers.values()))


def test_a_clash_on_the_prometheus_exporters_port_leaves_the_application_unrepaired():
    with serving(lambda _: Response([])) as taken:
        exporter = {
            "OTEL_EXPORTER_PROMETHEUS_HOST": "127.0.0.1",
            "OTEL_EXPORTER_PROMETHEUS_PORT": taken.rpartition(":")[2],
        }
        with service(OTEL_METRICS_EXPORTER="prometheus", **exporter) as app:
            with pytest.raises(OSError, match="500"):
                converse(app.ask, "Brest")
            assert app.upstreams.refusals == ["deepseek"]
