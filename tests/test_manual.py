"""The manual and the examples say what the code does."""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partialmethod
from pathlib import Path

import openai
import pytest

from otel_reasoning import wrap
from otel_reasoning.cli import main
from otel_reasoning.kinds import KINDS
from otel_reasoning.rules.providers import PROVIDERS
from otel_reasoning.testing import stand_in
from tests.support import wire
from tests.support.manual import PAGES, code_blocks
from tests.support.processes import ROOT, python, run


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def rows(page):
    """Table rows that start with a name in backticks, by that name."""
    lines = (re.match(r"\| `([\w.]+)`(.*) \|$", line) for line in text_of(page).splitlines())
    return {line[1]: line[2].split(" | ") for line in lines if line}


def test_every_kind_is_listed_with_its_traits():
    found = re.findall(r"(?m)^\| \[?`(\w+)`(?:\]\(\S+\))?(?: \((.*?)\))? \|", text_of("repairs.md"))
    listed = {name: set(re.findall(r"[\w-]+", traits)) for name, traits in found}
    assert listed == {name: {*["lossy"] * kind.lossy, *["opt-in"] * kind.opt_in} for name, kind in KINDS.items()}


def before_and_after(page):
    """Each section's example, by the kind that it shows."""
    blocks = code_blocks(ROOT / "docs" / page, "text")
    found = ((heading, re.fullmatch(r"(?i)before +(.*)\nafter +(.*)\n", code)) for heading, code in blocks)
    return {heading.strip("`"): [json.loads(side) for side in sides.groups()] for heading, sides in found if sides}


HISTORIES, REPLIES = before_and_after("histories.md"), before_and_after("replies.md")
# The route that each example is for, where it needs one.
ROUTES = {
    "merged_split_turn": 'provider = "deepseek"',
    "converted_reasoning": 'provider = "groq"',
    "padded_reasoning": 'provider = "deepseek"',
    "removed_reasoning": 'provider = "databricks"',
    "rewritten_tool_call_id": 'provider = "mistral"',
    "removed_field": 'rules = ["refuses_field:finish_reason"]',
    "normalized_content": 'rules = ["refuses_empty_call_list"]',
    "joined_messages": 'rules = ["demands_alternating_roles"]',
    "padded_turn": 'rules = ["demands_user_first"]',
    "renamed_role": 'rules = ["refuses_developer_role"]',
}


def test_every_repair_has_one_example():
    pages = ("histories.md", "replies.md", "responses.md", "gateways.md", "messages.md")
    shown = [name for page in pages for name in re.findall(r"(?m)^#+ `(\w+)`$", text_of(page))]
    assert sorted(shown) == sorted(name for name, kind in KINDS.items() if not kind.anomaly)


@pytest.mark.parametrize("name", HISTORIES)
def test_each_history_repairs_before_and_after(rig, tmp_path, name):
    (config := tmp_path / "routes.toml").write_text(f"[[route]]\n{ROUTES.get(name, 'rules = []')}")
    client = rig.client(config=config, enable=[name])
    before, after = (
        [*[wire.user()] * ("role" not in side[0]), *({"role": "assistant", **each} for each in side)]
        for side in HISTORIES[name]
    )
    if name == "restored_reasoning":
        rig.ask(client, None, wire.completion(wire.calling({"id": "a"}, reasoning_content="Hm.")))
    rig.ask(client, before, wire.completion())
    assert (rig.sent, rig.repairs[name]) == ([after], 1)


# responses/test_streams.py runs that API's.
@pytest.mark.parametrize("name", [name for name, (before, _) in REPLIES.items() if "'response." not in str(before)])
def test_each_reply_repairs_before_and_after(rig, name):
    def reply_of(side):
        if isinstance(side, list):
            return wire.stream(*side, finish=None)
        message = {"role": "assistant", **side}
        return wire.completion(finish=message.pop("finish_reason", "stop"), message=message)

    before, after = map(reply_of, REPLIES[name])
    received = rig.ask(rig.client(enable=[name]), None, before, tools=wire.TOOLS)
    received = json.loads(re.sub(r'"call_\w{24}"', '"call_…"', json.dumps(received)))
    assert (received, rig.repairs[name]) == (after if isinstance(after, list) else [after], 1)


def test_every_provider_is_listed_with_its_hosts():
    listed = {
        name: re.findall("`(.*?)`", "|".join(cells).split("|")[1]) for name, cells in rows("providers.md").items()
    }
    assert {name: listed.get(name) for name in PROVIDERS} == {
        name: list(each.hosts) for name, each in PROVIDERS.items()
    }


def test_every_setting_and_metric_is_listed(rig):
    assert all(f"`{name}`" in text_of("api.md") for name in list(inspect.signature(wrap).parameters)[1:])
    rig.ask(rig.client(), wire.SPLIT_HISTORY, wire.refusal("No."), wire.stream("<think>a</think>b", usage=wire.USAGE))
    metrics = {name for name, cells in rows("telemetry.md").items() if re.match("Counter|Histogram|The same", cells[1])}
    assert {metric.name for metric in rig.metrics()} == metrics


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(code, id=f"{page.name}: {heading}")
        for page in PAGES
        # frameworks/ runs that page's.
        if page.name != "frameworks.md"
        for heading, code in code_blocks(page, "python")
    ],
)
def test_python_blocks_run(rig, monkeypatch, tmp_path, code):
    monkeypatch.chdir(tmp_path)
    if "client.responses" in code:
        pytest.importorskip("openai.resources.responses")
        rig.reply({"id": "resp_1", "object": "response", "output": []})
    # A page that starts a stand-in talks to it. Any other gets the mock transport.
    for name, way in () if "stand_in" in code else (("OpenAI", "sync"), ("AsyncOpenAI", "async")):
        sdk = getattr(openai, name)
        monkeypatch.setattr(
            sdk, "__init__", partialmethod(sdk.__init__, api_key="key", http_client=rig.bare(way=way)._client)
        )
    names = {}
    exec(code, names)
    assert not isinstance(client := names.get("client"), openai.OpenAI | openai.AsyncOpenAI) or "request" in vars(
        client
    )


