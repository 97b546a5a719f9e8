"""Hosts that check a whole history as the providers are reported to, and answer each question with a tool loop."""

import hashlib
import json
import re
from itertools import count, pairwise

from tests.responses import wire as items

from . import wire
from .server import json_response, stream_response

BYPASS = "skip_thought_signature_validator"


def _text(message):
    content = message.get("content")
    return "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""


def _calls(message):
    return message.get("tool_calls") or []


def _is_object(arguments):
    try:
        return isinstance(json.loads(arguments), dict)
    except ValueError:
        return False


def _this_turn(messages):
    return messages[max((place for place, each in enumerate(messages) if each["role"] == "user"), default=0) :]


class Host:
    """`faults` yields the host's complaints. With `mute`, a gateway replaces their words."""

    url, model = wire.GATEWAY, "m"
    unanswered = "An assistant message with 'tool_calls' must be followed by tool messages responding to each id."
    uncalled = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
    blank = bad_arguments = repeated_id = None

    def __init__(self, mute=False):
        self.mute, self.serial, self.signed = mute, count(), set()
        self.received, self.accepted, self.refusals = [], [], []

    def __call__(self, received):
        body = received.json
        self.received.append(body)
        if fault := next(self.faults(body), None):
            self.refusals.append(fault)
            return json_response({"error": {"message": "Upstream error: 400" if self.mute else fault}}, 400)
        self.accepted.append(body)
        return self.answer(body)

    def token(self, length=24):
        token = hashlib.sha256(str(next(self.serial)).encode()).hexdigest()[:length]
        self.signed.add(token)
        return token

    def faults(self, body):
        waiting, seen = [], set()
        for message in body["messages"]:
            if message["role"] == "tool":
                if message["tool_call_id"] not in waiting:
                    yield self.uncalled
                waiting.remove(message["tool_call_id"])
                continue
            if waiting:
                yield self.unanswered
            if self.blank and message["role"] == "assistant" and not _text(message) and not _calls(message):
                yield self.blank
            for call in _calls(message):
                if self.bad_arguments and not _is_object(call["function"]["arguments"]):
                    yield self.bad_arguments
                if self.repeated_id and call["id"] in seen:
                    yield self.repeated_id
                seen.add(call["id"])
                waiting.append(call["id"])
        if waiting:
            yield self.unanswered

    def call_id(self, messages, place):
        return f"call_{self.token()}"

    def think(self, message):
        message["reasoning_content"] = f"Thought {self.token()}."

    def answer(self, body):
        messages = body["messages"]
        if messages[-1]["role"] == "tool":
            message = wire.assistant(f"Answer {self.token(6)}.")
        else:
            ports = ["Brest", "Cork"][: 1 + next(self.serial) % 2]
            ids = [self.call_id(messages, place) for place in range(len(ports))]
            message = wire.calling(*(wire.call(i, json.dumps({"port": p})) for i, p in zip(ids, ports, strict=True)))
        self.think(message)
        finish = "tool_calls" if _calls(message) else "stop"
        if not body.get("stream"):
            return json_response(wire.completion(message, finish))
        deltas = [
            {key: value} for key, value in reversed(message.items()) if key not in ("role", "tool_calls") and value
        ]
        for index, call in enumerate(_calls(message)):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            deltas.append({"tool_calls": [{**call, "index": index, "function": {"name": name, "arguments": ""}}]})
            for piece in (arguments[:5], arguments[5:]):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        return stream_response(wire.stream(*deltas, finish=finish))


class DeepSeek(Host):
    url, model = wire.DEEPSEEK, "deepseek-v4-pro"
    blank = "Invalid assistant message: content or tool_calls must be set"

    def faults(self, body):
        yield from super().faults(body)
        for message in _this_turn(body["messages"]):
            if message["role"] == "assistant" and message.get("reasoning_content") is None:
                yield "The `reasoning_content` in the thinking mode must be passed back to the API."


class Kimi(Host):
    url, model = "https://api.moonshot.ai/v1", "kimi-k2.6"
    uncalled = "Invalid request: tool_call_id  is not found"
    blank = "Invalid request: the message at position 2 with role 'assistant' must not be empty"

    def call_id(self, messages, place):
        numbers = re.findall(r"functions\.tide:(\d+)", json.dumps(messages))
        return f"functions.tide:{max(map(int, numbers), default=-1) + 1 + place}"

    def faults(self, body):
        for message in body["messages"]:
            if _calls(message) and not message.get("reasoning_content"):
                yield "thinking is enabled but reasoning_content is missing in assistant tool call message at index 2"
        yield from super().faults(body)


