"""The package as a user gets it, outside the checkout. These tests download its dependencies."""

import json
import shutil
import sys
from urllib.request import urlopen

import pytest

from tests.support import wire
from tests.support.processes import ROOT, run
from tests.support.proxy import serve_command
from tests.support.server import json_response, serving

USER_PROGRAM = """
from openai import AsyncAzureOpenAI, OpenAI
from otel_reasoning import Finding, LocalMemory, repair_messages, unwrap, wrap

def report(finding: Finding) -> None: ...

reveal_type(wrap(OpenAI(), memory=LocalMemory(), on_finding=report, enable=["paired_tool_calls"]))
reveal_type(unwrap(wrap(AsyncAzureOpenAI(), memory=None)))
reveal_type(repair_messages([], model="m").findings[0].lossy)
wrap("key")
"""


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, timeout=900)
        (source,) = folder.glob("*.whl")
    else:
        # A repository of the working tree, so that uncommitted changes are tested too.
        shutil.copytree(ROOT, folder / "repository", ignore=shutil.ignore_patterns(".git", ".venv*", ".*_cache"))
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        for arguments in (["init"], ["add", "."], [*identity, "commit", "--message", "Test"]):
            run("git", *arguments, cwd=folder / "repository")
        source = f"git+{(folder / 'repository').as_uri()}"
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", source, timeout=900, env={"PYTHONPATH": ""})
    return folder / "venv/bin"


def test_the_demo_runs(environment, tmp_path):
    assert "| answer: 144" in run(environment / "otel-reasoning", "demo", cwd=tmp_path, env={"PYTHONPATH": ""}).stdout


def test_an_exporter_that_is_not_installed_names_its_extra(environment, tmp_path):
    done = run(environment / "otel-reasoning", "demo", cwd=tmp_path, env={"OTEL_TRACES_EXPORTER": "otlp"}, status=2)
    assert "otel-reasoning[otlp]" in done.stderr


def test_wrap_returns_the_type_that_it_was_given(environment, tmp_path):
    (tmp_path / "program.py").write_text(USER_PROGRAM)
    arguments = ["--strict", "--python-executable", environment / "python", "program.py"]
    *notes, error, _ = run(
        sys.executable, "-m", "mypy", *arguments, cwd=tmp_path, status=1, timeout=900
    ).stdout.splitlines()
    assert [note.rstrip('"').replace('"', ".").split(".")[-1] for note in notes] == [
        "OpenAI",
        "AsyncAzureOpenAI",
        "bool",
    ]
    assert error.startswith("program.py:10: error: ")


def test_serve_names_its_extra_and_runs_once_that_is_installed(environment, tmp_path):
    command, outside = environment / "otel-reasoning", {"cwd": tmp_path, "env": {"PYTHONPATH": ""}}
    reply = json_response(wire.completion(wire.assistant([wire.text_part("Yes")])))
    with serving(lambda _: reply) as upstream:
        assert "otel-reasoning[serve]" in run(command, "serve", "--upstream", upstream, status=2, **outside).stderr
        # pip keeps the package that is installed, and adds what its extra needs.
        run(environment / "pip", "install", "otel-reasoning[serve]", timeout=900, **outside)
        with serve_command(upstream, command=[command], **outside) as proxy:
            request = json.dumps({"model": "m", "messages": [wire.user()]}).encode()
            with urlopen(f"{proxy.url}/chat/completions", request) as response:
                assert json.load(response)["choices"][0]["message"]["content"] == "Yes"
