"""The proxies under test, each in a process of its own."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

from .traffic import KEY, MODEL, Chat

FLOOR, GATEWAY = "does nothing", "LiteLLM"
LITELLM = Path(__file__).parents[2] / ".venv-gateway/bin/litellm"
_START_SECONDS = 180


def commands(api, upstream, litellm):
    """By name: the words of a command that takes a port as its last one, and its variables."""
    provider = ["--provider", "deepseek"] if isinstance(api, Chat) else []
    serve = [sys.executable, "-m", "otel_reasoning", "serve", "--upstream", upstream, *provider, "--port"]
    found = {
        FLOOR: ([sys.executable, Path(__file__).with_name("passthrough.py"), upstream], {}),
        "serve": (serve, {}),
        "serve, exporting OTLP": (serve, {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{upstream}/otlp"}),
    }
    if litellm and isinstance(api, Chat):
        found[GATEWAY] = (
            [litellm, "--model", f"deepseek/{MODEL}", "--api_base", upstream, "--host", "127.0.0.1", "--port"],
            {"DEEPSEEK_API_KEY": KEY, "LITELLM_MASTER_KEY": KEY, "LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        )
    return found


class Contender:
    """A running proxy. None of them has child processes."""

    def __init__(self, port, pid):
        self.url, self._folder = f"http://127.0.0.1:{port}/v1/", Path(f"/proc/{pid}")
        self._clock = ~pid << 3 | 2  # Linux's id of a process's CPU clock. /proc counts only hundredths.

    def cpu_seconds(self):
        return time.clock_gettime(self._clock)

    def mebibytes(self):
        """The resident set, with shared libraries counted in full."""
        return int((self._folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@asynccontextmanager
async def running(words, variables):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    inherited = {name: value for name, value in os.environ.items() if not _steers_traffic(name)}
    with subprocess.Popen([*words, str(port)], stdout=subprocess.DEVNULL, env=inherited | variables) as process:
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"The proxy did not start: {words}")
                await asyncio.sleep(0.1)
            yield Contender(port, process.pid)
        finally:
            process.kill()


def _steers_traffic(variable):
    return variable.startswith("OTEL_") or variable.upper().endswith("_PROXY")


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
