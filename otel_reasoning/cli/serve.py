"""`otel-reasoning serve`, which runs the proxy until it is told to stop."""

from __future__ import annotations

import argparse
import asyncio
import gc
import logging
import os
import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ..call import checked_settings
from ..findings import Findings
from .exporting import Exporting
from .lines import Lines
from .terminal import BadInputError, counted, shortened

if TYPE_CHECKING:
    from ..proxy import Proxy

_SETTINGS = ("provider", "config", "memory", "mode", "enable", "disable", "save_refused")
# Young collections are rarer than by default, and full ones about as frequent.
_GC_THRESHOLDS = (10_000, 1, 4)
_CLOCK = "%H:%M:%S"


def run(options: argparse.Namespace) -> int:
    try:
        from ..proxy import Proxy, Upstream

        upstream = Upstream(options.upstream)
    except ModuleNotFoundError as error:
        raise BadInputError(f"serve needs {error.name}. Install the extra otel-reasoning[serve].") from error
    except ValueError as error:
        raise BadInputError(str(error)) from error
    given = {name: value for name in _SETTINGS if (value := getattr(options, name)) is not None}
    log = Lines(sys.stderr)
    logging.basicConfig(stream=log, format="%(asctime)s %(levelname)s %(message)s", datefmt=_CLOCK)
    with log, Exporting("otel-reasoning-proxy") as exporting, Lines(sys.stdout) as lines:
        try:
            settings = checked_settings(**given, **exporting.providers)
        except (ImportError, TypeError, ValueError) as error:
            raise BadInputError(str(error)) from error
        proxy = Proxy(upstream, settings, lambda model, findings: lines.print(_summary(model, findings)))
        asyncio.run(_serve(proxy, options, lines))
    return 0


async def _serve(proxy: Proxy, options: argparse.Namespace, lines: Lines) -> None:
    from ..proxy import Server

    signals = _stop_signals()
    async with proxy.upstream, Server(proxy) as server:
        try:
            port = await server.listen(options.host, options.port)
        except (OSError, UnicodeError) as error:
            raise BadInputError(f"Cannot listen on {options.host}, port {options.port}: {_reason(error)}") from error
        _allow_many_sockets()
        # What is loaded by now stays for good, so the collector need not look at it again.
        gc.freeze()
        # A long history is thousands of objects that die with their call, and need no collecting before that.
        gc.set_threshold(*_GC_THRESHOLDS)
        lines.print(f"Base URL: {_base_url(options.host, port)}")
        lines.print(f"Upstream: {proxy.upstream.base_url} (mode {proxy.settings.mode})")
        await signals.get()
        if server.open_requests:
            lines.print(f"Waiting for {counted(server.open_requests, 'request')}. A second signal stops at once.")
        endings = [asyncio.ensure_future(server.drain()), asyncio.ensure_future(signals.get())]
        await asyncio.wait(endings, timeout=options.shutdown_timeout, return_when=asyncio.FIRST_COMPLETED)


def _stop_signals() -> asyncio.Queue[int]:
    loop, signals = asyncio.get_running_loop(), asyncio.Queue[int]()
    for number in (signal.SIGINT, signal.SIGTERM):
        # On Windows, Ctrl+C simply interrupts.
        with suppress(NotImplementedError):
            loop.add_signal_handler(number, signals.put_nowait, number)
    return signals


def _allow_many_sockets() -> None:
    """Each stream takes two, and the usual soft limit on open files is 1,024, or 256 on macOS."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (max(soft, 10_240) if hard == resource.RLIM_INFINITY else hard, hard)
        )


def _reason(error: Exception) -> str:
    number = getattr(error, "errno", None) or 0
    return os.strerror(number) if number > 0 else "no such address"


def _base_url(host: str, port: int) -> str:
    from ..proxy import BASE_PATH

    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{BASE_PATH}"


def _summary(model: str, findings: Findings) -> str:
    found = " ".join(f"{kind}={count}" for kind, count in findings.totals().items())
    return f"{time.strftime(_CLOCK)} {shortened(model, 60)} {found}"
