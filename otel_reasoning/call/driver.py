"""The I/O of a call: its requests, and the memory. Each function has an async twin that differs only in its awaits."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, Protocol, TypeVar

from ..memory.base import Recalled
from .attempts import Attempt, Failure
from .core import Call

T = TypeVar("T")
Translate = Callable[[Exception], Failure | None]
"""Says what an adapter's exception means; None if it is no failure of the request, and is simply raised."""
_NOTHING = Recalled({})


class Compute(Protocol):
    """Does a step whose time grows with the request: on the event loop, or elsewhere."""

    def __call__(self, work: Callable[[], T], /) -> Awaitable[T]: ...


def send(call: Call, request: Callable[[Attempt], T], translate: Translate) -> T:
    """Returns what `request` gave for the attempt that was accepted. If none was, ends the call and raises."""
    with call:
        more = _NOTHING
        with call.guard("the memory"):
            missed = call.recall(call.memory.read(call.memory_keys()))
            if call.has_refusals and (keys := call.refusal_keys()):
                call.recall_refusals(call.memory.read(keys))
            if missed:
                more = call.memory.read(missed, renew=False)
        step: Attempt | Failure = call.start(more)
        while isinstance(step, Attempt):
            try:
                result = request(step)
            except Exception as error:
                if (failure := translate(error)) is None:
                    save(call)
                    raise
                step = call.refused(failure)
            else:
                call.accepted()
                save(call)
                return result
        save(call)
        _save_refused(call)
        raise step.error


async def here(work: Callable[[], T]) -> T:
    return work()


async def send_async(
    call: Call, request: Callable[[Attempt], Awaitable[T]], translate: Translate, compute: Compute = here
) -> T:
    with call:
        more = _NOTHING
        with call.guard("the memory"):
            recalled = await call.memory.read_async(call.memory_keys())
            missed = await compute(partial(call.recall, recalled))
            if call.has_refusals and (keys := await compute(call.refusal_keys)):
                call.recall_refusals(await call.memory.read_async(keys))
            if missed:
                more = await call.memory.read_async(missed, renew=False)
        step: Attempt | Failure = await compute(partial(call.start, more))
        while isinstance(step, Attempt):
            try:
                result = await request(step)
            except Exception as error:
                if (failure := translate(error)) is None:
                    await save_async(call)
                    raise
                step = await compute(partial(call.refused, failure))
            else:
                await compute(call.accepted)
                await save_async(call)
                return result
        await save_async(call)
        if call.refused_request is not None:
            with call.guard("save_refused"):
                await asyncio.to_thread(_save_refused, call)
        raise step.error


def feed(call: Call, event: Any) -> Sequence[Any]:
    """The events to deliver for one of a stream's."""
    events = call.feed(event)
    if call.unsaved:
        save(call)
    return events


async def feed_async(call: Call, event: Any) -> Sequence[Any]:
    events = call.feed(event)
    if call.unsaved:
        await save_async(call)
    return events


def finish(call: Call, failure: Failure | None = None) -> Sequence[Any]:
    """The events that were held back, once a stream has ended or failed."""
    events = call.finish(failure)
    save(call)
    return events


async def finish_async(call: Call, failure: Failure | None = None) -> Sequence[Any]:
    events = call.finish(failure)
    await save_async(call)
    return events


def save(call: Call) -> None:
    """Writes what the call has for the memory. An adapter needs it only after a `repair_body` outside `send`."""
    while call.unsaved or call.claims:
        entries, claims, call.unsaved, call.claims = call.unsaved, call.claims, {}, {}
        with call.guard("the memory"):
            if holders := call.memory.write(entries, claims):
                call.contested(holders)


async def save_async(call: Call) -> None:
    while call.unsaved or call.claims:
        entries, claims, call.unsaved, call.claims = call.unsaved, call.claims, {}, {}
        with call.guard("the memory"):
            if holders := await call.memory.write_async(entries, claims):
                call.contested(holders)


def _save_refused(call: Call) -> None:
    if call.refused_request is not None and call.settings.refused_requests is not None:
        with call.guard("save_refused"):
            call.settings.refused_requests.save(call.refused_request)
