"""The `otel-reasoning` command."""

from __future__ import annotations

import argparse
import io
import math
import os
import sys
from collections.abc import Sequence

from ..rules.config import split_names
from ..rules.providers import PROVIDERS
from ..version import __version__
from .terminal import BadInputError, complain

BAD_INPUT = 2
_INTERRUPTED = 130
_PIPE_CLOSED = 141


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        # Imported late, so that `check` does not load the OpenTelemetry SDK.
        if options.command == "check":
            from .check import run
        elif options.command == "serve":
            from .serve import run
        else:
            from .demo import run
        status = run(options)
        sys.stdout.flush()
    except BadInputError as error:
        complain(str(error))
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again at exit, and would report the same error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="otel-reasoning", description="Repairs reasoning models' chat traffic.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    check = commands.add_parser(
        "check",
        help="explain what is wrong with a saved history or a captured stream",
        description="Says which message of a saved history is wrong and why, or what a captured stream would give.",
        epilog="Exit status: 0 when clean, 1 with findings, 2 for bad input.",
    )
    check.add_argument("files", nargs="*", metavar="FILE", help="JSON, JSON Lines or a stream; - or none for stdin")
    check.add_argument("--model", help="overrides the model that the file names")
    _add_rule_flags(check)
    check.add_argument("--json", action="store_true", help="print one JSON document, for scripts")
    check.add_argument("--fix", metavar="OUT", help="write the repaired histories there, in the input's layout")

    demo = commands.add_parser(
        "demo",
        help="show one conversation through a bare and a wrapped client",
        description="Needs no key and no network. The standard OTEL_* variables make it export.",
    )
    demo.add_argument("--base-url", help="a real endpoint to use instead of the stand-in; reads OPENAI_API_KEY")
    demo.add_argument("--model", help="the model at --base-url")
    demo.add_argument("--duration", type=_seconds, default=0, metavar="SECONDS", help="then send traffic for so long")

    serve = commands.add_parser(
        "serve",
        help="run the repairs as a proxy, for a client in any language",
        description="Forwards requests to one upstream, repaired. The standard OTEL_* variables make it export.",
        epilog="The OTEL_REASONING_* variables apply too. A flag wins over them, but for OTEL_REASONING_MODE.",
    )
    serve.add_argument("--upstream", required=True, metavar="URL", help="the base URL that clients used before")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=_port, default=8787, help="0 for any free one (default: %(default)s)")
    serve.add_argument("--mode", help="repair (the default), observe or off")
    serve.add_argument("--memory", metavar="STORE", help="local (the default), none, sqlite:///FILE or redis://HOST")
    serve.add_argument("--save-refused", metavar="FOLDER", help="save refused requests there")
    _add_rule_flags(serve)
    serve.add_argument(
        "--shutdown-timeout",
        type=_seconds,
        default=600,
        metavar="SECONDS",
        help="how long open requests may go on after SIGTERM (default: %(default)s)",
    )

    for command in (check, demo, serve):
        command.add_argument(
            "--provider", type=str.lower, choices=PROVIDERS, metavar="NAME", help=f"one of: {', '.join(PROVIDERS)}"
        )
    return parser


def _add_rule_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--config", metavar="FILE", help="a TOML file of settings and routes")
    for flag, meaning in (("--enable", "opt-in kinds to switch on"), ("--disable", "kinds to switch off")):
        command.add_argument(
            flag, action="extend", type=split_names, default=[], metavar="KINDS", help=f"{meaning}, with commas"
        )


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
    return seconds
