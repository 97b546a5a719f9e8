"""The SDK's private names that the adapter uses are listed, here or in `internals`: all of them, and no others."""

import ast
import re
import warnings

import pytest

from otel_reasoning.sdk import hook, internals
from tests.support import wire
from tests.support.processes import ROOT

OPTIONAL = "_client _cast_to _iterator __stream__ _decoder _post _build_request _strict_response_validation"
"""Without one of these, less is done: a stream is not repaired, or a shortcut is not taken."""
LISTED = {*" ".join(internals.REQUIRED.values()).split(), *OPTIONAL.split()}
PRIVATE = re.compile(r"_[a-z][a-z_0-9]*|__stream__")
NOT_THE_SDKS = {"_otel_reasoning_hook", "_self_patch", "_self_wrapper", "_replace", "_asdict", "_local"}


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
    # What tells who is asking is read only if it is there.
    files = [path for path in (ROOT / "otel_reasoning/sdk").glob("*.py") if path.name != "credentials.py"]
    used = {name for path in files for name in names_used(path.read_text(encoding="utf-8"))} - NOT_THE_SDKS
    assert used - LISTED == set()
    assert set(filter(PRIVATE.fullmatch, LISTED)) - used == set()


def test_the_installed_release_has_them_all(rig):
    client = rig.bare()
    rig.reply(wire.stream("Soon."))
    with client.chat.completions.create(model="m", messages=[], stream=True) as stream:
        held = {*dir(client), *dir(client.chat.completions), *dir(stream)}
    assert (internals.missing_internals(), set(OPTIONAL.split()) - held) == ([], set())


@pytest.mark.parametrize("holder", [*internals.REQUIRED, "openai._gone.Gone"])
def test_a_name_that_is_gone_is_noticed(monkeypatch, holder):
    monkeypatch.setattr(internals, "REQUIRED", {holder: "_gone"})
    assert internals.missing_internals.__wrapped__() == [f"{holder}._gone"]


@pytest.fixture
def lacking(monkeypatch):
    monkeypatch.setattr(hook, "missing_internals", lambda: ["Stream._gone"])
    monkeypatch.setattr(hook, "_warned", set())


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
