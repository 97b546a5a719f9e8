"""Mutates replies, reads each beside the bare client, and names any way in which the wrapper did worse."""

import copy
import json
import random
import re
from collections import defaultdict

import openai

from otel_reasoning.kinds import KINDS

from . import wire
from .rig import Rig, chat_helpers, dumped

KEPT_CHUNKS = 16
FIELDS = (
    *("role", "content", "reasoning", "reasoning_content", "reasoning_details", "tool_calls", "function", "name"),
    *(
        "arguments",
        "id",
        "type",
        "index",
        "delta",
        "message",
        "choices",
        "finish_reason",
        "usage",
        "logprobs",
        "object",
    ),
)
VALUES = (None, None, "", "", " ", "x", "{}", "stop", "tool_calls", 0, 1, -1, 1.5, True, False, [], {}, [None], [{}])
OTHER_EVENTS = (
    {"object": "ping", "id": "ping-1"},
    {"object": "billing.summary", "id": "bill-1", "choices": [], "usage": {"cost": 1}},
    wire.completion(wire.assistant("A copy.")),
    wire.chunk(finish="stop"),
    wire.chunk(choices=[], usage=wire.USAGE),
)
_TEXT_FIELDS = ("reasoning", "reasoning_content", "content")
_NOT_TEXT = re.compile(r"<\|channel\|>\w+|<\|start\|>assistant|<[^<>]{1,20}>|\[/?THINK\]|◁/?think▷|\s")


def shortened(reply):
    """A long stream without most of its middle, where one chunk is like the next."""
    if not isinstance(reply, list):
        return reply
    middle = range(KEPT_CHUNKS // 2, len(reply) - KEPT_CHUNKS // 2)
    return [chunk for at, chunk in enumerate(reply) if at not in middle or '"arguments"' in json.dumps(chunk)]


def mutated(reply, chance):
    """A copy with one or two faults: a field dropped, replaced or added; or an event repeated, lost, moved or added."""
    reply = copy.deepcopy(reply)
    for _ in range(chance.randint(1, 2)):
        if isinstance(reply, list) and len(reply) > 1 and chance.random() < 0.3:
            _mutate_events(reply, chance)
        else:
            _mutate_field(chance.choice(reply) if isinstance(reply, list) else reply, chance)
    return reply


def _mutate_events(events, chance):
    at, action = chance.randrange(len(events)), chance.choice(["repeat", "lose", "move", "add"])
    if action == "repeat":
        events.insert(at, copy.deepcopy(events[at]))
    elif action == "add":
        events.insert(at + 1, copy.deepcopy(chance.choice(OTHER_EVENTS)))
    else:
        event = events.pop(at)
        if action == "move":
            events.insert(at + 1, event)


def _mutate_field(event, chance):
    holders = [event, *(value for _, value in _walk(event.get("choices")) if isinstance(value, dict))]
    holder = chance.choice(holders)
    field = chance.choice(list(holder) if holder and chance.random() < 0.8 else FIELDS)
    if chance.random() < 0.3:
        holder.pop(field, None)
    else:
        holder[field] = copy.deepcopy(chance.choice(VALUES))


def _walk(value, path=()):
    """Every value within this one, with the field names that lead to it."""
    yield path, value
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _walk(item, (*path, field))
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, path)


class Comparison:
    """A bare client and a wrapped one, on the same replies."""

    def __init__(self):
        self._rig, self._found = Rig(), []
        self._bare = self._rig.bare()
        self._wrapped = self._rig.client(on_finding=self._found.append)

    def faults_in_mutations(self, reply, seed, count):
        """Each fault, with the way of reading and the mutated reply that show it."""
        for number in range(count):
            changed = mutated(shortened(reply), random.Random(f"{seed} {number}"))
            for way in ("create", "stream" if isinstance(changed, list) else "parse"):
                if fault := self.fault(changed, way):
                    yield fault, way, changed

    def fault(self, reply, way):
        self._found.clear()
        bare, wrapped = self._read(self._bare, reply, way), self._read(self._wrapped, reply, way)
        self._rig.exporter.clear()
        kinds = {finding.kind for finding in self._found}
        if "internal_error" in kinds:
            return "internal error"
        if isinstance(bare, Exception):
            return None
        if isinstance(wrapped, Exception):
            # `parse` is meant to raise on `length`, however the provider spelled it.
            return None if isinstance(wrapped, openai.LengthFinishReasonError) else f"raised {wrapped!r}"
        # The bare helper skips a mislabelled chunk, and may then show half a tag as text; a plain loop does not.
        if _loses_text(bare, wrapped) and _loses_text(self._read(self._bare, reply, "create"), wrapped):
            return "lost text"
        if _loses_arguments(reply, bare, wrapped):
            return "lost arguments"
        counted = any(kind == "unknown_content" or not KINDS[kind].anomaly for kind in kinds)
        return None if counted or _added_up(bare) == _added_up(wrapped) else "changed with no finding"

    def _read(self, client, reply, way):
        self._rig.reply(reply)
        request = {"model": "m", "messages": [wire.user()]}
        try:
            if way == "parse":
                return [dumped(chat_helpers(client).parse(**request))]
            if way == "stream":
                with chat_helpers(client).stream(**request) as stream:
                    return [dumped(stream.get_final_completion())]
            result = client.chat.completions.create(**request, stream=isinstance(reply, list))
            return [dumped(each) for each in (result if isinstance(reply, list) else [result])]
        except Exception as error:
            return error


def _strings(objects, fields):
    """The strings under these fields of every delta and message, at any depth, choice by choice."""
    choices = [value for path, value in _walk(objects) if path == ("choices",) and isinstance(value, dict)]
    choices.sort(key=lambda choice: choice.get("index") == 1)
    return [
        value
        for choice in choices
        for field in fields
        for path, value in _walk(choice)
        if isinstance(value, str) and len(path) > 1 and path[-1] == field
    ]


def _loses_text(bare, wrapped):
    """Text may move between content and reasoning, or lose its tags; but all of it must come, and in order."""
    thought, answer = ("".join(_strings(wrapped, fields)) for fields in (_TEXT_FIELDS[:2], _TEXT_FIELDS[2:]))
    orders = (thought + answer, "".join(_strings(wrapped, (*_TEXT_FIELDS, "text"))))
    texts = [*("".join(_strings(bare, [field])) for field in _TEXT_FIELDS), *_strings(bare, ["text"])]
    wanted = (_NOT_TEXT.sub("", text) for text in texts)
    return not all(any(_is_subsequence(text, order) for order in orders) for text in wanted)


def _is_subsequence(text, within):
    rest = iter(within)
    return all(character in rest for character in text)


def _loses_arguments(reply, bare, wrapped):
    """Each fragment that the bare client delivers must come too. A repeat is there once; `{}` says nothing."""
    had, has = ("".join("".join(_strings(objects, ["arguments"])).split()) for objects in (bare, wrapped))
    fragments = {"".join(fragment.split()) for fragment in _strings(reply, ["arguments"])} - {"{}"}
    return any(fragment in had and fragment not in has for fragment in fragments)


def _added_up(objects):
    """A reply apart from how it was cut into chunks: its texts joined, and the set of every other field's values."""
    texts, others = defaultdict(str), set()
    for path, value in _walk(objects):
        if isinstance(value, str) and path and path[-1] in (*_TEXT_FIELDS, "arguments"):
            texts[path] += value
        elif value and not isinstance(value, dict | list):
            others.add((path, value))
    return {path: text for path, text in texts.items() if text}, others
