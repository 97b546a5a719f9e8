"""Puts the reply repairs between a stream's JSON and its models, keeping the stream's exact type."""

from __future__ import annotations

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

import openai

from ..call import Call, Failure, driver
from ..call.internal_errors import raise_if_interrupt
from ..wire_format import WireFormat
from .decoding import mend_framing
from .errors import failure_of
from .lifetime import Lifetime
from .validation import chunk_builder

_STREAMS: tuple[Any, ...] = (openai.Stream, openai.AsyncStream)


def repaired_stream(stream: Any, call: Call, wire_format: WireFormat, lifetime: Lifetime) -> Any:
    """A copy of the stream that reads from the original.

    The original may be in a reference cycle with its generator. The copy is not, so dropping it ends the call at once.
    """
    inspect.getattr_static(stream, "_iterator")  # A release without it fails here, while the stream is still whole.
    events = _Events(call, lifetime, chunk_builder(stream._client, stream._cast_to, stream.response))
    outer = copy.copy(stream)
    lifetime.owned_by(outer)
    mend_framing(stream, call, wire_format)
    # Its generator has not started, so it has not looked at its client yet, and will yield dicts.
    stream._client = _RawData(stream._client)
    source, stream._iterator = stream._iterator, None
    is_async = isinstance(stream, openai.AsyncStream)
    outer._iterator = events.read_async(source, stream.response) if is_async else events.read(source)
    return outer


def is_repairable(stream: Any) -> bool:
    """Whether this is one of the SDK's streams. A subclass that reads its own way would get dicts for models."""
    return any(isinstance(stream, base) and type(stream).__stream__ == base.__stream__ for base in _STREAMS)


class _RawData:
    """Stands in for a stream's client, and builds no models."""

    def __init__(self, client: Any) -> None:
        self._real_client = client

    def _process_response_data(self, *, data: Any, **_: Any) -> Any:
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real_client, name)


class _Events:
    """A stream's repaired events, as the SDK's models. The two loops differ only in their awaits."""

    def __init__(self, call: Call, lifetime: Lifetime, build: Callable[[Any], Any]) -> None:
        self._call, self._lifetime, self._build = call, lifetime, build

    def read(self, source: Iterator[Any]) -> Iterator[Any]:
        with self._lifetime as lifetime:
            call, current_reader = self._call, lifetime.current_reader
            try:
                for data in source:
                    for model in self._built(driver.feed(call, data), data):
                        lifetime.reader = None
                        yield model
                        lifetime.reader = current_reader()
            except Exception as error:
                yield from self._end(driver.finish(call, _failure(error)), error)
                raise
            yield from self._end(driver.finish(call))

    async def read_async(self, source: Any, response: Any) -> AsyncIterator[Any]:
        try:
            with self._lifetime as lifetime:
                call, current_reader = self._call, lifetime.current_reader
                try:
                    async for data in source:
                        for model in self._built(await driver.feed_async(call, data), data):
                            lifetime.reader = None
                            yield model
                            lifetime.reader = current_reader()
                except Exception as error:
                    for model in self._end(await driver.finish_async(call, _failure(error)), error):
                        yield model
                    raise
                for model in self._end(await driver.finish_async(call)):
                    yield model
        finally:
            # With the response still open, closing could suspend; that is left to the event loop's own finalizer.
            if response.is_closed and not source.ag_running:
                await source.aclose()

    def _built(self, events: Sequence[Any], unrepaired: Any) -> list[Any]:
        """The models for these events. If the SDK refuses the provider's own data too, the caller sees that error."""
        try:
            return list(map(self._build, events))
        except Exception as error:
            raise_if_interrupt(error)
            model = self._build(unrepaired)
            self._call.internal_errors.record("building a chunk", error)
            return [model]

    def _end(self, held: Sequence[Any], error: Exception | None = None) -> list[Any]:
        """Ends the call. Returns the models that were held back, which go before any error."""
        models = []
        with self._call.guard("building a chunk"):
            models = list(map(self._build, held))
        self._lifetime.end(error)
        return models


def _failure(error: Exception) -> Failure:
    """What broke a stream. A signal handler's exception is raised at once, so that no held text can delay it."""
    raise_if_interrupt(error)
    return failure_of(error) or Failure(error)
