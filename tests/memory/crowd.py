"""Many simulated users of one host, each with a secret somewhere in their requests. It uses only the public API.

`python -m tests.memory.crowd SEEDS` prints the totals, also with another release of the package first on the path.
"""

import json
import logging
import random
import re
import sys
from collections import Counter
from hashlib import sha256

import openai

from otel_reasoning import LocalMemory, wrap
from tests.support import wire
from tests.support.rig import httpx

PLACES = ["system", "question", "tools", "format", "field", "attachment", "key", "header", "query", "user", "hook"]
PLACES += ["auth", "transport", *["function"] * hasattr(openai.OpenAI, "_refresh_api_key")]
IDS = ["random", "counter", "constant", "hashed"]
APIS = ["chat", *["responses"] * hasattr(openai.OpenAI, "responses")]
EXAMPLE_ID = "call_Ex4mp1eQ7zLw92KdRt6VbN3s"


class Host:
    """Its reasoning quotes every secret in a request, as a model's may. It calls a tool twice, and then answers."""

    def __init__(self, ids, chance):
        self.ids, self.chance, self.number, self.last_body = ids, chance, 0, ""

    def __call__(self, request):
        self.number += 1
        self.last_body = request.content.decode()
        secrets = sorted(set(re.findall(r"secret\d+x", f"{request.url} {request.headers.raw} {self.last_body}")))
        thought = f"thought{self.number}x on {secrets}" if self.chance.random() < 0.9 else None
        body = json.loads(self.last_body)
        history = body.get("messages") or body["input"]
        since_question = history[
            max((at for at, each in enumerate(history) if each.get("role") == "user"), default=0) :
        ]
        step = sum(each.get("role") == "tool" or "output" in each for each in since_question)
        call_id = None if step >= 2 else self._id(step)
        if "messages" in body:
            message = wire.calling(wire.call(call_id)) if call_id else wire.assistant("Done.")
            return httpx.Response(200, json=wire.completion({**message, "reasoning_content": thought}))
        thinking = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]}
        output = [*[thinking] * bool(thought), item_of(call_id)]
        return httpx.Response(200, json={"id": "r", "object": "response", "status": "completed", "output": output})

    def _id(self, step):
        return {
            "random": f"call_{self.chance.getrandbits(96):024x}",
            "counter": f"call_{step}",
            "constant": wire.RANDOM_ID,
            "hashed": f"call_{sha256(bytes(step)).hexdigest()[:24]}",
        }[self.ids]


def item_of(call_id):
    if call_id is None:
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    return {"type": "function_call", "call_id": call_id, "name": "tide", "arguments": "{}"}


class User:
    """All users say the same things, but for their secret. Their framework drops all reasoning."""

    def __init__(self, number, place, api, host, has_example):
        self.secret, self.place, self.api, self.host = f"secret{number}x", place, api, host
        self.opening = [{"role": "system", "content": f"Be brief. {self._at('system')}"}]
        if has_example:
            self.opening += [wire.user("An example."), *self._turn(EXAMPLE_ID), *self._turn(None)]
        self.turns = [[self._question()]]
        self.thoughts = [None]

    def act(self, chance, memory, counts):
        roll = chance.random()
        if roll < 0.1 and len(self.turns) > 1:  # Regenerates.
            del self.turns[-1], self.thoughts[-1]
        elif roll < 0.25 and len(self.turns) > 2:  # Trims.
            del self.turns[0], self.thoughts[0]
        history = [*self.opening, *(message for turn in self.turns for message in turn)]
        reply = self._ask(wrap(self._client(), memory=memory), history)
        counts["requests"] += 1
        counts["leaks"] += bool(set(re.findall(r"secret\d+x", self.host.last_body)) - {self.secret})
        counts["due"] += sum(map(bool, self.thoughts))
        counts["restored"] += sum(thought in self.host.last_body for thought in self.thoughts if thought)
        call_id, thought = (re.search(pattern, reply) for pattern in (r'(?<=")call_(?!id")\w+', r"thought\d+x"))
        self.turns.append(self._turn(call_id[0]) if call_id else [*self._turn(None), self._question()])
        self.thoughts.append(thought and thought[0])

    def _at(self, place):
        return self.secret if place == self.place else ""

    def _question(self):
        question = wire.user(f"When is high tide? {self._at('question')}")
        return {**question, "a_new_kind_of_file": self.secret} if self._at("attachment") else question

    def _turn(self, call_id):
        if self.api == "chat":
            return [wire.calling(wire.call(call_id)), wire.result(call_id)] if call_id else [wire.assistant("Done.")]
        return [
            item_of(call_id),
            *[{"type": "function_call_output", "call_id": call_id, "output": "6"}] * bool(call_id),
        ]

    def _client(self):
        def sign(request):
            request.headers["X-Signature"] = self.secret
            return request

        http = httpx.Client(
            transport=httpx.MockTransport((lambda sent: self.host(sign(sent))) if self._at("transport") else self.host),
            auth=sign if self._at("auth") else None,
            event_hooks={"request": [sign] if self._at("hook") else []},
            trust_env=False,
        )
        key = (lambda: self.secret) if self._at("function") else self._at("key") or "shared"
        return openai.OpenAI(base_url=wire.DEEPSEEK, api_key=key, http_client=http)

    def _ask(self, client, history):
        fields = {"response_format": self._at("format"), "a_new_field": self._at("field"), "user": self._at("user")}
        body = {"tools": [{"type": "function", "name": "tide", "description": self._at("tools")}], **fields}
        request = {
            "model": "m",
            "extra_body": {name: value for name, value in body.items() if value},
            "extra_headers": {"X-Shop": self.secret} if self._at("header") else {},
            "extra_query": {"shop": self.secret} if self._at("query") else {},
        }
        if self.api == "chat":
            return client.chat.completions.with_raw_response.create(messages=history, **request).text
        return client.responses.with_raw_response.create(input=history, **request).text


def simulate(seed, users=6, steps=60, workers=None, places=PLACES):
    """The counts of one crowd. `workers` are their memories, which must share a store if the host repeats long ids."""
    chance, counts = random.Random(seed), Counter()
    host, api = Host(IDS[seed % len(IDS)], chance), APIS[seed // len(IDS) % len(APIS)]
    places, has_example = chance.sample(places, 2), chance.random() < 0.3
    crowd = [User(number, chance.choice(places), api, host, has_example) for number in range(users)]
    workers = workers or [LocalMemory()]
    for _ in range(steps):
        chance.choice(crowd).act(chance, chance.choice(workers), counts)
    return host.ids, counts


if __name__ == "__main__":
    logging.disable()
    totals = {ids: Counter() for ids in IDS}
    for ids, counts in map(simulate, range(int(sys.argv[1]))):
        totals[ids].update(counts)
    for ids, counts in totals.items():
        print(ids, dict(counts))
