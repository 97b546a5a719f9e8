"""The files of the viewing stack."""

import json
import re
from urllib.parse import parse_qsl, quote, urlsplit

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


def search_behind(title, labels):
    """What a click on a panel's series with these labels asks of Jaeger."""
    (link,) = panels()[title]["fieldConfig"]["defaults"]["links"]
    url = re.sub(
        r"\$\{__field\.labels\.(\w+):percentencode\}", lambda name: quote(labels[name[1]], safe=""), link["url"]
    )
    return {name: value for name, value in parse_qsl(urlsplit(url).query) if name in ("service", "tags")}


def alerts():
    return {
        rule["alert"]: rule
        for group in loaded(STACK / "alerts.yml")["groups"]
        for rule in group["rules"]
        if "alert" in rule
    }
