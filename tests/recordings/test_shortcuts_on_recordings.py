"""The shortcuts' differential checks on recorded traffic, which is not part of this repository.

RECORDINGS names a folder of */*.json files, each {"exchanges": [{"request", "status", "content_type", "body"}]}.
"""

import json
import os
from pathlib import Path

import pytest

from otel_reasoning.models import IS_PYDANTIC_2
from tests.support.differential import assert_same_bytes, assert_same_chunk, assert_same_completion

FILES = sorted(Path(os.environ["RECORDINGS"]).glob("*/*.json"))
assert FILES, "RECORDINGS holds no recordings"


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_recording(path):
    for exchange in json.loads(path.read_text(encoding="utf-8"))["exchanges"]:
        if request := exchange["request"]:
            assert_same_bytes(
                {"model": "m", **{name: request[name] for name in ("messages", "tools") if name in request}}
            )
        if exchange["status"] != 200 or not IS_PYDANTIC_2:
            continue
        if exchange["content_type"] == "application/json":
            assert_same_completion(json.loads(exchange["body"]))
        for line in exchange["body"].split("\n"):
            if line.startswith("data:") and "[DONE]" not in line[:13]:
                assert_same_chunk(json.loads(line.removeprefix("data:")))
