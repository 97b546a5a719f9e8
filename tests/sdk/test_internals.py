"""`internals` lists the SDK's private names that the adapter uses: all of them, and no others."""

import ast
import re
import warnings

import openai
import pytest

from otel_reasoning.sdk import attaching, internals
from tests.support import wire
from tests.support.processes import ROOT

GROUPS = internals.REQUIRED + internals.OPTIONAL
LISTED = {name for group in GROUPS for name in (*group.names, *group.holder.split("."))}
PRIVATE = re.compile(r"_[a-z][a-z_0-9]*|__stream__")
NOT_THE_SDKS = {"_otel_reasoning_hook", "_replace", "_asdict", "_local"}


def names_used(source):
    """Private attributes of anything but `self`, also by `getattr`; the options' fields; and private modules."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            owner = ast.unparse(node.value)
            if owner in ("options", "self._options") or (owner != "self" and PRIVATE.fullmatch(node.attr)):
                yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and PRIVATE.fullmatch(node.value):
            yield node.value
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("openai._"):
            yield from (alias.name for alias in node.names)


def test_the_scan_finds_each_way_to_use_a_name():
    source = "from openai._x import A\nstream._b\nself._client._c\ngetattr(client, '_d')\noptions.e\nself._own"
    assert set(names_used(source)) == {"A", "_b", "_c", "_d", "e"}


def test_the_list_is_what_the_code_uses():
    files = [path for path in (ROOT / "otel_reasoning/sdk").rglob("*.py") if path.name != "internals.py"]
    used = {name for path in files for name in names_used(path.read_text(encoding="utf-8"))} - NOT_THE_SDKS
    assert used - LISTED == set()
    assert {name for group in GROUPS for name in group.names if PRIVATE.fullmatch(name)} - used == set()


@pytest.mark.parametrize("sdk", ["OpenAI", "AsyncOpenAI", "AzureOpenAI", "AsyncAzureOpenAI"])
def test_the_installed_release_has_them_all(rig, sdk):
    azure = {"api_version": "1"} if "Azure" in sdk else {}
    client = rig.bare(way="async" if "Async" in sdk else "sync", sdk=getattr(openai, sdk), **azure)
    assert internals.missing_internals(client, GROUPS) == []


@pytest.mark.parametrize(
    "holder", [*sorted({group.holder for group in GROUPS} - {"Azure client"}), "openai._gone.Gone"]
)
def test_a_name_that_is_gone_is_noticed(rig, holder):
    needed = (internals.Names(holder, ("_gone",)), internals.Names(holder, ("_to_come",), since=(99, 0)))
    assert internals.missing_internals(rig.bare(), needed) == [f"{holder}._gone"]


@pytest.fixture
def lacking(monkeypatch):
    monkeypatch.setattr(attaching, "missing_internals", lambda client: ["Stream._gone"])


@pytest.mark.usefixtures("lacking")
def test_a_missing_name_warns_once_and_calls_still_work(rig):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        clients = [rig.client() for _ in range(2)]
    assert ["Stream._gone" in str(each.message) for each in caught] == [True]
    assert wire.added_up(rig.ask(clients[1], None, wire.stream("Soon.")))["content"] == "Soon."
    assert rig.anomalies == {"internal_error": 2}


@pytest.mark.usefixtures("lacking")
@pytest.mark.filterwarnings("error")
def test_that_warning_does_not_raise_where_warnings_are_errors(rig, caplog):
    rig.client()
    assert "Stream._gone" in caplog.text
