"""Keeps a mended agent loop mended: a check for findings, and a strict provider to run it against. Needs no pytest."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack

from ..call import listening
from ..findings import Finding
from ..kinds import kinds_named
from .provider import stand_in

__all__ = ["no_findings", "stand_in"]
_MAX_LISTED = 50
_NO_CALL = (
    "no_findings saw no call, so it checked nothing. Is the client wrapped, in this process, and is the mode not off?"
)


class no_findings:
    """Raises `AssertionError` at its end if any wrapped client found a kind inside it that is not in `allow`.

    It hears the whole process, with its threads and tasks, and serves `with` and `async with` alike.
    """

    def __init__(self, allow: Iterable[str] = ()) -> None:
        self._allowed = {kind.name for kind in kinds_named(allow, "allow=")}
        self._found: list[str] = []
        self._listening = ExitStack()

    def __enter__(self) -> None:
        self._found = []
        self._saw_a_call = self._listening.enter_context(listening(self._hear))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        __tracebackhide__ = True  # pytest then points at the test's own line.
        saw_a_call = self._saw_a_call()
        self._listening.close()
        if not (saw_a_call or self._found or error):
            warnings.warn(_NO_CALL, stacklevel=2)
        if self._found and error is None:
            counts = list(Counter(self._found).items())
            lines = [f"  {line}{f' ({count} times)' if count > 1 else ''}" for line, count in counts[:_MAX_LISTED]]
            more = [f"  and {len(counts) - _MAX_LISTED} more"] if len(counts) > _MAX_LISTED else []
            raise AssertionError("\n".join(["otel_reasoning found:", *lines, *more]))

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        __tracebackhide__ = True
        self.__exit__(kind, error, traceback)

    def _hear(self, finding: Finding, site: object) -> None:
        if finding.kind not in self._allowed:
            position = "" if finding.position is None else f" at position {finding.position}"
            cause = f", cause {finding.cause}" if finding.cause else ""
            self._found.append(
                f"{finding.kind}{position}{cause}, from {site or 'an unknown line'}: {finding.explanation}"
            )
