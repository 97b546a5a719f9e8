import io
import json
import os
import subprocess
import sys
import tracemalloc

import pytest

from otel_reasoning.cli import main
from otel_reasoning.cli.check import histories, source
from tests.support import wire
from tests.support.processes import ROOT, python
from tests.support.wire import (
    MERGED_HISTORY,
    SPLIT_HISTORY,
    assistant,
    calling,
    result,
    stream,
    text_part,
    thinking,
    user,
)

ACCENTED = [user("Marée à Brest ? 🌊\u2028"), *SPLIT_HISTORY[1:]]
CAPTURE = b"".join(wire.events(stream({"content": [thinking("Hm."), text_part("1")]}, "44")))


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def request(messages):
    return {"model": "m", "messages": messages, "temperature": 0.5}


LAYOUTS = {
    "list": lambda messages: json.dumps(messages, ensure_ascii=False),
    "compact and escaped": lambda messages: json.dumps(messages, separators=(",", ":")),
    "request": lambda messages: json.dumps(request(messages), indent=2, ensure_ascii=False) + "\n",
    "tabs": lambda messages: json.dumps(messages, indent="\t", ensure_ascii=False),
    "list of requests": lambda messages: json.dumps([request(messages), request([user()])], ensure_ascii=False),
    "documents in a row": lambda messages: "\n".join(
        json.dumps(each, indent=2, ensure_ascii=False) for each in (messages, [user()])
    ),
    "message lines": lambda messages: lines(*messages),
    "conversation lines": lambda messages: lines(messages, [user()]),
    "request lines with blanks": lambda messages: f"\n{lines(request(messages))}\n \n{lines(request([user()]))}\n",
    "batch lines": lambda messages: lines({"custom_id": "a", "url": "/v1/chat/completions", "body": request(messages)}),
}
SAVINGS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a mark": lambda text: text.encode("utf-8-sig"),
    "windows": lambda text: text.replace("\n", "\r\n").encode(),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be with a mark": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16-le without": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
}


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(content, *arguments, name="saved"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["check", name, *arguments])
        return (status, *capsys.readouterr())

    return run


def found(output):
    return [(each["conversation"], each["position"], each["kind"]) for each in json.loads(output)["findings"]]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_and_fixed_in_its_own_way(check, tmp_path, layout, saving):
    before, after = (SAVINGS[saving](LAYOUTS[layout](each)) for each in (ACCENTED, [ACCENTED[0], *MERGED_HISTORY[1:]]))
    status, output, errors = check(before, "--json", "--fix", "fixed")
    assert (status, found(output), errors) == (1, [(1, 1, "merged_reasoning_item")], "")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"saved": before, "fixed": after}
    assert check(after, "--fix", "fixed")[0] == 0
    assert (tmp_path / "fixed").read_bytes() == after


def test_each_finding_is_one_line_and_a_summary_follows(check):
    status, output, _ = check(lines([user()], [user(), calling(), result(), result("x")]), "--provider", "DeepSeek")
    padded, unpaired, _, summary, *kinds = output.splitlines()
    assert padded.startswith("saved:2: conversation 2, messages[1]: padded_reasoning (lossy): The provider demands")
    assert unpaired.startswith("saved:2: conversation 2, messages[3]: unpaired_tool_call (not repaired): ")
    assert (status, summary, len(kinds)) == (1, "2 findings (1 lossy) in 2 conversations:", 2)


@pytest.mark.parametrize(
    ("saved", "arguments", "kind"),
    [
        ({"model": "magistral"}, [], "converted_reasoning"),
        ({"model": "magistral"}, ["--model", "codestral"], "removed_reasoning"),
        ({"extra_body": {"reasoning_effort": "high"}}, [], "converted_reasoning"),
    ],
)
def test_the_rules_follow_the_saved_request_and_the_options(check, saved, arguments, kind):
    output = check(json.dumps({**saved, "messages": MERGED_HISTORY}), "--json", "--provider", "mistral", *arguments)[1]
    assert found(output) == [(1, 1, kind)]


