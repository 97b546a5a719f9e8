"""The examples in docs/messages.md."""

import json
import re

from tests.proxy.peers import whole
from tests.support.processes import ROOT
from tests.support.rig import eventually

from .agent import create
from .host import error, events_of, message_of, start, stop, stream_of, text, user

PAGE = (ROOT / "docs/messages.md").read_text(encoding="utf-8")
FIRST, END, LAST = events_of(message_of())


def example(kind):
    return map(json.loads, re.search(rf"(?s)### `{kind}`.*?Before +(.*?)\nAfter +(.*?)\n", PAGE).groups())


def events(client):
    return list(client.messages.create(model="m", max_tokens=9, messages=[user()], stream=True))


def test_adjusted_cache_marker(upstream, connect, rig):
    before, after = (
        [user(*(text("So.", cache_control={"type": "ephemeral", **marker}) for marker in side))]
        for side in example("adjusted_cache_marker")
    )
    upstream.replies = [error("a ttl='1h' block must not come after a ttl='5m' block"), whole(message_of(text("So.")))]
    create(connect(upstream), before)
    assert (upstream.requests[-1].json["messages"], eventually(lambda: rig.repairs)) == (
        after,
        {"adjusted_cache_marker": 1},
    )


def test_renumbered_block(upstream, connect, rig):
    before, after = example("renumbered_block")
    blocks = [event for each in before for event in (start(each["index"], text("So.")), stop(each["index"]))]
    upstream.replies = [stream_of(FIRST, *blocks, END, LAST)]
    starts = [{"index": event.index} for event in events(connect(upstream)) if event.type == "content_block_start"]
    assert (starts, eventually(lambda: rig.repairs)) == (after, {"renumbered_block": 1})


def test_padded_usage(upstream, connect, rig):
    before, after = example("padded_usage")
    upstream.replies = [stream_of({**FIRST, "message": {**FIRST["message"], "usage": before}}, END, LAST)]
    usage = events(connect(upstream))[0].message.usage.to_dict()
    assert (usage, eventually(lambda: rig.repairs)) == (after, {"padded_usage": 1})
