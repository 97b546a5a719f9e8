"""Varied traffic for a set time, to fill a dashboard."""

from __future__ import annotations

import random
import time
from contextlib import ExitStack

from ...api import wrap
from ..terminal import Progress, counted
from . import script
from .agent import Agent, Endpoint
from .pipeline import Pipeline

_STAND_INS = (
    ("openrouter", "deepseek/deepseek-r1", (script.PLAIN, script.UNTHINKING, script.PLAIN, script.CUT)),
    ("mistral", "magistral-medium-latest", (script.BLOCKS, script.BLOCKS, script.FAILING)),
    ("deepseek", "deepseek-v4-flash", (script.UNTHINKING, script.TOOL, script.EXHAUSTING)),
    ("vllm", "qwen3-8b", (script.TAGS, script.TAGS, script.LEAKING)),
)
_PAUSE_SECONDS = 0.1


def send(endpoint: Endpoint, pipeline: Pipeline, seconds: float) -> None:
    cast = [(endpoint._replace(provider=name, model=model), questions) for name, model, questions in _STAND_INS]
    progress, started, asked = Progress(log_every=10), time.monotonic(), 0
    with ExitStack() as stack:
        stack.callback(progress.clear)
        agents = []
        for where, questions in cast if endpoint.local else [(endpoint, script.CONVERSATION)]:
            agents.append((agent := stack.enter_context(Agent(where)), questions))
            wrap(agent.client, provider=where.provider, **pipeline.providers)
        while (elapsed := time.monotonic() - started) < seconds:
            progress.show(f"Sending traffic: {elapsed:.0f} of {seconds:.0f} s, {counted(asked, 'question')}")
            agent, questions = random.choice(agents)
            if len(agent.history) >= 3 * len(questions):
                agent.history.clear()
            agent.ask(questions[sum(message["role"] == "user" for message in agent.history)])
            asked += 1
            time.sleep(_PAUSE_SECONDS)
    print(f"\nAsked {counted(asked, 'more question')} in {seconds:g} s.")