def test_other_sdks_spellings_are_understood(check, tmp_path):
    call = {"Id": "call_0", "Type": "Function", "Function": {"Name": "tide", "Arguments": '{"port":"Brest"}'}}
    saved = [
        {"Role": "Assistant", "reasoningContent": "Hm."},
        {"ROLE": "ASSISTANT", "Content": None, "ToolCalls": [call]},
        {"role": "Tool", "toolCallId": "call_0", "content": "06:10"},
    ]
    assert found(check(json.dumps({"Messages": saved}), "--json", "--fix", "fixed")[1]) == [
        (1, 0, "merged_reasoning_item")
    ]
    assert json.loads((tmp_path / "fixed").read_text()) == {"Messages": [calling(reasoning_content="Hm."), result()]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "saved: the file is empty"),
        ("\ufeff \r\n", "saved: the file is empty"),
        ("[]", "line 1: conversation 1 has no messages"),
        ('[\n{"role": "user",\n "content": "cu', "line 3, column 13: the JSON stops before it is complete"),
        (lines([user()], [user()])[:-9], "line 2, column 30: the JSON stops"),
        (lines([user()]) + "\n{'role': 'user'}\n", "line 3, column 2: not valid JSON: expecting property name"),
        ("port,tide\nBrest,06:10\n", "line 1, column 1: this is not JSON"),
        ("2026-01-01 log line\n", "line 1"),
        (b"\x89PNG\r\n\x1a\n", "line 1, column 1: not valid UTF-8"),
        (lines([user()], [user("é")]).encode("cp1252"), "line 2, column 31: not valid UTF-8"),
        ('[\r\n{"role": "user",\r\n"content": "é"}]'.encode("cp1252"), "line 3, column 13: not valid UTF-8"),
        (lines([user()]).encode("utf-16")[:-3], "not valid UTF-16-LE: the file is cut"),
        ('{"name": "package"}', "line 1: this is not a chat history"),
        (json.dumps(wire.completion()), "this is a reply, not a chat history"),
        ('{"messages": "Hi"}', '"messages" is not a list'),
        (
            json.dumps([user(), {"content": "Hi"}]),
            'conversation 1, messages[1] is not a chat message: it has no "role"',
        ),
        ('[{"role": "wizard"}]', "has no message with one of the roles"),
        (lines({"role": "wizard"}, {"role": "elf"}), "has no message with one of the roles"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps([user(json.loads("[" * 300 + "]" * 300))]), "nested too deeply: the limit is 200"),
        (CAPTURE[:-30], "line 5, column"),
        ('data: {"type": "message_start"}\n\n', "not a chat-completions stream"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_input_is_named_and_nothing_is_written(check, tmp_path, content, message):
    status, _, errors = check(content)
    assert (status, errors.startswith("otel-reasoning: saved: "), errors.count("\n")) == (2, True, 1)
    assert message in errors
    assert check(content, "--fix", "saved")[0] == 2
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [
        content.encode() if isinstance(content, str) else content
    ]


@pytest.mark.parametrize("content", [json.dumps([user()] * 50), json.dumps([user()] * 50, indent=1), b": ping\n" * 200])
def test_size_past_the_limit_is_refused(check, monkeypatch, content):
    monkeypatch.setattr(source, "MAX_LENGTH", 1000)
    status, _, errors = check(content)
    assert (status, "too large: the limit for one document or line is 1,000" in errors) == (2, True)


def test_an_unknown_role_is_not_passed_over_in_silence(check):
    status, _, errors = check(lines(user(), {"role": "model", "reasoning": "Hm."}, {"role": "model"}))
    assert (status, errors.count("\n")) == (0, 1)
    assert 'line 2: conversation 1, messages[1] has the role "model"' in errors


def test_a_bad_file_does_not_hide_the_others(check):
    status, output, errors = check(json.dumps(SPLIT_HISTORY), "missing", ".", "saved", "--json")
    assert (status, len(found(output)), len(json.loads(output)["errors"])) == (2, 2, 2)
    assert "missing: cannot be read" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["saved", "--fix", "out"], "one input at a time"),
        (["--fix", "."], "regular file"),
        (["--fix", "-"], "regular file"),
        (["--fix", "no/such/folder"], "cannot be written"),
        (["--enable", "nope"], "The kinds are"),
    ],
)
def test_bad_options_are_explained(check, arguments, message):
    status, _, errors = check(json.dumps(SPLIT_HISTORY), *arguments)
    assert (status, message in errors) == (2, True)


def test_the_input_is_replaced_only_when_it_is_named_and_keeps_its_mode(check, tmp_path):
    (tmp_path / "saved").touch(0o600)
    check(lines(*SPLIT_HISTORY), "--fix", "saved")
    assert ((tmp_path / "saved").read_text(), (tmp_path / "saved").stat().st_mode & 0o777) == (
        lines(*MERGED_HISTORY),
        0o600,
    )


