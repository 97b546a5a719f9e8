"""A chat provider on loopback, which reasons, calls tools and streams in the manner of a real one."""

from __future__ import annotations

import json
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf, isfinite
from typing import Any, NamedTuple

from ..chat.accumulate import add_up
from ..chat.messages import text_of
from ..jsontypes import Json, as_object, value_at
from ..reasoning.blocks import thinking_block
from ..rules import names
from ..rules.names import Rules
from ..rules.providers import provider_named
from ..wire_format import openai_error
from .refusals import complaints

_FORMATS = {
    "date": "2026-01-01",
    "date-time": "2026-01-01T06:10:00Z",
    "time": "06:10:00Z",
    "duration": "PT1H",
    "email": "example@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    **dict.fromkeys(("uuid", "uuid4"), "00000000-0000-4000-8000-000000000000"),
}
_MAX_DEPTH = 16
_CHAT_ALONE = "The stand-in serves chat completions alone."


class Reply(NamedTuple):
    """A stand-in's answer to one request."""

    deltas: list[Json]
    finish_reason: str | None = "stop"


def stand_in(provider: str) -> AbstractContextManager[str]:
    """Runs a strict stand-in for a provider's chat completions, and yields its base URL. It takes any key and model.

    It calls a tool if one is offered, answers once it has the result, and refuses what that provider refuses.
    """
    record = provider_named(provider)
    # The wrapper learns this from a refusal, since which of DeepSeek's models know the role is not documented.
    more = [names.REFUSES_DEVELOPER_ROLE] if provider == "deepseek" else []
    return serving(lambda request: record.rules_for(request).plus(*more), partial(_reply, provider))


