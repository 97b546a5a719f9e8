import json
import os
import sys
import tracemalloc
from itertools import chain

import pytest

from otel_reasoning.cli import main
from otel_reasoning.cli.check import files, layouts
from tests.cli.check.files import found, lines, request
from tests.support.wire import (
    MERGED_HISTORY,
    SPLIT_HISTORY,
    assistant,
    call,
    calling,
    result,
    user,
)

ACCENTED = [user("Marée à Brest ? 🌊\u2028"), *SPLIT_HISTORY[1:]]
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


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read_and_fixed_in_its_own_way(check, tmp_path, layout, saving):
    before, after = (SAVINGS[saving](LAYOUTS[layout](each)) for each in (ACCENTED, [ACCENTED[0], *MERGED_HISTORY[1:]]))
    status, output, errors = check(before, "--json", "--fix", "fixed")
    assert (status, found(output), errors) == (1, [(1, 1, "merged_reasoning_item")], "")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"saved": before, "fixed": after}
    assert check(after, "--fix", "fixed")[0] == 0
    assert (tmp_path / "fixed").read_bytes() == after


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


@pytest.mark.parametrize("provider", ["deepseek", "mistral"])
def test_message_lines_give_the_same_in_windows_as_whole(check, tmp_path, monkeypatch, provider):
    steps = [[assistant("So."), calling(call(f"call_{number}")), result(f"call_{number}")] for number in range(30)]
    turns = [[*SPLIT_HISTORY, *chain(*steps[start : start + 6])] for start in range(0, 30, 6)]
    content = lines(*chain(*turns))
    whole = check(content, "--json", "--provider", provider, "--fix", "whole")
    monkeypatch.setattr(layouts, "PART_LENGTH", 4 * 2048)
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

    monkeypatch.setattr(layouts, "PART_LENGTH", 50 * 2048)
    with open(os.devnull, "w") as discard:
        monkeypatch.setattr(sys, "stdout", discard)
        assert peak(1200) < peak(300) + 300_000


@pytest.mark.parametrize("block", [1, 7, 90])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_where_a_read_ends_changes_nothing(check, tmp_path, monkeypatch, layout, block):
    content = (LAYOUTS[layout](ACCENTED) + "\n\n\n").replace("\n", "\r\n") * 3
    whole, cut = check(content, "--fix", "whole"), check(content + "[1,\r\n")
    monkeypatch.setattr(files, "BLOCK", block)
    assert check(content, "--fix", "blocks") == whole
    assert (tmp_path / "blocks").read_bytes() == (tmp_path / "whole").read_bytes()
    assert check(content + "[1,\r\n") == cut
