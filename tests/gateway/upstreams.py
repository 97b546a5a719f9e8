"""Strict stand-ins for four providers, and a client that holds a conversation with them."""

import json
import random
import re
import string

from tests.support import wire
from tests.support.server import json_response, stream_response

NAMES = ("deepseek", "gemini", "groq", "mistral")
ANSWER = "At 06:10."


class Upstreams:
    """The request's model says which provider answers. Each makes two calls for a question, and then answers it."""

    def __init__(self):
        self.refusals, self.down = [], set()
        self.padded = self.restored = 0
        self._random, self._thoughts = random.Random(0), set()

    def __call__(self, request):
        body = request.json
        name, messages = body["model"], body["messages"]
        if name in self.down:
            return json_response({"error": {"message": "Overloaded."}}, 503)
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        for index, message in enumerate(messages):
            if message["role"] == "assistant" and (error := _refusal(name, index, message, index > asked)):
                self.refusals.append(name)
                return json_response(*error)
        thoughts = [message.get("reasoning_content") for message in messages if message["role"] == "assistant"]
        self.restored += sum(thought in self._thoughts for thought in thoughts)
        self.padded += sum(thought not in self._thoughts for thought in thoughts)
        message = self._reply(name, finished=sum(each["role"] == "tool" for each in messages[asked:]) == 2)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        if body.get("stream"):
            calls = [{**call, "index": 0} for call in message.get("tool_calls", ())]
            return stream_response(wire.stream({**message, "tool_calls": calls or None}, finish=finish))
        return json_response(wire.completion(message, finish))

    def _reply(self, name, *, finished):
        token = "".join(self._random.choices(string.ascii_letters + string.digits, k=24))
        signature = {"extra_content": {"google": {"thought_signature": token}}} if name == "gemini" else {}
        call = wire.call(token[:9] if name == "mistral" else f"call_{token}", **signature)
        message = wire.assistant(ANSWER) if finished else wire.calling(call)
        if field := {"deepseek": "reasoning_content", "groq": "reasoning"}.get(name):
            message[field] = f"Thought {token}."
            self._thoughts.add(message[field])
        return message


def _refusal(name, index, message, is_current):
    calls = message.get("tool_calls") or []
    if name == "deepseek" and message.get("reasoning_content") is None:
        return _error("The `reasoning_content` in the thinking mode must be passed back to the API.")
    if name == "gemini" and calls and is_current and "thought_signature" not in json.dumps(calls[0]):
        return [_error("Function call is missing a thought_signature in functionCall parts.")[0]], 400
    if name == "groq" and "reasoning_content" in message:
        return _error(f"'messages.{index}' : property 'reasoning_content' is unsupported")
    if name == "mistral" and (extra := sorted(message.keys() & {"reasoning", "reasoning_content"})):
        places = [["body", "messages", index, "assistant", field] for field in extra]
        return {
            "detail": [{"type": "extra_forbidden", "loc": at, "msg": "Extra inputs are not permitted"} for at in places]
        }, 422
    if name == "mistral" and (ids := [each["id"] for each in calls if not re.fullmatch("[A-Za-z0-9]{9}", each["id"])]):
        return _error(f"Tool call id was {ids[0]} but must be a-z, A-Z, 0-9, with a length of 9.")
    return None


def _error(message):
    return {"error": {"message": message, "type": "invalid_request_error"}}, 400


def converse(ask, subject, *, keeps_reasoning=False):
    """Two user turns. `ask` takes the history and returns the next message. Returns the two answers."""
    history, answers = [], []
    for question in (f"When is high tide in {subject}?", "And tomorrow?"):
        history.append(wire.user(question))
        while history[-1]["role"] != "assistant":
            message = {key: value for key, value in ask(history).items() if value is not None}
            calls = [{key: call[key] for key in ("id", "type", "function")} for call in message.get("tool_calls", ())]
            bare = wire.calling(*calls) if calls else wire.assistant(message["content"])
            history += [message if keeps_reasoning else bare, *(wire.result(call["id"]) for call in calls)]
        answers.append(history[-1]["content"])
    return answers
