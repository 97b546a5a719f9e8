"""`otel-reasoning demo`, which sends one conversation through a bare and a wrapped client."""

from __future__ import annotations

import argparse
import logging
import os
from contextlib import ExitStack
from urllib.parse import urlsplit

from ...api import wrap
from ...call.log import logger
from ...memory.local import LocalMemory
from ..terminal import BadInputError
from . import display, traffic
from .agent import Agent, Endpoint
from .pipeline import Pipeline
from .script import CONVERSATION
from .stand_in import serving


def run(options: argparse.Namespace) -> int:
    with ExitStack() as stack:
        real = _real_endpoint(options)
        pipeline = stack.enter_context(Pipeline())
        endpoint = real or Endpoint(stack.enter_context(serving()), "stand-in", "unused", options.provider, local=True)
        if endpoint.local:
            # The stand-in's faults are deliberate, and their warnings would bury the output.
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        bare, wrapped = (stack.enter_context(Agent(endpoint)) for _ in range(2))
        try:
            wrap(wrapped.client, provider=endpoint.provider, memory=LocalMemory(), **pipeline.providers)
        except ValueError as error:
            raise BadInputError(str(error)) from error
        display.introduction(endpoint)
        answered = False
        for number, question in enumerate(CONVERSATION, 1):
            outcomes = bare.ask(question), wrapped.ask(question)
            display.turn(number, question, *outcomes)
            answered |= not outcomes[1].failed
        display.counters(pipeline.counters())
        if not answered:
            raise BadInputError("No call was answered. Check --base-url, --model and OPENAI_API_KEY.")
        if options.duration:
            traffic.send(endpoint, pipeline, options.duration)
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
