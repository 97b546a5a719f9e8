"""Real Prometheus, Alertmanager and Jaeger, with the stack's own rules, watching the demo and faulty services."""

import linecache
import re
import sys
import time
from contextlib import ExitStack, contextmanager
from os.path import dirname
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import openai
import pytest
import yaml
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.exporter.zipkin.json import ZipkinExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from prometheus_client import start_http_server

from tests.support import wire
from tests.support.manual import code_blocks
from tests.support.processes import ROOT, run
from tests.support.rig import Rig, eventually
from tests.support.server import json_response, serving
from tests.support.stack import STACK, alerts, loaded, panels, search_behind

from .programs import free_port, get, installed, jaeger, listens, running

VARIABLES = {"$service": "demo", "$provider": ".*", "$model": ".*", "$__range": "30m"}
JOBS = ("demo", "app", "agent", "failing")


def store_a_clean_hour(folder):
    """The service "agent" needs a past, for a share to rise above."""
    labels = 'job="agent",gen_ai_provider_name="deepseek",gen_ai_request_model="thinker"'
    counts = {
        f"model:otel_reasoning_calls:count5m{{{labels}}}": 100,
        f'model:otel_reasoning_faults:count5m{{{labels},fault="lossy_repair"}}': 0,
    }
    now = int(time.time())
    lines = [f"{name} {count} {when}" for name, count in counts.items() for when in range(now - 7200, now - 3600, 60)]
    (folder / "past").write_text("\n".join([*lines, "# EOF\n"]))
    run(installed("promtool"), "tsdb", "create-blocks-from", "openmetrics", folder / "past", folder / "data")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder, posts = tmp_path_factory.mktemp("stack"), []
    ports = {name: free_port() for name in ("prometheus", "alertmanager", *JOBS)}
    address = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    store_a_clean_hour(folder)
    with ExitStack() as servers:
        jaeger_url, exporting = servers.enter_context(jaeger())
        webhook = servers.enter_context(serving(lambda request: (posts.append(request.json), json_response({}))[1]))
        routing = loaded(STACK / "alertmanager.yml")
        routing["receivers"][0]["webhook_configs"] = [{"url": webhook}]
        config = {
            **loaded(STACK / "prometheus.yml"),
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(STACK / "alerts.yml")],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [address["alertmanager"]]}]}]},
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": [address[job]]}]} for job in JOBS],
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
            return answer["data"]["result"] if answer else []

        yield SimpleNamespace(
            query=query,
            alerts=lambda job: [alert for post in posts for alert in post["alerts"] if alert["labels"]["job"] == job],
            ports=ports,
            jaeger=jaeger_url,
            spans_to=exporting["OTEL_EXPORTER_ZIPKIN_ENDPOINT"],
        )


@contextmanager
def service(stack, job, **options):
    """Yields a rig, and a client of it that reports to the stack."""
    rig, meter_provider = Rig(resource=Resource({"service.name": job})), MeterProvider([PrometheusMetricReader()])
    rig.tracer_provider.add_span_processor(SimpleSpanProcessor(ZipkinExporter(endpoint=stack.spans_to)))
    exporter, _ = start_http_server(stack.ports[job], "127.0.0.1")
    try:
        yield rig, rig.client(meter_provider=meter_provider, **options)
    finally:
        exporter.shutdown()
        exporter.server_close()
        meter_provider.shutdown()
        rig.tracer_provider.shutdown()


def filled(expression, **changes):
    values = {**VARIABLES, **{f"${name}": value for name, value in changes.items()}}
    return re.sub(r"\$\w+", lambda variable: values[variable[0]], expression)


@pytest.mark.parametrize("title", [title for title, panel in panels().items() if panel["type"] != "row"])
def test_every_dashboard_query_returns_data_and_obeys_each_filter(stack, title):
    for target in panels()[title]["targets"]:
        eventually(lambda target=target: stack.query(f"({filled(target['expr'])}) > 0"), 90)
        for name in ("service", "provider", "model"):
            assert stack.query(filled(target["expr"], **{name: "none such"})) == []


def test_one_fault_reaches_a_webhook(stack):
    with service(stack, "app") as (rig, client):
        rig.ask(client)
        eventually(lambda: stack.query('otel_reasoning_calls_total{job="app"}'), 60)
        assert stack.query('ALERTS{job="app"}') == []
        with pytest.raises(openai.BadRequestError):
            rig.ask(client, wire.MERGED_HISTORY, wire.refusal("The reasoning_content must be passed back to the API."))
        (alert,) = eventually(lambda: stack.alerts("app"), 120)
    assert (alert["status"], alert["labels"]["alertname"]) == ("firing", "ReasoningRejectedHistory")
    assert "OTEL_REASONING_SAVE_REFUSED" in alert["annotations"]["action"]


