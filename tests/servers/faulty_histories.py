"""Every faulty history that the tests hold, for real validators and templates to judge."""

import json
from pathlib import Path

from tests.rules.wordings import CURABLE

CASES = Path(__file__).parents[1] / "cases"


def faulty_histories():
    """By name. Each is there once, and has more than a first question."""
    named = {name: history for name, (history, *_) in CURABLE.items()}
    for path in sorted(CASES.glob("*/*.json")):
        for number, step in enumerate(json.loads(path.read_text(encoding="utf-8")).get("steps", [])):
            if len(messages := step["request"].get("messages", [])) > 1:
                named[f"{path.stem} {number}"] = messages
    return dict({json.dumps(history): (name, history) for name, history in named.items()}.values())
