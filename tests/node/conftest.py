import os
from pathlib import Path

import pytest

from tests.support.processes import run


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """A function that runs a program's text beside the packages that `install` put in SERVERS, and gives its output."""
    servers, folder = Path(os.environ["SERVERS"]), tmp_path_factory.mktemp("node")
    (folder / "node_modules").symlink_to(servers / "node-clients/node_modules")

    def node(program, *arguments, **options):
        (folder / "program.mjs").write_text(program, encoding="utf-8")
        return run(servers / "node/bin/node", folder / "program.mjs", *arguments, **options).stdout

    return node
