"""Run as a program, since instrumentors patch classes: PEER ORDER API [unsampled]. Prints what everybody saw."""

import asyncio
import importlib
import json
import sys

import openai
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

from tests.responses import wire as items
from tests.support import wire
from tests.support.rig import Rig

PEERS = {
    "official": "opentelemetry.instrumentation.genai.openai",
    "openllmetry": "opentelemetry.instrumentation.openai",
    "v2": "opentelemetry.instrumentation.openai_v2",
    "openinference": "openinference.instrumentation.openai",
}
REPLIES = {
    "streamed": wire.stream({"content": [wire.thinking("Hm."), wire.text_part("For")]}, "ty-two", usage=wire.USAGE),
    "whole": wire.completion(wire.assistant([wire.thinking("Hm."), wire.text_part("Forty-two")]), usage=wire.USAGE),
}
# OpenLLMetry makes no span for a response that lacks a field which the SDK's types require.
USAGE = {**items.USAGE, "input_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 0}}
ANSWERED = items.response(items.message("Forty-two"), usage=USAGE)
RESPONSES = {"streamed": [items.without(event, "output_index") for event in items.stream(ANSWERED)], "whole": ANSWERED}


def chat(rig, client, reply):
    return wire.added_up(rig.ask(client, wire.SPLIT_HISTORY, reply))["content"], rig.sent


def responses(rig, client, reply):
    last = items.ask(rig, client, [items.reasoning(), items.user()], reply)[-1]
    return last.get("response", last)["output"][0]["content"][0]["text"], items.sent(rig)


def raw(rig, client, reply):
    is_async, is_stream = isinstance(client, openai.AsyncOpenAI), isinstance(reply, list)

    async def read():
        create = client.chat.completions.with_raw_response.create
        response = create(model="m", messages=[wire.user()], stream=is_stream)
        parsed = (await response if is_async else response).parse()
        return len([each async for each in parsed] if is_async and is_stream else list(parsed))

    rig.reply(reply)
    return asyncio.run(read()), rig.sent


APIS = {
    "raw": (raw, REPLIES, wire.GATEWAY),
    "chat": (chat, REPLIES, wire.GATEWAY),
    "responses": (responses, RESPONSES, items.OPENAI),
}


def instrument(peer, **providers):
    importlib.import_module(PEERS[peer]).OpenAIInstrumentor().instrument(**providers)


def observe(rig, ask, client, reply):
    rig.exporter.clear()
    before = sum(point.sum for point in rig.points("gen_ai.client.token.usage"))
    try:
        answer, sent = ask(rig, client, reply)
    except Exception as error:
        answer, sent = repr(error), None
    return {
        "answer": answer,
        "sent": sent,
        "spans": [{"scope": span.instrumentation_scope.name, **span.attributes} for span in rig.spans],
        "tokens": sum(point.sum for point in rig.points("gen_ai.client.token.usage")) - before,
    }


def main(peer, order, api, unsampled=False):
    rig, (ask, replies, url) = Rig(sampler=ALWAYS_OFF if unsampled else None), APIS[api]
    clients = {way: rig.bare(url, way) for way in ("sync", "async")}
    if order != "ours first":
        instrument(peer, **rig.providers)
    if order != "theirs alone":
        for client in clients.values():
            rig.wrap(client)
    if order == "ours first":
        instrument(peer, **rig.providers)
    calls = {
        f"{way} {name}": observe(rig, ask, client, reply)
        for way, client in clients.items()
        for name, reply in replies.items()
    }
    print(json.dumps({"calls": calls, "repairs": rig.repairs, "anomalies": rig.anomalies}))


if __name__ == "__main__":
    main(*sys.argv[1:])
