"""A chat service whose users stop, regenerate, edit and delete, and which stores whatever had arrived by then."""

import asyncio
import json
import random

import openai

from . import wire
from .rig import dumped, httpx
from .server import Received
from .strict_hosts import OpenAIResponses

ACTIONS = ["ask", "ask", "stop_in_tool", "stop_in_stream", "late_result", "regenerate", "edit", "amend", "delete"]


def connected(host, url, sdk=openai.OpenAI, key="key"):
    def answer(request):
        reply = host(Received(request.url.path, request.headers, request.content))
        return httpx.Response(
            reply.status, content=b"".join(reply.pieces), headers={"content-type": reply.content_type}
        )

    http = httpx.AsyncClient if sdk is openai.AsyncOpenAI else httpx.Client
    transport = http(transport=httpx.MockTransport(answer), trust_env=False)
    return sdk(base_url=url, api_key=key, max_retries=0, http_client=transport)


class User:
    """One conversation. Each call is checked against what the host received."""

    def __init__(self, host, seed):
        self.host, self.random, self.name = host, random.Random(seed), f"user {seed}"
        self.responses = isinstance(host, OpenAIResponses)
        self.keeps_reasoning = self.random.random() < 0.5
        self.window = self.random.choice([None, None, 5, 8])
        self.history, self.late, self.said = [], [], 0

    async def act(self, client, action):
        asked = [place for place, each in enumerate(self.history) if each.get("role") == "user"]
        if action == "regenerate" and asked:
            del self.history[asked[-1] + 1 :]
        else:
            if action == "edit" and asked:
                del self.history[self.random.choice(asked) :]
            if action == "amend" and asked:
                self.history[self.random.choice(asked)] = self.question()
            if action == "delete" and asked:
                del self.history[self.random.randrange(len(self.history))]
            self.history += [*self.late[1:], self.question(), *self.late[:1]][: None if self.late else 1]
            self.late = []
            if self.history[-1].get("role") != "user":
                self.history.append(self.question())
        while calls := await self.reply(client, stopped=action == "stop_in_stream"):
            results = [self.result(call_id) for call_id in calls]
            if action in ("stop_in_tool", "late_result"):
                done = self.random.randrange(len(results))
                self.history += results[:done]
                self.late = results[done:] if action == "late_result" else []
                return
            self.history += results

    def question(self):
        self.said += 1
        return wire.user(f"Question {self.said} of {self.name}?")

    def result(self, call_id):
        self.said += 1
        text = f"Result {self.said} of {self.name}."
        if self.responses:
            return {"type": "function_call_output", "call_id": call_id, "output": text}
        return wire.result(call_id, text)

    async def reply(self, client, stopped):
        """Stores the reply, and returns the ids of the calls to run."""
        sent = [{"role": "system", "content": "Be brief."}, *self.history[-(self.window or 0) :]]
        request = {"model": self.host.model, "stream": stopped or self.random.random() < 0.5}
        before = len(self.host.received)
        if self.responses:
            tools = [{"type": "function", **wire.TOOLS[0]["function"]}]
            reply = client.responses.create(**request, input=sent, tools=tools)
        else:
            reply = client.chat.completions.create(**request, messages=sent, tools=wire.TOOLS)
        if isinstance(client, openai.AsyncOpenAI):
            reply = await reply
        self.check(sent, self.host.received[before:])
        pieces, limit = [], self.random.randint(1, 5) if stopped else None
        if not request["stream"]:
            pieces.append(dumped(reply))
        elif isinstance(client, openai.AsyncOpenAI):
            async with reply:
                async for piece in reply:
                    pieces.append(dumped(piece))
                    if len(pieces) == limit:
                        break
        else:
            with reply:
                for piece in reply:
                    pieces.append(dumped(piece))
                    if len(pieces) == limit:
                        break
        calls = self.store_items(pieces) if self.responses else self.store_message(pieces)
        return [] if stopped else calls

    def check(self, sent, received):
        texts = [json.dumps(body, sort_keys=True) for body in received]
        assert len(set(texts)) == len(texts) <= 5
        accepted = received[-1]["input" if self.responses else "messages"]
        for role in ("user", "tool", "assistant"):
            said = json.dumps([each for each in accepted if each.get("role", "tool") == role])
            for each in (each for each in sent if each.get("role", "tool") == role):
                text = each.get("content") or each.get("output")
                assert not isinstance(text, str) or text in said, f"lost: {text}"
            assert role == "tool" or "Result " not in said
        assert texts[-1].count('"name": "tide"') > json.dumps(sent).count('"name": "tide"'), "a call was lost"

    def store_items(self, pieces):
        output = pieces[0].get("output") or [p["item"] for p in pieces if p["type"] == "response.output_item.done"]
        self.history += [item for item in output if self.keeps_reasoning or item["type"] != "reasoning"]
        return [item["call_id"] for item in output if item["type"] == "function_call"]

    def store_message(self, pieces):
        message, calls = wire.assistant(), {}
        for choice in (choice for piece in pieces for choice in piece["choices"]):
            part = choice.get("delta") or choice.get("message") or {}
            for field in ("content", "reasoning_content", "thinking_blocks")[: None if self.keeps_reasoning else 1]:
                if part.get(field):
                    message[field] = message[field] + part[field] if message.get(field) else part[field]
            for place, piece in enumerate(part.get("tool_calls") or ()):
                call = calls.setdefault(piece.get("index", place), wire.call(piece.get("id"), ""))
                call["function"]["arguments"] += piece["function"].get("arguments") or ""
                if self.keeps_reasoning and "extra_content" in piece:
                    call["extra_content"] = piece["extra_content"]
        self.history.append({**message, "tool_calls": list(calls.values())} if calls else message)
        return [call["id"] for call in calls.values()]


def serve_users(host, clients, users=30, turns=8, seed=0):
    """The users take turns, on the clients in rotation. Returns the error of each who could not finish."""

    async def run():
        crowd, errors = [User(host, seed * 1000 + number) for number in range(users)], {}
        for turn in range(turns):
            for number, user in enumerate(crowd):
                action = user.random.choice(ACTIONS) if turn < turns - 1 else "ask"
                try:
                    if user.name not in errors:
                        await user.act(clients[number % len(clients)], action)
                except openai.APIStatusError:
                    errors[user.name] = (host.refusals[-5:], host.received[-1])
        return errors

    return asyncio.run(run())
