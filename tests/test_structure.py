"""Imports point inward, as docs/architecture.md draws them."""

import ast
import sys

import pytest

from tests.support.processes import ROOT, python

PACKAGE = ROOT / "otel_reasoning"
# Each may import only from the layers before it.
LAYERS = [
    {"version", "jsontypes", "kinds", "models", "pairing"},
    {"findings", "reasoning", "rules", "sse", "conventions"},
    {"memory"},
    {"wire_format"},
    {"chat", "responses", "messages"},
    {"formats"},
    {"telemetry"},
    {"call"},
    {"sdk", "proxy"},
    {"api", "testing"},
    {"__init__", "cli", "zero_code"},
    {"__main__"},
]
THIRD_PARTY = {
    "models": {"pydantic"},
    "memory": {"redis"},
    "telemetry": {"opentelemetry"},
    "sdk": {"openai", "pydantic", "pydantic_core", "wrapt"},
    "proxy": {"aiohttp", "multidict", "yarl", "opentelemetry"},
    "rules": {"tomli", "tomllib"},
    "call": {"tomli", "tomllib"},
    "api": {"openai", "opentelemetry"},
    "cli": {"openai", "opentelemetry"},
    "zero_code": {"openai", "opentelemetry", "wrapt"},
}


def imported_by(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [
                *(package[: len(package) - node.level + 1] if node.level else ()),
                *filter(None, (node.module or "").split(".")),
            ]
            yield from ([*base, alias.name] for alias in node.names)


@pytest.mark.parametrize("path", sorted(PACKAGE.rglob("*.py")), ids=lambda path: str(path.relative_to(PACKAGE)))
def test_imports_point_inward(path):
    part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
    (depth,) = (number for number, layer in enumerate(LAYERS) if part in layer)
    allowed = {part}.union(*LAYERS[:depth]) - ({"telemetry", "memory"} if part == "sdk" else set())
    for top, *rest in imported_by(path):
        if top == "otel_reasoning":
            assert rest[0] in allowed
        elif top not in sys.stdlib_module_names:
            assert top in THIRD_PARTY.get(part, ())
            assert part == "sdk" or not any(name.startswith("_") for name in rest)


def test_using_the_library_loads_no_extra_and_no_telemetry_sdk():
    program = """
import sys, openai, otel_reasoning
otel_reasoning.wrap(openai.OpenAI(api_key="unused", base_url="http://127.0.0.1:9"))
print([name for name in ("redis", "opentelemetry.sdk", "opentelemetry.instrumentation") if name in sys.modules])
"""
    assert python("-c", program).stdout == "[]\n"


def test_repairing_a_history_does_not_load_openai():
    program = """
import sys, otel_reasoning
otel_reasoning.repair_messages([{"role": "assistant", "content": "42"}])
print("openai" in sys.modules)
"""
    assert python("-c", program).stdout == "False\n"
