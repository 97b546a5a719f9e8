"""A provider that runs a two-step tool loop, and answers 400 unless it gets back exactly what it sent."""

import json
import re

from tests.support import wire
from tests.support.server import json_response, stream_response

ANSWER = "Brest at 06:10, Cork at 07:30."
TIDES = {"Brest": "06:10", "Cork": "07:30", "Hull": "08:50"}


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Provider:
    """A subclass says how reasoning goes out, and what it demands back."""

    steps = (["Brest"], ["Cork"])

    def __init__(self):
        self.requests = 0
        self.refusals = []

    def __call__(self, request):
        self.requests += 1
        body = request.json
        turns = [message for message in body["messages"] if message["role"] == "assistant"]
        if complaint := self._complaint(body["messages"], turns):
            self.refusals.append(complaint)
            return json_response({"error": {"message": complaint, "type": "invalid_request_error"}}, 400)
        step = len(turns)
        calls = self.calls(step, body) if step < len(self.steps) else []
        text, finish = ("", "tool_calls") if calls else (ANSWER, "stop")
        extra = {"usage": wire.USAGE, "provider": "strict"}
        if not body.get("stream"):
            message = {**self.message(step, text), **({"tool_calls": calls} if calls else {})}
            return json_response(wire.completion(message, finish, **extra))
        chunks = wire.stream(*self.deltas(step, text, calls), finish=finish, **extra)
        return stream_response([{**chunk, "provider": "strict"} for chunk in chunks])

    def thought(self, step):
        return f"Step {step} needs some thought."

    def calls(self, step, body):
        ports = enumerate(self.steps[step])
        return [wire.call(self.call_id(step, n), json.dumps({"port": port}), "get_tide") for n, port in ports]

    def call_id(self, step, number):
        return f"{wire.RANDOM_ID}{step}{number}"

    def call_deltas(self, calls):
        for index, call in enumerate(calls):
            first, second = halves(call["function"]["arguments"])
            yield {"tool_calls": [{**call, "index": index, "function": {**call["function"], "arguments": first}}]}
            yield {"tool_calls": [{"index": index, "function": {"arguments": second}}]}

    def _complaint(self, messages, turns):
        results = {
            message["tool_call_id"]: str(message["content"]) for message in messages if message["role"] == "tool"
        }
        for step, turn in enumerate(turns):
            if step >= len(self.steps) or len(turn.get("tool_calls") or ()) != len(self.steps[step]):
                return "An assistant message is not one that was sent."
            if not all(
                self.expected_result(port) in results.get(call["id"], "")
                for call, port in zip(turn["tool_calls"], self.steps[step], strict=True)
            ):
                return "A tool call has no result."
            if complaint := self.complaint(step, turn):
                return complaint
        return None

    def expected_result(self, port):
        return TIDES[port]


class DeepSeek(Provider):
    name, model = "deepseek", "reasoner"

    def message(self, step, text):
        return wire.assistant(text, reasoning_content=self.thought(step))

    def deltas(self, step, text, calls):
        yield {"content": None, "reasoning_content": ""}
        yield from ({"content": None, "reasoning_content": half} for half in halves(self.thought(step)))
        yield from ({"content": half, "reasoning_content": None} for half in halves(text) if half)
        yield from self.call_deltas(calls)

    def complaint(self, step, turn):
        if turn.get("reasoning_content") != self.thought(step):
            return "The reasoning_content in the thinking mode must be passed back to the API."
        return None


class OpenRouter(Provider):
    name, model = "openrouter", "anthropic/claude-sonnet"
    format = "anthropic-claude-v1"

    def message(self, step, text):
        signed = wire.detail(self.thought(step), format=self.format, signature=f"signed{step}")
        return wire.assistant(text, reasoning=self.thought(step), reasoning_details=[signed])

    def deltas(self, step, text, calls):
        for half in halves(self.thought(step)):
            yield wire.assistant("", reasoning=half, reasoning_details=[wire.detail(half, format=self.format)])
        yield wire.assistant("", reasoning_details=[wire.detail(format=self.format, signature=f"signed{step}")])
        yield from (wire.assistant(half) for half in halves(text) if half)
        yield from (wire.assistant(**delta) for delta in self.call_deltas(calls))

    def complaint(self, step, turn):
        details = [
            (each.get("text"), each.get("signature"), each.get("format"))
            for each in turn.get("reasoning_details") or ()
        ]
        if details != [(self.thought(step), f"signed{step}", self.format)]:
            return "Invalid `signature` in `thinking` block"
        return None


class Gemini(Provider):
    name, model = "gemini", "gemini-3-flash"
    steps = (["Brest", "Hull"], ["Cork"])

    def calls(self, step, body):
        first, *others = super().calls(step, body)
        return [{**first, "extra_content": {"google": {"thought_signature": f"signed{step}"}}}, *others]

    def message(self, step, text):
        return wire.assistant(text or None)

    def deltas(self, step, text, calls):
        yield from ({"role": "assistant", "tool_calls": [call]} for call in calls)
        yield from (wire.assistant(half) for half in halves(text) if half)

    def complaint(self, step, turn):
        if turn["tool_calls"][0].get("extra_content") != {"google": {"thought_signature": f"signed{step}"}}:
            return "Function call is missing a thought_signature."
        return None


class Mistral(Provider):
    name, model = "mistral", "magistral-medium"

    def call_id(self, step, number):
        return f"gSIMJiO{step}{number}"

    def message(self, step, text):
        return wire.assistant([wire.thinking(self.thought(step)), *([wire.text_part(text)] if text else [])])

    def deltas(self, step, text, calls):
        (first, second), (start, rest) = halves(self.thought(step)), halves(text)
        yield {"content": ""}
        yield {"content": [wire.thinking(first)]}
        yield {"content": [wire.thinking(second), *([wire.text_part(start)] if text else [])]}
        yield {"content": rest, **({"tool_calls": [{**call, "index": 0} for call in calls]} if calls else {})}

    def complaint(self, step, turn):
        if extra := set(turn) - {"role", "content", "tool_calls", "prefix"}:
            return f"extra_forbidden: {sorted(extra)}"
        if not all(re.fullmatch("[A-Za-z0-9]{9}", call["id"]) for call in turn["tool_calls"]):
            return "A tool call id must have a length of 9."
        # The real one accepts a turn without its thinking, and answers worse.
        if not isinstance(turn.get("content"), list) or turn["content"][:1] != [wire.thinking(self.thought(step))]:
            return "The thinking block is missing."
        return None


PROVIDERS = [DeepSeek, OpenRouter, Gemini, Mistral]