@contextmanager
def serving(rules_for: Callable[[Json], Rules], reply_to: Callable[[Json, Rules], Reply | None]) -> Iterator[str]:
    """Runs a provider with these rules and replies, and yields its base URL. No reply means that it is overloaded."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if not self.path.partition("?")[0].endswith("/chat/completions"):
                return self._fail(404, _CHAT_ALONE)
            try:
                rules = rules_for(request := json.loads(body))
                if complaint := next(complaints(request["messages"], rules), None):
                    return self._fail(400, complaint)
                if (reply := reply_to(request, rules)) is None:
                    return self._fail(503, "Overloaded.")
                chunks = list(_chunks(request, reply))
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                return self._fail(400, f"This is no chat request: {error!r}")
            if not request.get("stream"):
                return self._send(200, "application/json", json.dumps(add_up(chunks)))
            events = [*map(json.dumps, chunks), "[DONE]"]
            return self._send(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

        def do_GET(self) -> None:
            self._fail(404, _CHAT_ALONE)

        def log_message(self, format: str, *args: object) -> None:
            """Logs nothing, since that would bury a test's own output."""

        def _fail(self, status: int, message: str) -> None:
            code = "invalid_request_error" if status < 500 else "overloaded"
            self._send(status, "application/json", json.dumps(openai_error(status, code, message)))

        def _send(self, status: int, content_type: str, body: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

    class Server(ThreadingHTTPServer):
        request_queue_size = 256  # An async test opens its connections all at once.

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


def _reply(provider: str, request: Json, rules: Rules) -> Reply:
    last, function = request["messages"][-1], _function_to_call(request)
    thought = f"I should call {function['name']}." if function else "I can answer now."
    is_thinking = value_at(request, "thinking", "type") != "disabled"
    deltas = _thinking(provider, rules, thought) if is_thinking else []
    if function is None:
        text = f"The tool says: {text_of(last.get('content'))}" if last["role"] == "tool" else "This is the answer."
        if value_at(request, "response_format", "type") in ("json_object", "json_schema"):
            schema = value_at(request, "response_format", "json_schema", "schema") or {}
            text = json.dumps(_example(schema, schema))
        return Reply([*deltas, *({"content": half} for half in _halves(text))])
    call_id = secrets.token_hex(5)[:9] if names.DEMANDS_NINE_CHARACTER_IDS in rules else f"call_{secrets.token_hex(12)}"
    call = {"index": 0, "id": call_id, "type": "function", "function": {"name": function["name"], "arguments": ""}}
    if names.DEMANDS_CALL_SIGNATURE in rules:
        call["extra_content"] = {"google": {"thought_signature": secrets.token_urlsafe()}}
    if names.DEMANDS_SIGNATURE_DETAIL in rules:
        signature = {"type": "reasoning.encrypted", "data": secrets.token_urlsafe(), "id": call_id, "index": 1}
        deltas.append({"reasoning_details": [signature]})
    schema = function.get("parameters") or {}
    pieces = [{"index": 0, "function": {"arguments": half}} for half in _halves(json.dumps(_example(schema, schema)))]
    return Reply([*deltas, *({"tool_calls": [each]} for each in (call, *pieces))], "tool_calls")


def _function_to_call(request: Json) -> Json | None:
    """The function that `tool_choice` names, or else the first; but none after a result, unless a call is demanded."""
    choice = request.get("tool_choice") or "auto"
    if choice == "none" or (choice == "auto" and request["messages"][-1]["role"] == "tool"):
        return None
    functions = [tool["function"] for tool in request.get("tools") or () if "function" in tool]
    named = value_at(choice, "function", "name")
    return next((function for function in functions if named in (None, function["name"])), None)


def _thinking(provider: str, rules: Rules, thought: str) -> list[Json]:
    """The deltas of some reasoning, in the provider's own form."""
    if provider in ("openai", "azure", "gemini", "vertex"):  # They keep it to themselves.
        return []
    if provider in ("mistral", "databricks"):
        return (
            [] if names.REFUSES_BLOCKS in rules else [{"content": [thinking_block(each)]} for each in _halves(thought)]
        )
    if provider == "minimax":
        return [{"content": half} for half in _halves(f"<think>{thought}</think>\n\n")]
    if provider == "openrouter":
        detail = {"type": "reasoning.text", "text": thought, "signature": secrets.token_urlsafe(), "index": 0}
        return [{"reasoning": thought, "reasoning_details": [detail]}]
    return [{"reasoning" if rules.reads == "reasoning" else "reasoning_content": half} for half in _halves(thought)]


def _example(schema: Any, root: Json, depth: int = 0) -> Any:
    """A small value that fits the usual keywords of a JSON schema, though not a `pattern`."""
    schema = as_object(schema)
    if depth > _MAX_DEPTH:
        return None
    if isinstance(reference := schema.get("$ref"), str):
        return _example(value_at(root, *reference.split("/")[1:]), root, depth + 1)
    if given := [schema["const"]] if "const" in schema else schema.get("enum") or schema.get("examples"):
        return given[0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return _example({"type": "null"} if {"type": "null"} in options else options[0], root, depth + 1)
    kind = schema.get("type", "object")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "array":
        first = [_example(each, root, depth + 1) for each in schema.get("prefixItems") or ()]
        count = schema.get("minItems", 0) - len(first)
        return first + ([_example(schema.get("items"), root, depth + 1)] * count if count > 0 else [])
    if kind == "object":
        properties = as_object(schema.get("properties"))
        return {name: _example(properties.get(name), root, depth + 1) for name in schema.get("required") or ()}
    if "default" in schema:
        return schema["default"]
    if kind == "string":
        text = _FORMATS.get(str(schema.get("format")), "example")
        return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    return _number(schema) if kind in ("integer", "number") else True if kind == "boolean" else None


def _number(schema: Json) -> float:
    """One, or else a number at or between the schema's bounds."""
    low, high = schema.get("minimum", -inf), schema.get("maximum", inf)
    above, below = schema.get("exclusiveMinimum", -inf), schema.get("exclusiveMaximum", inf)
    step, bounds = schema.get("multipleOf", 1), [each for each in (low, high, above, below) if isfinite(each)]
    near = [(int(bound // step) + offset) * step for bound in bounds for offset in (0, 1, -1)]
    fitting = (each for each in (step, *near) if low <= each <= high and above < each < below)
    number: float = next(fitting, (max(low, above) + min(high, below)) / 2)
    return number


def _halves(text: str) -> tuple[str, str]:
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chunks(request: Json, reply: Reply) -> Iterator[Json]:
    envelope = {"id": "stand-in", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
    for delta in ({"role": "assistant"}, *reply.deltas):
        yield {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    prompt, completion = _tokens(request["messages"]), _tokens(reply.deltas)
    usage = {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "completion_tokens_details": {"reasoning_tokens": _tokens(reply.deltas[:-1])},
    }
    yield {**envelope, "choices": [{"index": 0, "delta": {}, "finish_reason": reply.finish_reason}], "usage": usage}


def _tokens(items: list[Json]) -> int:
    return sum(len(json.dumps(item)) for item in items) // 4