class Gemini(Host):
    url, model = wire.GEMINI, "gemini-3-pro"
    unanswered = (
        "Please ensure that the number of function response parts is equal to the number of function call parts "
        "of the function call turn."
    )
    uncalled = "* GenerateContentRequest.contents[0].parts[0].function_response.name: Name cannot be empty."
    bad_arguments = "Request contains an invalid argument."

    def think(self, message):
        for call in _calls(message)[:1]:
            call["extra_content"] = {"google": {"thought_signature": self.token()}}

    def faults(self, body):
        yield from super().faults(body)
        turns = [message for message in body["messages"] if message["role"] != "system"]
        for before, message in pairwise([{"role": None}, *turns]):
            if _calls(message) and before["role"] not in ("user", "tool"):
                yield (
                    "Please ensure that function call turn comes immediately after a user turn "
                    "or after a function response turn."
                )
        for call in (call for message in _this_turn(turns) for call in _calls(message)[:1]):
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if not signature:
                yield "Function call is missing a thought_signature in functionCall parts."
            if signature != BYPASS and signature not in self.signed:
                yield "Corrupted thought signature."


class Mistral(Host):
    url, model = wire.MISTRAL, "mistral-medium-latest"
    unanswered = "Not the same number of function calls and responses"
    uncalled = "Unexpected role 'tool' after role 'user'"
    blank = "Assistant message must have either content or tool_calls, but not none."
    repeated_id = "Duplicate tool call id in assistant message"

    def call_id(self, messages, place):
        return self.token(9)

    def think(self, message):
        pass

    def faults(self, body):
        for before, message in pairwise(body["messages"]):
            if before["role"] == "tool" and message["role"] in ("user", "system"):
                yield f"Unexpected role '{message['role']}' after role 'tool'"
            if before["role"] == "system" and message["role"] == "assistant":
                yield "Unexpected role 'assistant' after role 'system'"
            for call in _calls(message):
                if not re.fullmatch("[a-zA-Z0-9]{9}", call["id"]):
                    yield f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
        yield from super().faults(body)


class Claude(Host):
    """Behind a gateway that translates, and keeps the signed thinking in `thinking_blocks`."""

    url, model = "https://llm.example.com/v1", "claude-sonnet-4-5"
    unanswered = "messages.2: `tool_use` ids were found without `tool_result` blocks immediately after."
    uncalled = "messages.0.content.0: unexpected `tool_use_id` found in `tool_result` blocks."
    blank = "messages: text content blocks must be non-empty"
    bad_arguments = "messages.1.content.1.tool_use.input: Input should be a valid dictionary"
    repeated_id = "messages.1.content.1: `tool_use` ids must be unique"

    def think(self, message):
        super().think(message)
        message["thinking_blocks"] = [
            {"type": "thinking", "thinking": message["reasoning_content"], "signature": self.token()}
        ]

    def faults(self, body):
        yield from super().faults(body)
        messages = body["messages"]
        if next(message["role"] for message in messages if message["role"] != "system") != "user":
            yield 'messages: first message must use the "user" role'
        for block in (block for message in messages for block in message.get("thinking_blocks") or ()):
            if block.get("signature") not in self.signed:
                yield "messages.1.content.0: Invalid `signature` in `thinking` block"
        if any(not message.get("thinking_blocks") for message in _this_turn(messages)[1:2]):
            yield "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`, but found `tool_use`."


class OpenAIResponses(Host):
    url, model = wire.OPENAI, "gpt-5"

    def __init__(self, mute=False):
        super().__init__(mute)
        self.steps = {}

    def faults(self, body):
        given = body["input"]
        ids = [item.get("id") for item in given]
        for place, item in enumerate(given):
            name, kind = item.get("id"), item.get("type")
            if name and name in ids[:place]:
                yield f"Duplicate item found with id {name}. Remove duplicate items from your input and try again."
            if name in self.steps and kind == "reasoning" and ids[place + 1 : place + 2] != self.steps[name][1:2]:
                yield f"Item '{name}' of type 'reasoning' was provided without its required following item."
            if name in self.steps and (needed := self.steps[name][0]) not in ids[: place + 1]:
                yield f"Item '{name}' of type '{kind}' was provided without its required 'reasoning' item: '{needed}'."
        called = {item["call_id"]: place for place, item in enumerate(given) if item.get("type") == "function_call"}
        answered = {item["call_id"]: p for p, item in enumerate(given) if item.get("type") == "function_call_output"}
        for call_id, place in answered.items():
            if called.get(call_id, place) >= place:
                yield f"No tool call found for function call output with call_id {call_id}."
        for call_id in called.keys() - answered.keys():
            yield f"No tool output found for function call {call_id}."

    def answer(self, body):
        output = [items.reasoning(self.token(), blob=self.token())]
        if body["input"][-1].get("type") == "function_call_output":
            output.append(items.message(f"Answer {self.token(6)}.", self.token()))
        else:
            output += [items.call(self.token(), name="tide") for _ in range(1 + next(self.serial) % 2)]
        self.steps.update(dict.fromkeys(step := [item["id"] for item in output], step))
        whole = items.response(*output)
        return stream_response(items.stream(whole)) if body.get("stream") else json_response(whole)


HOSTS = [DeepSeek, Kimi, Gemini, Mistral, Claude, OpenAIResponses]
