"""A provider on loopback that gives the script's replies, and refuses what DeepSeek refuses."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ...chat.accumulate import add_up
from ...jsontypes import Json
from .script import AFTER_TOOL, REPLIES, Reply

_MISSING_REASONING = "The reasoning_content must be passed back to the API."
_UNKNOWN_ROLE = "messages: role: unknown variant `developer`"


class _Handler(BaseHTTPRequestHandler):
    """Answers one chat request."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = request["messages"]
        reply = AFTER_TOOL if messages[-1]["role"] == "tool" else REPLIES.get(messages[-1]["content"])
        if any(message["role"] == "developer" for message in messages):
            self._send(400, "application/json", json.dumps({"error": {"message": _UNKNOWN_ROLE}}))
        elif any(message.get("tool_calls") and "reasoning_content" not in message for message in messages):
            self._send(400, "application/json", json.dumps({"error": {"message": _MISSING_REASONING}}))
        elif reply is None:
            self._send(503, "application/json", json.dumps({"error": {"message": "Overloaded."}}))
        elif not request.get("stream"):
            self._send(200, "application/json", json.dumps(add_up(_chunks(request, reply))))
        else:
            events = [*map(json.dumps, _chunks(request, reply)), "[DONE]"]
            self._send(200, "text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since that would bury the demo's own output."""

    def _send(self, status: int, content_type: str, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())


def _chunks(request: Json, reply: Reply) -> Iterator[Json]:
    envelope = {"id": "stand-in", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
    for delta in ({"role": "assistant"}, *reply.deltas):
        yield {**envelope, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    choice = {"index": 0, "delta": {}, "finish_reason": reply.finish_reason}
    yield {**envelope, "choices": [choice], "usage": _usage(request, reply)}


def _usage(request: Json, reply: Reply) -> Json:
    prompt, completion = _tokens(request["messages"]), _tokens(reply.deltas)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "completion_tokens_details": {"reasoning_tokens": _tokens(reply.deltas[:-1])},
    }


def _tokens(items: list[Json]) -> int:
    return sum(len(json.dumps(item)) for item in items) // 4


@contextmanager
def serving() -> Iterator[str]:
    """Runs the stand-in, and yields its base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