def test_half_a_surrogate_pair_survives_a_fix(check, tmp_path):
    check(lines([user("é"), *SPLIT_HISTORY[1:]]).replace("é", "é\\ud83d"), "--fix", "fixed")
    assert json.loads((tmp_path / "fixed").read_bytes())[0] == user("é\ud83d")


@pytest.mark.parametrize(
    "capture",
    [
        CAPTURE,
        CAPTURE.replace(b"\n\n", b"\n"),
        CAPTURE.replace(b"data: ", b"event: message\ndata:").replace(b"\n", b"\r\n"),
        CAPTURE.replace(b', "choices"', b',\ndata: "choices"'),
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\n: keep-alive\n\n" + CAPTURE,
        CAPTURE.decode().encode("utf-16"),
    ],
    ids=range(6),
)
def test_a_captured_stream_is_shown_bare_and_repaired(check, capture):
    status, output, _ = check(capture, "--json")
    (shown,) = json.loads(output)["streams"]
    assert (status, found(output)) == (1, [(None, 0, "unpacked_array_delta")])
    assert shown["bare"]["error"].startswith("TypeError")
    assert shown["bare_helper"] != shown["repaired"]
    assert shown["repaired"] == {
        "choices": [{"content": "144", "reasoning": "Hm.", "tool_calls": [], "finish_reason": "stop"}],
        "error": None,
    }


def test_a_stream_that_fails_or_stops_says_so(check):
    status, output, _ = check(b"".join(wire.events([*stream("So", finish=None), {"error": {"message": "Gone."}}])))
    assert (status, output.count("raises APIError: Gone.")) == (1, 3)
    assert "missing_finish_reason" in check(wire.event(stream("So")[0]))[1]


def test_text_from_a_file_cannot_control_the_terminal(check):
    hostile = "\x1b[2J\x9b\x07\r\u202e"
    call = {"index": 0, "id": hostile, "function": {"name": hostile, "arguments": hostile}}
    capture = b"".join(wire.events([*stream(hostile, {"tool_calls": [call]}, finish=hostile), {"error": hostile}]))
    for content in (capture, hostile):
        for arguments in ([], ["--json"]):
            _, output, errors = check(content, *arguments, name="\x1b]0;x\x07")
            assert (output + errors).replace("\n", "").isprintable()
            assert "\\x1b" in output + errors or "\\u001b" in output


@pytest.mark.parametrize("provider", ["deepseek", "mistral"])
def test_message_lines_give_the_same_in_windows_as_whole(check, tmp_path, monkeypatch, provider):
    content = lines(*[*SPLIT_HISTORY, *[assistant("So."), calling(), result()] * 6] * 5)
    whole = check(content, "--json", "--provider", provider, "--fix", "whole")
    monkeypatch.setattr(histories, "WINDOW_MESSAGES", 4)
    assert check(content, "--json", "--provider", provider, "--fix", "windows") == whole
    assert (tmp_path / "windows").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize("unit", [lines(SPLIT_HISTORY), lines(*SPLIT_HISTORY)], ids=["conversations", "messages"])
def test_json_lines_are_not_accumulated(tmp_path, monkeypatch, unit):
    def peak(repeats):
        (tmp_path / "long").write_text(unit * repeats)
        tracemalloc.start()
        assert main(["check", str(tmp_path / "long"), "--json", "--fix", str(tmp_path / "fixed")]) == 1
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    monkeypatch.setattr(histories, "WINDOW_MESSAGES", 50)
    with open(os.devnull, "w") as discard:
        monkeypatch.setattr(sys, "stdout", discard)
        assert peak(2000) < peak(200) + 300_000


def test_progress_shows_on_a_terminal_and_is_cleared(check, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    check(lines([user()]) * 300)
    assert terminal.getvalue() == "\rsaved: 256 lines\x1b[K\r\x1b[K"


def test_standard_input_and_python_dash_m():
    output = python("-m", "otel_reasoning", "check", input=json.dumps(SPLIT_HISTORY), status=1).stdout
    assert output.startswith("<stdin>:1: conversation 1, messages[1]: merged_reasoning_item (lossless): ")


def test_a_reader_that_leaves_early_causes_no_traceback(tmp_path):
    (tmp_path / "long").write_text(lines(SPLIT_HISTORY) * 5000)
    command = [sys.executable, "-m", "otel_reasoning", "check", tmp_path / "long"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=ROOT) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
