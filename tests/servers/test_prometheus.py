"""Real Prometheus and Alertmanager, with the stack's own rules and routing, scraping the demo and a failing service."""

import re
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import openai
import pytest
import yaml
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import start_http_server

from tests.support.processes import ROOT, run
from tests.support.rig import eventually
from tests.support.server import json_response, serving
from tests.support.stack import STACK, alerts, loaded, panels
from tests.support.wire import MERGED_HISTORY, refusal

from .programs import free_port, get, installed, listens, running

VARIABLES = {"$service": "demo", "$provider": ".*", "$model": ".*", "$__range": "30m"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, posts = tmp_path_factory.mktemp("stack"), []
    ports = {name: free_port() for name in ("prometheus", "alertmanager", "demo", "app")}
    address = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    with ExitStack() as servers:
        webhook = servers.enter_context(serving(lambda request: (posts.append(request.json), json_response({}))[1]))
        routing = loaded(STACK / "alertmanager.yml")
        routing["receivers"][0]["webhook_configs"] = [{"url": webhook}]
        config = {
            **loaded(STACK / "prometheus.yml"),
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(STACK / "alerts.yml")],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [address["alertmanager"]]}]}]},
            "scrape_configs": [
                {"job_name": job, "static_configs": [{"targets": [address[job]]}]} for job in ("demo", "app")
            ],
        }
        for program, name, content, flags in (
            (
                "prometheus-alertmanager",
                "alertmanager",
                routing,
                ["--cluster.listen-address=", f"--storage.path={folder}"],
            ),
            ("prometheus", "prometheus", config, [f"--storage.tsdb.path={folder}/data"]),
        ):
            (folder / name).write_text(yaml.safe_dump(content))
            flags += [f"--config.file={folder / name}", f"--web.listen-address={address[name]}"]
            servers.enter_context(running(installed(program), *flags, ready=lambda name=name: listens(ports[name])))
        environment = {
            "OTEL_METRICS_EXPORTER": "prometheus",
            "OTEL_EXPORTER_PROMETHEUS_HOST": "127.0.0.1",
            "OTEL_EXPORTER_PROMETHEUS_PORT": str(ports["demo"]),
        }
        demo = [sys.executable, "-m", "otel_reasoning", "demo", "--duration", 300]
        servers.enter_context(running(*demo, env=environment, ready=lambda: listens(ports["demo"])))

        def query(expression):
            answer = get(f"http://{address['prometheus']}/api/v1/query", query=expression)
            return [float(sample["value"][1]) for sample in answer["data"]["result"]] if answer else []

        yield SimpleNamespace(query=query, posts=posts, app_port=ports["app"])


def filled(expression, **changes):
    values = {**VARIABLES, **{f"${name}": value for name, value in changes.items()}}
    return re.sub(r"\$\w+", lambda variable: values[variable[0]], expression)


@pytest.mark.parametrize("title", [title for title, panel in panels().items() if panel["type"] != "row"])
def test_every_dashboard_query_returns_data_and_obeys_each_filter(stack, title):
    for target in panels()[title]["targets"]:
        eventually(lambda target=target: any(value > 0 for value in stack.query(filled(target["expr"]))), 90)
        for name in ("service", "provider", "model"):
            assert stack.query(filled(target["expr"], **{name: "none such"})) == []


def test_one_fault_reaches_a_webhook(stack, rig):
    def arrived():
        return [alert for post in stack.posts for alert in post["alerts"] if alert["labels"]["job"] == "app"]

    provider = MeterProvider([PrometheusMetricReader()])
    exporter, _ = start_http_server(stack.app_port, "127.0.0.1")
    try:
        client = rig.client(meter_provider=provider)
        rig.ask(client)
        eventually(lambda: stack.query('otel_reasoning_calls_total{job="app"}'), 60)
        assert stack.query('ALERTS{job="app"}') == []
        with pytest.raises(openai.BadRequestError):
            rig.ask(client, MERGED_HISTORY, refusal("The reasoning_content must be passed back to the API."))
        (alert,) = eventually(arrived, 120)
    finally:
        exporter.shutdown()
        exporter.server_close()
        provider.shutdown()
    assert (alert["status"], alert["labels"]["alertname"]) == ("firing", "ReasoningRejectedHistory")
    assert "OTEL_REASONING_SAVE_REFUSED" in alert["annotations"]["action"]


def test_each_rule_has_a_unit_test_and_they_pass():
    assert set(re.findall(r'alertname="(\w+)"', (STACK / "alerts.test.yml").read_text())) == set(alerts())
    assert "SUCCESS" in run(installed("promtool"), "test", "rules", STACK / "alerts.test.yml").stdout


def test_the_servers_accept_the_configuration_as_it_is_committed():
    assert "SUCCESS" in run(installed("promtool"), "check", "config", STACK / "prometheus.yml").stdout
    assert "SUCCESS" in run(installed("amtool"), "check-config", STACK / "alertmanager.yml").stdout


def test_docker_compose_accepts_the_file():
    listed = [
        set(run(installed("docker-compose"), *profile, "config", "--services", cwd=ROOT).stdout.split())
        for profile in ([], ["--profile", "demo"])
    ]
    assert listed == [{"jaeger", "prometheus", "alertmanager", "grafana"}, {*listed[0], "demo"}]
