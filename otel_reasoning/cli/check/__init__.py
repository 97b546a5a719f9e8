"""`otel-reasoning check`: says what is wrong with saved histories and captured streams."""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext

from ...rules.config import load_config
from ..terminal import BadInputError
from .captures import check_capture, is_capture
from .checker import Checker
from .files import MAX_LENGTH, STDIN, Source, replacing
from .layouts import check_documents
from .recordings import NOTHING_RECORDED
from .report import Report


def run(options: argparse.Namespace) -> int:
    paths = options.files or [STDIN]
    if STDIN in paths and (sys.stdin is None or (sys.stdin.isatty() and not options.files)):
        raise BadInputError("Name a file to check, or pipe one in.")
    if options.fix is not None and len(paths) > 1:
        raise BadInputError("--fix takes one input at a time.")
    try:
        config = load_config(**{name: getattr(options, name) for name in ("provider", "enable", "disable", "config")})
    except (TypeError, ValueError) as error:
        raise BadInputError(str(error)) from error
    report = Report(as_json=options.json)
    for path in paths:
        report.file = "<stdin>" if path == STDIN else path
        try:
            with sys.stdin.buffer if path == STDIN else open(path, "rb") as file:
                _check(Source(file), Checker(config, options.model, report, options.fix is not None), options.fix)
        except (BadInputError, ValueError) as error:
            report.error(str(error))
        except BrokenPipeError:  # That is standard output's, and not the file's.
            raise
        except OSError as error:
            is_writing = options.fix is not None and error.filename != path
            report.error(f"{f'{options.fix} cannot be written' if is_writing else 'cannot be read'}: {error.strerror}")
        except RecursionError:
            report.error("the JSON is nested too deeply")
        except MemoryError:
            report.error("too large for the memory that is left; JSON Lines is read a line at a time")
    report.close()
    return 2 if report.errors else int(bool(report.counts) or report.has_fault)


def _check(source: Source, checker: Checker, fix: str | None) -> None:
    text = source.read()
    if not is_capture(text):
        with nullcontext() if fix is None else replacing(fix, source.encoding) as write:
            check_documents(checker, source.documents(text), write)
            if not checker.conversation:
                raise BadInputError(NOTHING_RECORDED)
    elif fix is None:
        check_capture(checker, source, text + source.read(MAX_LENGTH))
    else:
        raise BadInputError("this is a captured stream, and --fix writes only histories")
