import json
import subprocess
import sys

from tests.cli.check.files import lines
from tests.support import wire
from tests.support.processes import ROOT, python
from tests.support.wire import (
    SPLIT_HISTORY,
    calling,
    result,
    stream,
    user,
)


def test_each_finding_is_one_line_and_a_summary_follows(check):
    status, output, _ = check(lines([user()], [user(), calling(), result(), result("x")]), "--provider", "DeepSeek")
    padded, unpaired, _, summary, *kinds = output.splitlines()
    assert padded.startswith("saved:2: conversation 2, messages[1]: padded_reasoning (lossy): The provider demands")
    assert unpaired.startswith("saved:2: conversation 2, messages[3]: unpaired_tool_call (not repaired): ")
    assert (status, summary, len(kinds)) == (1, "2 findings (1 lossy) in 2 conversations:", 2)


def test_text_from_a_file_cannot_control_the_terminal(check):
    hostile = "\x1b[2J\x9b\x07\r\u202e"
    call = {"index": 0, "id": hostile, "function": {"name": hostile, "arguments": hostile}}
    capture = b"".join(wire.events([*stream(hostile, {"tool_calls": [call]}, finish=hostile), {"error": hostile}]))
    for content in (capture, hostile):
        for arguments in ([], ["--json"]):
            _, output, errors = check(content, *arguments, name="\x1b]0;x\x07")
            assert (output + errors).replace("\n", "").isprintable()
            assert "\\x1b" in output + errors or "\\u001b" in output


def test_standard_input_and_python_dash_m():
    output = python("-m", "otel_reasoning", "check", input=json.dumps(SPLIT_HISTORY), status=1).stdout
    assert output.startswith("<stdin>:1: conversation 1, messages[1]: merged_reasoning_item (lossless): ")


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    (tmp_path / "long").write_text(lines(SPLIT_HISTORY) * 5000)
    command = [sys.executable, "-m", "otel_reasoning", "check", tmp_path / "long"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ROOT) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
