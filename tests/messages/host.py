"""A stand-in for a Claude model, which checks a request as Anthropic's pages say, with signatures over the prefix."""

import hashlib
import json
import re
import sys
import uuid
from contextlib import contextmanager
from itertools import groupby, pairwise, takewhile

from tests.proxy.peers import scripted_upstream, streamed, whole

THINKING = ("thinking", "redacted_thinking")
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 100, "cache_creation_input_tokens": 5, "output_tokens": 7}
TOOLS = [{"name": "tide", "input_schema": {"type": "object", "properties": {"port": {"type": "string"}}}}]
BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def thinking(words="Hm.", signature="Zm9yZWlnbg=="):
    return {"type": "thinking", "thinking": words, "signature": signature}


def call(call_id="toolu_1", **fields):
    return {"type": "tool_use", "id": call_id, "name": "tide", "input": {"port": "Brest"}, **fields}


def result(call_id="toolu_1", content="06:10", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def user(*blocks):
    return {"role": "user", "content": list(blocks) or "When is high tide?"}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def blocks_of(message):
    content = message["content"]
    return content if isinstance(content, list) else [text(content)] * bool(content)


def thinking_in(messages):
    return [block for message in messages for block in blocks_of(message) if block["type"] in THINKING]


def stripped(message):
    return {**message, "content": [block for block in blocks_of(message) if block["type"] not in THINKING]}


def unmarked(value):
    return json.loads(json.dumps(value), object_hook=lambda o: {k: v for k, v in o.items() if k != "cache_control"})


def error(message, status=400):
    return whole({"type": "error", "error": {"type": "invalid_request_error", "message": message}}, status)


def message_of(*content, **fields):
    reason = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
    envelope = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-house-1", "usage": USAGE}
    return {**envelope, "content": list(content), "stop_reason": reason, **fields}


def start(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, **piece):
    (field,) = piece
    kind = "input_json_delta" if field == "partial_json" else f"{field}_delta"
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **piece}}


def stop(index):
    return {"type": "content_block_stop", "index": index}


def events_of(message):
    opened = {**message, "content": [], "stop_reason": None, "usage": {**USAGE, "output_tokens": 1}}
    events = [{"type": "message_start", "message": opened}]
    for index, block in enumerate(message["content"]):
        fields = [field for field in ("text", "thinking", "signature") if field in block]
        events.append(
            start(index, {**block, **dict.fromkeys(fields, ""), **({"input": {}} if "input" in block else {})})
        )
        pieces = {field: block[field] for field in fields} or {"partial_json": json.dumps(block.get("input"))}
        for field, words in pieces.items() if "data" not in block else ():
            halves = [words] if field == "signature" else [words[:3], words[3:]]
            events += [delta(index, **{field: half}) for half in halves]
        events.append(stop(index))
    ending = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": {"output_tokens": 7}}
    return [*events, ending, {"type": "message_stop"}]


