"""Recorded replies with seeded faults put in, read beside the bare client through `create`, `parse` and `.stream()`.

RECORDINGS names the folder, as for the other tests here. MUTATIONS is how many to make of each reply.
"""

import json
import os
from pathlib import Path

import pytest

from tests.support.mutations import Comparison

FILES = sorted(Path(os.environ["RECORDINGS"]).glob("*/*.json"))
MUTATIONS = int(os.environ.get("MUTATIONS", "2"))
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")


@pytest.fixture(scope="module")
def comparison():
    return Comparison()


def replies_in(path):
    for exchange in json.loads(path.read_text(encoding="utf-8"))["exchanges"]:
        if exchange["status"] != 200:
            continue
        if exchange["content_type"] == "application/json":
            yield json.loads(exchange["body"])
        else:
            data = (line.removeprefix("data:") for line in exchange["body"].split("\n") if line.startswith("data:"))
            yield [json.loads(text) for text in data if text.strip() != "[DONE]"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_mutated_recording_is_read_no_worse_than_bare(comparison, path):
    for number, reply in enumerate(filter(None, replies_in(path))):
        assert not list(comparison.faults_in_mutations(reply, f"{path.stem} {number}", MUTATIONS))
