"""The requests and replies that the workloads are made of."""

import base64
import json
import random

from tests.support import wire

TOOLS = [
    {
        "type": "function",
        "function": {
            "name": f"tool_{number}",
            "description": "Looks something up.",
            "parameters": {"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]},
        },
    }
    for number in range(5)
]
WORD = "tide "


def deepseek_event(delta, finish=None, **fields):
    choices = [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]
    return wire.event(wire.chunk(choices=choices, system_fingerprint="fp_1", **fields))


def reasoning_events(chunks):
    """Four fifths reasoning, then the answer, one event per read as from a socket."""
    thought = deepseek_event({"content": None, "reasoning_content": WORD})
    answer = deepseek_event({"content": WORD, "reasoning_content": None})
    yield deepseek_event({"role": "assistant", "content": None, "reasoning_content": ""})
    for number in range(chunks - 2):
        yield thought if number < chunks * 4 // 5 else answer
    yield deepseek_event({"content": ""}, "stop", usage=wire.USAGE)
    yield b"data: [DONE]\n\n"


def gateway_events(chunks):
    """As OpenRouter streams: each chunk repeats the role and the detail's format, so each needs repair."""
    details = [wire.detail(WORD, format="unknown")]
    return [
        wire.event(wire.chunk(wire.assistant("", reasoning=WORD, reasoning_details=details), provider="p"))
    ] * chunks


def tagged_events(chunks):
    """A think block in the content, so each chunk is rewritten."""
    return [deepseek_event(wire.assistant("<think>")), *[deepseek_event({"content": WORD})] * (chunks - 1)]


def history(messages, arguments=lambda number: {"port": f"port {number}"}):
    """A tool loop from which a framework has dropped the reasoning, so that every assistant message is repaired."""
    rounds, generator = [], random.Random(0)
    for number in range(messages // 4):
        call_id = f"call_00_{generator.getrandbits(96):024x}"
        call = wire.call(call_id, json.dumps(arguments(number)), "tool_0")
        rounds += [wire.user(WORD * 20), wire.calling(call), wire.result(call_id, WORD * 40), wire.assistant(WORD * 40)]
    return rounds


def text_turns(messages):
    return [wire.user(WORD * 20), wire.assistant(WORD * 40)] * (messages // 2)


def images(count):
    """Each is 1 MB as base64, in a user message of its own that has been answered."""
    messages, generator = [], random.Random(0)
    for _ in range(count):
        url = "data:image/png;base64," + base64.b64encode(generator.randbytes(750_000)).decode()
        parts = [wire.text_part(WORD * 20), {"type": "image_url", "image_url": {"url": url}}]
        messages += [wire.user(parts), wire.assistant(WORD * 40)]
    return [*messages, wire.user()]


def long_argument_lists(calls):
    """A tool loop in which each call's arguments list 2,000 numbers, about 13 kB."""
    loop = history(calls * 4, lambda number: {"readings": list(range(number * 100, number * 100 + 2_000))})
    return [wire.user(), *(message for message in loop if "tool_calls" in message or message["role"] == "tool")]


def response(*output, status="completed"):
    usage = {
        "input_tokens": 9,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": 7,
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": 16,
    }
    fields = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-5", "status": status}
    settings = {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    return {**fields, **settings, "output": list(output), "usage": usage if output else None}


def answer_item(text, item_id="msg_1"):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": item_id, "role": "assistant", "status": "completed", "content": content}


def response_events(deltas):
    """An answer as OpenAI streams it, which needs no repair."""
    item = answer_item(WORD * deltas)
    part, place = item["content"][0], {"item_id": item["id"], "output_index": 0, "content_index": 0}
    events = [
        ("created", {"response": response(status="in_progress")}),
        ("output_item.added", {"output_index": 0, "item": {**item, "status": "in_progress", "content": []}}),
        ("content_part.added", {**place, "part": {**part, "text": ""}}),
        *[("output_text.delta", {**place, "delta": WORD, "logprobs": [], "obfuscation": "x7Kq2mVb9Tz"})] * deltas,
        ("output_text.done", {**place, "text": part["text"], "logprobs": []}),
        ("content_part.done", {**place, "part": part}),
        ("output_item.done", {"output_index": 0, "item": item}),
        ("completed", {"response": response(item)}),
    ]
    return [
        f"event: response.{name}\n".encode()
        + wire.event({"type": f"response.{name}", "sequence_number": number, **fields})
        for number, (name, fields) in enumerate(events)
    ]


def input_items(count):
    """A stateless tool loop, replayed whole with its encrypted reasoning."""
    items, generator = [], random.Random(0)
    for number in range(count // 5):
        unique = f"{generator.getrandbits(96):024x}"
        encrypted = base64.b64encode(generator.randbytes(900)).decode()
        call = {"name": "tool_0", "arguments": json.dumps({"port": f"port {number}"})}
        items += [
            wire.user(WORD * 20),
            {"type": "reasoning", "id": f"rs_{unique}", "summary": [], "encrypted_content": encrypted},
            {"type": "function_call", "id": f"fc_{unique}", "call_id": f"call_{unique}", **call},
            {"type": "function_call_output", "call_id": f"call_{unique}", "output": WORD * 40},
            answer_item(WORD * 40, f"msg_{unique}"),
        ]
    return items