def framed(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def stream_of(*events):
    return streamed(*(framed(event) if isinstance(event, dict) else event for event in events))


def _digest(*values):
    return hashlib.sha256(json.dumps(unmarked(values), sort_keys=True).encode()).hexdigest()[:24]


def _walk(body):
    """Each block, with its role and its path."""
    for i, message in enumerate(body["messages"]):
        for j, block in enumerate(blocks_of(message)):
            yield message["role"], f"messages.{i}.content.{j}", block


def _ids(run, kind):
    return [block.get("id") or block["tool_use_id"] for _, _, block in run if block["type"] == kind]


def _runs(walked):
    return [list(run) for _, run in groupby(walked, lambda each: each[0])]


def _open_loop(walked):
    """Its runs, the latest first."""
    return list(takewhile(lambda run: run[0][0] != "user" or _ids(run, "tool_result"), reversed(_runs(walked))))


class Host:
    """After each question it makes `steps` calls, and then answers. It thinks each time."""

    def __init__(self, server):
        self.server, self.url, server.replies = server, f"{server.url}/v1", self
        self.steps, self.binds, self.tolerates, self.refusals = 2, True, set(), []
        self.rule = lambda body: None
        """A further complaint about a request, if any."""

    @property
    def sent(self):
        return [request.json for request in self.server.requests]

    def __len__(self):
        return sys.maxsize

    def __getitem__(self, _):
        body = self.server.requests[-1].json
        faults = (complaint for name, complaint in self._faults(body) if name not in self.tolerates)
        if complaint := self.rule(body) or next(faults, None):
            self.refusals.append(complaint)
            return error(complaint)
        message = message_of(*self._answer(body))
        return stream_of(*events_of(message)) if body.get("stream") else whole(message)

    def _answer(self, body):
        walked = list(_walk(body))
        prefix = [body.get("system"), body.get("tools"), *((r, b) for r, _, b in walked if b["type"] not in THINKING)]
        before = next((b.get("signature") for b in reversed(thinking_in(body["messages"]))), "")
        words = f"Thought {uuid.uuid4().hex[:8]}.\n"
        thought = thinking(words, f"{_digest(words)}.{_digest(prefix)}.{_digest(before)}")
        if len(_open_loop(walked)) // 2 < self.steps:
            return [thought, text("Looking it up."), call(f"toolu_01{uuid.uuid4().hex}")]
        return [thought, text("At ten past six.")]

    def _faults(self, body):
        walked = list(_walk(body))
        yield from self._shape_faults(body, walked)
        yield from self._order_faults(_runs(walked))
        yield from self._signature_faults(body, walked)
        loop = _open_loop(walked)
        if loop and body.get("thinking", {}).get("type") == "enabled" and loop[-1][0][2]["type"] not in THINKING:
            yield "loop", f"{loop[-1][0][1]}.type: Expected `thinking` or `redacted_thinking`, but found `text`."

    def _shape_faults(self, body, walked):
        for i, message in enumerate(body["messages"]):
            if not message["content"]:
                yield "blank", f"messages.{i}: all messages must have non-empty content"
        if body["messages"][-1]["role"] != "user":
            yield "prefill", "This model does not support assistant message prefill."
        for _, path, block in walked:
            if block["type"] == "text" and not block["text"].strip():
                yield "blank" if not block["text"] else "spaces", "messages: text content blocks must be non-empty"
            if block["type"] == "tool_use" and not re.fullmatch(r"[\w-]+", block["id"]):
                yield "id", f"{path}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            if block["type"] == "tool_use" and not isinstance(block["input"], dict):
                yield "input", f"{path}.tool_use.input: Input should be a valid dictionary"
        if len(set(calls := _ids(walked, "tool_use"))) < len(calls):
            yield "repeat", "messages.1.content.1: `tool_use` ids must be unique"

    def _order_faults(self, runs):
        for before, after in pairwise([[], *runs, []]):
            leading = _ids(takewhile(lambda each: each[2]["type"] == "tool_result", after), "tool_result")
            if set(_ids(before, "tool_use")) - set(leading):
                yield (
                    "pair",
                    f"{before[0][1]}: `tool_use` ids were found without `tool_result` blocks immediately after",
                )
            if set(_ids(after, "tool_result")) - set(_ids(before, "tool_use")):
                yield "pair", f"{after[0][1]}: unexpected `tool_use_id` found in `tool_result` blocks"
        for run in runs:
            types = [block["type"] for _, _, block in run]
            if "thinking" in types and types[0] not in THINKING:
                yield "order", f"{run[0][1]}: With any thinking blocks, the first block must be thinking."
            if types[-1] == "thinking":
                yield "order", f"{run[0][1]}: The final block in an assistant message cannot be `thinking`."

    def _signature_faults(self, body, walked):
        prefix, before = [body.get("system"), body.get("tools")], ""
        for role, path, block in walked:
            if block["type"] not in THINKING:
                prefix.append((role, block))
                continue
            of_words, of_prefix, of_before, *_ = f"{block.get('signature')}...".split(".")
            if of_words != _digest(block.get("thinking")):
                yield "signature", f"{path}: Invalid `signature` in `thinking` block"
            # The oldest thinking may be left out, but none in between.
            elif self.binds and (of_prefix != _digest(prefix) or (before and of_before != _digest(before))):
                yield "prefix", f"{path}: {BOUND}"
            before = block.get("signature")


@contextmanager
def hosting():
    with scripted_upstream() as server:
        yield Host(server)
