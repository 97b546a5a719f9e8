"""`otel-reasoning check`."""

from __future__ import annotations

import argparse
import sys
from contextlib import ExitStack

from ... import kinds
from ...rules.providers import UNKNOWN, provider_named
from ..terminal import BadInputError, Progress
from .captures import check_capture, is_capture
from .documents import documents
from .histories import Checks, Histories
from .report import JsonReport, Report, TextReport
from .source import STDIN, Source, opened
from .writing import replacing


def run(options: argparse.Namespace) -> int:
    paths = options.files or [STDIN]
    if not options.files and (sys.stdin is None or sys.stdin.isatty()):
        raise BadInputError("Name a file to check, or pipe one in.")
    if options.fix is not None and len(paths) > 1:
        raise BadInputError("--fix takes one input at a time.")
    try:
        off = kinds.switched_off(options.enable, options.disable)
    except ValueError as error:
        raise BadInputError(str(error)) from error
    checks = Checks(provider_named(options.provider) if options.provider else UNKNOWN, options.model, off)
    progress = Progress()
    report = JsonReport(progress) if options.json else TextReport(progress, provider_given=bool(options.provider))
    for path in paths:
        try:
            with opened(path, progress) as source:
                _check(source, checks, report, options.fix)
        except BadInputError as error:
            report.error(str(error))
    report.close()
    return 2 if report.errors else int(bool(report.counts))


def _check(source: Source, checks: Checks, report: Report, fix: str | None) -> None:
    if is_capture(source.first_line()):
        if fix is not None:
            raise BadInputError(f"{source.name}: this is a captured stream, and --fix writes only histories")
        check_capture(source, checks, report)
        return
    with ExitStack() as stack:
        write = stack.enter_context(replacing(fix, source)) if fix is not None else None
        histories = Histories(source, checks, report, write)
        for document in documents(source):
            histories.add(document)
        histories.close()
