"""Run as a program, since instrumentors patch classes: PEER ORDER WAY. Prints what everybody saw, as JSON."""

import importlib
import json
import sys

from tests.support import wire
from tests.support.rig import Rig

PEERS = {
    "official": "opentelemetry.instrumentation.genai.openai",
    "openllmetry": "opentelemetry.instrumentation.openai",
    "openinference": "openinference.instrumentation.openai",
}
REPLIES = {
    "streamed": wire.stream({"content": [wire.thinking("Hm."), wire.text_part("For")]}, "ty-two", usage=wire.USAGE),
    "whole": wire.completion(wire.assistant([wire.thinking("Hm."), wire.text_part("Forty-two")]), usage=wire.USAGE),
}


def instrument(peer, **providers):
    importlib.import_module(PEERS[peer]).OpenAIInstrumentor().instrument(**providers)


def observe(rig, client, reply):
    rig.exporter.clear()
    before = sum(point.sum for point in rig.points("gen_ai.client.token.usage"))
    try:
        answer = wire.added_up(rig.ask(client, wire.SPLIT_HISTORY, reply))["content"]
    except Exception as error:
        answer = repr(error)
    return {
        "answer": answer,
        "sent": rig.sent,
        "spans": [{"scope": span.instrumentation_scope.name, **span.attributes} for span in rig.spans],
        "tokens": sum(point.sum for point in rig.points("gen_ai.client.token.usage")) - before,
    }


def main(peer, order):
    rig = Rig()
    clients = {way: rig.bare(way=way) for way in ("sync", "async")}
    if order != "ours first":
        instrument(peer, **rig.providers)
    if order != "theirs alone":
        for client in clients.values():
            # The official one says through the context that it has the call.
            rig.wrap(client, gen_ai_telemetry=peer == "official")
    if order == "ours first":
        instrument(peer, **rig.providers)
    calls = {
        f"{way} {name}": observe(rig, client, reply)
        for way, client in clients.items()
        for name, reply in REPLIES.items()
    }
    print(json.dumps({"calls": calls, "repairs": rig.repairs, "anomalies": rig.anomalies}))


if __name__ == "__main__":
    main(*sys.argv[1:])