def follow(stack, job, alertname, title):
    """Goes as the person on call does: from the alert to its dashboard, and from a panel's one series to its spans."""
    alert, *_ = eventually(
        lambda: [each for each in stack.alerts(job) if each["labels"]["alertname"] == alertname], 120
    )
    chosen = {
        name.removeprefix("var-"): value for name, value in parse_qsl(urlsplit(alert["annotations"]["dashboard"]).query)
    }
    (target,) = panels()[title]["targets"]
    (series,) = stack.query(filled(target["expr"], **chosen))
    traces = eventually(lambda: get(f"{stack.jaeger}/api/traces", **search_behind(title, series["metric"]))["data"])
    spans = [{tag["key"]: tag["value"] for tag in span["tags"]} for trace in traces for span in trace["spans"]]
    return alert["annotations"]["summary"], series["metric"], spans


def loop_with_a_clock_in_its_prompt(client, minute):
    def prompt(second):
        return [{"role": "system", "content": f"It is 12:{minute:02}:{second:02}."}, wire.user()]

    client.chat.completions.create(model="thinker", messages=prompt(0))
    client.chat.completions.create(model="thinker", messages=[*prompt(1), wire.calling(), wire.result()])


def test_a_rise_in_lossy_repairs_leads_to_its_cause_and_to_the_line_that_made_the_call(stack):
    with service(stack, "agent", provider="deepseek") as (rig, client):
        rig.ask(client, [wire.user(), wire.calling(), wire.result()], model="bystander")
        rig.reply(wire.completion(wire.calling(reasoning_content="Hm.")))
        for minute in range(10):
            loop_with_a_clock_in_its_prompt(client, minute)
        summary, labels, spans = follow(stack, "agent", "ReasoningLossyShareRising", "Lost, by cause")
    assert summary.startswith("agent, calling thinker at deepseek: ")
    assert labels["otel_reasoning_cause"] == "history_changed"
    ((path, line),) = {(span["code.file.path"], int(span["code.line.number"])) for span in spans}
    assert (path, "prompt(1)" in linecache.getline(path, line)) == (__file__, True)


def test_failing_calls_lead_to_their_error_type_and_to_the_providers_request_id(stack):
    with service(stack, "failing", provider="groq") as (rig, client):
        for _ in range(3):
            rig.ask(client)
        for _ in range(9):
            with pytest.raises(openai.RateLimitError):
                rig.ask(client, None, {"status": 429, "body": {"error": {"message": "Slow down."}}})
        summary, labels, spans = follow(stack, "failing", "ReasoningCallsFailing", "Failed calls by error type")
    assert summary.startswith("failing, calling m at groq: ")
    assert labels["error_type"] == "openai.RateLimitError"
    assert {(span["http.response.status_code"], "r1" in span.values()) for span in spans} == {("429", True)}


def test_each_rule_has_a_unit_test_and_they_pass():
    assert set(re.findall(r'alertname="(\w+)"', (STACK / "alerts.test.yml").read_text())) == set(alerts())
    assert "SUCCESS" in run(installed("promtool"), "test", "rules", STACK / "alerts.test.yml", timeout=600).stdout


def test_the_servers_accept_the_configuration_as_it_is_committed():
    assert "SUCCESS" in run(installed("promtool"), "check", "config", STACK / "prometheus.yml").stdout
    assert "SUCCESS" in run(installed("amtool"), "check-config", STACK / "alertmanager.yml").stdout


def test_docker_compose_accepts_the_file():
    listed = [
        set(run(installed("docker-compose"), *profile, "config", "--services", cwd=ROOT).stdout.split())
        for profile in ([], ["--profile", "demo"])
    ]
    assert listed == [{"jaeger", "prometheus", "alertmanager", "grafana"}, {*listed[0], "demo"}]


def test_the_proxy_in_compose_reads_the_named_file_and_saves_requests_in_a_volume(tmp_path):
    (_, first_step), *_ = code_blocks(ROOT / "docs/on-call.md", "bash")
    (folder,) = re.findall(r"OTEL_REASONING_SAVE_REFUSED=(\S+)", first_step)
    environment = {"OTEL_REASONING_SAVE_REFUSED": folder, "OTEL_REASONING_CONFIG": str(tmp_path / "routes.toml")}
    done = run(installed("docker-compose"), "--profile", "proxy", "config", cwd=ROOT, env=environment)
    proxy = yaml.safe_load(done.stdout)["services"]["proxy"]
    mounts = {mount["target"]: (mount["type"], mount["source"]) for mount in proxy["volumes"]}
    assert mounts[proxy["environment"]["OTEL_REASONING_CONFIG"]] == ("bind", str(tmp_path / "routes.toml"))
    assert mounts[dirname(proxy["environment"]["OTEL_REASONING_SAVE_REFUSED"])] == ("volume", "proxy-files")
