"""The proxy under test: in a thread, where a rig can watch it, or as the command that a user runs."""

import asyncio
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

from otel_reasoning.call import checked_settings
from otel_reasoning.proxy import Proxy, Server, Upstream

from .processes import ROOT

COMMAND = (sys.executable, "-m", "otel_reasoning")


@contextmanager
def proxying(upstream_url, rig, **options):
    """Yields the base URL for clients."""
    upstream = Upstream(upstream_url)
    proxy = Proxy(upstream, checked_settings(**{"memory": rig.memory, **rig.providers, **options}))
    started, ports, stops = threading.Event(), [], []

    async def serve():
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        stops.append(lambda: loop.call_soon_threadsafe(stop.set))
        async with upstream, Server(proxy) as server:
            ports.append(await server.listen("127.0.0.1", 0))
            started.set()
            await stop.wait()

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    assert started.wait(20), "the proxy did not start"
    try:
        yield f"http://127.0.0.1:{ports[0]}/v1"
    finally:
        stops[0]()
        thread.join()


@contextmanager
def serve_command(upstream_url, *flags, command=COMMAND, env=None, **options):
    """Yields the process of `otel-reasoning serve`, with the base URL that it printed as its `url`."""
    words = [*map(str, command), "serve", "--upstream", upstream_url, "--port", "0", *map(str, flags)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(words, env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}, **pipes) as process:
        try:
            first = process.stdout.readline()
            assert first.startswith("Base URL: "), first + (process.stderr.read() if process.stderr else "")
            process.url = first.split()[-1]
            yield process
        finally:
            process.kill()
