"""Where a call was made: the application's nearest frame, and the package that made the request.

Code is a library's if it is installed, or part of Python. All other code is the application's.
"""

from __future__ import annotations

import asyncio
import gc
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from types import AsyncGeneratorType, CoroutineType, FrameType
from typing import Any, NamedTuple

from ..conventions import names
from ..conventions.attributes import Attributes, printable, well_formed

INSTRUMENTOR = re.compile(r".*\binstrumentation\..*openai")
"""The name of a module that traces the SDK's calls."""
_FORWARDS = re.compile(rf"(openai|wrapt|otel_reasoning(?!\.cli))\b|{INSTRUMENTOR.pattern}")
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_EVENT_LOOP = ("asyncio.events", "asyncio.runners")
_MAX_WAITERS = 64


class CallSite(NamedTuple):
    """The place of a call. One from another process has only `called_from`, which is then its user agent."""

    called_from: str
    file: str = ""
    line: int = 0
    function: str = ""
    module: str = ""

    def __str__(self) -> str:
        if not self.file:
            return self.called_from
        via = "" if self.module.partition(".")[0] == self.called_from else f" via {self.called_from}"
        return f"{self.file}:{self.line} in {self.function}{via}"

    def attributes(self) -> Attributes:
        found: Attributes = {names.CALLED_FROM: printable(self.called_from)}
        if self.file:
            found[names.CODE_FILE] = well_formed(self.file)
            found[names.CODE_LINE] = self.line
            found[names.CODE_FUNCTION] = well_formed(f"{self.module}.{self.function}")
        return found


def find_site() -> CallSite | None:
    """The site of the call that is being made. If the application is installed too, it is the requester's own line."""
    requester = None
    for frame in _callers():
        if (owner := _owner_of(frame)) != "plumbing":
            requester = requester or frame
            if owner == "application":
                return _site(frame, requester)
    return requester and _site(requester, requester)


def way_here() -> tuple[list[str], str | None]:
    """The modules that have passed this call on, and the installed package that made it, if one did."""
    modules: list[str] = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and (module := _module_of(frame)) not in _EVENT_LOOP:
        if (owner := _owner_of(frame)) != "plumbing":
            return modules, module.partition(".")[0] if owner == "library" else None
        modules.append(module)
        frame = frame.f_back
    return modules, None


def _site(frame: FrameType, requester: FrameType) -> CallSite:
    code, package = frame.f_code, _module_of(requester).partition(".")[0]
    function = getattr(code, "co_qualname", code.co_name)
    return CallSite(package, code.co_filename, frame.f_lineno or 0, function, _module_of(frame))


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _owner_of(frame: FrameType) -> str:
    return _owner(_module_of(frame), str(frame.f_globals.get("__file__") or frame.f_code.co_filename))


@lru_cache(maxsize=2048)
def _owner(module: str, file: str) -> str:
    """Whose a module is: the "application", a "library", or "plumbing" that only passes a call on."""
    if _FORWARDS.match(module):
        return "plumbing"
    if _INSTALLED.search(file):
        return "library"
    # A name in angle brackets is that of generated code, unless it is the program itself.
    if file.startswith("<"):
        return "application" if module == "__main__" else "plumbing"
    folder = os.path.dirname(file)
    is_pythons = module.partition(".")[0] in sys.stdlib_module_names and file.startswith(os.path.dirname(os.__file__))
    return "plumbing" if is_pythons or folder == sysconfig.get_path("scripts") else "application"


def _callers() -> Iterator[FrameType]:
    """The frames that led here, nearest first. Those that wait for a task come before those that run its loop."""
    frame: FrameType | None = sys._getframe()
    in_task = True
    while frame is not None:
        if in_task and _module_of(frame) in _EVENT_LOOP:
            in_task = False
            yield from _waiting_frames()
        yield frame
        frame = frame.f_back


def _waiting_frames() -> Iterator[FrameType]:
    """The frames of the tasks that wait for this one, however `gather`, `wait_for` or a task group joins them."""
    try:
        futures: list[Any] = [asyncio.current_task()]
    except RuntimeError:
        return
    for future in futures:
        for callback, _ in getattr(future, "_callbacks", None) or ():
            for waiter in _woken_by(callback):
                if isinstance(waiter, asyncio.Future) and waiter not in futures and len(futures) < _MAX_WAITERS:
                    futures.append(waiter)
                    yield from reversed(_frames_of(waiter))


def _woken_by(callback: Any) -> Iterator[Any]:
    """What a future's callback holds, among which is the future or the task that it wakes."""
    held = list(callback.args) if isinstance(callback, partial) else []
    callback = callback.func if isinstance(callback, partial) else callback
    held.append(getattr(callback, "__self__", None))
    for cell in getattr(callback, "__closure__", None) or ():
        with suppress(ValueError):  # Not assigned yet.
            held.append(cell.cell_contents)
    for each in held:
        # A task group, asyncio's or anyio's, stands for the task that opened it.
        if type(each).__name__ == "TaskGroup":
            yield getattr(each, "_parent_task", None) or getattr(
                getattr(each, "cancel_scope", None), "_host_task", None
            )
        else:
            yield each


def _frames_of(future: Any) -> list[FrameType]:
    """The frames of a task that is waiting, the outermost first."""
    frames = []
    awaited: Any = future.get_coro() if isinstance(future, asyncio.Task) else None
    while awaited is not None:
        if isinstance(awaited, CoroutineType):
            frame, awaited = awaited.cr_frame, awaited.cr_await
        elif isinstance(awaited, AsyncGeneratorType):
            frame, awaited = awaited.ag_frame, awaited.ag_await
        else:
            # One step of an async generator shows its generator only to the collector.
            steps = gc.get_referents(awaited) if type(awaited).__name__ == "async_generator_asend" else ()
            frame, awaited = None, next(iter(steps), None)
        if frame is not None:
            frames.append(frame)
    return frames
