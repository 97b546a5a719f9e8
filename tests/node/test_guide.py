"""The example that docs/proxy.md opens with, against a stand-in."""

import shlex

from tests.proxy.peers import scripted_upstream
from tests.support.manual import code_blocks
from tests.support.processes import ROOT
from tests.support.proxy import serve_command


def test_the_example_prints_what_the_page_shows(node):
    command, program, shown = (code_blocks(ROOT / "docs/proxy.md", kind)[0][1] for kind in ("bash", "js", "text"))
    assert shlex.split(command) == ["otel-reasoning", "serve", "--upstream", "https://api.deepseek.com"]
    with scripted_upstream() as upstream, serve_command(upstream.url, "--provider", "deepseek") as proxy:
        program = program.replace("http://127.0.0.1:8787/v1", proxy.url)
        assert proxy.url in program
        assert node(program, env={"DEEPSEEK_API_KEY": "k"}) == "Done.\n"
        proxy.terminate()
        assert (
            proxy.stdout.read().splitlines()[-1].split()[1:]
            == shown.replace("api.deepseek.com", "127.0.0.1").split()[1:]
        )
    assert [message["role"] for message in upstream.requests[0].json["messages"]] == ["user", "assistant", "user"]
