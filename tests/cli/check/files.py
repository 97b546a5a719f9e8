"""Builds the files that `check` is given, and reads its output."""

import json

from tests.support import wire
from tests.support.wire import (
    stream,
    text_part,
    thinking,
)

CAPTURE = b"".join(wire.events(stream({"content": [thinking("Hm."), text_part("1")]}, "44")))


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def request(messages):
    return {"model": "m", "messages": messages, "temperature": 0.5}


def found(output):
    return [(each["conversation"], each["position"], each["kind"]) for each in json.loads(output)["findings"]]