@pytest.mark.parametrize("block", [code for page in PAGES for _, code in code_blocks(page, "console")])
def test_console_blocks_show_the_real_output(monkeypatch, capsys, block):
    command, _, output = block.partition("\n")
    monkeypatch.chdir(ROOT)
    main(shlex.split(command)[2:])
    assert capsys.readouterr().out == output


@pytest.mark.parametrize("text", [text for page in PAGES for _, text in code_blocks(page, "toml")])
def test_toml_blocks_are_valid_routes(rig, tmp_path, text):
    (config := tmp_path / "settings.toml").write_text(text)
    history = [wire.user(), wire.calling(), wire.result(), *({"role": "system", "content": each} for each in "ab")]
    rig.ask(rig.client("https://llm.example.com/v1", config=config), history, model="house-model")
    assert rig.repairs


def shell_blocks(pattern):
    """Blocks that need Docker, gunicorn or Node are run, as far as they can be, by `make outer`."""
    blocks = [code for page in PAGES for language in ("bash", "sh") for _, code in code_blocks(page, language)]
    return [code for code in blocks if re.search(pattern, code) and "docker" not in code]


def shell(code, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return run("bash", "-ec", code, cwd=folder, env={"PATH": path, "PYTHONPATH": str(ROOT), **variables})


@pytest.mark.parametrize("code", shell_blocks(r"python app\.py"))
def test_shell_blocks_that_run_an_application(tmp_path, code):
    client = "openai.OpenAI()" if "opentelemetry-instrument" in code else "otel_reasoning.wrap(openai.OpenAI())"
    (tmp_path / "app.py").write_text(
        "import openai, otel_reasoning\n"
        f"client = {client}\n"
        f"print(client.chat.completions.create(model='m', messages={wire.SPLIT_HISTORY}).choices[0].message.content)"
    )
    no_exporters = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}
    with stand_in("deepseek") as url:
        done = shell(code, tmp_path, OPENAI_BASE_URL=url, OPENAI_API_KEY="unused", **no_exporters)
    assert done.stdout == "This is the answer.\n"
    assert ("merged_reasoning_item=1" in done.stderr) == ("OTEL_REASONING_LOG" in code)


@pytest.mark.parametrize("code", shell_blocks("otel-reasoning check"))
def test_shell_blocks_that_check_saved_requests(tmp_path, code):
    shutil.copy(ROOT / "examples/refused.json", tmp_path)
    done = shell(code.replace("/var/tmp/refused", str(tmp_path)).rstrip() + " || test $? = 1", tmp_path)
    assert "demands_paired_calls" in done.stdout


@pytest.mark.parametrize("code", shell_blocks("^otel-reasoning serve"))
def test_shell_blocks_that_start_the_proxy(code):
    """It starts with the page's upstream, to which nothing is sent."""
    command = [sys.executable, "-m", "otel_reasoning", *shlex.split(code)[1:], "--port", "0"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as proxy:
        started = proxy.stdout.readline()
        proxy.kill()
    assert started.startswith("Base URL: http://127.0.0.1:")


@pytest.mark.parametrize("code", shell_blocks("^make "))
def test_the_make_targets_exist(code):
    targets = re.findall(r"(?m)^make ([\w-]+)", code)
    assert set(targets) <= set(re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text()))


def test_the_readme_quotes_the_demo(capsys):
    ((_, quoted),) = code_blocks(ROOT / "README.md", "text")
    main(["demo"])
    output = capsys.readouterr().out
    assert all(paragraph in output for paragraph in quoted.split("\n\n"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.parent == ROOT or f"(docs/{page.name})" in (ROOT / "README.md").read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / path).exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / path).read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace("`", "").replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(r"`((?:\w+/)+\w+\.py|(?:\w+/)+)`", page.read_text(encoding="utf-8"))
    sources = [name for name in named if name.endswith(".py") or page.name == "architecture.md"]
    assert [name for name in sources if not ((ROOT / name).exists() or (ROOT / "otel_reasoning" / name).exists())] == []


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("sync_call.py", "Found: merged_reasoning_item\nFound: extracted_think_tags\nAnswer: Dublin\n"),
        ("async_stream.py", "Reasoning: A dozen dozens.\nAnswer: 144\n"),
        ("telemetry_setup.py", '"otel_reasoning.repairs.extracted_think_tags": 1'),
        ("telemetry_setup.py", '"name": "otel_reasoning.repairs"'),
    ],
)
def test_examples(example, printed):
    done = python(ROOT / "examples" / example)
    assert (printed in done.stdout, done.stderr) == (True, "")
