"""Recorded conversations give the same requests, replies and counters through the proxy as through the wrapper.

RECORDINGS names a folder of */*.json files, each {"exchanges": [{"url", "request", "status", "content_type", "body"}]}.
"""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import openai
import pytest

from otel_reasoning.rules.providers import PROVIDERS
from tests.proxy.peers import Reply, scripted_upstream
from tests.support import wire
from tests.support.proxy import proxying
from tests.support.rig import Rig, dumped, eventually

FILES = sorted(Path(os.environ["RECORDINGS"]).glob("*/*.json"))
assert FILES, "RECORDINGS holds no recordings"


def replay(client, upstream, exchange):
    """What the upstream was sent, and then each object or error that the caller got."""
    is_stream = "event-stream" in exchange["content_type"]
    is_responses = urlsplit(exchange["url"]).path.endswith("/responses")
    stand_in = {"input" if is_responses else "messages": [wire.user()]}
    request = {"model": "m", "stream": is_stream, **(exchange["request"] or stand_in)}
    create = client.responses.create if is_responses else client.chat.completions.create
    named = {name: request.pop(name) for name in ("model", "stream", "input", "messages") if name in request}
    headers = (("Content-Type", exchange["content_type"]),)
    upstream.requests, upstream.replies = [], [Reply([exchange["body"].encode()], exchange["status"], headers)]
    received = []
    try:
        reply = create(**named, extra_body=request)
        for item in reply if named["stream"] else [reply]:
            received.append(dumped(item))
    except openai.APIError as error:
        received.append((type(error), error.body))
    return [seen.json for seen in upstream.requests], received


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_recording(path, monkeypatch):
    # Where a call has no id, one is made up at random.
    monkeypatch.setattr("os.urandom", bytes)
    recording = json.loads(path.read_text(encoding="utf-8"))
    options = {"provider": recording["provider"] if recording["provider"] in PROVIDERS else None}
    wrapper, proxy, seen = Rig(), Rig(), []
    with scripted_upstream() as upstream, proxying(upstream.url, proxy, **options) as url:
        wrapped = wrapper.wrap(openai.OpenAI(base_url=upstream.url, api_key="k", max_retries=0), **options)
        for client in (wrapped, openai.OpenAI(base_url=url, api_key="k", max_retries=0)):
            with client:
                seen.append([replay(client, upstream, exchange) for exchange in recording["exchanges"]])
        eventually(lambda: sum(proxy.outcomes.values()) == len(recording["exchanges"]))
    assert seen[1] == seen[0]
    assert (proxy.repairs, proxy.anomalies, proxy.outcomes) == (wrapper.repairs, wrapper.anomalies, wrapper.outcomes)
