"""`otel-reasoning demo`, which sends one conversation through a bare and a wrapped client."""

from __future__ import annotations

import argparse
import logging
import os
import random
import textwrap
import time
from collections import Counter
from contextlib import ExitStack
from itertools import zip_longest
from urllib.parse import urlsplit

from opentelemetry.sdk.metrics.export import InMemoryMetricReader, Sum

from ...api import wrap
from ...call.log import logger
from ...conventions import names
from ...memory.local import LocalMemory
from ..exporting import Exporting
from ..terminal import BadInputError, Progress, counted, safe, shortened
from . import script
from .agent import Agent, Endpoint, Outcome

_WIDTH = 37
_STAND_INS = (
    ("openrouter", "deepseek/deepseek-r1", (script.PLAIN, script.UNTHINKING, script.PLAIN, script.CUT)),
    ("mistral", "magistral-medium-latest", (script.BLOCKS, script.BLOCKS, script.FAILING)),
    ("deepseek", "deepseek-flash", (script.UNTHINKING, script.TOOL, script.EXHAUSTING)),
    ("vllm", "qwen3-8b", (script.TAGS, script.TAGS, script.LEAKING)),
)
_PAUSE_SECONDS = 0.1


class Pipeline(Exporting):
    """Exports as asked, and also keeps the counters for the demo to show."""

    def __init__(self) -> None:
        self._metrics = InMemoryMetricReader()
        super().__init__("otel-reasoning-demo", [self._metrics])

    def counters(self) -> dict[tuple[str, str], float]:
        """The counters' totals, by metric and by kind or outcome."""
        totals: Counter[tuple[str, str]] = Counter()
        data = self._metrics.get_metrics_data()
        scopes = [scope for resource in (data.resource_metrics if data else ()) for scope in resource.scope_metrics]
        for metric in (metric for scope in scopes if scope.scope.name == names.SCOPE for metric in scope.metrics):
            for point in metric.data.data_points if isinstance(metric.data, Sum) else ():
                labels = point.attributes or {}
                totals[metric.name, str(labels.get(names.KIND) or labels.get(names.OUTCOME) or "")] += int(point.value)
        return dict(totals)


def run(options: argparse.Namespace) -> int:
    with ExitStack() as stack:
        real = _real_endpoint(options)
        pipeline = stack.enter_context(Pipeline())
        endpoint = real or Endpoint(
            stack.enter_context(script.scripted_provider()), "stand-in", "unused", options.provider, local=True
        )
        if endpoint.local:
            # The stand-in's faults are deliberate, and their warnings would bury the output.
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        bare, wrapped = (stack.enter_context(Agent(endpoint)) for _ in range(2))
        try:
            wrap(wrapped.client, provider=endpoint.provider, memory=LocalMemory(), **pipeline.providers)
        except ValueError as error:
            raise BadInputError(str(error)) from error
        target = "a stand-in provider" if endpoint.local else safe(endpoint.model)
        print(f"One conversation with {target}, sent twice by a loop that, like many")
        print("frameworks, replays reasoning as a message of its own and drops it on tool calls.")
        _print_row("BARE CLIENT", "WRAPPED CLIENT")
        answered = False
        for number, question in enumerate(script.CONVERSATION, 1):
            outcomes = bare.ask(question), wrapped.ask(question)
            print(f"{number}. {question}")
            _print_row(*(f"assistant messages sent: {outcome.assistant_messages}" for outcome in outcomes))
            _print_row(*map(_result, outcomes))
            answered |= not outcomes[1].failed
        print("\nCounters")
        for (name, label), value in sorted(pipeline.counters().items()):
            print(f"   {name:<33}{label:<28}{value:>6.0f}")
        if not answered:
            raise BadInputError("No call was answered. Check --base-url, --model and OPENAI_API_KEY.")
        if options.duration:
            _send_traffic(endpoint, pipeline, options.duration)
    return 0


def _real_endpoint(options: argparse.Namespace) -> Endpoint | None:
    if options.base_url is None and options.model is None:
        return None
    if not options.base_url or not options.model:
        raise BadInputError("--base-url and --model go together.")
    try:
        url = urlsplit(options.base_url)
        well_formed = url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        well_formed = False
    if not well_formed or not options.base_url.isprintable():
        raise BadInputError("--base-url takes a URL such as https://api.deepseek.com")
    return Endpoint(options.base_url, options.model, os.environ.get("OPENAI_API_KEY") or "unused", options.provider)


def _result(outcome: Outcome) -> str:
    text = shortened(outcome.text, 140)
    if outcome.failed:
        return f"FAILED {text}"
    return f"answer: {text}{' (refusal cured)' if outcome.refusals else ''}" if text else "(stopped)"


def _print_row(left: str, right: str) -> None:
    for one, other in zip_longest(textwrap.wrap(left, _WIDTH), textwrap.wrap(right, _WIDTH), fillvalue=""):
        print(f"   {one:<{_WIDTH}} | {other}".rstrip())


def _send_traffic(endpoint: Endpoint, pipeline: Pipeline, seconds: float) -> None:
    """Sends varied traffic for a set time, to fill a dashboard."""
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
            if (number := sum(message["role"] == "user" for message in agent.history) % len(questions)) == 0:
                agent.history.clear()
            agent.ask(questions[number])
            asked += 1
            time.sleep(_PAUSE_SECONDS)
    print(f"\nAsked {counted(asked, 'more question')} in {seconds:g} s.")
