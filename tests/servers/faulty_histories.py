"""Every faulty history that the tests hold, for real validators and templates to judge."""

import json
from pathlib import Path

from tests.rules.wordings import AGAIN, ANSWER, ASK, CURABLE
from tests.support.wire import call, calling, result

CASES = Path(__file__).parents[1] / "cases"
UNPAIRED = {
    "a stopped call": [ASK, calling(), AGAIN],
    "a stopped call at the end": [ASK, calling()],
    "one of two answered": [ASK, calling(call("a"), call("b")), result("b")],
    "a displaced result": [ASK, calling(), AGAIN, result()],
    "a result without its call": [ASK, result(), ANSWER, AGAIN],
    "a result at the start": [result(), ANSWER, AGAIN],
}


def faulty_histories():
    """By name. Each is there once, and has more than a first question."""
    named = {name: history for name, (history, *_) in CURABLE.items()} | UNPAIRED
    for path in sorted(CASES.glob("*/*.json")):
        for number, step in enumerate(json.loads(path.read_text(encoding="utf-8")).get("steps", [])):
            if len(messages := step["request"].get("messages", [])) > 1:
                named[f"{path.stem} {number}"] = messages
    return dict({json.dumps(history): (name, history) for name, history in named.items()}.values())
