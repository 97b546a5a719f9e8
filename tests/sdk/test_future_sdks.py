"""A copy of the installed SDK with one private name changed throughout, as a future release might have it."""

import re
import shutil
from pathlib import Path

import openai
import pytest

from tests.support.processes import python

PROGRAM = """
import warnings
from tests.support.rig import Rig, read
from tests.support.wire import completion, stream, user

rig = Rig()
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    clients = [rig.client(way=way) for way in ("sync", "async")]
for client in clients:
    rig.reply(completion(), stream("Done."))
    (whole,), (first, _) = (read(client, model="m", messages=[user()], stream=streamed) for streamed in (False, True))
    print(whole.choices[0].message.content, first.choices[0].delta.content)
print(sum("otel_reasoning" in str(each.message) for each in caught), rig.anomalies["internal_error"])
"""


@pytest.mark.parametrize(
    ("name", "warnings_and_errors"),
    [
        *[(name, "1 2") for name in ("_process_response_data", "post_parser", "json_data")],
        # Only the two streams go unrepaired.
        ("_iterator", "0 2"),
        # Only a shortcut uses this.
        ("_post", "0 0"),
        # This only tells who is asking.
        ("_custom_headers", "0 0"),
    ],
)
def test_calls_still_work(tmp_path, name, warnings_and_errors):
    installed = Path(openai.__file__).parent
    shutil.copytree(installed, tmp_path / "openai")
    for path in (tmp_path / "openai").rglob("*.py"):
        if name in (text := path.read_text(encoding="utf-8")):
            path.write_text(re.sub(rf"\b{name}\b", f"{name}_2", text), encoding="utf-8")
    assert python("-c", PROGRAM, first_on_path=tmp_path).stdout.splitlines() == [
        "Done. Done.",
        "Done. Done.",
        warnings_and_errors,
    ]
