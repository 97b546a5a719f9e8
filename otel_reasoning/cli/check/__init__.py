"""`otel-reasoning check`: says what is wrong with saved histories and captured streams."""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext

from ...rules.config import load_config
from ..terminal import BadInputError, Progress
from .captures import check_capture, is_capture
from .checker import Checker
from .documents import documents
from .histories import Histories
from .message_lines import check_documents
from .recordings import NOTHING_RECORDED
from .report import Report
from .source import STDIN, opened, replacing


def run(options: argparse.Namespace) -> int:
    paths = options.files or [STDIN]
    if not options.files and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInputError("Name a file to check, or pipe one in.")
    if options.fix is not None and len(paths) > 1:
        raise BadInputError("--fix takes one input at a time.")
    try:
        config = load_config(**{name: getattr(options, name) for name in ("provider", "enable", "disable", "config")})
    except (TypeError, ValueError) as error:
        raise BadInputError(str(error)) from error
    report = Report(progress := Progress(), as_json=options.json)
    for path in paths:
        try:
            with opened(path, progress) as source:
                _check(Checker(source, config, options.model, report), options.fix)
        except BadInputError as error:
            report.error(str(error))
        except RecursionError:
            report.error(f"{path}: the JSON is nested too deeply")
        except MemoryError:
            report.error(f"{path}: too large for the memory that is left; JSON Lines is read a line at a time")
    report.close()
    return 2 if report.errors else int(bool(report.counts))


def _check(checker: Checker, fix: str | None) -> None:
    source = checker.source
    text = source.read()
    if is_capture(text):
        if fix is not None:
            raise BadInputError(f"{source.name}: this is a captured stream, and --fix writes only histories")
        check_capture(checker, source.with_the_rest(text, 1))
        return
    with nullcontext() if fix is None else replacing(fix, source.encoding) as write:
        check_documents(Histories(checker, is_fixing=fix is not None), documents(source, text), write)
        if not checker.conversations:
            raise BadInputError(f"{source.name}: {NOTHING_RECORDED}")
