"""The files of the viewing stack."""

import json

import yaml

from .processes import ROOT

STACK = ROOT / "examples/stack"
DASHBOARD = STACK / "grafana/dashboards/otel-reasoning.json"


def loaded(path):
    return yaml.safe_load(path.read_text(encoding="utf-8"))


def services():
    return loaded(ROOT / "docker-compose.yml")["services"]


def panels():
    return {panel["title"]: panel for panel in json.loads(DASHBOARD.read_text(encoding="utf-8"))["panels"]}


def alerts():
    return {
        rule["alert"]: rule
        for group in loaded(STACK / "alerts.yml")["groups"]
        for rule in group["rules"]
        if "alert" in rule
    }
