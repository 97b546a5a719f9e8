"""The manual and the examples say what the code does."""

import inspect
import json
import re
import shlex
from functools import partialmethod

import openai
import pytest

from otel_reasoning import wrap
from otel_reasoning.cli import main
from otel_reasoning.kinds import KINDS
from otel_reasoning.rules.providers import PROVIDERS
from tests.support import wire
from tests.support.manual import PAGES, code_blocks
from tests.support.processes import ROOT, python


def text_of(page):
    return (ROOT / "docs" / page).read_text(encoding="utf-8")


def rows(page):
    """Table rows that start with a name in backticks, by that name."""
    lines = (re.match(r"\| `([\w.]+)`(.*) \|$", line) for line in text_of(page).splitlines())
    return {line[1]: line[2].split(" | ") for line in lines if line}


def test_every_kind_is_listed_with_its_traits():
    listed = {name: set(re.findall(r"[\w-]+", cells[0])) for name, cells in rows("repairs.md").items()}
    assert listed == {name: {*["lossy"] * kind.lossy, *["opt-in"] * kind.opt_in} for name, kind in KINDS.items()}


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if not kind.anomaly])
def test_each_repairs_before_and_after(rig, name):
    *_, provider, before, after = rows("repairs.md")[name]
    before, after = (json.loads(cell.strip("`")) for cell in (before, after))
    client = rig.client(provider=provider if provider in PROVIDERS else None, enable=[name])
    if KINDS[name].direction == "outgoing":
        before, after = ([wire.user(), *({"role": "assistant", **each} for each in side)] for side in (before, after))
        if name == "restored_reasoning":
            rig.ask(client, None, wire.completion(wire.calling({"id": "a"}, reasoning_content="Hm.")))
        rig.ask(client, before, wire.completion())
        assert rig.sent == [after]
    elif isinstance(before, list):
        assert rig.ask(client, None, wire.stream(*before, finish=None)) == wire.stream(*after, finish=None)
    else:
        before, after = (
            wire.completion(finish=side.pop("finish_reason", "stop"), message={"role": "assistant", **side})
            for side in (before, after)
        )
        assert rig.ask(client, None, before) == [after]
    assert rig.repairs[name] == 1


def test_every_provider_is_listed_with_its_hosts_and_the_field_it_reads():
    listed = {
        name: [re.findall("`(.*?)`", cell) for cell in "|".join(cells).split("|")[1:3]]
        for name, cells in rows("providers.md").items()
    }
    assert listed == {
        name: [list(each.hosts), [form] if (form := each.rules_for({}).reads) else []]
        for name, each in PROVIDERS.items()
    }


def test_every_setting_and_metric_is_listed(rig):
    assert all(f"`{name}`" in text_of("api.md") for name in list(inspect.signature(wrap).parameters)[1:])
    rig.ask(rig.client(), wire.SPLIT_HISTORY, wire.stream("</think>", usage=wire.USAGE))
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
def test_python_blocks_run(rig, monkeypatch, code):
    for name, way in (("OpenAI", "sync"), ("AsyncOpenAI", "async")):
        sdk = getattr(openai, name)
        monkeypatch.setattr(
            sdk, "__init__", partialmethod(sdk.__init__, api_key="key", http_client=rig.bare(way=way)._client)
        )
    names = {}
    exec(code, names)
    assert "client" not in names or "request" in vars(names["client"])


@pytest.mark.parametrize("block", [code for page in PAGES for _, code in code_blocks(page, "console")])
def test_console_blocks_show_the_real_output(monkeypatch, capsys, block):
    command, _, output = block.partition("\n")
    monkeypatch.chdir(ROOT)
    main(shlex.split(command)[2:])
    assert capsys.readouterr().out == output


def test_the_readme_quotes_the_demo(capsys):
    ((_, quoted),) = code_blocks(ROOT / "README.md", "text")
    main(["demo"])
    output = capsys.readouterr().out
    assert all(paragraph in output for paragraph in quoted.split("\n\n"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert page.name == "README.md" or f"(docs/{page.name})" in (ROOT / "README.md").read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (page.parent / path).exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / path).read_text(encoding="utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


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
