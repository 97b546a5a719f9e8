"""Where the examples send their calls: OPENAI_BASE_URL, OPENAI_API_KEY and MODEL if set, else the demo's stand-in."""

import atexit
import os
from contextlib import ExitStack

from otel_reasoning.cli.demo.script import scripted_provider

_servers = ExitStack()
atexit.register(_servers.close)

BASE_URL = os.environ.get("OPENAI_BASE_URL") or _servers.enter_context(scripted_provider())
API_KEY = os.environ.get("OPENAI_API_KEY", "unused")
MODEL = os.environ.get("MODEL", "stand-in")
