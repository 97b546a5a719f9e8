"""Conversations that a release really held, to see that what it stored still opens.

`python -m tests.memory.released`, with that release of the package first on the path, prints what it stores for them.
"""

import json
import re
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import openai.lib.azure

from otel_reasoning import RedisMemory, SQLiteMemory
from tests.memory.pinned import HISTORY
from tests.support.rig import Rig
from tests.support.wire import DEEPSEEK, RANDOM_ID, TOOLS, assistant, call, calling, completion, result, user

THOUGHTS = ("One.", "Two.", "Three.")
PARALLEL = [call(RANDOM_ID), call("call_1", '{"port": "Cork"}')]
BUSY = [
    {"role": "system", "content": "Be brief."},
    {**user(), "files": ["a"]},
    calling(*PARALLEL, content="Looking."),
    *(result(each["id"]) for each in PARALLEL),
    assistant("Soon."),
    user("When?" * 400),
    calling(),
    result(),
]
ITEMS = [
    user(),
    {"type": "function_call", "call_id": "call_0", "name": "tide", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "call_0", "output": "06:10"},
    {"type": "function_call", "call_id": RANDOM_ID, "name": "tide", "arguments": "{}"},
    {"type": "function_call_output", "call_id": RANDOM_ID, "output": "06:10"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Soon."}]},
    user(),
]
_NAMED = {
    "extra_headers": {"X-Tenant-Id": "a", "Cookie": "sid=1; AWSALB=2", "x-portkey-metadata": '{"_user": "a"}'},
    "extra_body": {"user": "a", "metadata": {"team": {"id": 1}, "step": 2}, "documents": ["d"]},
}
_AZURE_HAS_HOOK = hasattr(openai.lib.azure, "_strip_azure_api_key_on_redirect")
# Each has a history, the arguments of its client, and those of its requests.
SCENES = {
    "plain": (HISTORY, {}, {}),
    "busy": (BUSY, {"default_query": {"access_token": "t"}, "project": "p"}, _NAMED),
    # The stored keys name a hook that only later SDKs give an Azure client.
    **({"azure": (HISTORY, {"sdk": openai.AzureOpenAI, "api_version": "1"}, {})} if _AZURE_HAS_HOOK else {}),
    **(
        {"responses": (ITEMS, {}, {"instructions": "Be brief.", **_NAMED})}
        if hasattr(openai.OpenAI, "responses")
        else {}
    ),
}


class Server(dict):
    """Stands for a redis-py client, as far as RedisMemory uses one."""

    def __init__(self, *stored):
        super().__init__(*stored)
        self.renewed, self.replies = set(), []

    def pipeline(self, transaction):
        self.replies = []
        return self

    def get(self, key):
        self.replies.append(super().get(key))

    def getex(self, key, px):
        self.renewed.add(key)
        self.get(key)

    def set(self, key, value, px, nx=False):
        self.replies.append(is_written := not (nx and key in self))
        if is_written:
            self[key] = value.decode()

    def execute(self, raise_on_error):
        return self.replies


def _send(rig, memory, scene, history, reply):
    _, arguments, request = SCENES[scene]
    client = rig.wrap(rig.bare(f"{DEEPSEEK}/v1", **arguments), memory=memory, provider="deepseek")
    rig.reply(reply)
    if scene == "responses":
        client.responses.create(model=scene, input=history, tools=TOOLS, **request)
    else:
        client.chat.completions.create(model=scene, messages=history, tools=TOOLS, **request)


def hold(rig, memory, scene):
    history = SCENES[scene][0]
    turns = [at for at, each in enumerate(history) if each.get("role") == "assistant" or "arguments" in each]
    for position, thought in zip(turns, THOUGHTS, strict=True):
        reply = completion({**history[position], "reasoning_content": thought})
        if scene == "responses":
            thinking = {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": thought}]}
            reply = {"id": "r", "object": "response", "status": "completed", "output": [thinking, history[position]]}
        _send(rig, memory, scene, history[:position], reply)


def replay(rig, memory, scene):
    """The thoughts that go out with the scene's whole history."""
    reply = {"id": "r", "object": "response", "output": [ITEMS[5]]} if scene == "responses" else completion()
    _send(rig, memory, scene, SCENES[scene][0], reply)
    return re.findall("|".join(map(re.escape, THOUGHTS)), rig.requests[0].content.decode())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        server, path = Server(), Path(folder, "memory.db")
        for memory in (RedisMemory(server, timeout=10), SQLiteMemory(path, timeout=10)):
            for scene in SCENES:
                hold(Rig(), memory, scene)
        with closing(sqlite3.connect(path)) as file:
            pragmas = [
                f"PRAGMA {name} = {file.execute(f'PRAGMA {name}').fetchone()[0]};"
                for name in ("application_id", "user_version")
            ]
            print(json.dumps({"redis": server, "sqlite": [*pragmas, *file.iterdump()]}, indent=1))
else:
    STORED_BY_0_2_0 = json.loads(Path(__file__).with_name("stored_by_0_2_0.json").read_text())
