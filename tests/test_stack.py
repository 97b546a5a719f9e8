"""The stack's files agree with each other and with the code. servers/ runs what can run without Docker."""

import inspect
import re
import sys

import pytest

from otel_reasoning import wrap
from otel_reasoning.kinds import KINDS
from tests.support.processes import ROOT, python
from tests.support.stack import DASHBOARD, STACK, alerts, loaded, panels, services


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Grafana's SDK needs Python 3.11")
def test_the_committed_dashboard_is_current():
    assert python(STACK / "grafana/build_dashboard.py").stdout == DASHBOARD.read_text(), "run `make dashboard`"


@pytest.mark.parametrize("name", services())
def test_tags_are_pinned_ports_are_on_loopback_and_mounted_files_exist(name):
    service = services()[name]
    assert (
        re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        if "image" in service
        else (ROOT / service["build"]["dockerfile"]).is_file()
    )
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
    sources = re.findall(r"\./[\w./-]+", str(service.get("volumes")))
    assert [source for source in sources if not (ROOT / source).exists()] == []


def test_the_proxy_is_given_every_setting_that_applies_to_it():
    arguments = set(inspect.signature(wrap).parameters) - {"client", "on_finding", "tracer_provider", "meter_provider"}
    assert {f"OTEL_REASONING_{name.upper()}" for name in (*arguments, "log")} <= set(services()["proxy"]["environment"])


def test_each_file_that_a_service_is_told_to_read_is_mounted_there():
    def on_host(name, path):
        mounts = (volume.split(":") for volume in services()[name]["volumes"])
        (found,) = (ROOT / (host + path.removeprefix(inside)) for host, inside, _ in mounts if path.startswith(inside))
        return found

    for name in ("prometheus", "alertmanager"):
        assert on_host(name, services()[name]["command"][0].removeprefix("--config.file=")) == STACK / f"{name}.yml"
    assert [
        on_host("prometheus", f"/etc/prometheus/{name}") for name in loaded(STACK / "prometheus.yml")["rule_files"]
    ] == [STACK / "alerts.yml"]
    (provider,) = loaded(on_host("grafana", "/etc/grafana/provisioning/dashboards/dashboards.yml"))["providers"]
    assert on_host("grafana", provider["options"]["path"]) == DASHBOARD.parent
    assert (
        on_host("grafana", services()["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
        == DASHBOARD
    )


def test_the_dashboard_uses_a_provisioned_data_source():
    sources = {
        each["uid"]: each["url"]
        for each in loaded(STACK / "grafana/provisioning/datasources/datasources.yml")["datasources"]
    }
    assert {sources[panel["datasource"]["uid"]] for panel in panels().values() if panel["type"] != "row"} == {
        "http://prometheus:9090"
    }


def test_the_kinds_in_queries_exist():
    queries = [target["expr"] for panel in panels().values() for target in panel.get("targets", ())] + [
        rule["expr"] for rule in alerts().values()
    ]
    named = {
        name
        for names in re.findall(r'otel_reasoning_kind[=!~]+"([^"]*)"', "\n".join(queries))
        for name in names.split("|")
    }
    assert (
        {"merged_reasoning_item", "dropped_empty_reasoning", "unpacked_array_delta", "internal_error"}
        <= named
        <= set(KINDS)
    )
    assert "|".join(sorted(name for name, kind in KINDS.items() if kind.tidy)) in [
        "|".join(sorted(names.split("|"))) for names in re.findall(r'!~"([^"]*)"', alerts()["ReasoningNewKind"]["expr"])
    ]


@pytest.mark.parametrize("name", alerts())
def test_each_alert_says_what_to_do_and_is_in_the_runbook(name):
    annotations = alerts()[name]["annotations"]
    assert annotations["action"]
    assert {"job", "gen_ai_provider_name", "gen_ai_request_model"} <= set(re.findall(r"\w+", annotations["summary"]))
    assert annotations["runbook"] == f"docs/on-call.md#{name.lower()}"
    assert f"\n### {name}\n" in (ROOT / "docs/on-call.md").read_text()
